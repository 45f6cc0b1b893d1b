//! A timeline of any recording that is small enough for the report: its longest slices.
//!
//! A slice is at least as long as those inside it, so whatever is kept has all that is around it. Each row's
//! slowest calls are kept as well, however short they are, since the report links to them.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::io::Write;
use std::rc::Rc;

use flate2::Compression;
use flate2::write::GzEncoder;
use tickscope_core::Nanos;
use tickscope_core::value::Fields;

use super::cut::Cut;
use super::perfetto::PerfettoWriter;
use super::trace::{Closing, Trace};
use crate::analysis::Summary;
use crate::model::{
    Catalog, Drawn, Ending, Marker, PlainScope, ProcessIndex, RowIndex, Sample, Shape, Slice,
    TrackIndex,
};

const MAX_SLICES: usize = 50_000;
/// The most markers, and likewise samples of counters.
const MAX_MOMENTS: usize = 8000;
/// The most bytes of the fields of slices, and likewise of markers.
const MAX_FIELD_BYTES: usize = 2 << 20;
/// Longer fields are left out.
const MAX_FIELDS_LEN: usize = 512;
/// The first this many rows keep this many of their slowest calls.
const SLOWEST: (usize, usize) = (1000, 5);

struct KeptSlice {
    /// Its place among all slices. One comes after those inside it.
    number: u64,
    slice: Slice<'static>,
    fields: Box<[u8]>,
}

struct KeptMarker {
    marker: Marker<'static>,
    message: Option<Box<str>>,
    fields: Box<[u8]>,
}

fn kept_fields(Fields(bytes): Fields<'_>) -> Box<[u8]> {
    if bytes.len() <= MAX_FIELDS_LEN { bytes.into() } else { Box::default() }
}

/// Evenly spaced items of a stream. The spacing doubles whenever there are too many.
struct Thinned<T> {
    items: Vec<T>,
    seen: u64,
    spacing: u64,
}

impl<T> Default for Thinned<T> {
    fn default() -> Self {
        Self { items: Vec::new(), seen: 0, spacing: 1 }
    }
}

impl<T> Thinned<T> {
    fn add(&mut self, make: impl FnOnce() -> T) {
        if self.seen.is_multiple_of(self.spacing) {
            self.items.push(make());
        }
        self.seen += 1;
    }

    fn halve(&mut self) {
        let mut is_kept = false;
        self.items.retain(|_| {
            is_kept = !is_kept;
            is_kept
        });
        self.spacing *= 2;
    }
}

/// A trace, and what it leaves out.
pub(crate) struct Outline {
    /// Perfetto's format, in gzip.
    pub(crate) bytes: Vec<u8>,
    /// Present if it lacks events.
    pub(crate) note: Option<String>,
}

#[derive(Default)]
pub(crate) struct Overview {
    processes: Vec<ProcessIndex>,
    slices: Vec<KeptSlice>,
    seen: u64,
    field_bytes: usize,
    /// The shortest slice that is still taken.
    threshold: Nanos,
    /// The duration and the number of the slowest calls of each row, slowest first.
    slowest: Vec<[(Nanos, u64); SLOWEST.1]>,
    markers: Thinned<KeptMarker>,
    marker_bytes: usize,
    samples: Thinned<Sample>,
}

impl Overview {
    #[inline(always)]
    fn is_among_slowest(&self, row: RowIndex, duration: Nanos) -> bool {
        match self.slowest.get(row.position()) {
            Some([.., (least, _)]) => duration > *least,
            None => row.position() < SLOWEST.0,
        }
    }

    pub(crate) fn batch(&mut self, catalog: &Catalog, track: TrackIndex, batch: &[PlainScope]) {
        for scope in batch {
            if scope.duration >= self.threshold || self.is_among_slowest(scope.row, scope.duration)
            {
                self.slice(catalog, &scope.slice(track));
            } else {
                self.seen += 1;
            }
        }
    }

