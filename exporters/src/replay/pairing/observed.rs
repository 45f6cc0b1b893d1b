//! Gives each wait and each sample to the calls that were open on its thread.
//!
//! Observations come before the entries of their round. So each waits in its thread's queue, until an entry
//! with a later time shows that the stack is as it was then.

use std::sync::Arc;

use tickscope_core::bytes::{Reader, Writer};
use tickscope_core::capture::observation::{Blocker, Observation, Source, Wait};
use tickscope_core::{Nanos, TrackId};

use super::queues::{Event, Queue};
use super::{Pairing, ThreadIndex};
use crate::checkpoint::schema::Checkpoint;
use crate::checkpoint::wire::push_varint;
use crate::model::{
    CallCauses, Catalog, Cause, CountSink, Counted, Module, PathId, Place, ProcessIndex, Restoring,
    RowIndex, StackSample, StillBlocked,
};
use crate::replay::model::AnyModel;
use crate::replay::stack::{Key, Open};
use crate::replay::suspects::Probes;

/// The two clocks may disagree by this much.
const SLACK: Nanos = Nanos(100_000);
/// How many of a thread's waits since its latest entry are remembered.
const RECENT_WAITS: usize = 16;
const MAX_MODULES: usize = 4096;

type Observations = super::queues::Observations<ThreadIndex>;

impl Pairing {
    /// Takes a block of observations. `thread_of` finds the thread of a track.
    pub(crate) fn observe(
        &mut self,
        input: &mut Reader<'_>,
        process: ProcessIndex,
        thread_of: impl Fn(TrackId) -> Option<ThreadIndex>,
        model: &mut AnyModel<'_>,
    ) -> Option<()> {
        let (offset, until) = (model.catalog[process].start, Nanos(input.varint()?));
        if self.observations.is_none() {
            self.threads.iter_mut().for_each(|thread| thread.due = Nanos::ZERO);
        }
        let all = self.observations.get_or_insert_with(|| Observations::new(process).into());
        let replayed = std::mem::replace(&mut all.until, until + offset);
        while let Some(bytes) = input.sized() {
            match Observation::decode(bytes) {
                None => model.health.unreadable_bytes += bytes.len() as u64,
                Some(Observation::Wait(track, wait)) => {
                    let wait = Wait { start: wait.start + offset, ..wait };
                    all.queue(track, thread_of(track))
                        .into_iter()
                        .for_each(|queue| queue.events.push_back(Event::Wait(wait)));
                    all.probes.add(&wait, replayed);
                }
                Some(Observation::Blocked(track, since, reason)) => {
                    let blocked =
                        (reason.blocker != Blocker::Unknown).then_some((since + offset, reason));
                    all.queue(track, thread_of(track))
                        .into_iter()
                        .for_each(|queue| queue.blocked = blocked);
                }
                Some(Observation::Sample { track, time, weight, stack }) => {
                    let (time, stack) = (time + offset, stack.into());
                    match all.queue(track, thread_of(track)) {
                        Some(queue) => {
                            queue.events.push_back(Event::Sample { time, weight, stack })
                        }
                        None => count_sample(
                            StackSample {
                                process,
                                row: None,
                                path: PathId::ROOT,
                                time,
                                weight,
                                stack,
                            },
                            model,
                        ),
                    }
                }
                Some(other) => describe_process(other, process, model),
            }
        }
        for index in all.unsorted.drain() {
            let Some(queue) = all.queues.get_mut(&index) else { continue };
            queue.events.make_contiguous().sort_by_key(Event::time);
            self.threads[index.0].due = Nanos::ZERO;
        }
        input.is_empty().then_some(())
    }

