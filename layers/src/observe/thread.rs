//! What is known of one thread, and the waits that follow from it.

use tickscope_core::capture::observation::{Reason, Wait};
use tickscope_core::{Nanos, TrackId};

use super::blockers::Blockers;
use super::gauge::Gap;
use super::perf::State;
use super::system;
use super::timers::Timer;

/// The most reasons that one gap is divided among.
const MAX_SIGHTINGS: usize = 8;
/// How much time in the queue may stay unaccounted for, either way.
const MAX_DEBT: i64 = 20_000_000;

/// How far the switch records may stay ahead of the CPU clock, which leaves out what a hypervisor takes.
const MAX_CREDIT: i64 = 200_000;

/// The looks that found a thread blocked for one reason.
#[derive(Clone, Copy)]
struct Sighting {
    reason: Reason,
    latest: u64,
    /// The time that they stand for.
    weight: u64,
}

/// Times are on [`system::now`].
#[derive(Default)]
pub(super) struct Thread {
    pub(super) track: Option<TrackId>,
    /// Waits that have ended, and are not yet reported.
    pub(super) waits: Vec<Wait>,
    /// Since when it has been blocked and why, if a look has found that.
    pub(super) blocked: Option<(u64, Reason)>,
    /// The latest value of `blocked` that was reported.
    pub(super) reported: Option<(u64, Reason)>,
    pub(super) timer: Option<Timer>,
    /// When it was last known to run.
    pub(super) active: u64,
    pub(super) has_gone: bool,
    /// When it was found.
    pub(super) since: u64,
    /// Its latest switch. Before its first, it has been in a state that is not known since `active`.
    switched: Option<(u64, State)>,
    /// Switches before this are what is left in a ring of a time that was given up.
    unseen_until: u64,
    sightings: Vec<Sighting>,
    /// When it was last looked at, and its CPU time then.
    looked: (u64, u64),
    /// The kernel's count of its time in the queue, as far as its waits account for it.
    run_delay: Option<u64>,
    /// Its time on a core by its switch records, up to the latest.
    on_core: u64,
    /// How far its CPU clock is ahead of that, as far as its waits account for it.
    clock_lead: Option<i64>,
}

impl Thread {
    /// `run_delay` is what it has had so far.
    pub(super) fn new(now: u64, run_delay: Option<u64>) -> Self {
        Self { active: now, since: now, run_delay, ..Self::default() }
    }

    pub(super) fn switch(&mut self, time: u64, to: State) {
        if time < self.unseen_until {
            return;
        }
        // A look may have come after this switch, and so have found a later wait.
        let sighted = self.blocked.take_if(|_| self.looked.0 <= time);
        self.blocked.iter_mut().for_each(|(since, _)| *since = time);
        if to == State::Running {
            let (start, state) = self.switched.unwrap_or((self.active, State::Blocked));
            self.add_wait(start, time, state, sighted.map(|(_, reason)| reason));
        } else {
            self.on_core += time.saturating_sub(self.active);
        }
        (self.switched, self.active) = (Some((time, to)), time);
    }

    fn add_wait(&mut self, start: u64, end: u64, state: State, reason: Option<Reason>) {
        let (length, wait) =
            (Nanos(end.saturating_sub(start)), Wait { start: Nanos(start), ..Wait::default() });
        self.waits.extend(match state {
            State::Running => None,
            State::Blocked => {
                Some(Wait { blocked: length, reason: reason.unwrap_or_default(), ..wait })
            }
            State::Preempted => Some(Wait { preempted: length, ..wait }),
        });
    }

    /// Switch records between these times are missing.
    pub(super) fn lose_sight(&mut self, from: u64, to: u64) {
        let from = from.max(self.active).min(to);
        if let Some((start, state)) = self.switched.take() {
            self.add_wait(start, from, state, self.blocked.map(|(_, reason)| reason));
        }
        self.waits.push(Wait { start: Nanos(from), unknown: Nanos(to - from), ..Wait::default() });
        (self.active, self.unseen_until) = (to, to);
        (self.blocked, self.run_delay, self.clock_lead) = (None, None, None);
    }

