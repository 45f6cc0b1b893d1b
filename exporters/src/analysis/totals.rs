//! The running totals of a row or a group.

mod batch;
mod net;
mod saved;
mod summarise;
mod waits;

use std::collections::BTreeMap;

use tickscope_core::Nanos;

use super::distribution::{Budget, Distribution};
use super::lengths::Lengths;
use super::slowest::{SlowCall, Slowest};
use crate::model::{
    Call, CallCauses, Catalog, Ending, GroupIndex, Heap, Interrupted, Limits, NamedFields, Polling,
    ProcessIndex, Waited,
};

use net::NetTotals;
use waits::RowWaits;

const SLOWEST_FRAMES: usize = 3;

/// What all rows share.
#[derive(Debug)]
pub(super) struct Shared {
    pub(super) budget: Budget,
    /// The one being read, or whose lanes and devices are.
    pub(super) process: Option<ProcessIndex>,
    /// How many more bytes the fields of the slowest calls may take.
    field_room: usize,
}

impl Shared {
    pub(super) fn new(limits: Limits) -> Self {
        Self { budget: Budget::new(limits), process: None, field_room: limits.field_bytes }
    }
}

impl Default for Shared {
    fn default() -> Self {
        Self::new(Limits::default())
    }
}

/// What the figures of every row depend on.
#[derive(Clone, Copy)]
pub(super) struct Context<'a> {
    pub(super) catalog: &'a Catalog,
    /// The one being read.
    pub(super) process: Option<ProcessIndex>,
    pub(super) scope_cost: Nanos,
    /// Whether the waits of every process were observed.
    pub(super) has_waits: bool,
    /// Whether every process is firmware.
    pub(super) is_firmware: bool,
    pub(super) lengths: &'a Lengths,
}

#[derive(Debug, Default)]
pub(super) struct RowTotals {
    count: u64,
    unfinished: u64,
    total: Nanos,
    own: Nanos,
    sum: Nanos,
    min: Nanos,
    max: Nanos,
    intervals: u64,
    pub(super) durations: Distribution,
    slowest: Slowest,
    /// Whether `extras` has polls, groups or net totals, which every call adds to.
    has_breakdown: bool,
    extras: Option<Box<Extras>>,
}

/// What most rows do not have.
#[derive(Debug, Default)]
struct Extras {
    polled: Option<Polled>,
    /// Present once any call has been polled. A call that ran straight through is one poll.
    polls: Option<Polls>,
    cancelled: u64,
    /// The age and the fields of the oldest open call.
    oldest_open: (Nanos, NamedFields),
    /// The number and the summed time of spans that were never entered.
    never_entered: (u64, Nanos),
    frames: Option<Interval>,
    slowest_frames: Vec<(u64, Nanos)>,
    heap: Heap,
    waits: Option<Box<RowWaits>>,
    /// Present once an interrupt has taken time from a call.
    net: Option<Box<NetTotals>>,
    /// Empty until a call has a group. From then on every call is in one of them.
    groups: BTreeMap<Option<GroupIndex>, Box<RowTotals>>,
    /// The total of each process that has been read to its end.
    by_process: Vec<(ProcessIndex, Nanos)>,
    /// The row's count and total before the current process began.
    before_this_process: (u64, Nanos),
}

/// Sums over the async calls only.
#[derive(Clone, Copy, Debug, Default)]
struct Polled {
    polling: Polling,
    count: u64,
    duration: Nanos,
}

#[derive(Debug, Default)]
struct Polls {
    durations: Distribution,
    max: Nanos,
    /// Some are missing, because they were in a checkpoint of the first release.
    is_partial: bool,
}

impl Polls {
    fn add(&mut self, durations: &[Nanos], budget: &mut Budget) {
        for duration in durations {
            self.durations.add(*duration, budget);
            self.max = self.max.max(*duration);
        }
    }
}

/// The first frame's start and the last one's end.
#[derive(Clone, Copy, Debug)]
struct Interval {
    start: Nanos,
    end: Nanos,
}

impl RowTotals {
    pub(super) fn total(&self) -> Nanos {
        self.total
    }

    /// The plain sum of the durations of its finished calls.
    pub(super) fn sum(&self) -> Nanos {
        self.sum
    }

    pub(super) fn has_open_calls(&self) -> bool {
        self.unfinished > 0
    }

    #[inline]
    pub(super) fn of_group(&self, group: Option<GroupIndex>) -> Option<&Self> {
        self.extras.as_ref()?.groups.get(&group).map(Box::as_ref)
    }

