//! The time in waits, by where and why.

use rustc_hash::FxHashMap;
use tickscope_core::Nanos;
use tickscope_core::capture::observation::{Blocker, Reason, Wait};

use crate::checkpoint::schema;
use crate::model::{
    Place, ProcessIndex, Restoring, RowIndex, Saving, checked_count, restored_reason,
};
use crate::sort::by_key;

/// Past this many sums, new ones lose their lock's address and their callers.
const MAX_DETAILED: usize = 8192;
/// Fewer looks than this say too little about the short waits that no look found.
const MIN_LOOKS: u64 = 5;
/// The unnamed time that named waits can stand for, as a multiple of what their number suggests.
const MAX_EXTENSION: u64 = 4;

/// The time in waits of this `length` that no look finds, for each that one does. The time between two looks is
/// spread evenly from half of `period` to one and a half.
fn missed_beside(length: Nanos, period: Nanos) -> Nanos {
    match length.0 as f64 / period.0.max(1) as f64 {
        ..0.5 => period.minus(length),
        periods => {
            let chance = (1.5 - periods).max(0.0).powi(2) / 2.0;
            Nanos((length.0 as f64 * chance / (1.0 - chance)) as u64)
        }
    }
}

type Key = (ProcessIndex, Place, Reason);

#[derive(Clone, Copy, Debug, Default)]
struct Sum {
    blocked: Nanos,
    preempted: Nanos,
    count: u64,
    /// How many could have fallen between two looks, and so were found by chance.
    short_count: u64,
    /// The time in waits like those that no look can be expected to have found.
    missed: Nanos,
}

/// The waits for one reason in one place.
#[derive(Clone, Copy, Debug)]
pub(crate) struct WaitSum {
    pub(crate) process: ProcessIndex,
    pub(crate) place: Place,
    pub(crate) reason: Reason,
    pub(crate) blocked: Nanos,
    /// The part of `blocked` that is only inferred to have had this reason.
    pub(crate) inferred: Nanos,
    pub(crate) preempted: Nanos,
    /// How many were seen to have this reason.
    pub(crate) count: u64,
}

#[derive(Debug, Default)]
pub(in crate::analysis) struct Waits {
    sums: FxHashMap<Key, Sum>,
    /// By lock and row, how much speaks for the row's holding the lock.
    pub(in crate::analysis) suspects: FxHashMap<(ProcessIndex, u64, RowIndex), Nanos>,
}

impl Waits {
    pub(in crate::analysis) fn add(
        &mut self,
        process: ProcessIndex,
        place: Place,
        wait: Wait,
        look_period: Nanos,
    ) {
        let Wait { blocked, preempted, reason, .. } = wait;
        let missed = if reason.blocker == Blocker::Unknown {
            Nanos::ZERO
        } else {
            missed_beside(blocked, look_period)
        };
        let (count, short_count) = ((blocked > Nanos::ZERO).into(), (missed > Nanos::ZERO).into());
        self.add_sum(
            (process, place, reason),
            Sum { blocked, preempted, count, short_count, missed },
        );
    }

    fn add_sum(&mut self, mut key: Key, added: Sum) {
        if self.sums.len() >= MAX_DETAILED && !self.sums.contains_key(&key) {
            let (_, place, reason) = &mut key;
            *place = Place { row: place.row, caller: None, poll: None, span: None };
            reason.detail = if reason.blocker == Blocker::Lock { 0 } else { reason.detail };
        }
        let sum = self.sums.entry(key).or_default();
        *sum = Sum {
            blocked: sum.blocked + added.blocked,
            preempted: sum.preempted + added.preempted,
            count: sum.count.saturating_add(added.count),
            short_count: sum.short_count.saturating_add(added.short_count),
            missed: sum.missed + added.missed,
        };
    }

    pub(in crate::analysis) fn suspect(
        &mut self,
        key: (ProcessIndex, u64, RowIndex),
        weight: Nanos,
    ) {
        if self.suspects.len() < MAX_DETAILED || self.suspects.contains_key(&key) {
            *self.suspects.entry(key).or_default() += weight;
        }
    }

    /// All, by place. Waits that were too short to name are shared among the reasons of those that a look
    /// happened to find in the same place, as far as the number of those bears it out.
    pub(in crate::analysis) fn sums(&self) -> Vec<WaitSum> {
        let (sorted, mut all) = (by_key(&self.sums), Vec::new());
        for sums in sorted.chunk_by(|(one, _), (other, _)| (one.0, one.1) == (other.0, other.1)) {
            let total = |of: fn(&Sum) -> u64| {
                sums.iter().fold(0, |total, (_, sum)| of(sum).saturating_add(total))
            };
            let (looks, missed) = (total(|sum| sum.short_count), total(|sum| sum.missed.0));
            let unnamed = sums
                .first()
                .filter(|(key, _)| key.2.blocker == Blocker::Unknown && looks >= MIN_LOOKS);
            let shared = unnamed
                .map_or(0, |(_, sum)| sum.blocked.0.min(missed.saturating_mul(MAX_EXTENSION)));
            for &(&(process, place, reason), &Sum { blocked, preempted, count, missed: own, .. }) in
                sums
            {
                let inferred = Nanos(
                    (u128::from(shared) * u128::from(own.0) / u128::from(missed.max(1))) as u64,
                );
                let blocked = if reason.blocker == Blocker::Unknown {
                    blocked.minus(Nanos(shared))
                } else {
                    blocked + inferred
                };
                all.push(WaitSum { process, place, reason, blocked, inferred, preempted, count });
            }
        }
        all
    }

    pub(in crate::analysis) fn absorb(&mut self, other: &Self) {
        other.sums.iter().for_each(|(key, sum)| self.add_sum(*key, *sum));
        other.suspects.iter().for_each(|(key, weight)| self.suspect(*key, *weight));
    }

    pub(in crate::analysis) fn save(&self, saving: &Saving, out: &mut schema::Statistics) {
        for ((_, place, reason), &Sum { blocked, preempted, count, short_count, missed }) in
            &self.sums
        {
            let [caller, poll, span] =
                [place.caller, place.poll, place.span].map(|row| Some(saving.row(row?)));
            let (row, blocker, detail) =
                (saving.row(place.row), reason.blocker as u64, reason.detail);
            out.waits.push(schema::WaitSum {
                row,
                caller,
                poll,
                span,
                blocker,
                detail,
                blocked,
                preempted,
                count,
                short_count,
                missed,
            });
        }
        for ((_, address, row), weight) in &self.suspects {
            out.suspects.extend([*address, saving.row(*row), weight.0]);
        }
    }

    pub(in crate::analysis) fn restore(
        &mut self,
        saved: &schema::Statistics,
        restoring: &Restoring,
    ) {
        for sum in saved.waits.items().flatten() {
            let Some(row) = restoring.row(sum.row) else { continue };
            let [caller, poll, span] =
                [sum.caller, sum.poll, sum.span].map(|row| restoring.row(row?));
            let schema::WaitSum { blocked, preempted, short_count, missed, .. } = sum;
            let key = (
                restoring.process,
                Place { row, caller, poll, span },
                restored_reason(sum.blocker, sum.detail),
            );
            self.add_sum(
                key,
                Sum { blocked, preempted, count: checked_count(sum.count), short_count, missed },
            );
        }
        for &[address, row, weight] in saved.suspects.as_chunks().0 {
            restoring
                .row(row)
                .inspect(|row| self.suspect((restoring.process, address, *row), Nanos(weight)));
        }
    }
}
