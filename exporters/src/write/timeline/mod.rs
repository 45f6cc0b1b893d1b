//! Traces for viewers, in either format.

mod chrome;
mod cut;
mod lanes;
mod naming;
mod perfetto;
mod trace;

use std::io;

use tickscope_core::Nanos;

use crate::files::Status;
use crate::model::{Catalog, DrawSink, Drawn, Health, SiteIndex, Slice, Wants};
use crate::text::quantity::Count;
pub(crate) use chrome::ChromeWriter;
pub use cut::Cut;
use cut::Cutter;
pub(crate) use perfetto::PerfettoWriter;
pub(crate) use trace::Trace;

/// The sink behind every trace.
pub(crate) struct Timelines {
    /// Each with its place among the destinations.
    traces: Vec<(usize, Box<dyn Trace>)>,
    cutter: Option<Cutter>,
}

impl Timelines {
    pub(crate) fn new(traces: Vec<(usize, Box<dyn Trace>)>, cut: &Cut) -> Self {
        Self { traces, cutter: Cutter::new(cut) }
    }

    fn each(&mut self, action: impl Fn(&mut dyn Trace)) {
        self.traces.iter_mut().for_each(|(_, trace)| action(trace.as_mut()));
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.traces.is_empty()
    }

    /// Brings the files up to date.
    pub(crate) fn flush(&mut self) {
        self.each(|trace| trace.flush());
    }

    pub(crate) fn errors(&self) -> impl Iterator<Item = (usize, &io::Error)> {
        self.traces.iter().filter_map(|(place, trace)| Some((*place, trace.error()?)))
    }

    /// Writes what a cut had to hold until everything was read, and ends each trace.
    pub(crate) fn finish(
        &mut self,
        catalog: &Catalog,
        health: &Health,
    ) -> Vec<(usize, io::Result<Status>)> {
        let mut notes = Vec::new();
        if let Some(mut cutter) = self.cutter.take() {
            for sample in cutter.take_levels(catalog) {
                self.each(|trace| trace.sample(catalog, sample));
            }
            for [from, to] in cutter.take_arrows() {
                self.each(|trace| trace.flow(catalog, from, to));
            }
            let left_out = Count(cutter.left_out, "event", "events");
            notes.extend(
                (left_out.0 > 0)
                    .then(|| format!("this trace was cut down, and leaves out {left_out}")),
            );
        }
        notes.extend(health.note_on_events().into_iter().chain(health.notes()));
        self.traces
            .drain(..)
            .map(|(place, trace)| (place, trace.finish(health, notes.clone())))
            .collect()
    }
}

impl DrawSink for Timelines {
    fn wants(&self) -> Wants {
        let is_open = self.traces.iter().any(|(_, trace)| trace.is_open());
        Wants { arguments: is_open, edges: is_open }
    }

    #[inline]
    fn streak_limit(&mut self, _: &Catalog, _: SiteIndex) -> Option<Nanos> {
        self.is_empty().then_some(Nanos(u64::MAX))
    }

    #[inline(always)]
    fn slice(&mut self, catalog: &Catalog, slice: &Slice<'_>) {
        if self.cutter.as_mut().is_none_or(|cutter| cutter.keeps_slice(catalog, *slice)) {
            self.each(|trace| trace.slice(catalog, slice));
        }
    }

    fn draw(&mut self, catalog: &Catalog, event: Drawn<'_>) {
        let is_kept = self.cutter.as_mut().is_none_or(|cutter| match event {
            Drawn::Marker(marker) => {
                cutter.keeps_moment(catalog, catalog[marker.site].row, marker.at.time)
            }
            Drawn::Sample(sample) => cutter.keeps_sample(catalog, sample),
            Drawn::Flow(from, to) => cutter.keeps_arrow([from, to]),
            Drawn::Process(_) | Drawn::FirstEntry(..) => true,
        });
        if is_kept {
            self.each(|trace| match event {
                Drawn::Process(process) => trace.process(catalog, process),
                Drawn::Marker(marker) => trace.marker(catalog, marker),
                Drawn::Sample(sample) => trace.sample(catalog, sample),
                Drawn::Flow(from, to) => trace.flow(catalog, from, to),
                Drawn::FirstEntry(..) => {}
            });
        }
    }
}