    fn extras(&mut self) -> &mut Extras {
        self.extras.get_or_insert_default()
    }

    pub(super) fn groups(&self) -> impl Iterator<Item = (Option<GroupIndex>, &Self)> {
        self.extras
            .iter()
            .flat_map(|extras| &extras.groups)
            .map(|(group, totals)| (*group, &**totals))
    }

    /// The totals of `group`, unless it is `None` in a row that has no groups. Call it before adding to
    /// the row, since what the row has when its first group comes is that of the group `None`.
    fn group(&mut self, group: Option<GroupIndex>, shared: &mut Shared) -> Option<&mut Self> {
        if self.groups().next().is_none() {
            group?;
            self.start_groups(shared);
        }
        Some(self.extras().groups.entry(group).or_default())
    }

    fn start_groups(&mut self, shared: &mut Shared) {
        let mut ungrouped = Box::<Self>::default();
        ungrouped.absorb(self, shared);
        self.extras().groups.insert(None, ungrouped);
        self.has_breakdown = true;
    }

    /// Call it before adding to the row, as with [`Self::group`].
    fn polls(&mut self, budget: &mut Budget) -> &mut Polls {
        self.has_breakdown = true;
        self.extras.get_or_insert_default().polls.get_or_insert_with(|| {
            let mut polls = Polls { max: self.max, ..Polls::default() };
            polls.durations.absorb(&self.durations, budget);
            polls
        })
    }

    /// The durations of its calls, net of interrupts.
    pub(super) fn net_durations(&self) -> &Distribution {
        self.known_net().map_or(&self.durations, |net| &net.durations)
    }

    fn known_net(&self) -> Option<&NetTotals> {
        self.extras.as_ref()?.net.as_deref()
    }

    /// Adds its calls to `net`.
    fn add_to_net(&self, net: &mut NetTotals, budget: &mut Budget) {
        if self.count > 0 {
            let gross = [self.total, self.own, self.sum, self.min, self.max];
            net.add_sums(self.known_net().map_or(gross, NetTotals::sums));
            net.durations.absorb(self.net_durations(), budget);
        }
    }

    /// Call it before adding to the row, as with [`Self::group`].
    fn net(&mut self, budget: &mut Budget) -> &mut NetTotals {
        let first = self.known_net().is_none().then(|| {
            let mut net = NetTotals::new();
            self.add_to_net(&mut net, budget);
            net
        });
        self.has_breakdown = true;
        self.extras().net.get_or_insert_with(|| first.unwrap_or_else(NetTotals::new).into())
    }

    /// Adds all of `other`, as calls of the process being read.
    pub(super) fn absorb(&mut self, other: &Self, shared: &mut Shared) {
        let alone = other.groups().next().is_none().then_some((None, other));
        // The group `None` comes last, so that the row has groups by then.
        for (group, added) in other.groups().skip(1).chain(other.groups().take(1)).chain(alone) {
            self.group(group, shared).into_iter().for_each(|totals| totals.absorb(added, shared));
        }
        self.absorb_own(other, shared);
    }

    /// Adds all of `other` to the row and to one group of it.
    pub(super) fn absorb_as(&mut self, group: GroupIndex, other: &Self, shared: &mut Shared) {
        self.group(Some(group), shared)
            .into_iter()
            .for_each(|totals| totals.absorb_own(other, shared));
        self.absorb_own(other, shared);
    }

    /// Leaves out the groups.
    fn absorb_own(&mut self, other: &Self, shared: &mut Shared) {
        let other_polls = other.extras.as_ref().and_then(|extras| extras.polls.as_ref());
        if other_polls.is_some() || self.extras.as_ref().is_some_and(|own| own.polls.is_some()) {
            let polls = self.polls(&mut shared.budget);
            let (durations, max) = other_polls
                .map_or((&other.durations, other.max), |polls| (&polls.durations, polls.max));
            polls.durations.absorb(durations, &mut shared.budget);
            polls.max = polls.max.max(max);
            polls.is_partial |= other_polls.is_some_and(|polls| polls.is_partial);
        }
        if self.known_net().or(other.known_net()).is_some() {
            other.add_to_net(self.net(&mut shared.budget), &mut shared.budget);
        }
        if other.count > 0 {
            self.min = if self.count == 0 { other.min } else { self.min.min(other.min) };
        }
        self.max = self.max.max(other.max);
        self.count = self.count.saturating_add(other.count);
        self.unfinished = self.unfinished.saturating_add(other.unfinished);
        self.intervals = self.intervals.saturating_add(other.intervals);
        self.total += other.total;
        self.own += other.own;
        self.sum += other.sum;
        self.durations.absorb(&other.durations, &mut shared.budget);
        for call in other.slowest.calls.iter() {
            self.slowest.add(call.clone(), &mut shared.field_room);
        }
        other.extras.iter().for_each(|other| self.extras().absorb(other));
    }

