//! Frame times and counters over the run, in a fixed amount of memory.

use std::collections::BTreeMap;

use crate::model::{Call, Ending, RowIndex, Sample};

const SLOTS: usize = 400;
/// The most series of frames to chart, and likewise of counters. Later ones appear only in tables.
const MAX_SERIES: usize = 24;

/// The values in one stretch of a series.
#[derive(Clone, Copy, Debug)]
pub(super) struct Slot {
    pub(super) min: f64,
    pub(super) max: f64,
    pub(super) last: f64,
}

/// Its slots double in width whenever a value falls past the last.
#[derive(Debug)]
pub(super) struct Series {
    pub(super) slots: Vec<Option<Slot>>,
    /// How many frames or nanoseconds a slot holds.
    pub(super) width: u64,
}

fn joined(earlier: Option<Slot>, later: Option<Slot>) -> Option<Slot> {
    let both = earlier.zip(later).map(|(earlier, later)| Slot {
        min: earlier.min.min(later.min),
        max: earlier.max.max(later.max),
        last: later.last,
    });
    both.or(later).or(earlier)
}

impl Series {
    fn add(&mut self, at: u64, value: f64) {
        while at / self.width >= SLOTS as u64 {
            self.slots =
                self.slots.chunks(2).map(|pair| pair.iter().copied().fold(None, joined)).collect();
            self.width *= 2;
        }
        let place = (at / self.width) as usize;
        self.slots.resize(self.slots.len().max(place + 1), None);
        self.slots[place] =
            joined(self.slots[place], Some(Slot { min: value, max: value, last: value }));
    }
}

#[derive(Debug, Default)]
pub(crate) struct Trends {
    /// Durations by the frames' numbers.
    pub(super) frames: BTreeMap<RowIndex, Series>,
    /// Values by time.
    pub(super) counters: BTreeMap<RowIndex, Series>,
}

fn add(all: &mut BTreeMap<RowIndex, Series>, row: RowIndex, at: u64, value: f64) {
    if all.len() < MAX_SERIES || all.contains_key(&row) {
        all.entry(row).or_insert(Series { slots: Vec::new(), width: 1 }).add(at, value);
    }
}

impl Trends {
    pub(crate) fn call(&mut self, call: &Call) {
        if let Some((number, _)) = call.frame.filter(|_| call.ending != Ending::Unfinished) {
            add(&mut self.frames, call.row, number, call.duration.0 as f64);
        }
    }

    pub(crate) fn sample(&mut self, Sample { row, at, value }: Sample) {
        add(&mut self.counters, row, at.time.0, value.to_f64());
    }
}
