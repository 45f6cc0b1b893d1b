//! What one call keeps of the waits and samples in it.

use std::ops::{Add, AddAssign};

use tickscope_core::Nanos;
use tickscope_core::capture::observation::{self, Reason, Wait};

use crate::checkpoint::schema;

/// How many reasons, and how many samples, one call remembers.
const REASONS: usize = 4;
const SAMPLES: usize = 32;

/// Time in which a thread did not run, or is not known to have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Waited {
    /// It could not run.
    pub blocked: Nanos,
    /// It could, and had no core.
    pub preempted: Nanos,
    /// It was not observed.
    pub unknown: Nanos,
}

impl Add for Waited {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            blocked: self.blocked + other.blocked,
            preempted: self.preempted + other.preempted,
            unknown: self.unknown + other.unknown,
        }
    }
}

impl AddAssign for Waited {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Waited {
    pub(crate) fn of(&Wait { blocked, preempted, unknown, .. }: &Wait) -> Self {
        Self { blocked, preempted, unknown }
    }

    pub(crate) fn saved(self) -> schema::Waited {
        let Self { blocked, preempted, unknown } = self;
        schema::Waited { blocked, preempted, unknown }
    }

    pub(crate) fn restored(
        &schema::Waited { blocked, preempted, unknown }: &schema::Waited,
    ) -> Self {
        Self { blocked, preempted, unknown }
    }
}

/// What was observed during one call, or one poll.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CallCauses {
    /// Its thread's waits.
    pub all: Waited,
    /// Those outside calls of its own row, which count them themselves.
    pub(crate) credited: Waited,
    /// Those outside its children.
    pub(crate) own: Waited,
    /// The few that it was blocked in for longest.
    pub reasons: Vec<(Reason, Nanos)>,
    /// The times of its samples. Of many, an even few are kept.
    pub(crate) samples: Vec<Nanos>,
    sample_count: u64,
}

impl CallCauses {
    /// Of a call that lost this much time to interrupts.
    pub(crate) fn of_preemption(preempted: Nanos) -> Self {
        Self { all: Waited { preempted, ..Waited::default() }, ..Self::default() }
    }

    pub(crate) fn add_wait(&mut self, wait: &Wait, is_credited: bool, is_own: bool) {
        let waited = Waited::of(wait);
        self.all += waited;
        self.credited += if is_credited { waited } else { Waited::default() };
        self.own += if is_own { waited } else { Waited::default() };
        if wait.blocked == Nanos::ZERO {
            return;
        }
        let known = self.reasons.iter().position(|(reason, _)| *reason == wait.reason);
        let time = wait.blocked + known.map_or(Nanos::ZERO, |place| self.reasons.remove(place).1);
        let place = self.reasons.partition_point(|(_, longer)| *longer >= time);
        self.reasons.insert(place, (wait.reason, time));
        self.reasons.truncate(REASONS);
    }

    /// As if no call of its row were inside it.
    pub(crate) fn credited_in_full(&self) -> Self {
        Self { credited: self.all, ..self.clone() }
    }

    pub(crate) fn add_sample(&mut self, time: Nanos) {
        let stride = |count: u64| (count / SAMPLES as u64 + 1).next_power_of_two();
        let (count, before) = (self.sample_count, stride(self.sample_count.saturating_sub(1)));
        if stride(count) > before {
            self.samples = self.samples.iter().step_by(2).copied().collect();
        }
        self.samples.extend(count.is_multiple_of(stride(count)).then_some(time));
        self.sample_count += 1;
    }

    pub(crate) fn saved(&self) -> schema::CallCauses {
        let numbers =
            |(reason, time): &(Reason, Nanos)| [reason.blocker as u64, reason.detail, time.0];
        schema::CallCauses {
            all: self.all.saved(),
            credited: self.credited.saved(),
            own: self.own.saved(),
            reasons: self.reasons.iter().flat_map(numbers).collect(),
            samples: self.samples.iter().map(|time| time.0).collect(),
            sample_count: self.sample_count,
        }
    }

    /// `offset` is when its recording began.
    pub(crate) fn restored(saved: &schema::CallCauses, offset: Nanos) -> Self {
        let reason =
            |&[blocker, detail, time]: &[u64; 3]| (restored_reason(blocker, detail), Nanos(time));
        Self {
            all: Waited::restored(&saved.all),
            credited: Waited::restored(&saved.credited),
            own: Waited::restored(&saved.own),
            reasons: saved.reasons.as_chunks().0.iter().take(REASONS).map(reason).collect(),
            samples: saved.samples.iter().take(SAMPLES).map(|time| Nanos(*time) + offset).collect(),
            sample_count: saved.sample_count.min(1 << 56),
        }
    }
}

pub(crate) fn restored_reason(blocker: u64, detail: u64) -> Reason {
    Reason { blocker: observation::Blocker::from_code(blocker), detail }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_call_keeps_evenly_spaced_samples() {
        for count in [1, 32, 33, 64, 65, 1000] {
            let mut causes = CallCauses::default();
            (0..count).for_each(|time| causes.add_sample(Nanos(time)));
            let stride = count.div_ceil(32).next_power_of_two() as usize;
            assert_eq!(causes.samples, Vec::from_iter((0..count).step_by(stride).map(Nanos)));
        }
    }
}