    #[inline(always)]
    pub(super) fn add(&mut self, call: &Call<'_>, shared: &mut Shared) {
        let is_plain = call.polling.is_none()
            && call.frame.is_none()
            && call.group.is_none()
            && call.causes.is_none()
            && call.interrupted == Interrupted::default()
            && call.group_total == call.total;
        if self.has_breakdown || !is_plain || call.ending == Ending::Unfinished {
            self.add_unusual(*call, shared);
        } else {
            self.add_finished(call, shared);
        }
    }

    #[inline(always)]
    fn add_finished(&mut self, call: &Call<'_>, shared: &mut Shared) {
        self.min = if self.count == 0 { call.duration } else { self.min.min(call.duration) };
        self.max = self.max.max(call.duration);
        self.count += 1;
        self.total += call.total;
        self.sum += call.duration;
        self.own += call.own;
        self.intervals = self.intervals.saturating_add(call.intervals);
        self.durations.add(call.duration, &mut shared.budget);
        if call.duration >= self.slowest.threshold {
            self.add_slow(*call, shared);
        }
    }

    #[cold]
    fn add_slow(&mut self, call: Call<'_>, shared: &mut Shared) {
        self.slowest.add(SlowCall::of(&call, shared.process), &mut shared.field_room);
    }

    #[inline(never)]
    fn add_unusual(&mut self, call: Call<'_>, shared: &mut Shared) {
        // A call with no group adds more to that group than to the row, if it is inside a call that has one.
        let has_more_busy = call.polling.is_some_and(|polling| polling.busy != call.group_busy);
        if (has_more_busy || call.group_total != call.total) && self.groups().next().is_none() {
            self.start_groups(shared);
        }
        if let Some(totals) = self.group(call.group, shared) {
            let polling = call.polling.map(|polling| Polling { busy: call.group_busy, ..polling });
            // Calls of other groups inside it do not count its waits for this one.
            let is_whole = call.group_total != call.total && call.group_total == call.duration;
            let whole = call.causes.filter(|_| is_whole).map(CallCauses::credited_in_full);
            let causes = whole.as_ref().or(call.causes);
            let credited = if is_whole { call.interrupted.all } else { call.interrupted.credited };
            let interrupted = Interrupted { credited, ..call.interrupted };
            totals.add_unusual(
                Call { group: None, total: call.group_total, polling, causes, interrupted, ..call },
                shared,
            );
        }
        let is_finished = call.ending != Ending::Unfinished;
        if call.polling.is_some() {
            self.polls(&mut shared.budget);
        } else if let Some(polls) = self.extras.as_mut().and_then(|extras| extras.polls.as_mut()) {
            polls.add(is_finished.then_some(call.duration).as_slice(), &mut shared.budget);
        }
        if call.polling.is_some() || call.frame.is_some() || !is_finished {
            self.extras().add(&call);
        }
        if let Some(causes) = call.causes {
            self.extras().add_waits(&RowWaits::of(&call, causes));
        }
        if is_finished {
            if call.interrupted != Interrupted::default() || self.known_net().is_some() {
                self.net(&mut shared.budget).add(&call, &mut shared.budget);
            }
            self.add_finished(&call, shared);
        } else {
            self.total += call.total;
            self.unfinished += 1;
        }
    }

    pub(super) fn add_polls(
        &mut self,
        group: Option<GroupIndex>,
        polls: &[Nanos],
        shared: &mut Shared,
    ) {
        self.group(group, shared)
            .into_iter()
            .for_each(|totals| totals.add_polls(None, polls, shared));
        self.polls(&mut shared.budget).add(polls, &mut shared.budget);
    }

    /// Adds polls with no call: the first figures to the row, and the second to its group.
    pub(super) fn add_polling(
        &mut self,
        group: Option<GroupIndex>,
        polling: [Polling; 2],
        shared: &mut Shared,
    ) {
        let [in_row, in_group] = polling.map(|polling| Polled { polling, ..Polled::default() });
        self.group(group, shared)
            .into_iter()
            .for_each(|totals| totals.extras().add_polled(in_group));
        self.extras().add_polled(in_row);
    }

