//! A stack in a checkpoint.

use super::{Credit, Key, Open, Rare, Stack, Times};
use crate::checkpoint::{Loader, Saved, Saver, saved};
use crate::model::RowIndex;
use tickscope_core::Nanos;

saved!(Times { duration, own, total });
saved!(Rare { fields, frame, piece, wake_delay, reentries, earlier, passed_up });
saved!(Open {
    key, site, row, start as moment, outer, overhangs, path, children, children_end as moment,
    credit_before, rare,
});

/// 0 and a scope's serial number, 1 and a call, or 2 and a span.
impl Saved for Key {
    fn save(&self, out: &mut Saver) {
        match *self {
            Self::Scope(serial) => out.put(&(0u8, serial)),
            Self::Poll(call) => out.put(&(1u8, call)),
            Self::Span(span) => out.put(&(2u8, span)),
        }
    }

    fn load(input: &mut Loader<'_>) -> Option<Self> {
        match input.take()? {
            0u8 => input.take().map(Self::Scope),
            1 => input.take().map(Self::Poll),
            _ => input.take().map(Self::Span),
        }
    }
}

/// What is open, what is parked, and the credit of each row that is open. No other row's matters.
impl Saved for Stack {
    fn save(&self, out: &mut Saver) {
        out.put(&self.open);
        out.put(&self.parked);
        let Credit { first_rows, other_rows } = &self.credit;
        let credit =
            |row: RowIndex| first_rows.get(row.position()).or(other_rows.get(&row)).copied();
        let credits: Vec<_> =
            self.open.iter().map(|open| (open.row, credit(open.row).unwrap_or_default())).collect();
        out.put(&credits);
    }

    fn load(input: &mut Loader<'_>) -> Option<Self> {
        let (open, parked): (Vec<Open>, _) = input.take()?;
        let overhanging = open.iter().filter(|open| open.overhangs).count();
        let mut credit = Credit::default();
        for (row, time) in input.take::<Vec<(RowIndex, Nanos)>>()? {
            *credit.of(row) = time;
        }
        Some(Self { open, overhanging, parked, credit })
    }
}