    #[inline(never)]
    pub(crate) fn slice(&mut self, catalog: &Catalog, slice: &Slice<'_>) {
        self.seen += 1;
        let (row, duration) = (catalog[slice.site].row, slice.duration);
        let is_call =
            slice.ending != Ending::Unfinished && !matches!(slice.shape, Shape::Poll { .. });
        if is_call && self.is_among_slowest(row, duration) {
            self.slowest.resize(self.slowest.len().max(row.position() + 1), Default::default());
            let slowest = &mut self.slowest[row.position()];
            slowest[SLOWEST.1 - 1] = (duration, self.seen);
            slowest.sort_by_key(|(duration, _)| Reverse(*duration));
        } else if duration < self.threshold {
            return;
        }
        let fields = kept_fields(slice.fields);
        self.field_bytes += fields.len();
        self.slices.push(KeptSlice {
            number: self.seen,
            slice: Slice { fields: Fields(&[]), ..*slice },
            fields,
        });
        if self.slices.len() >= 2 * MAX_SLICES || self.field_bytes >= 4 * MAX_FIELD_BYTES {
            let ranked = self.ranked(catalog);
            let (count, threshold) = self.fitting(&ranked, MAX_SLICES);
            let mut is_kept = vec![false; self.slices.len()];
            ranked[..count].iter().for_each(|(_, place)| is_kept[*place] = true);
            let mut is_kept = is_kept.into_iter();
            self.slices.retain(|_| is_kept.next() == Some(true));
            self.field_bytes = self.slices.iter().map(|kept| kept.fields.len()).sum();
            self.threshold = threshold;
        }
    }

    /// The place of each slice, the most wanted first, after its duration or `None` for a row's slowest call.
    fn ranked(&self, catalog: &Catalog) -> Vec<(Option<Reverse<Nanos>>, usize)> {
        let rank = |(place, kept): (usize, &KeptSlice)| {
            let slowest = self.slowest.get(catalog[kept.slice.site].row.position());
            let is_slowest =
                slowest.into_iter().flatten().any(|(_, number)| *number == kept.number);
            ((!is_slowest).then_some(Reverse(kept.slice.duration)), place)
        };
        let mut ranked: Vec<_> = self.slices.iter().enumerate().map(rank).collect();
        // Of two equally long slices, the later one may be around the other.
        ranked.sort_unstable_by_key(|(duration, place)| (*duration, Reverse(*place)));
        ranked
    }

    /// How many of `ranked` fit, and the duration that no other slice exceeds.
    fn fitting(&self, ranked: &[(Option<Reverse<Nanos>>, usize)], limit: usize) -> (usize, Nanos) {
        let mut bytes = 0;
        let fits = |(duration, place): &&(Option<Reverse<Nanos>>, usize)| {
            bytes += self.slices[*place].fields.len();
            // A slowest call that has lost its place may be shorter than slices which were never taken.
            duration.is_none_or(|Reverse(duration)| {
                duration >= self.threshold && bytes <= MAX_FIELD_BYTES
            })
        };
        let count = ranked.iter().take(limit).take_while(fits).count();
        let left_out = ranked[count..].iter().map(|(_, place)| self.slices[*place].slice.duration);
        (count, left_out.fold(self.threshold, Nanos::max))
    }

    pub(crate) fn draw(&mut self, event: Drawn<'_>) {
        match event {
            Drawn::Process(process) => self.processes.push(process),
            Drawn::Marker(marker) => self.markers.add(|| {
                let message = marker
                    .message
                    .map(|text| tickscope_core::bytes::prefix(text, MAX_FIELDS_LEN).into());
                let marker_alone = Marker { message: None, fields: Fields(&[]), ..*marker };
                let kept = KeptMarker {
                    marker: marker_alone,
                    message,
                    fields: kept_fields(marker.fields),
                };
                self.marker_bytes += kept.len();
                kept
            }),
            Drawn::Sample(sample) => self.samples.add(|| sample),
            Drawn::Flow(..) | Drawn::FirstEntry(_) | Drawn::Detail(_) => {}
        }
        if self.markers.items.len() >= MAX_MOMENTS || self.marker_bytes >= MAX_FIELD_BYTES {
            self.markers.halve();
            self.marker_bytes = self.markers.items.iter().map(KeptMarker::len).sum();
        }
        if self.samples.items.len() >= MAX_MOMENTS {
            self.samples.halve();
        }
    }

