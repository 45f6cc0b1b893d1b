//! Correcting the wall clocks of several machines by a moment that they all recorded.

use std::collections::HashMap;

use tickscope_core::Nanos;

use super::{Input, ReadError};
use crate::model::{
    Call, Catalog, CopiesNothing, CountSink, Counted, DrawSink, Drawn, Ending, PlainScope, Point,
    Process, Shape, SiteIndex, Slice, TrackIndex, Wants,
};
use crate::replay::Model;

/// Enough for a median that one late wake-up cannot move.
const MAX_MOMENTS: usize = 99;

/// Finds a marker, or the end of a scope or task, by its name.
struct Finder<'a> {
    name: &'a str,
    /// By the nonce of their process, as wall-clock times.
    found: HashMap<u64, Vec<i128>>,
}

impl Finder<'_> {
    fn consider(&mut self, catalog: &Catalog, site: SiteIndex, message: Option<&str>, at: Point) {
        if message.unwrap_or(&catalog[catalog[site].row].name) == self.name {
            let process = &catalog[catalog[at.track].process];
            let found = self.found.entry(owner(process)).or_default();
            if found.len() < MAX_MOMENTS {
                found.push(started(process) + i128::from(at.time.minus(process.start).0));
            }
        }
    }
}

impl CopiesNothing for Finder<'_> {}

impl CountSink for Finder<'_> {
    fn call(&mut self, _: &Call) {}

    fn count_batch(&mut self, _: &[PlainScope]) {}

    fn count(&mut self, _: &Catalog, _: Counted<'_>) {}
}

impl DrawSink for Finder<'_> {
    fn wants(&self) -> Wants {
        Wants::default()
    }

    fn slice(&mut self, catalog: &Catalog, slice: &Slice<'_>) {
        if slice.ending == Ending::Finished && !matches!(slice.shape, Shape::Poll { .. }) {
            // One frame can be named as PyTorch names it: `ProfilerStep#7`.
            let numbered = match slice.shape {
                Shape::Frame { number } => {
                    Some(format!("{}#{number}", catalog[catalog[slice.site].row].name))
                }
                _ => None,
            };
            self.consider(
                catalog,
                slice.site,
                numbered.as_deref().filter(|name| *name == self.name),
                Point { time: slice.start.time + slice.duration, ..slice.start },
            );
        }
    }

    fn draw_batch(&mut self, catalog: &Catalog, track: TrackIndex, batch: &[PlainScope]) {
        batch.iter().for_each(|scope| self.slice(catalog, &scope.slice(track)));
    }

    fn draw(&mut self, catalog: &Catalog, event: Drawn<'_>) {
        if let Drawn::Marker(marker) = event {
            self.consider(catalog, marker.site, marker.message, marker.at);
        }
    }
}

/// The wall-clock start of `process`. One with no wall clock gets a large value, so that a correction in
/// either direction stays positive.
fn started(process: &Process) -> i128 {
    if process.started == Nanos::ZERO { 1 << 60 } else { process.started.0.into() }
}

/// The nonce of `process`, or of the one whose lane or device it is. They share a clock.
fn owner(process: &Process) -> u64 {
    process.part_of.unwrap_or(process.nonce)
}

fn median(mut values: Vec<i128>) -> i128 {
    values.sort_unstable();
    values.get(values.len() / 2).copied().unwrap_or(0)
}

/// When each recording began, on a clock that they share.
#[derive(Debug, Default)]
pub struct Alignment {
    /// By the nonce of each process.
    pub starts: HashMap<u64, Nanos>,
    /// How many of them never recorded the moment, and so keep their own clock.
    pub unaligned: usize,
}

/// Reads `inputs` once, to make each process's moments called `name` coincide with the others'.
pub fn align(inputs: &[Input], name: &str) -> Result<Alignment, ReadError> {
    let mut model = Model::new(Finder { name, found: HashMap::new() });
    inputs.iter().try_for_each(|input| input.read(&mut model))?;
    let found = &model.sink.found;
    let reference = model.catalog.processes().iter().find_map(|process| found.get(&process.nonce));
    let offset_of = |nonce: &u64| {
        let pairs = found.get(nonce)?.iter().zip(reference?);
        Some(median(pairs.map(|(own, reference)| own - reference).collect()))
    };
    // Most clocks are right, so correct towards the median offset and not towards the first process.
    let usual = median(found.keys().filter_map(offset_of).collect());
    let mut alignment = Alignment::default();
    for process in model.catalog.processes() {
        let offset = offset_of(&owner(process));
        alignment.unaligned += usize::from(offset.is_none() && process.part_of.is_none());
        let start = started(process) - offset.map_or(0, |offset| offset - usual);
        alignment.starts.insert(process.nonce, Nanos(start.try_into().unwrap_or(0)));
    }
    Ok(alignment)
}