    /// Deals with what was observed of a thread before its entry at `time`.
    #[cold]
    pub(super) fn catch_up(&mut self, index: ThreadIndex, time: Nanos, model: &mut AnyModel<'_>) {
        let Some(mut all) = self.observations.take() else {
            self.threads[index.0].due = Nanos(u64::MAX);
            return;
        };
        self.take_events(&mut all, index, time, model);
        let (latest, known) = (self.threads[index.0].latest, all.until + SLACK);
        if time > known && model.catalog[all.process].observed.sources.waits != Source::None {
            let start = latest.max(known);
            let wait = Wait { start, unknown: time.minus(start), ..Wait::default() };
            self.take_wait(&mut all, index, wait, time, model);
        }
        let (thread, mut queue) = (&mut self.threads[index.0], all.queues.get_mut(&index));
        if let Some(open) = thread.work.as_ref().and_then(|work| work.stack.open().last()) {
            let recent = queue.as_ref().map_or(&[][..], |queue| &queue.recent);
            all.probes.suspect(open.row, [latest, time], recent, model);
        }
        let next_event = queue.as_mut().and_then(|queue| {
            queue.recent.clear();
            queue.blocked.take_if(|(since, _)| *since + SLACK < time);
            queue.events.front().map(Event::time)
        });
        thread.due =
            [next_event, all.probes.next_after(time)].into_iter().flatten().fold(known, Nanos::min);
        self.observations = Some(all);
    }

    /// Deals with what was observed up to `time` of threads that have no entry before it, other than those that
    /// are `held`.
    pub(crate) fn settle_observations(
        &mut self,
        time: Nanos,
        is_held: impl Fn(ThreadIndex) -> bool,
        model: &mut AnyModel<'_>,
    ) {
        let Some(mut all) = self.observations.take() else { return };
        let busy = all
            .queues
            .iter()
            .filter(|(index, queue)| !queue.events.is_empty() && !is_held(**index));
        let mut busy: Vec<_> = busy.map(|(index, _)| index.0).collect();
        busy.sort_unstable();
        busy.into_iter()
            .for_each(|index| self.take_events(&mut all, ThreadIndex(index), time, model));
        all.queues.retain(|index, queue| {
            let is_idle = queue.recent.is_empty() && queue.blocked.is_none();
            !(queue.events.is_empty() && (is_idle || self.threads[index.0].has_exited))
        });
        self.observations = Some(all);
    }

    fn take_events(
        &mut self,
        all: &mut Observations,
        index: ThreadIndex,
        until: Nanos,
        model: &mut AnyModel<'_>,
    ) {
        while let Some(queue) = all.queues.get_mut(&index)
            && queue.events.front().is_some_and(|event| event.time() <= until)
        {
            match queue.events.pop_front() {
                Some(Event::Wait(wait)) => {
                    queue.recent.drain(..queue.recent.len().saturating_sub(RECENT_WAITS));
                    queue.recent.push(wait);
                    self.take_wait(all, index, wait, until, model);
                }
                Some(Event::Sample { time, weight, stack }) => {
                    self.each_open(index, |_, _, causes| causes.add_sample(time));
                    let open = self.threads[index.0]
                        .work
                        .as_ref()
                        .and_then(|work| work.stack.open().last());
                    let (row, path) =
                        (open.map(|open| open.row), open.map_or(PathId::ROOT, |open| open.path));
                    count_sample(
                        StackSample { process: all.process, row, path, time, weight, stack },
                        model,
                    );
                }
                None => {}
            }
        }
    }

    /// Shows `change` what has been observed during each open call and poll, from the innermost. It also gets
    /// how far out that is, and its row.
    fn each_open(
        &mut self,
        index: ThreadIndex,
        mut change: impl FnMut(usize, RowIndex, &mut CallCauses),
    ) {
        let Some(work) = &mut self.threads[index.0].work else { return };
        for (place, open) in work.stack.both_ends().enumerate() {
            change(place, open.row, open.rare().causes.get_or_insert_default());
            if !open.is_call()
                && let Some(causes) = self.calls.causes_of(open.key)
            {
                change(place, open.row, causes);
            }
        }
    }

    /// The thread's next entry is not before `until`.
    fn take_wait(
        &mut self,
        all: &mut Observations,
        index: ThreadIndex,
        wait: Wait,
        until: Nanos,
        model: &mut AnyModel<'_>,
    ) {
        let thread = &self.threads[index.0];
        let Some(work) = &thread.work else { return };
        let mut outwards = work.stack.nearest();
        let Some(row) = outwards.next().map(|open| open.row) else { return };
        let innermost = |is_it: &dyn Fn(&Open) -> bool| {
            work.stack.nearest().find(|open| !open.is_call() && is_it(open)).map(|open| open.row)
        };
        let place = Place {
            row,
            caller: outwards.map(|open| open.row).find(|caller| *caller != row),
            poll: innermost(&|open| self.calls.is_async(open.key, &model.catalog)),
            span: innermost(&|open| matches!(open.key, Key::Span(_))),
        };
        all.states.draw(
            &wait,
            thread.track,
            work.stack.open().len(),
            [thread.latest, until],
            model,
        );
        model.health.unobserved = model.health.unobserved.saturating_add(wait.unknown.0);
        if model.catalog.window.contains(Event::Wait(wait).time()) {
            let look_period = model.catalog[all.process].observed.sources.look_period;
            model.count(Counted::Cause(Cause::Wait(place, wait, look_period)));
        }
        // As with its time, the innermost call of each row adds the wait to the row's total.
        let (seen, mut credited) = (&mut all.rows_seen, usize::MAX);
        seen.clear();
        self.each_open(index, |place, row, causes| {
            credited = if seen.insert(row) { place } else { credited };
            causes.add_wait(&wait, place == credited, place == 0);
        });
    }