    /// By switch records: names the wait that it is in, if that has no name yet. True if that took a look.
    pub(super) fn name_wait(&mut self, id: u32, blockers: &mut Blockers) -> bool {
        let Some((since, State::Blocked)) = self.switched.filter(|_| self.blocked.is_none()) else {
            return false;
        };
        self.looked.0 = system::now();
        self.blocked = blockers.of(id).map(|reason| (since, reason));
        true
    }

    /// With no switch records: notes what it is blocked in at the moment. True if that took a look.
    pub(super) fn look(&mut self, id: u32, now: u64, blockers: &mut Blockers) -> bool {
        let Some(cpu_time) = system::cpu_time(id) else {
            self.has_gone = true;
            return false;
        };
        let (before, cpu_before) = std::mem::replace(&mut self.looked, (now, cpu_time));
        let has_run = cpu_time != cpu_before;
        let takes_look = has_run || self.blocked.is_none();
        if takes_look {
            self.active = if has_run { now } else { self.active };
            self.blocked = blockers.of(id).map(|reason| (now, reason));
        }
        if let Some((_, reason)) = self.blocked {
            let weight = if before == 0 { 1 } else { now - before };
            let known = self.sightings.iter().position(|sighting| sighting.reason == reason);
            let earlier = known.map_or(0, |place| self.sightings.remove(place).weight);
            if self.sightings.len() == MAX_SIGHTINGS {
                self.sightings.remove(0);
            }
            self.sightings.push(Sighting { reason, latest: now, weight: earlier + weight });
        }
        takes_look
    }

    /// Divides a gap among the reasons that were seen in it. Where in the gap they were is not known.
    pub(super) fn add_gap(&mut self, gap: Gap) {
        let is_in_gap = |sighting: &mut Sighting| sighting.latest <= gap.end;
        let mut seen: Vec<_> = self.sightings.extract_if(.., is_in_gap).collect();
        seen.retain(|sighting| sighting.latest >= gap.start && gap.blocked > 0);
        if seen.is_empty() {
            seen.push(Sighting { reason: Reason::default(), latest: 0, weight: 1 });
        }
        let mut weights: u64 = seen.iter().map(|sighting| sighting.weight).sum();
        let (mut start, mut rest) = (gap.end - gap.blocked - gap.preempted, gap.blocked);
        for Sighting { reason, weight, .. } in seen {
            let blocked =
                (u128::from(rest) * u128::from(weight) / u128::from(weights.max(1))) as u64;
            (weights, rest) = (weights - weight, rest - blocked);
            let preempted = Nanos(if weights == 0 { gap.preempted } else { 0 });
            let wait = Wait {
                start: Nanos(start),
                blocked: Nanos(blocked),
                preempted,
                reason,
                ..Wait::default()
            };
            self.waits.extend((wait.end() > wait.start).then_some(wait));
            start += blocked;
        }
        (self.blocked, self.active) = (self.blocked.filter(|(since, _)| *since > gap.end), gap.end);
    }

    /// Spares the reading of the kernel's count, where all waits were preemptions or none `is_wanted`.
    pub(super) fn skip_time_in_queue(&mut self, is_wanted: bool) {
        let preempted: u64 = self.waits.iter().map(|wait| wait.preempted.0).sum();
        self.run_delay = self.run_delay.filter(|_| is_wanted).map(|before| before + preempted);
    }

    /// The kernel charges a thread for part of each switch that its records leave out: in a virtual machine, tens of
    /// microseconds. This takes its CPU clock at `now`, and shortens its waits evenly by what they lack.
    pub(super) fn find_time_in_switches(&mut self, cpu_time: Option<u64>, now: u64) {
        let running = self
            .switched
            .filter(|(_, state)| *state == State::Running)
            .map_or(0, |(since, _)| now.saturating_sub(since));
        let lead = cpu_time.map(|time| time as i64 - (self.on_core + running) as i64);
        let (Some(lead), Some(before)) = (lead, std::mem::replace(&mut self.clock_lead, lead))
        else {
            return;
        };
        let debt =
            self.share_out(lead - before, |wait, time| wait.blocked = wait.blocked.minus(time));
        self.clock_lead = Some(lead - debt.clamp(-MAX_CREDIT, MAX_CREDIT));
    }

