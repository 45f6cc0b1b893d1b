//! Traces for viewers, in either format, and the cutting that makes a huge one small enough to open.

mod chrome;
mod lanes;
mod naming;
mod perfetto;

use std::io;

use rustc_hash::FxHashMap;
use tickscope_core::Nanos;
use tickscope_core::filter::Filter;
use tickscope_core::value::Number;

use crate::model::{Catalog, Health, Marker, Point, ProcessIndex, RowIndex, Sink, Slice};
use crate::write::Appender;
use crate::{Destination, Status};
use chrome::ChromeWriter;
use perfetto::PerfettoWriter;

/// What traces leave out.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cut {
    /// Slices shorter than this.
    pub min_duration: Nanos,
    /// What ends before this, since the start of the recording.
    pub from: Nanos,
    /// What starts after this.
    pub to: Option<Nanos>,
    /// The rows that this [`Filter`] does not keep.
    pub filter: String,
}

impl Cut {
    fn reaches(&self, start: Nanos, end: Nanos) -> bool {
        end >= self.from && self.to.is_none_or(|to| start <= to)
    }
}

/// The [`Sink`] behind every trace. Each has its place among the destinations.
#[derive(Default)]
pub(crate) struct Timelines {
    chrome: Vec<(usize, ChromeWriter)>,
    perfetto: Vec<(usize, PerfettoWriter)>,
    cut: Option<Cut>,
    kept_rows: FxHashMap<RowIndex, bool>,
    left_out: u64,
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
        Self { cut: (*cut != Cut::default()).then(|| cut.clone()), ..Self::default() }
    }

    pub(crate) fn add_chrome(&mut self, place: usize, to: Destination, max_len: Option<u64>) {
        self.chrome.push((
            place,
            ChromeWriter::new(Appender::new(to.file, to.can_rewind, to.gzip), max_len),
        ));
    }

    pub(crate) fn add_perfetto(&mut self, place: usize, to: Destination) {
        self.perfetto
            .push((place, PerfettoWriter::new(Appender::new(to.file, to.can_rewind, to.gzip))));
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

    pub(crate) fn finish(self, health: &Health) -> Vec<(usize, io::Result<Status>)> {
        let cut = (self.left_out > 0)
            .then(|| format!("this trace was cut down, and leaves out {} events", self.left_out));
        let notes: Vec<_> = cut.into_iter().chain(health.notes()).collect();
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

    /// `duration` is that of a slice.
    #[inline(never)]
    fn keeps(
        &mut self,
        catalog: &Catalog,
        row: RowIndex,
        start: Nanos,
        duration: Option<Nanos>,
    ) -> bool {
        let Some(cut) = &self.cut else { return true };
        let is_kept = duration.is_none_or(|duration| duration >= cut.min_duration)
            && cut.reaches(start, start + duration.unwrap_or_default())
            && *self.kept_rows.entry(row).or_insert_with(|| {
                Filter(&cut.filter).keeps(&catalog[row].domain, &catalog[row].name)
            });
        self.left_out += u64::from(!is_kept);
        is_kept
    }
}

impl Sink for Timelines {
    fn process(&mut self, catalog: &Catalog, process: ProcessIndex) {
        each!(self.process(catalog, process));
    }

    #[inline(always)]
    fn slice(&mut self, catalog: &Catalog, slice: &Slice<'_>) {
        if self.cut.is_none()
            || self.keeps(catalog, catalog[slice.site].row, slice.start.time, Some(slice.duration))
        {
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
        if self.keeps(catalog, catalog[marker.site].row, marker.at.time, None) {
            each!(self.marker(catalog, marker));
        }
    }

    fn sample(&mut self, catalog: &Catalog, row: RowIndex, at: Point, value: Number) {
        if self.keeps(catalog, row, at.time, None) {
            each!(self.sample(catalog, row, at, value));
        }
    }

    fn flow(&mut self, catalog: &Catalog, from: Point, to: Point) {
        // An arrow needs a slice at both ends. Only a cut by time is sure to have kept those.
        let has_ends = |cut: &Cut| {
            cut.min_duration == Nanos::ZERO
                && cut.filter.is_empty()
                && cut.reaches(to.time, from.time)
        };
        if self.cut.as_ref().is_none_or(has_ends) {
            each!(self.flow(catalog, from, to));
        } else {
            self.left_out += 1;
        }
    }
}
