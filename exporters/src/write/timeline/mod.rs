//! Traces for viewers, in either format.

mod chrome;
mod cut;
mod lanes;
pub(crate) mod naming;
#[cfg(feature = "html")]
pub(crate) mod overview;
pub(crate) mod perfetto;
mod trace;

use std::io;

use crate::analysis::Summary;
use crate::files::Status;
use crate::model::{
    Call, CallTree, Catalog, Detail, DrawSink, Drawn, PlainScope, Slice, TrackIndex, Wants,
};
use crate::text::quantity::Count;
pub(crate) use chrome::ChromeWriter;
pub use cut::Cut;
use cut::Cutter;
pub(crate) use perfetto::PerfettoWriter;
use trace::Closing;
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

    /// Takes a call, which most often is that of the latest slice.
    #[inline(always)]
    pub(crate) fn call(&mut self, call: &Call<'_>) {
        if !self.is_empty() {
            // A copy, so that the call need not be in memory when there is no trace.
            let call = *call;
            if self.cutter.as_ref().is_none_or(|cutter| cutter.keeps_call(&call)) {
                self.each(|trace| trace.call(&call));
            }
        }
    }

    /// Takes the next bytes of the capture. It would bring back all that a cut leaves out.
    pub(crate) fn copy(&mut self, bytes: &[u8]) {
        if self.cutter.is_none() {
            self.each(|trace| trace.copy(bytes));
        }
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
        tree: Option<&CallTree>,
        summary: &Summary,
    ) -> Vec<(usize, io::Result<Status>)> {
        let (health, mut cut, mut left_out) = (&summary.health, Cut::default(), 0);
        if let Some(mut cutter) = self.cutter.take() {
            for sample in cutter.take_levels(catalog) {
                self.each(|trace| trace.sample(catalog, sample));
            }
            for [from, to] in cutter.take_arrows() {
                self.each(|trace| trace.flow(catalog, from, to));
            }
            (cut, left_out) = (cutter.cut, cutter.left_out);
        }
        let events = Count(left_out, "event", "events");
        let cut_down =
            (left_out > 0).then(|| format!("this trace was cut down, and leaves out {events}"));
        let notes = cut_down.into_iter().chain(health.note_on_events()).chain(health.notes());
        let notes = &notes.collect::<Vec<_>>();
        let closing = &Closing { catalog, tree, summary, notes, cut: &cut, left_out };
        self.traces.drain(..).map(|(place, trace)| (place, trace.finish(closing))).collect()
    }
}

impl DrawSink for Timelines {
    fn wants(&self) -> Wants {
        let is_open = self.traces.iter().any(|(_, trace)| trace.is_open());
        Wants { arguments: is_open, edges: is_open, states: is_open }
    }

    #[inline(always)]
    fn slice(&mut self, catalog: &Catalog, slice: &Slice<'_>) {
        if self.cutter.as_mut().is_none_or(|cutter| cutter.keeps_slice(catalog, *slice)) {
            self.each(|trace| trace.slice(catalog, slice));
        } else {
            let start = slice.start;
            self.each(|trace| trace.leave_out(start));
        }
    }

    /// It takes their calls too, since a trace needs each call right after its slice.
    fn draw_batch(&mut self, catalog: &Catalog, track: TrackIndex, batch: &[PlainScope]) {
        if self.cutter.is_none() {
            return self.each(|trace| trace.batch(catalog, track, batch));
        }
        for scope in batch {
            self.slice(catalog, &scope.slice(track));
            self.call(&scope.call());
        }
    }

    fn draw(&mut self, catalog: &Catalog, event: Drawn<'_>) {
        let is_kept = self.cutter.as_mut().is_none_or(|cutter| match event {
            Drawn::Marker(marker) => {
                cutter.keeps_moment(catalog, catalog[marker.site].row, marker.at.time)
            }
            Drawn::Sample(sample) => cutter.keeps_sample(catalog, sample),
            Drawn::Flow(from, to) => cutter.keeps_arrow([from, to]),
            Drawn::Detail(Detail::Polls(call, ..)) => cutter.keeps_polls(catalog, call),
            Drawn::Process(_) | Drawn::FirstEntry(..) | Drawn::Detail(_) => true,
        });
        if is_kept {
            self.each(|trace| match event {
                Drawn::Process(process) => trace.process(catalog, process),
                Drawn::Marker(marker) => trace.marker(catalog, marker),
                Drawn::Sample(sample) => trace.sample(catalog, sample),
                Drawn::Flow(from, to) => trace.flow(catalog, from, to),
                Drawn::Detail(detail) => trace.detail(catalog, detail),
                Drawn::FirstEntry(..) => {}
            });
        }
    }
}