    pub(super) fn add_poll_waits(&mut self, duration: Nanos, waited: Waited) {
        self.extras().add_waits(&RowWaits { poll: (duration, waited), ..RowWaits::default() });
    }

    pub(super) fn add_heap(&mut self, group: Option<GroupIndex>, heap: Heap, shared: &mut Shared) {
        self.group(group, shared).into_iter().for_each(|totals| totals.extras().add_heap(heap));
        self.extras().add_heap(heap);
    }

    /// Adds its distributions to `all`; the row's own only if `is_own_too`.
    pub(super) fn list_distributions<'a>(
        &'a mut self,
        is_own_too: bool,
        all: &mut Vec<&'a mut Distribution>,
    ) {
        all.extend(is_own_too.then_some(&mut self.durations));
        if let Some(Extras { polls, groups, .. }) = self.extras.as_deref_mut() {
            all.extend(polls.as_mut().filter(|_| is_own_too).map(|polls| &mut polls.durations));
            groups.values_mut().for_each(|totals| totals.list_distributions(true, all));
        }
    }

    /// What has been added since the last `end_process`, if anything.
    fn this_process(&self) -> Option<Nanos> {
        let (count, total) =
            self.extras.as_ref().map_or((0, Nanos::ZERO), |extras| extras.before_this_process);
        (self.count > count).then(|| self.total.minus(total))
    }

    pub(super) fn end_process(&mut self, process: ProcessIndex) {
        if let Some(total) = self.this_process() {
            let extras = self.extras.get_or_insert_default();
            extras.by_process.push((process, total));
            extras.before_this_process = (self.count, self.total);
        }
    }
}

impl Extras {
    fn add(&mut self, call: &Call<'_>) {
        let is_finished = call.ending != Ending::Unfinished;
        if let Some(polling) = call.polling {
            let duration = if is_finished { call.duration } else { Nanos::ZERO };
            self.add_polled(Polled { polling, count: is_finished.into(), duration });
            self.cancelled += u64::from(call.ending == Ending::Cancelled);
        }
        if call.was_never_entered {
            self.never_entered = (self.never_entered.0 + 1, self.never_entered.1 + call.duration);
        }
        if !is_finished {
            if call.duration > self.oldest_open.0 {
                self.oldest_open = (call.duration, call.arguments.into());
            }
        } else if let Some((number, start)) = call.frame {
            self.cover(Interval { start, end: start + call.duration });
            self.rank_frame(number, call.duration);
        }
    }

    /// Leaves out the polls and the groups.
    fn absorb(&mut self, other: &Self) {
        self.add_heap(other.heap);
        other.waits.iter().for_each(|waits| self.add_waits(waits));
        self.cancelled = self.cancelled.saturating_add(other.cancelled);
        if other.oldest_open.0 > self.oldest_open.0 {
            self.oldest_open = other.oldest_open.clone();
        }
        self.never_entered.0 = self.never_entered.0.saturating_add(other.never_entered.0);
        self.never_entered.1 += other.never_entered.1;
        other.polled.into_iter().for_each(|polled| self.add_polled(polled));
        other.frames.into_iter().for_each(|span| self.cover(span));
        other
            .slowest_frames
            .iter()
            .for_each(|(number, duration)| self.rank_frame(*number, *duration));
    }

    fn add_waits(&mut self, added: &RowWaits) {
        self.waits.get_or_insert_default().absorb(added);
    }

    fn add_heap(&mut self, added: Heap) {
        self.heap.allocations = self.heap.allocations.saturating_add(added.allocations);
        self.heap.bytes = self.heap.bytes.saturating_add(added.bytes);
    }

    fn add_polled(&mut self, added: Polled) {
        let Polled { polling: sum, count, duration } = self.polled.get_or_insert_default();
        sum.busy += added.polling.busy;
        sum.interrupted += added.polling.interrupted;
        sum.polls = sum.polls.saturating_add(added.polling.polls);
        sum.wake_delay += added.polling.wake_delay;
        sum.max_wake_delay = sum.max_wake_delay.max(added.polling.max_wake_delay);
        *count = count.saturating_add(added.count);
        *duration += added.duration;
    }

    fn cover(&mut self, span: Interval) {
        let Interval { start, end } = self.frames.get_or_insert(span);
        (*start, *end) = (span.start.min(*start), span.end.max(*end));
    }

    fn rank_frame(&mut self, number: u64, duration: Nanos) {
        let place = self.slowest_frames.partition_point(|(_, slower)| *slower >= duration);
        self.slowest_frames.insert(place, (number, duration));
        self.slowest_frames.truncate(SLOWEST_FRAMES);
    }
}