    /// As much as fits in `max_len` bytes; `None` if that is nothing, or nothing was drawn.
    pub(crate) fn outline(
        &self,
        catalog: &Catalog,
        summary: &Summary,
        max_len: usize,
    ) -> Option<Outline> {
        let ranked = self.ranked(catalog);
        let has_events = self.seen + self.markers.seen + self.samples.seen > 0;
        let attempts = (0..6).filter(|_| has_events).map(|halvings| {
            let (count, threshold) = self.fitting(&ranked, MAX_SLICES >> halvings);
            let mut slices: Vec<_> =
                ranked[..count].iter().map(|(_, place)| &self.slices[*place]).collect();
            slices.sort_unstable_by_key(|kept| {
                (catalog[kept.slice.start.track].process, kept.number)
            });
            self.write(catalog, summary, &slices, threshold, 1 << halvings)
        });
        attempts.flatten().find(|outline| outline.bytes.len() <= max_len)
    }

    /// Of the markers and samples that were kept, it takes every `step`th.
    fn write(
        &self,
        catalog: &Catalog,
        summary: &Summary,
        slices: &[&KeptSlice],
        threshold: Nanos,
        step: usize,
    ) -> Option<Outline> {
        let encoder = Rc::new(RefCell::new(GzEncoder::new(Vec::new(), Compression::default())));
        let shared = Rc::clone(&encoder);
        let mut trace = Box::new(PerfettoWriter::with_output(Box::new(move |bytes, _| {
            shared.borrow_mut().write_all(bytes)
        })));
        let mut slices_left = slices.iter().peekable();
        for &process in &self.processes {
            let is_in_it = |track: TrackIndex| catalog[track].process == process;
            trace.process(catalog, process);
            while let Some(kept) = slices_left.next_if(|kept| is_in_it(kept.slice.start.track)) {
                trace.slice(catalog, &Slice { fields: Fields(&kept.fields), ..kept.slice });
            }
            for kept in self
                .markers
                .items
                .iter()
                .step_by(step)
                .filter(|kept| is_in_it(kept.marker.at.track))
            {
                let (message, fields) = (kept.message.as_deref(), Fields(&kept.fields));
                trace.marker(catalog, &Marker { message, fields, ..kept.marker });
            }
            let samples =
                self.samples.items.iter().step_by(step).filter(|sample| is_in_it(sample.at.track));
            samples.for_each(|sample| trace.sample(catalog, *sample));
        }

        let clock = crate::write::Clock::of(catalog.processes());
        let thinned = |seen: u64, spacing: u64, what: &str| {
            (seen > 1 && spacing * step as u64 > 1)
                .then(|| format!("one in {} {what}", spacing * step as u64))
        };
        let kept = [
            (self.seen > slices.len() as u64).then(|| {
                format!(
                    "{} of {} slices, with all that are over {}",
                    slices.len(),
                    self.seen,
                    clock.show(threshold)
                )
            }),
            thinned(self.markers.seen, self.markers.spacing, "markers"),
            thinned(self.samples.seen, self.samples.spacing, "samples of counters"),
        ];
        let kept: Vec<_> = kept.into_iter().flatten().collect();
        let note = (!kept.is_empty())
            .then(|| format!("the report's timeline has only {}", kept.join("; ")));
        let notes = note
            .iter()
            .cloned()
            .chain(summary.health.note_on_events())
            .chain(summary.health.notes());
        let (notes, cut) = (&notes.collect::<Vec<_>>(), &Cut::default());
        trace.finish(&Closing { catalog, tree: None, summary, notes, cut, left_out: 0 }).ok()?;
        let bytes = Rc::into_inner(encoder)?.into_inner().finish().ok()?;
        Some(Outline { bytes, note })
    }
}

impl KeptMarker {
    fn len(&self) -> usize {
        self.fields.len() + self.message.as_ref().map_or(0, |message| message.len())
    }
}
