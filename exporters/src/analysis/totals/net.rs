//! The totals of a firmware's row, less the time that interrupts took from its calls.

use tickscope_core::Nanos;

use crate::analysis::distribution::{Budget, Distribution};
use crate::model::{Call, Interrupted};

#[derive(Debug)]
pub(super) struct NetTotals {
    pub(super) total: Nanos,
    pub(super) own: Nanos,
    pub(super) sum: Nanos,
    pub(super) min: Nanos,
    pub(super) max: Nanos,
    pub(super) durations: Distribution,
}

impl NetTotals {
    /// Of no call.
    pub(super) fn new() -> Self {
        let (total, own, sum, max, durations) = Default::default();
        Self { total, own, sum, min: Nanos(u64::MAX), max, durations }
    }

    pub(super) fn add(&mut self, call: &Call<'_>, budget: &mut Budget) {
        let Interrupted { all, credited, own } = call.interrupted;
        let duration = call.duration.minus(all);
        self.add_sums([
            call.total.minus(credited),
            call.own.minus(own),
            duration,
            duration,
            duration,
        ]);
        self.durations.add(duration, budget);
    }

    pub(super) fn sums(&self) -> [Nanos; 5] {
        [self.total, self.own, self.sum, self.min, self.max]
    }

    /// They come in the order of [`Self::sums`].
    pub(super) fn add_sums(&mut self, [total, own, sum, min, max]: [Nanos; 5]) {
        (self.total, self.own, self.sum) = (self.total + total, self.own + own, self.sum + sum);
        (self.min, self.max) = (self.min.min(min), self.max.max(max));
    }
}
