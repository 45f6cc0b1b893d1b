//! Evidence of who held a lock.
//!
//! The kernel does not know. But the holder was in some scope in the middle of every wait for the lock, was not
//! waiting for it too, and often left that scope just as the waiter woke.

use std::collections::VecDeque;

use tickscope_core::Nanos;
use tickscope_core::capture::observation::{Blocker, Wait};

use super::model::AnyModel;
use crate::model::{Cause, Counted, Restoring, RowIndex};

const KEPT_PROBES: usize = 256;
/// An entry this near to the waiter's wake may be the release.
const NEAR: u64 = 500_000;
/// How many times as much such an entry counts.
const RELEASE_WEIGHT: u64 = 4;

/// A moment at which to see what the other threads were in.
#[derive(Clone, Copy, Debug)]
struct Probe {
    time: Nanos,
    wake: Nanos,
    address: u64,
    waited: Nanos,
}

/// The latest, in order of time.
#[derive(Debug, Default)]
pub(super) struct Probes(VecDeque<Probe>);

impl Probes {
    /// Entries up to `replayed` may have been read already.
    pub(super) fn add(&mut self, wait: &Wait, replayed: Nanos) {
        let wake = wait.start + wait.blocked;
        let time = Nanos(wait.start.0.midpoint(wake.0)).max(replayed);
        if wait.reason.blocker == Blocker::Lock && time < wake {
            let probe = Probe { time, wake, address: wait.reason.detail, waited: wait.blocked };
            self.0.insert(self.first_after(time), probe);
            self.0.drain(..self.0.len().saturating_sub(KEPT_PROBES));
        }
    }

    fn first_after(&self, time: Nanos) -> usize {
        self.0.partition_point(|probe| probe.time <= time)
    }

    pub(super) fn next_after(&self, time: Nanos) -> Option<Nanos> {
        self.0.get(self.first_after(time)).map(|probe| probe.time)
    }

    /// Counts what speaks against `row`, which was innermost between two entries of a thread that had these
    /// `waits` meanwhile.
    pub(super) fn suspect(
        &self,
        row: RowIndex,
        [from, to]: [Nanos; 2],
        waits: &[Wait],
        model: &mut AnyModel<'_>,
    ) {
        for probe in self.0.range(self.first_after(from)..).take_while(|probe| probe.time <= to) {
            let is_alibi = |wait: &Wait| {
                let is_idle =
                    matches!(wait.reason.blocker, Blocker::Join | Blocker::Park | Blocker::Events);
                let wants_it =
                    wait.reason.blocker == Blocker::Lock && wait.reason.detail == probe.address;
                (is_idle || wants_it) && (wait.start..=wait.end()).contains(&probe.time)
            };
            if !waits.iter().any(is_alibi) && model.catalog.window.contains(probe.time) {
                let is_release = to.0.abs_diff(probe.wake.0) < NEAR.min(probe.waited.0 / 4);
                let weight =
                    probe.waited.0.saturating_mul(if is_release { RELEASE_WEIGHT } else { 1 });
                model.count(Counted::Cause(Cause::Suspect(probe.address, row, Nanos(weight))));
            }
        }
    }

    pub(super) fn saved(&self) -> Vec<u64> {
        self.0
            .iter()
            .flat_map(|probe| [probe.time.0, probe.wake.0, probe.address, probe.waited.0])
            .collect()
    }

    pub(super) fn restored(saved: &[u64], restoring: &Restoring) -> Self {
        let probe = |&[time, wake, address, waited]: &[u64; 4]| {
            let [time, wake] = [time, wake].map(|time| restoring.moment(Nanos(time)));
            Probe { time, wake, address, waited: Nanos(waited) }
        };
        Self(saved.as_chunks().0.iter().take(KEPT_PROBES).map(probe).collect())
    }
}
