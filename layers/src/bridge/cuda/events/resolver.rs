//! Turns the marks that GPUs have reached into work with times.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tickscope_core::gpu::{Activity, Measurement, Origin, StreamId, Work};
use tickscope_core::{CallId, Nanos, Ticks};

use super::anchor::AnchorTime;
use super::queues::{Context, Events, Mark, Start};
use crate::bridge::cuda::driver::{ContextHandle, Current, Event, StreamHandle};
use crate::bridge::cuda::fetcher::{Log, Source, lock};
use crate::platform::clock;

/// An idle stream takes microseconds. Past this, the anchor is left to a later round.
const ANCHOR_WAIT: Duration = Duration::from_millis(2);
/// Older than this, an anchor is too far away to place events by.
const ANCHOR_LIFE: Duration = Duration::from_secs(1);
/// The fewest ticks between a stream's marks. They then differ in nanoseconds too, so scopes nest strictly.
const LEAST_STEP: u64 = 8;

pub(super) struct Resolver {
    events: Arc<Events>,
    devices: HashMap<ContextHandle, Device>,
}

/// The resolver's side of a context.
struct Device {
    context: Arc<Context>,
    clock: Option<Clock>,
    tracks: HashMap<StreamId, StreamScopes>,
}

#[derive(Default)]
struct StreamScopes {
    marks: VecDeque<Mark>,
    open: Vec<Open>,
    latest: Ticks,
}

struct Open {
    scope: CallId,
    start: Start,
    event: Option<Event>,
    time: Option<Ticks>,
    inside: Nanos,
}

/// Two events that take turns as the anchor, and their stream.
struct Clock {
    stream: StreamHandle,
    events: [Event; 2],
    /// The host's time of `events[0]`, the current anchor, and when it was queued.
    anchor: Option<(AnchorTime, Instant)>,
    /// When `events[1]`, the next anchor, was queued; `None` unless it is still awaited.
    queued: Option<(Ticks, Instant)>,
}

impl Resolver {
    pub(super) fn new(events: Arc<Events>) -> Self {
        Self { events, devices: HashMap::new() }
    }

    /// Takes up new contexts, and lets go of those that only we still keep alive.
    fn update_devices(&mut self) {
        let mut contexts = lock(&self.events.contexts);
        for (handle, context) in contexts.iter() {
            let new =
                || Device { context: Arc::clone(context), clock: None, tracks: HashMap::new() };
            self.devices.entry(*handle).or_insert_with(new);
        }
        let abandoned: Vec<_> =
            self.devices.extract_if(|_, device| device.is_abandoned()).collect();
        abandoned.iter().for_each(|(handle, _)| _ = contexts.remove(handle));
        // Destroying a context is slow, and scopes need the lock.
        drop(contexts);
    }
}

impl Source for Resolver {
    fn fetch(&mut self, log: &Log<'_>, _: bool) -> bool {
        self.events.driver.ignore_captures();
        self.update_devices();
        self.devices
            .values_mut()
            .map(|device| device.resolve(log))
            .filter(|is_waiting| *is_waiting)
            .count()
            > 0
    }

    fn finish(mut self, log: &Log<'_>) {
        self.update_devices();
        for device in self.devices.values_mut() {
            device.take_marks();
            for track in device.tracks.values() {
                let not_begun = track.marks.iter().filter(|mark| mark.start.is_some()).count();
                log.fetcher.count_untimed((track.open.len() + not_begun) as u64);
            }
        }
        lock(&self.events.contexts).clear();
    }
}

impl Device {
    fn is_abandoned(&self) -> bool {
        // The resolver has one count and the map another. Any more are scopes.
        Arc::strong_count(&self.context) == 2
            && self.context.owner.as_ref().is_some_and(|owner| Arc::strong_count(owner) == 1)
            && self.tracks.is_empty()
            && lock(&self.context.queues).is_empty()
    }

    fn take_marks(&mut self) {
        lock(&self.context.queues).retain(|stream, queue| {
            let is_in_use = Arc::strong_count(queue) > 1;
            let marks = std::mem::take(&mut *lock(&queue.marks));
            self.tracks.entry(*stream).or_default().marks.extend(marks);
            is_in_use
        });
    }

