//! Traces for viewers, in either format.

mod chrome;
mod cut;
mod lanes;
mod naming;
mod perfetto;

use std::io;

use tickscope_core::value::Number;

use crate::model::{Catalog, Health, Marker, Point, ProcessIndex, RowIndex, Sink, Slice};
use crate::quantity::Count;
use crate::write::Appender;
use crate::{Destination, Status};
use chrome::ChromeWriter;
pub use cut::Cut;
use cut::Cutter;
use perfetto::PerfettoWriter;

/// The [`Sink`] behind every trace. Each has its place among the destinations.
#[derive(Default)]
pub(crate) struct Timelines {
    chrome: Vec<(usize, ChromeWriter)>,
    perfetto: Vec<(usize, PerfettoWriter)>,
    cutter: Option<Cutter>,
}

/// Calls a method of every writer.
macro_rules! each {
    ($timelines:ident.$method:ident($($argument:expr),*)) => {{
        for (_, trace) in &mut $timelines.chrome {
            trace.$method($($argument),*);
        }
        for (_, trace) in &mut $timelines.perfetto {
            trace.$method($($argument),*);
        }
    }};
}

impl Timelines {
    pub(crate) fn new(cut: &Cut) -> Self {
        Self { cutter: Cutter::new(cut), ..Self::default() }
    }

    pub(crate) fn add_chrome(&mut self, place: usize, to: Destination, max_len: Option<u64>) {
        self.chrome.push((place, ChromeWriter::new(Appender::new(to.file, to.gzip), max_len)));
    }

    pub(crate) fn add_perfetto(&mut self, place: usize, to: Destination) {
        self.perfetto.push((place, PerfettoWriter::new(Appender::new(to.file, to.gzip))));
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.chrome.is_empty() && self.perfetto.is_empty()
    }

    /// Whether any still takes events.
    pub(crate) fn is_open(&self) -> bool {
        !self.perfetto.is_empty() || self.chrome.iter().any(|(_, trace)| trace.is_open())
    }

    /// Brings the files up to date.
    pub(crate) fn flush(&mut self) {
        each!(self.flush());
    }

    pub(crate) fn errors(&self) -> impl Iterator<Item = (usize, &io::Error)> {
        let chrome = self.chrome.iter().filter_map(|(place, trace)| Some((*place, trace.error()?)));
        chrome
            .chain(self.perfetto.iter().filter_map(|(place, trace)| Some((*place, trace.error()?))))
    }

    /// Writes what a cut had to hold until everything was read.
    pub(crate) fn settle(&mut self, catalog: &Catalog) {
        let Some(cutter) = &mut self.cutter else { return };
        for (row, at, value) in cutter.take_levels(catalog) {
            each!(self.sample(catalog, row, at, value));
        }
        for [from, to] in cutter.take_arrows() {
            each!(self.flow(catalog, from, to));
        }
    }

    pub(crate) fn finish(self, health: &Health) -> Vec<(usize, io::Result<Status>)> {
        let left_out = Count(self.cutter.map_or(0, |cutter| cutter.left_out), "event", "events");
        let cut =
            (left_out.0 > 0).then(|| format!("this trace was cut down, and leaves out {left_out}"));
        let notes: Vec<_> =
            cut.into_iter().chain(health.note_on_events()).chain(health.notes()).collect();
        let status = |(len, is_full)| if is_full { Status::Capped } else { Status::Trace(len) };
        let chrome = self
            .chrome
            .into_iter()
            .map(|(place, trace)| (place, trace.finish(health, notes.clone()).map(status)));
        chrome
            .chain(
                self.perfetto
                    .into_iter()
                    .map(|(place, trace)| (place, trace.finish(&notes).map(|()| Status::Written))),
            )
            .collect()
    }
}

impl Sink for Timelines {
    fn process(&mut self, catalog: &Catalog, process: ProcessIndex) {
        each!(self.process(catalog, process));
    }

    #[inline(always)]
    fn slice(&mut self, catalog: &Catalog, slice: &Slice<'_>) {
        if self.cutter.as_mut().is_none_or(|cutter| cutter.keeps_slice(catalog, *slice)) {
            for (_, trace) in &mut self.chrome {
                trace.slice(catalog, slice);
            }
            // A copy, so that the common case can keep the slice in registers.
            for (_, trace) in &mut self.perfetto {
                trace.slice(catalog, &{ *slice });
            }
        }
    }

    fn marker(&mut self, catalog: &Catalog, marker: &Marker<'_>) {
        let (row, time) = (catalog[marker.site].row, marker.at.time);
        if self.cutter.as_mut().is_none_or(|cutter| cutter.keeps_moment(catalog, row, time)) {
            each!(self.marker(catalog, marker));
        }
    }

    fn sample(&mut self, catalog: &Catalog, row: RowIndex, at: Point, value: Number) {
        if self.cutter.as_mut().is_none_or(|cutter| cutter.keeps_sample(catalog, (row, at, value)))
        {
            each!(self.sample(catalog, row, at, value));
        }
    }

    fn flow(&mut self, catalog: &Catalog, from: Point, to: Point) {
        if self.cutter.as_mut().is_none_or(|cutter| cutter.keeps_arrow([from, to])) {
            each!(self.flow(catalog, from, to));
        }
    }
}
