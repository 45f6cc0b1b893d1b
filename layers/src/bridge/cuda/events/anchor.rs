//! From a GPU's clock to the host's.
//!
//! The driver gives only the time between two events, as an `f32`, and by a clock that drifts. So an
//! event is placed by its distance from a recent *anchor*, an event on an idle stream of our own. No
//! thread waits to see when an event completes. Instead, the time at which each event was queued is a
//! lower bound on its completion, and the anchor takes the earliest time that satisfies all those
//! bounds.

use tickscope_core::Ticks;

/// The most that a GPU's clock may run ahead of the host's.
const MAX_DRIFT: f64 = 1e-3;

/// The host's time of the latest anchor. Distances are in ticks, as the GPU measures them.
#[derive(Clone, Copy, Debug)]
pub(super) struct AnchorTime(Ticks);

impl AnchorTime {
    pub(super) fn first(queued: Ticks) -> Self {
        Self(queued)
    }

    /// The next anchor's time. This anchor also bounds it, in case the next was delayed on the GPU.
    pub(super) fn next(self, distance: f64, queued: Ticks) -> Self {
        Self(self.at(distance * (1.0 - MAX_DRIFT)).max(queued))
    }

    /// An event's time, which is never before it was queued.
    pub(super) fn place(&mut self, distance: f64, queued: Ticks) -> Ticks {
        self.0.0 = self.0.0.saturating_add(queued.0.saturating_sub(self.at(distance).0));
        self.at(distance).max(queued)
    }

    fn at(self, distance: f64) -> Ticks {
        Ticks(self.0.0.saturating_add_signed(distance as i64))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: u64 = 1_000_000;

    /// Runs a GPU for ten hours, and gives how early and how late an event was placed, in ticks.
    fn errors(drift: f64, period: u64, anchor_delay: impl Fn(u64) -> u64) -> [i64; 2] {
        let distance = |from: u64, to: u64| {
            f64::from(((to as f64 - from as f64) * (1.0 + drift) / 1e6) as f32) * 1e6
        };
        let mut completed = 1 << 40;
        let (mut time, mut errors) = (AnchorTime::first(Ticks(completed)), [0; 2]);
        for round in 1..=36_000_000 * MS / period {
            let queued = (1 << 40) + round * period;
            let previous = std::mem::replace(&mut completed, queued + anchor_delay(round));
            time = time.next(distance(previous, completed), Ticks(queued));

            // This event waited behind other work, so its own bound is no help.
            let (truth, launched) = (queued - 10 * MS, queued - 15 * MS);
            let error =
                time.place(distance(completed, truth), Ticks(launched)).0 as i64 - truth as i64;
            errors = [errors[0].max(-error), errors[1].max(error)];
        }
        errors
    }

    #[test]
    fn ten_hours_of_drift_move_nothing_by_more_than_microseconds() {
        for (drift, period) in [(1e-4, 20 * MS), (-1e-4, 20 * MS), (1e-4, 3_600_000 * MS)] {
            let [early, late] = errors(drift, period, |_| 5000);
            assert!(early <= 6100 && late == 0, "{early} early, {late} late");
        }
    }

    #[test]
    fn an_anchor_that_is_held_up_moves_nothing_much() {
        let [early, late] =
            errors(1e-4, 20 * MS, |round| if round % 7 == 0 { 8 * MS } else { 5000 });
        assert!(early < 40_000 && late == 0, "{early} early, {late} late");
    }

    #[test]
    fn an_event_corrects_an_anchor_that_would_put_it_before_its_launch() {
        let mut time = AnchorTime::first(Ticks(1000));
        assert_eq!(time.place(-500.0, Ticks(900)), Ticks(900));
        assert_eq!(time.place(100.0, Ticks(0)), Ticks(1500));
    }
}
