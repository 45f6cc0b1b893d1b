//! Pairs the begins and ends of one process, and passes on slices and calls.
//!
//! Each thread's entries must come in order. Records that threads share must come in order of time
//! as well; see [`Pairing::is_shared`].

mod batch;
mod handed;
mod interrupts;
mod limit;
mod observed;
mod open;
mod queues;
mod saved;
mod span_pairs;
mod stretches;

use rustc_hash::FxHashMap;
use tickscope_core::capture::Timebase;
use tickscope_core::record::Record;
use tickscope_core::value::Fields;

use tickscope_core::{CallId, Kind, Nanos, SiteId};

use super::calls::{Calls, Run};
use super::ended::{add_to_tree, count, draw, note_crossing, shape_of};
use super::frames::Frames;
use super::model::{AnyModel, Model};
use super::moments::{self, Moments};
use super::stack::batch::Batch;
use super::stack::{Key, Open, Stack, Times};
use super::states::States;
use super::tasks::Tasks;
use crate::model::{
    Cause, Counted, Detail, Drawn, Ending, Heap, Point, Shape, Sink, SiteIndex, Slice, TrackIndex,
};

use handed::HandedParents;
use queues::Observations;
use span_pairs::SpanPairs;

/// A thread of the process that is being read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ThreadIndex(pub(crate) usize);

#[derive(Debug)]
struct Thread {
    track: TrackIndex,
    latest: Nanos,
    /// The least time between two entries.
    step: Nanos,
    has_exited: bool,
    /// The serial number of the latest scope. The recorder counts them in the same way.
    begun: u64,
    /// The serial number of the scope that a plain end closes.
    innermost: u64,
    /// Boxed, and dropped when the thread exits, because a program may start millions of threads.
    work: Option<Box<OpenCalls>>,
    span_pairs: Option<Box<SpanPairs>>,
    /// An entry from this time on may come after something that was observed of the thread.
    due: Nanos,
}

#[derive(Debug, Default)]
struct OpenCalls {
    stack: Stack,
    /// What polls left open, until the next poll of the same call.
    suspended: FxHashMap<Key, Open>,
    suspended_by: FxHashMap<CallId, Vec<Key>>,
}

impl Thread {
    /// `time`, or a step after the entry before. With no two times equal, no viewer can take a
    /// child for its parent.
    #[inline(always)]
    fn advance(&mut self, time: Nanos) -> Point {
        self.latest = time.max(self.latest + self.step);
        Point { track: self.track, time: self.latest }
    }

    /// The open scope whose serial number is `serial` modulo 2³², which is all that a guard remembers.
    fn scope_before_wrap(&self, serial: u64) -> Option<Key> {
        let work = self.work.as_ref().filter(|_| serial > u32::MAX.into())?;
        let mut keys = work.stack.all().chain(work.suspended.values()).map(|open| open.key);
        keys.find(|key| matches!(key, Key::Scope(earlier) if *earlier as u32 == serial as u32))
    }

    fn innermost_poll(&mut self) -> Option<CallId> {
        self.work().stack.open().iter().rev().find_map(|open| match open.key {
            Key::Poll(call) => Some(call),
            _ => None,
        })
    }

    #[inline(always)]
    fn work(&mut self) -> &mut OpenCalls {
        self.work.get_or_insert_default()
    }
}

/// Between a span's creation and its entry, and between its exit and its close, usually only `tracing` runs.
/// This gives such a `gap` as a number of further entries; zero if it is so long that the program ran too.
fn entries_worth(gap: Nanos, scope_cost: Nanos) -> u64 {
    const MOST: u64 = 200;
    let entries = gap.0.saturating_mul(2).checked_div(scope_cost.0);
    entries.filter(|entries| *entries <= MOST).map_or(0, |entries| entries.saturating_sub(1))
}

/// Whether `record` is the first or the last of a scope or a stretch, or shares its time with one that is.
fn begins_or_ends(record: &Record<'_>) -> bool {
    matches!(
        record,
        Record::Poll { .. }
            | Record::Setup { .. }
            | Record::Pending
            | Record::Ready
            | Record::SpanEnter { .. }
            | Record::SpanExit { .. }
            | Record::EndOf { .. }
            | Record::Fields { .. }
            | Record::Operands { .. }
    )
}

