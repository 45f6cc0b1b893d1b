//! The fast path of counting, for plain scopes that are neither a row's shortest nor among its slowest.

use tickscope_core::Nanos;

use super::RowTotals;
use crate::analysis::distribution::DenseBucket;
use crate::model::PlainScope;

/// A shorter streak would not pay for its start.
const MIN_STREAK: usize = 8;

impl RowTotals {
    /// Adds `scopes` to their `rows` for as long as that changes only sums and a bucket, and gives the rest.
    pub(in crate::analysis) fn add_usual<'a>(
        rows: &mut [Self],
        scopes: &'a [PlainScope],
    ) -> &'a [PlainScope] {
        let place_of = |scope: &PlainScope| (scope.row.position(), DenseBucket::of(scope.duration));
        let Some(mut next) = scopes.first().map(place_of) else { return scopes };
        let mut rest = scopes;
        // Each bucket is found a scope ahead, so that adding to it need not wait for the conversion.
        while let [scope, later @ ..] = rest {
            let (row, bucket) =
                std::mem::replace(&mut next, place_of(later.first().unwrap_or(scope)));
            if rows.get_mut(row).and_then(|row| row.add_if_usual(scope, bucket)).is_none() {
                break;
            }
            rest = later;
            if next.0 == row && later.get(MIN_STREAK).is_some_and(|last| last.row == scope.row) {
                rest = &later[rows[row].add_streak(later)..];
                next = rest.first().map_or(next, place_of);
            }
        }
        rest
    }

    #[inline(always)]
    fn add_if_usual(&mut self, scope: &PlainScope, bucket: DenseBucket) -> Option<()> {
        let duration = scope.duration;
        let is_usual = !self.has_breakdown
            && self.min <= duration
            && duration <= self.max
            && duration < self.slowest.threshold;
        let in_bucket = self.durations.count_of(bucket).filter(|_| is_usual)?;
        self.count += 1;
        self.total += scope.total;
        self.sum += duration;
        self.own += scope.own;
        self.intervals = self.intervals.saturating_add(scope.intervals());
        *in_bucket += 1;
        Some(())
    }

    /// Adds the first of `scopes` while they are usual, of one row and with nothing inside, and gives their
    /// number. One sum then serves for all their times. The row must have no breakdown.
    #[inline(never)]
    fn add_streak(&mut self, scopes: &[PlainScope]) -> usize {
        let usual = self.min..self.slowest.threshold.min(self.max + Nanos(1));
        let (mut count, mut sum) = (0, Nanos::ZERO);
        for scope in scopes {
            if (scope.row, scope.children) != (scopes[0].row, 0) || !usual.contains(&scope.duration)
            {
                break;
            }
            let Some(in_bucket) = self.durations.count_of(DenseBucket::of(scope.duration)) else {
                break;
            };
            *in_bucket += 1;
            (count, sum) = (count + 1, sum + scope.duration);
        }
        self.count += count as u64;
        self.intervals = self.intervals.saturating_add(count as u64);
        [&mut self.total, &mut self.own, &mut self.sum].into_iter().for_each(|time| *time += sum);
        count
    }
}
