//! Who last wrote each identity.

use std::collections::BTreeMap;
use std::ops::Range;

use tickscope_core::operator::Operand;

use crate::model::{OperatorId, Point};

#[derive(Clone, Copy, Debug)]
pub(super) struct LastWriter {
    pub(super) id: OperatorId,
    /// Where an arrow from it starts. No viewer can tie one to a slice of no length.
    pub(super) at: Option<Point>,
}

/// Ranges that do not overlap, each by its start and with its end.
#[derive(Debug, Default)]
pub(super) struct LastWriters {
    ranges: BTreeMap<u64, (u64, LastWriter)>,
    /// How many were left by the latest `forget_before`.
    kept: usize,
}

/// The identities that `operand` covers. The very last one counts as the one before it.
pub(super) fn range_of(operand: &Operand) -> Range<u64> {
    let (first, extent) = operand.identities();
    first.min(u64::MAX - 1)..first.saturating_add(extent)
}

impl LastWriters {
    fn overlapping(&self, range: &Range<u64>) -> impl Iterator<Item = (&u64, &(u64, LastWriter))> {
        self.ranges.range(..range.end).rev().take_while(|(_, (end, _))| *end > range.start)
    }

    /// The latest to write any of `range`.
    pub(super) fn latest(&self, range: &Range<u64>) -> Option<LastWriter> {
        self.overlapping(range).map(|(_, (_, writer))| *writer).max_by_key(|writer| writer.id)
    }

    /// Forgets who wrote `range`, and shows `visit` each part of it that had a writer.
    pub(super) fn erase(
        &mut self,
        range: &Range<u64>,
        mut visit: impl FnMut(Range<u64>, LastWriter),
    ) {
        while !range.is_empty() {
            let Some((&start, &(end, earlier))) = self.overlapping(range).next() else { break };
            if end > range.end {
                self.ranges.insert(range.end, (end, earlier));
            }
            if start < range.start {
                self.ranges.insert(start, (range.start, earlier));
            } else {
                self.ranges.remove(&start);
            }
            visit(start.max(range.start)..end.min(range.end), earlier);
        }
    }

    pub(super) fn write(&mut self, range: Range<u64>, writer: LastWriter) {
        self.erase(&range, |_, _| ());
        self.ranges.insert(range.start, (range.end, writer));
    }

    /// Forgets writers older than `first_kept`, to bound memory where identities are never reused. It scans
    /// only once the number of ranges has doubled.
    pub(super) fn forget_before(&mut self, first_kept: OperatorId) {
        if self.ranges.len() > (2 * self.kept).max(1 << 14) {
            self.ranges.retain(|_, (_, writer)| writer.id >= first_kept);
            self.kept = self.ranges.len();
        }
    }
}