    /// Counts the calls whose threads are blocked at `now`, and have been for a while.
    pub(super) fn count_blocked(&self, now: Nanos, catalog: &Catalog, sink: &mut dyn CountSink) {
        let Some(all) = &self.observations else { return };
        for (index, queue) in &all.queues {
            let open =
                self.threads[index.0].work.as_ref().and_then(|work| work.stack.open().last());
            if let Some((open, (since, reason))) = open.zip(queue.blocked) {
                let blocked = StillBlocked {
                    process: all.process,
                    row: open.row,
                    reason,
                    time: now.minus(since),
                };
                sink.count(catalog, Counted::Cause(Cause::StillBlocked(blocked)));
            }
        }
    }

    pub(crate) fn save_observations(&self, catalog: &Catalog, out: &mut Checkpoint) {
        let Some(all) = &self.observations else { return };
        let (observed, bytes) = (&catalog[all.process].observed, &mut out.observations);
        push_varint(bytes, all.until.0);
        let mut push = |observation: Observation<'_>| {
            let mut buffer = vec![0; observation.max_len()];
            let mut body = Writer::new(&mut buffer);
            observation.encode(&mut body);
            push_varint(bytes, body.position() as u64);
            bytes.extend_from_slice(body.into_written());
        };
        push(Observation::Sources(observed.sources, &observed.remark));
        observed.modules.iter().for_each(|module| push(Observation::Module(module.saved())));
        for &Queue { track, ref events, blocked, .. } in all.queues.values() {
            blocked.inspect(|&(since, reason)| push(Observation::Blocked(track, since, reason)));
            events.iter().for_each(|event| match *event {
                Event::Wait(wait) => push(Observation::Wait(track, wait)),
                Event::Sample { time, weight, ref stack } => {
                    push(Observation::Sample { track, time, weight, stack })
                }
            });
        }
        out.lock_probes = all.probes.saved();
    }

    pub(crate) fn restore_observations(
        &mut self,
        saved: &Checkpoint,
        restoring: &Restoring,
        thread_of: impl Fn(TrackId) -> Option<ThreadIndex>,
        model: &mut AnyModel<'_>,
    ) -> Option<()> {
        if !saved.observations.is_empty() {
            self.observe(&mut Reader(&saved.observations), restoring.process, thread_of, model)?;
            self.observations.as_mut()?.probes = Probes::restored(&saved.lock_probes, restoring);
        }
        Some(())
    }
}

fn count_sample(sample: StackSample, model: &mut AnyModel<'_>) {
    if model.catalog.window.contains(sample.time) {
        model.count(Counted::Cause(Cause::Sample(sample)));
    }
}

/// Takes an observation that is of no one thread.
fn describe_process(observation: Observation<'_>, process: ProcessIndex, model: &mut AnyModel<'_>) {
    let (observed, health) =
        (Arc::make_mut(&mut model.catalog[process].observed), &mut model.health);
    match observation {
        Observation::Sources(sources, remark) => {
            (observed.sources, observed.remark) = (sources, remark.into())
        }
        Observation::Module(module) if observed.modules.len() < MAX_MODULES => {
            observed.modules.push(Module::of(module))
        }
        Observation::Lost { waits, samples, unplaced } => {
            health.lost_waits = health.lost_waits.saturating_add(waits);
            health.lost_samples = health.lost_samples.saturating_add(samples);
            health.unplaced = health.unplaced.saturating_add(unplaced.0);
        }
        _ => {}
    }
}
