//! What each trace format implements.

use std::io;

use crate::files::Status;
use crate::model::{Catalog, Health, Marker, Point, ProcessIndex, Sample, Slice};

/// A trace that is being written.
pub(crate) trait Trace {
    fn process(&mut self, catalog: &Catalog, process: ProcessIndex);
    fn slice(&mut self, catalog: &Catalog, slice: &Slice<'_>);
    fn marker(&mut self, catalog: &Catalog, marker: &Marker<'_>);
    fn sample(&mut self, catalog: &Catalog, sample: Sample);
    fn flow(&mut self, catalog: &Catalog, from: Point, to: Point);
    /// Whether it still takes events.
    fn is_open(&self) -> bool;
    fn error(&self) -> Option<&io::Error>;
    /// Brings the file up to date.
    fn flush(&mut self);
    /// Ends the trace, with `notes` on what is amiss.
    fn finish(self: Box<Self>, health: &Health, notes: Vec<String>) -> io::Result<Status>;
}
