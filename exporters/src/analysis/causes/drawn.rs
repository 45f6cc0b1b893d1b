//! A few calls of each row that has fields, drawn at random, to hold its slowest calls against.

use rustc_hash::FxHashMap;
use tickscope_core::Nanos;

use crate::checkpoint::schema;
use crate::model::{Call, Ending, NamedFields, Restoring, RowIndex, Saving};

const KEPT: usize = 64;
/// About what one takes beside its fields.
const BYTES_EACH: usize = 80;

#[derive(Clone, Debug)]
pub(crate) struct DrawnCall {
    /// The calls with the lowest lots are kept. A lot follows from the call's times, so every reader of a
    /// recording draws the same calls.
    lot: u64,
    pub(crate) duration: Nanos,
    pub(crate) fields: NamedFields,
}

impl DrawnCall {
    fn bytes(&self) -> usize {
        BYTES_EACH + self.fields.bytes().len()
    }
}

/// By the finaliser of SplitMix64.
#[inline]
fn lot(call: &Call<'_>) -> u64 {
    let steps = [(30, 0xbf58_476d_1ce4_e5b9), (27, 0x94d0_49bb_1331_11eb), (31, 1)];
    let mix = |lot: u64, (shift, factor): (u32, u64)| (lot ^ lot >> shift).wrapping_mul(factor);
    steps.into_iter().fold(call.start.0 ^ call.duration.0 << 32, mix)
}

#[derive(Clone, Debug, Default)]
pub(crate) struct DrawnCalls {
    /// Each row's, by lot.
    rows: FxHashMap<RowIndex, Vec<DrawnCall>>,
    /// By row, the complement of the highest lot that would get a place.
    bars: Vec<u64>,
    bytes: usize,
}

impl DrawnCalls {
    pub(crate) fn of(&self, row: RowIndex) -> &[DrawnCall] {
        self.rows.get(&row).map_or(&[], Vec::as_slice)
    }

    #[inline]
    pub(in crate::analysis) fn would_keep(&self, call: &Call<'_>) -> bool {
        self.bars.get(call.row.position()).is_none_or(|bar| lot(call) < !bar)
            && call.ending != Ending::Unfinished
    }

    pub(in crate::analysis) fn keep(&mut self, call: &Call<'_>, max_bytes: usize) {
        let drawn =
            DrawnCall { lot: lot(call), duration: call.duration, fields: call.arguments.into() };
        self.add(call.row, drawn, max_bytes);
    }

    #[cold]
    fn add(&mut self, row: RowIndex, call: DrawnCall, max_bytes: usize) {
        self.bars.resize(self.bars.len().max(row.position() + 1), 0);
        if self.bytes >= max_bytes && !self.rows.contains_key(&row) {
            self.bars[row.position()] = u64::MAX;
            return;
        }
        let calls = self.rows.entry(row).or_default();
        self.bytes += call.bytes();
        calls.insert(calls.partition_point(|other| other.lot < call.lot), call);
        if (calls.len() > KEPT || self.bytes > max_bytes)
            && let Some(last) = calls.pop()
        {
            self.bytes -= last.bytes();
            self.bars[row.position()] = !last.lot;
        }
    }

    pub(in crate::analysis) fn absorb(&mut self, other: &Self, max_bytes: usize) {
        for (row, calls) in &other.rows {
            calls.iter().for_each(|call| self.add(*row, call.clone(), max_bytes));
        }
    }

    pub(in crate::analysis) fn save(&self, saving: &Saving, out: &mut schema::Statistics) {
        for (row, calls) in &self.rows {
            for &DrawnCall { lot, duration, ref fields } in calls {
                let (row, fields) = (saving.row(*row), fields.bytes().to_vec());
                out.drawn_calls.push(schema::DrawnCall { row, lot, duration, fields });
            }
        }
    }

    pub(in crate::analysis) fn restore(
        &mut self,
        saved: &schema::Statistics,
        restoring: &Restoring,
        max_bytes: usize,
    ) {
        for schema::DrawnCall { row, lot, duration, fields } in saved.drawn_calls.items().flatten()
        {
            let call = DrawnCall { lot, duration, fields: NamedFields::from_bytes(&fields) };
            restoring.row(row).into_iter().for_each(|row| self.add(row, call.clone(), max_bytes));
        }
    }
}