#[derive(Debug, Default)]
pub(crate) struct Pairing {
    threads: Vec<Thread>,
    calls: Calls,
    tasks: Tasks,
    moments: Moments,
    frames: Frames,
    parents: HandedParents,
    /// Bytes of entries since the memory of open calls was last checked.
    unchecked_bytes: usize,
    /// The buffers of a batch, which are reused.
    batch: Option<Box<Batch>>,
    observations: Option<Box<Observations<ThreadIndex>>>,
    /// Draws the time that a firmware's interrupts take.
    interruptions: Option<Box<States>>,
}

impl Pairing {
    pub(crate) fn add_thread(&mut self, track: TrackIndex, timebase: Timebase) -> ThreadIndex {
        let (latest, step) = (Nanos::ZERO, Nanos((timebase == Timebase::Measured).into()));
        self.threads.push(Thread {
            track,
            latest,
            step,
            has_exited: false,
            begun: 0,
            innermost: 0,
            work: None,
            span_pairs: None,
            due: Nanos::ZERO,
        });
        ThreadIndex(self.threads.len() - 1)
    }

    pub(crate) fn track(&self, thread: ThreadIndex) -> TrackIndex {
        self.threads[thread.0].track
    }

    pub(crate) fn span_pairs(&mut self, thread: ThreadIndex) -> &mut SpanPairs {
        self.threads[thread.0].span_pairs.get_or_insert_default()
    }

    /// Whether `record` reads or changes anything beyond its own thread.
    pub(crate) fn is_shared(record: &Record<'_>) -> bool {
        match record {
            Record::Fields { .. }
            | Record::EndOf { .. }
            | Record::ThreadExit
            | Record::AdoptionEnd
            | Record::Iterator { .. }
            | Record::SpanIdsReset
            | Record::Allocated { .. }
            | Record::Interrupted { .. }
            // These two carry their own times.
            | Record::Gpu { .. }
            | Record::ArrowEnd { .. } => false,
            Record::Marker { .. }
            | Record::Counter { .. }
            | Record::Poll { .. }
            | Record::Setup { .. }
            | Record::Pending
            | Record::Ready
            | Record::CallEnd { .. }
            | Record::SpanNew { .. }
            | Record::SpanEnter { .. }
            | Record::SpanExit { .. }
            | Record::SpanFields { .. }
            | Record::SpanFollows { .. }
            | Record::SpanClose { .. }
            | Record::SpanBegin { .. }
            | Record::SpanEnd { .. }
            | Record::SpanWoken { .. }
            | Record::Parent { .. }
            | Record::Adoption { .. }
            | Record::TaskStart { .. }
            | Record::TaskEnd { .. }
            | Record::Level { .. }
            | Record::Flow { .. }
            | Record::Allocation { .. }
            | Record::Free { .. }
            | Record::Operands { .. }
            | Record::Freed { .. }
            | Record::Moved { .. }
            | Record::NextFrame { .. } => true,
        }
    }

    /// Begins a scope. That of a frame is shared, since it takes the row's next number.
    #[inline(always)]
    pub(crate) fn begin(
        &mut self,
        thread: ThreadIndex,
        site: SiteIndex,
        time: Nanos,
        model: &mut Model<impl Sink>,
    ) {
        self.observe_until(thread, time, model);
        let thread = &mut self.threads[thread.0];
        let (row, kind) = (model.catalog[site].row, model.catalog[site].kind);
        thread.begun += 1;
        let (key, outer) =
            (Key::Scope(thread.begun), std::mem::replace(&mut thread.innermost, thread.begun));
        let start = thread.advance(time);
        let stack = &mut thread.work().stack;
        stack.push(key, site, row, outer, start.time, &mut model.tree);
        if model.numbers_calls() {
            stack.number_innermost(model.new_id());
        }
        if kind == Kind::Frame {
            stack
                .describe_innermost(|rare| rare.frame = Some(self.frames.start(row, start, model)));
        }
    }

    /// Begins a scope that is not a frame and ends it at once, as most are.
    #[inline(always)]
    pub(crate) fn leaf(
        &mut self,
        thread: ThreadIndex,
        site: SiteIndex,
        start: Nanos,
        end: Nanos,
        model: &mut Model<impl Sink>,
    ) {
        if end >= self.threads[thread.0].due {
            return self.observed_leaf(thread, site, [start, end], model);
        }
        let thread = &mut self.threads[thread.0];
        thread.begun += 1;
        let (start, end) = (thread.advance(start), thread.advance(end));
        let stack = &mut thread.work().stack;
        let (open, times) =
            stack.leaf(site, model.catalog[site].row, start.time, end.time, &mut model.tree);
        draw(&open, start.track, times, stack.open().len(), Ending::Finished, model);
        count(&open, start.track, times, Ending::Finished, model);
    }

