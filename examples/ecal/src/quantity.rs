//! What `compare` can compare, and over which ranges.

use std::ops::Range;

use crate::digi::Hit;
use crate::table::write::FLAG;

/// The flag comes after the numbers, as its bit of [`Hit::flags`].
pub const FLAG_COLUMN: usize = Hit::COLUMNS.len();

pub const COLUMNS: [&str; FLAG_COLUMN + 1] = {
    let mut all = [FLAG; FLAG_COLUMN + 1];
    all.split_at_mut(FLAG_COLUMN).0.copy_from_slice(&Hit::COLUMNS);
    all
};

/// Each with its place in [`COLUMNS`]. The size is the number of hits in an event.
pub const QUANTITIES: [(&str, Option<usize>); 15] = {
    let mut all = [("size", None); 15];
    all[0] = ("energy", Some(crate::digi::IN_TIME));
    let mut at = 1;
    while at < COLUMNS.len() {
        let column = if at <= crate::digi::IN_TIME { at - 1 } else { at };
        all[at] = (COLUMNS[column], Some(column));
        at += 1;
    }
    all
};

/// Whether an axis can put distinct labels on this range.
pub fn is_drawable(range: &Range<f64>) -> bool {
    let reach = range.start.abs().max(range.end.abs());
    reach < 1e30 && range.end - range.start > (reach * 1e-9).max(1e-30)
}