    /// Has each wait `give` an even part of `debt` from its blocked time. Gives what is left.
    fn share_out(&mut self, mut debt: i64, give: impl Fn(&mut Wait, Nanos)) -> i64 {
        let mut blocked: Vec<_> = self.waits.iter_mut().filter(|wait| wait.blocked.0 > 0).collect();
        blocked.sort_unstable_by_key(|wait| wait.blocked);
        for (left, wait) in (1..=blocked.len() as u64).rev().zip(blocked) {
            let part = (debt.max(0) as u64 / left).min(wait.blocked.0);
            give(wait, Nanos(part));
            debt -= part as i64;
        }
        debt
    }

    /// A switch record does not say when a thread was woken, so its wait for a core looks blocked. This takes
    /// the kernel's count of all time in the queue, and shares out evenly what preemptions do not explain.
    pub(super) fn find_time_in_queue(&mut self, run_delay: Option<u64>) {
        let (Some(now), Some(before)) =
            (run_delay, std::mem::replace(&mut self.run_delay, run_delay))
        else {
            return;
        };
        let preempted: u64 = self.waits.iter().map(|wait| wait.preempted.0).sum();
        let debt = self.share_out(now as i64 - (before + preempted) as i64, |wait, time| {
            (wait.blocked, wait.preempted) = (wait.blocked.minus(time), time)
        });
        self.run_delay = now.checked_add_signed(-debt.clamp(-MAX_DEBT, MAX_DEBT));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(thread: &Thread) -> Vec<[u64; 4]> {
        let parts =
            |wait: &Wait| [wait.start, wait.blocked, wait.preempted, wait.unknown].map(|it| it.0);
        thread.waits.iter().map(parts).collect()
    }

    #[test]
    fn time_in_the_queue_goes_to_the_ends_of_blockings() {
        let mut thread = Thread::new(0, Some(1000));
        for (out, state, back) in
            [(10, State::Blocked, 20), (30, State::Preempted, 80), (100, State::Blocked, 300)]
        {
            thread.switch(out, state);
            thread.switch(back, State::Running);
        }
        thread.find_time_in_queue(Some(1000 + 50 + 70));
        assert_eq!(parts(&thread), [[10, 0, 10, 0], [30, 0, 50, 0], [100, 140, 60, 0]]);
    }

    #[test]
    fn what_the_cpu_clock_has_beyond_the_records_shortens_waits() {
        let mut thread = Thread::new(0, None);
        thread.switch(0, State::Running);
        thread.waits.clear();
        thread.find_time_in_switches(Some(5000), 0);
        for (out, back) in [(100, 200), (300, 600)] {
            thread.switch(out, State::Blocked);
            thread.switch(back, State::Running);
        }
        thread.find_time_in_switches(Some(5000 + 250 + 40), 650);
        assert_eq!(parts(&thread), [[100, 80, 0, 0], [300, 280, 0, 0]]);
    }

    #[test]
    fn switches_count_that_were_still_in_a_ring_when_the_thread_was_found() {
        let mut thread = Thread::new(50, None);
        thread.switch(20, State::Blocked);
        thread.switch(100, State::Running);
        assert_eq!(parts(&thread), [[20, 80, 0, 0]]);
    }

    #[test]
    fn lost_records_leave_a_time_that_is_not_known() {
        let mut thread = Thread::new(0, None);
        thread.switch(10, State::Blocked);
        thread.lose_sight(30, 70);
        thread.switch(100, State::Running);
        assert_eq!(parts(&thread), [[10, 20, 0, 0], [30, 0, 0, 40], [70, 30, 0, 0]]);
    }
}