    #[cold]
    fn observed_leaf(
        &mut self,
        thread: ThreadIndex,
        site: SiteIndex,
        [start, end]: [Nanos; 2],
        model: &mut Model<impl Sink>,
    ) {
        self.begin(thread, site, start, model);
        self.end(thread, end, model);
    }

    #[inline(always)]
    fn observe_until(&mut self, thread: ThreadIndex, time: Nanos, model: &mut AnyModel<'_>) {
        if time >= self.threads[thread.0].due {
            self.catch_up(thread, time, model);
        }
    }

    /// Ends the innermost scope.
    #[inline(always)]
    pub(crate) fn end(&mut self, index: ThreadIndex, time: Nanos, model: &mut Model<impl Sink>) {
        self.observe_until(index, time, model);
        let thread = &mut self.threads[index.0];
        let (at, key) = (thread.advance(time), Key::Scope(thread.innermost));
        let stack = &mut thread.work().stack;
        if stack.open().last().is_some_and(|open| open.key == key) {
            let outer = stack.pop_in_place(at.time, |open, times, depth| {
                draw(open, at.track, times, depth, Ending::Finished, model);
                count(open, at.track, times, Ending::Finished, model);
                open.outer
            });
            thread.innermost = outer.unwrap_or_default();
        } else if let Some(outer) = self.end_named(index, key, at, model) {
            self.threads[index.0].innermost = outer;
        }
    }

    /// Ends a scope or a span's stretch wherever it is, and gives the scope that was outside it.
    #[inline(never)]
    fn end_named(
        &mut self,
        thread: ThreadIndex,
        key: Key,
        at: Point,
        model: &mut AnyModel<'_>,
    ) -> Option<u64> {
        let work = self.threads[thread.0].work();
        if !work.suspended.is_empty()
            && let Some(open) = work.suspended.remove(&key)
        {
            if open.is_call() {
                count(&open, at.track, Times::default(), Ending::Finished, model);
            }
            return Some(open.outer);
        }
        let inside = work.stack.nearest().position(|open| open.key == key);
        let depth = inside.map(|inside| work.stack.open().len() - 1 - inside);
        let (open, times, blamed) = work.stack.remove(key, at.time, &mut model.tree)?;
        blamed.inspect(|row| model.note_misnested(*row));
        // A scope too far out to be found has left more overhanging scopes than stay on the stack. They are
        // now parked, so the stack's height is its depth.
        let depth = depth.unwrap_or(work.stack.open().len());
        self.pass_on(&open, at.track, times, depth, Ending::Finished, model);
        Some(open.outer)
    }

    fn pass_on(
        &mut self,
        open: &Open,
        track: TrackIndex,
        times: Times,
        depth: usize,
        ending: Ending,
        model: &mut AnyModel<'_>,
    ) {
        if open.is_call() {
            draw(open, track, times, depth, ending, model);
            count(open, track, times, ending, model);
        } else {
            add_to_tree(open, times, ending, model);
            note_crossing(open, ending, model);
            self.calls.ran(
                open.key,
                Point { track, time: open.start },
                (times, open.rare.as_ref().map(|rare| rare.interrupted).unwrap_or_default()),
                shape_of(open, depth),
                model,
            );
            if let Some(causes) =
                open.causes().filter(|_| model.catalog.window.contains(open.start))
            {
                let times = [open.start + times.duration, times.duration];
                model.count(Counted::Cause(Cause::Poll(open.row, times, causes)));
            }
        }
    }

