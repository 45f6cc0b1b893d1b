//! What each trace format implements.

use std::io;

use tickscope_core::Nanos;

use super::cut::Cut;
use crate::analysis::Summary;
use crate::files::Status;
use crate::model::{
    Call, CallTree, Catalog, Detail, Marker, PlainScope, Point, Process, ProcessIndex, Sample,
    Slice, TrackIndex,
};

/// What is known only when all has been read.
pub(crate) struct Closing<'a> {
    pub(super) catalog: &'a Catalog,
    pub(super) tree: Option<&'a CallTree>,
    pub(super) summary: &'a Summary,
    /// What is amiss.
    pub(super) notes: &'a [String],
    pub(super) cut: &'a Cut,
    /// How many events the cut left out.
    pub(super) left_out: u64,
}

impl Closing<'_> {
    /// The start and the end of the part of `process` that the trace covers.
    pub(super) fn covered(&self, process: &Process) -> (Nanos, Nanos) {
        // Among several processes, it is not known which kept only statistics.
        let is_alone = self.catalog.processes().len() == 1;
        let events_from = if is_alone { self.summary.health.events_from } else { Nanos::ZERO };
        let end = process.end.min(self.cut.to.unwrap_or(process.end)).max(process.start);
        (process.start.max(self.cut.from).max(events_from).min(end), end)
    }

    /// The same for all processes. It is never empty.
    pub(super) fn extent(&self) -> (Nanos, Nanos) {
        let each = self.catalog.processes().iter().map(|process| self.covered(process));
        let (start, end) =
            each.reduce(|all, one| (all.0.min(one.0), all.1.max(one.1))).unwrap_or_default();
        let start = start.max(self.cut.from.min(end));
        (start, end.max(start + Nanos(1)))
    }
}

/// A trace that is being written.
pub(crate) trait Trace {
    fn process(&mut self, catalog: &Catalog, process: ProcessIndex);
    fn slice(&mut self, catalog: &Catalog, slice: &Slice<'_>);
    fn marker(&mut self, catalog: &Catalog, marker: &Marker<'_>);
    fn sample(&mut self, catalog: &Catalog, sample: Sample);
    fn flow(&mut self, catalog: &Catalog, from: Point, to: Point);
    /// Takes a call, for a format that is read back.
    fn call(&mut self, call: &Call<'_>);
    /// Takes the slice and then the call of each scope.
    fn batch(&mut self, catalog: &Catalog, track: TrackIndex, batch: &[PlainScope]) {
        for scope in batch {
            self.slice(catalog, &scope.slice(track));
            self.call(&scope.call());
        }
    }
    /// Takes a detail, for a format that is read back.
    fn detail(&mut self, catalog: &Catalog, detail: Detail<'_>);
    /// Says that the slice at `start` was cut, so that nothing waits for it.
    fn leave_out(&mut self, start: Point);
    /// Takes the next bytes of the capture, unless the trace is cut down.
    fn copy(&mut self, bytes: &[u8]);
    /// Whether it still takes events.
    fn is_open(&self) -> bool;
    fn error(&self) -> Option<&io::Error>;
    /// Brings the file up to date.
    fn flush(&mut self);
    fn finish(self: Box<Self>, closing: &Closing<'_>) -> io::Result<Status>;
}