    /// Says whether any marks are left.
    fn resolve(&mut self, log: &Log<'_>) -> bool {
        self.take_marks();
        let is_waiting = |tracks: &HashMap<_, StreamScopes>| {
            tracks.values().any(|track| !track.marks.is_empty())
        };
        if is_waiting(&self.tracks) {
            let current = self.context.driver.enter(self.context.handle).ok();
            self.clock = self.clock.take().or_else(|| Clock::new(current.as_ref()?));
            // Where the driver fails, as it does after a fault, the marks go through with no times.
            let mut timer = current.as_ref().zip(self.clock.as_mut());
            match timer.as_mut().and_then(|(current, clock)| clock.renew(current, log)) {
                Some(false) => return true,
                Some(true) => {}
                None => timer = None,
            }
            for (stream, track) in &mut self.tracks {
                let is_reached = |mark: &Mark| {
                    !mark
                        .event
                        .zip(current.as_ref())
                        .is_some_and(|(event, current)| current.is_pending(event))
                };
                while track.marks.front().is_some_and(is_reached) {
                    let Some(mark) = track.marks.pop_front() else { break };
                    let time = timer
                        .as_mut()
                        .and_then(|(current, clock)| clock.place(&mark, current, log));
                    track.reach(&mark, time, (&self.context, *stream), current.as_ref(), log);
                }
            }
        }
        self.tracks.retain(|_, track| !(track.marks.is_empty() && track.open.is_empty()));
        is_waiting(&self.tracks)
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        if let (Some(clock), Ok(current)) =
            (self.clock.take(), self.context.driver.enter(self.context.handle))
        {
            clock.events.into_iter().for_each(|event| current.destroy_event(event));
            current.destroy_stream(clock.stream);
        }
    }
}

impl StreamScopes {
    fn reach(
        &mut self,
        mark: &Mark,
        time: Option<Ticks>,
        (context, stream): (&Context, StreamId),
        current: Option<&Current<'_>>,
        log: &Log<'_>,
    ) {
        let time = time.map(|time| time.max(Ticks(self.latest.0.saturating_add(LEAST_STEP))));
        self.latest = time.unwrap_or(self.latest);
        if let Some(start) = mark.start {
            return self.open.push(Open {
                scope: mark.scope,
                start,
                event: mark.event,
                time,
                inside: Nanos::ZERO,
            });
        }
        let Some(depth) = self.open.iter().rposition(|open| open.scope == mark.scope) else {
            return;
        };
        let open = self.open.remove(depth);
        let nanos = (|| current?.nanos_between(open.event?, mark.event?))();
        context.give_back(open.event.into_iter().chain(mark.event));
        let (Some(start), Some(end), Some(nanos)) = (open.time, time, nanos) else {
            return log.fetcher.count_untimed(1);
        };

        let (duration, Start { site, detail, has_launch }) =
            (Nanos(nanos.round() as u64), open.start);
        let measurement = Some(Measurement {
            duration,
            own: duration.minus(open.inside),
            depth: depth as u32,
            is_recursive: self.open[..depth].iter().any(|outer| outer.start.site == site),
            is_interleaved: depth < self.open.len(),
        });
        self.open[..depth].last_mut().into_iter().for_each(|outer| outer.inside += duration);
        let origin = if has_launch { Origin::Launch(mark.scope) } else { Origin::Unknown };
        detail.with_fields(duration, |fields| {
            let work =
                Work { device: context.device, stream, start, end, origin, measurement, fields };
            log.record(Some(site), &Activity::Work(work));
        });
    }
}

impl Clock {
    fn new(current: &Current<'_>) -> Option<Self> {
        let events = [current.create_event().ok()?, current.create_event().ok()?];
        Some(Self { stream: current.create_stream().ok()?, events, anchor: None, queued: None })
    }

    /// Says whether there is a recent anchor; `None` if the driver fails.
    fn renew(&mut self, current: &Current<'_>, log: &Log<'_>) -> Option<bool> {
        let [anchor, next] = self.events;
        // An anchor queued before an idle period may have completed at any time since, so it is queued again.
        let is_of_use =
            |(_, since): &(_, Instant)| since.elapsed() < ANCHOR_LIFE || current.is_pending(next);
        let (queued, since) = match self.queued.filter(is_of_use) {
            Some(queued) => queued,
            None => {
                let now = (clock::now(), Instant::now());
                current.record(next, self.stream).ok()?;
                *self.queued.insert(now)
            }
        };
        let start = Instant::now();
        loop {
            // The clock is read first, so that a thread which was descheduled asks once more.
            let is_late = start.elapsed() > ANCHOR_WAIT;
            if !current.is_pending(next) {
                break;
            }
            if is_late {
                return Some(self.anchor.is_some_and(|(_, since)| since.elapsed() < ANCHOR_LIFE));
            }
            std::thread::sleep(ANCHOR_WAIT / 20);
        }
        self.queued = None;
        let time = match self.anchor {
            Some((time, _)) => {
                time.next(current.nanos_between(anchor, next)? * log.ticks_per_nano, queued)
            }
            None => AnchorTime::first(queued),
        };
        (self.anchor, self.events) = (Some((time, since)), [next, anchor]);
        Some(true)
    }

    fn place(&mut self, mark: &Mark, current: &Current<'_>, log: &Log<'_>) -> Option<Ticks> {
        let distance = current.nanos_between(self.events[0], mark.event?)? * log.ticks_per_nano;
        Some(self.anchor.as_mut()?.0.place(distance, mark.queued))
    }
}