    /// Takes any other entry. `site_of` looks up the sites that it names.
    #[inline(never)]
    pub(crate) fn record(
        &mut self,
        index: ThreadIndex,
        record: Record<'_>,
        time: Nanos,
        mut site_of: impl FnMut(SiteId, &mut AnyModel<'_>) -> SiteIndex,
        model: &mut AnyModel<'_>,
    ) {
        self.observe_until(index, time, model);
        let thread = &mut self.threads[index.0];
        if let Record::Allocated { count: allocations, bytes } = record {
            let (track, innermost) = (thread.track, thread.work().stack.innermost());
            if let Some(open) = innermost.filter(|open| model.catalog.window.contains(open.start)) {
                let (group, heap) = (self.calls.group_of(open), Heap { allocations, bytes });
                model.count(Counted::Heap(open.row, group, heap));
                let fields = match &open.rare {
                    Some(rare) if open.is_call() => Fields(&rare.fields),
                    _ => self.calls.fields_of(open.key),
                };
                let (start, duration) = (Point { track, time: open.start }, time.minus(open.start));
                let (site, shape, ending) = (open.site, Shape::Overhang, Ending::Unfinished);
                let so_far = &Slice { site, start, duration, shape, ending, fields };
                model.draw(Drawn::Detail(Detail::Heap(so_far, group, heap)));
            }
            return;
        }
        let (previous, at) = (thread.latest, thread.advance(time));
        if let Some(open) = thread.work.as_mut().and_then(|work| work.stack.innermost()) {
            open.inner_entries += u64::from(!begins_or_ends(&record));
            if let Record::SpanEnter { span, .. } | Record::SpanClose { span } = record
                && self.calls.idle_since(span) == Some(previous)
            {
                let gap = match record {
                    // A close with no time of its own. It takes `tracing` at least as long as an entry does.
                    Record::SpanClose { .. } if time <= previous => self.calls.time_to_enter(span),
                    _ => at.time.minus(previous),
                };
                open.inner_entries += entries_worth(gap, model.health.scope_cost);
            }
        }
        match record {
            // Dealt with above, or by the decoder.
            Record::Allocated { .. }
            | Record::Gpu { .. }
            | Record::ArrowEnd { .. }
            | Record::SpanBegin { .. }
            | Record::SpanEnd { .. }
            | Record::Interrupted { .. }
            | Record::SpanIdsReset => {}
            Record::TaskStart { site, call } => {
                let site = site_of(site, model);
                let (row, kind) = (model.catalog[site].row, model.catalog[site].kind);
                let frame = (kind == Kind::Frame).then(|| self.frames.start(row, at, model));
                self.tasks.start(call, site, row, frame, at);
            }
            Record::NextFrame { site, number } => {
                let site = site_of(site, model);
                self.frames.skip_to(model.catalog[site].row, number);
            }
            Record::TaskEnd { call } => self.tasks.end(call, at, model),
            Record::Level { site, change, fields } => {
                self.moments.level(site_of(site, model), change, at, fields, model)
            }
            Record::Flow { site, call, is_end } => {
                self.moments.arrow(site_of(site, model), call, is_end, at, model)
            }
            Record::Allocation { site, call, fields } => {
                moments::allocation(site_of(site, model), call, fields, model)
            }
            Record::Free { call } => model.count(Counted::Allocation(call, None)),
            Record::Fields { site, fields } => {
                let site = site_of(site, model);
                let stack = &mut thread.work().stack;
                match stack.innermost().filter(|open| open.site == site) {
                    Some(open) if matches!(open.key, Key::Scope(_)) => {
                        open.rare().fields.extend(fields.0);
                        if let group @ Some(_) = model.group_of(site, &open.rare().fields) {
                            stack.group_innermost(group, &mut model.tree);
                        }
                    }
                    Some(&mut Open { key, .. }) => self.calls.add_fields(key, fields, stack, model),
                    None => {}
                }
            }
            Record::EndOf { later_begins } => {
                let serial = thread.begun.wrapping_sub(later_begins);
                if self.end_named(index, Key::Scope(serial), at, model).is_none()
                    && let Some(key) = self.threads[index.0].scope_before_wrap(serial)
                {
                    self.end_named(index, key, at, model);
                }
            }
            Record::ThreadExit => {
                (thread.has_exited, thread.span_pairs) = (true, None);
                thread.work.take_if(|work| work.stack.is_empty() && work.suspended.is_empty());
            }
            Record::Marker { site, fields } => {
                let site = site_of(site, model);
                match model.catalog[site].kind {
                    Kind::Frame => self.frames.mark(site, at, fields, model),
                    _ => moments::marker(site, at, fields, model),
                }
            }
            Record::Operands { site, is_output, description } => {
                let site = site_of(site, model);
                let (process, wants) = (model.catalog[at.track].process, model.sink.wants());
                let stack = &mut thread.work().stack;
                let is_grouped = model.catalog[site].has_chosen_field();
                if model
                    .operators
                    .describe(
                        stack,
                        site,
                        process,
                        is_output,
                        description,
                        wants.arguments || is_grouped,
                    )
                    .is_none()
                {
                    model.health.unreadable_bytes += description.len() as u64;
                }
                if let Some(open) = stack.innermost().filter(|open| is_grouped && open.site == site)
                {
                    let group = model.group_of(site, &open.rare().fields);
                    stack.group_innermost(group, &mut model.tree);
                }
            }
            Record::Freed { address, size, is_moving } => {
                model.operators.freed(at.track, address, size, is_moving)
            }
            Record::Moved { address, size } => model.operators.moved(at.track, address, size),
            Record::Counter { site, fields } => {
                moments::sample(site_of(site, model), at, fields, model)
            }
            Record::Poll { site, call, wake_delay } => {
                let site = site_of(site, model);
                self.run(
                    index,
                    Run { key: Key::Poll(call), site, at, is_poll: true, wake_delay },
                    model,
                );
            }
            Record::Setup { site, call } => {
                let (site, wake_delay) = (site_of(site, model), Nanos::ZERO);
                self.run(
                    index,
                    Run { key: Key::Poll(call), site, at, is_poll: false, wake_delay },
                    model,
                );
            }
            Record::Pending => _ = self.suspend(index, at, model),
            Record::Ready => {
                // No poll will follow, so nothing is suspended: a guard that is still open keeps running.
                if let Some(key) = thread.innermost_poll().map(Key::Poll) {
                    self.threads[index.0].innermost =
                        self.end_named(index, key, at, model).unwrap_or_default();
                    self.calls.end(key, at.time, Ending::Finished, model);
                }
            }
            Record::CallEnd { call, cancelled } => {
                thread.work().suspended_by.remove(&call);
                let ending = if cancelled { Ending::Cancelled } else { Ending::Finished };
                self.calls.end(Key::Poll(call), at.time, ending, model);
            }
            Record::SpanNew { site, span, parent, fields } => {
                let site = site_of(site, model);
                self.calls.make_span((span, parent), site, at, fields, &thread.work().stack, model);
            }
            Record::SpanEnter { site, span } => {
                self.enter_span(index, (span, site_of(site, model)), at, model)
            }
            Record::SpanExit { span } => self.exit_span(index, span, at, model),
            Record::SpanFields { span, fields } => {
                self.calls.add_fields(Key::Span(span), fields, &mut thread.work().stack, model)
            }
            Record::SpanFollows { span, cause } => {
                self.calls.follow(span, cause, at, &mut thread.work().stack, model)
            }
            Record::Iterator { site } => {
                let site = site_of(site, model);
                model.catalog.note_iterator(model.catalog[site].row);
            }
            Record::SpanWoken { span } => self.calls.wake(span, at.time),
            Record::Parent { id } => self.parents.add(id, &mut thread.work().stack, model),
            Record::Adoption { parent } => {
                self.parents.adopt(parent, &mut thread.work().stack, model)
            }
            Record::AdoptionEnd => thread
                .work
                .iter_mut()
                .for_each(|work| HandedParents::end_adoption(&mut work.stack, model)),
            Record::SpanClose { span } => {
                self.calls.end(Key::Span(span), at.time, Ending::Finished, model)
            }
        }
    }

    /// Ends what is open on a thread as unfinished, and gives the calls that it was running.
    fn abandon(&mut self, index: ThreadIndex, end: Nanos, model: &mut AnyModel<'_>) -> Vec<Key> {
        let thread = &mut self.threads[index.0];
        let Some(mut work) = thread.work.take() else { return Vec::new() };
        let at = thread.advance(if thread.has_exited { Nanos::ZERO } else { end });
        thread.innermost = 0;
        let mut interrupted = Vec::new();
        for (open, times, depth) in work.stack.drain(at.time) {
            self.pass_on(&open, at.track, times, depth, Ending::Unfinished, model);
            interrupted.extend((!open.is_call()).then_some(open.key));
        }
        for open in work.suspended.values().filter(|open| open.is_call()) {
            count(open, at.track, Times::default(), Ending::Unfinished, model);
        }
        interrupted
    }

    /// Some of a thread's entries are missing, so nothing that is open on it can be trusted to end.
    pub(crate) fn gap(&mut self, thread: ThreadIndex, model: &mut AnyModel<'_>) {
        self.abandon(thread, Nanos::ZERO, model);
    }

    /// The time of the latest entry.
    pub(crate) fn latest(&self) -> Nanos {
        self.threads.iter().map(|thread| thread.latest).max().unwrap_or_default()
    }

    /// The recording is over.
    pub(crate) fn finish(mut self, end: Nanos, model: &mut AnyModel<'_>) {
        self.settle_observations(Nanos(u64::MAX), |_| false, model);
        self.count_blocked(end, &model.catalog, &mut model.sink);
        let threads = (0..self.threads.len()).map(ThreadIndex);
        let interrupted: Vec<_> =
            threads.flat_map(|thread| self.abandon(thread, end, model)).collect();
        self.calls.end_all(end, &interrupted, model);
        self.tasks.end_all(end, model);
        model.operators.end_process(&model.catalog, &mut model.sink);
    }
}

#[cfg(test)]
mod tests;
