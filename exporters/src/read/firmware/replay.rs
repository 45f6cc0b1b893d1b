//! The events of one start, as the records that the threads of a host would have made.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tickscope_core::bytes::Writer;
use tickscope_core::capture::load;
use tickscope_core::firmware::payload::{PayloadReader, Sent, Step, decode_sample};
use tickscope_core::firmware::{Context, Position, TaskEvent};
use tickscope_core::record::{MAX_FIELD_BYTES, Record};
use tickscope_core::value::{ELLIPSIS, Fields, Value};
use tickscope_core::{CallId, Kind, Nanos, SiteId, Ticks, operator};

use super::boots::Placed;
use super::doubts::Doubts;
use super::elf::Firmware;
use super::events::{Entry, Event, Walk};
use super::open::{OpenScopes, Unended};
use super::schedule::{Role, Schedule};
use super::sites::{Known, Site, Sites};
use super::tracks::Tracks;
use crate::read::transcode::Transcoder;

const SYSTICK: u32 = 15;
/// Arm's exceptions below this are faults, whose handlers do not return.
const FIRST_SERVICE: u32 = 11;
/// A live stream's notes cannot be taken back, so they wait for this many events.
const EVENTS_FOR_NOTES: u64 = 1000;

/// A call that must end by some time.
#[derive(Clone, Copy)]
struct Deadline {
    site: SiteId,
    context: Context,
    start: Ticks,
    budget: u64,
}

#[derive(Clone, Copy)]
enum Open {
    /// With how many scopes its track had begun, itself included, and its site if it is an operator.
    Scope { begun: u64, operator: Option<SiteId>, deadline: Option<Deadline> },
    /// With the address of its task, if an executor reported it.
    Poll(Option<u32>),
}

/// One of an executor's tasks.
struct Task {
    site: Site,
    /// Present from its first poll until it is done.
    call: Option<CallId>,
    woken: Option<Ticks>,
    /// Whether it has finished since it was spawned. A wake during its last poll has it polled once more.
    is_done: bool,
}

/// What is left out, by its description.
#[derive(Debug, Default)]
pub(super) struct Skipped {
    pub(super) other_bytes: u64,
    pub(super) other_frames: u64,
}

pub(super) struct Player<'m> {
    tracks: Tracks<'m>,
    walk: Walk,
    /// `None` in a live stream, whose future is not known.
    unended: Option<Unended>,
    sites: Sites,
    open: OpenScopes<Open>,
    schedule: Schedule,
    doubts: Doubts,
    tasks: FxHashMap<u32, Task>,
    /// Those of async calls.
    deadlines: FxHashMap<CallId, Deadline>,
    /// The contexts that have had any event.
    contexts: BTreeSet<u32>,
    /// Since the last report: the events, those that made no sense, and polls that could not be timed.
    counts: [u64; 3],
    buffer: Vec<u8>,
}

/// Writes the fields that are left in `payload` as a capture holds them.
fn transcribe_fields(payload: &mut PayloadReader<'_>, out: &mut Writer<'_>) {
    while let Some((key, value)) = payload.field() {
        match value {
            Sent::Number(number) => Value::Number(number).encode(key, out),
            Sent::Bool(truth) => Value::Bool(truth).encode(key, out),
            Sent::Text(bytes) => Value::Text(&String::from_utf8_lossy(bytes)).encode(key, out),
            Sent::CutText(bytes) => {
                let whole = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
                Value::Text(&[whole, ELLIPSIS].concat()).encode(key, out)
            }
        };
    }
}

fn call_at(position: Position) -> CallId {
    CallId(u64::from(position.since(Position::default())) + 1)
}

impl<'m> Player<'m> {
    pub(super) fn new(
        out: Transcoder<'m>,
        firmware: Arc<Firmware>,
        origin: Ticks,
        unended: Option<Unended>,
    ) -> Self {
        let (sites, doubts, tasks, deadlines, contexts, counts) = Default::default();
        Self {
            tracks: Tracks::new(out, firmware),
            walk: Walk::starting_at(origin),
            unended,
            sites,
            open: OpenScopes::new(),
            schedule: Schedule::starting_at(origin),
            doubts,
            tasks,
            deadlines,
            contexts,
            counts,
            buffer: vec![0; MAX_FIELD_BYTES],
        }
    }

    pub(super) fn take(&mut self, frame: &Placed) {
        self.doubts.take_header(&frame.0.header);
        let (mut walk, mut buffer) =
            (std::mem::take(&mut self.walk), std::mem::take(&mut self.buffer));
        walk.take(frame, |time, entry| {
            self.doubts.take_time((!matches!(entry, Entry::Gap)).then_some(time));
            match entry {
                Entry::Event(event)
                    if self
                        .unended
                        .as_ref()
                        .is_some_and(|all| all.lost.contains(&event.serial)) => {}
                Entry::Event(event) => {
                    self.counts[0] += 1;
                    self.counts[1] += u64::from(self.event(time, &event, &mut buffer).is_none());
                }
                Entry::End(position) => self.end(time, position),
                Entry::Gap => self.gap(time),
            }
        });
        (self.walk, self.buffer) = (walk, buffer);
    }

    fn check(&mut self, deadline: Option<Deadline>, end: Ticks) {
        let is_missed =
            |deadline: &Deadline| end.0.saturating_sub(deadline.start.0) > deadline.budget;
        if let Some(Deadline { site, context, start, .. }) = deadline.filter(is_missed) {
            let track = self.tracks.get(context).id.0;
            self.tracks.add_load(load::Entry::Overrun { site, track, start, end });
        }
    }

    fn begin(&mut self, time: Ticks, event: &Event<'_>, open: Open, role: (Role, SiteId)) {
        self.open.open(event, open);
        self.schedule.begin(event.context, event.serial, role, time, &mut self.tracks);
    }

    fn end_call(&mut self, context: Context, time: Ticks, call: CallId, cancelled: bool) {
        self.tracks.record(context, time, Record::CallEnd { call, cancelled });
        let deadline = self.deadlines.remove(&call);
        self.check(deadline, time);
    }

    /// Takes what an executor says of the task at `address`.
    fn task_event(
        &mut self,
        time: Ticks,
        event: &Event<'_>,
        (what, address): (TaskEvent, u32),
    ) -> Option<()> {
        let task = self.tasks.entry(address).or_insert_with(|| Task {
            site: self.sites.of_task(address, &mut self.tracks),
            call: None,
            woken: None,
            is_done: false,
        });
        match (what, PayloadReader::new(event.payload)?.step) {
            (TaskEvent::Wake, _) => _ = task.woken.get_or_insert(time),
            (_, Step::SetUp) => task.is_done = false,
            (_, Step::Finish) => task.is_done = true,
            (_, Step::Cancel) => self.counts[2] += 1,
            (_, Step::Own) if std::mem::take(&mut task.is_done) && task.call.is_none() => {
                task.woken = None
            }
            (_, Step::Own) => {
                let (site, context) = (task.site.id, event.context);
                let call = *task.call.get_or_insert_with(|| {
                    let deadline = task.site.budget.map(|budget| Deadline {
                        site,
                        context,
                        start: time,
                        budget,
                    });
                    self.deadlines
                        .extend(deadline.map(|deadline| (call_at(event.position), deadline)));
                    call_at(event.position)
                });
                let ticks = task.woken.take().map_or(0, |woken| time.0.saturating_sub(woken.0));
                let nanos = |rate: u64| u128::from(ticks) * 1_000_000_000 / u128::from(rate.max(1));
                let wake_delay =
                    Nanos(self.tracks.firmware.rate.map_or(ticks, |rate| nanos(rate) as u64));
                self.tracks.record(context, time, Record::Poll { site, call, wake_delay });
                self.begin(
                    time,
                    event,
                    Open::Poll(Some(address)),
                    (Role::ExecutorPoll(call.0), site),
                );
            }
            _ => return None,
        }
        Some(())
    }

    /// `None` if the event makes no sense.
    fn event(&mut self, time: Ticks, event: &Event<'_>, buffer: &mut [u8]) -> Option<()> {
        let context = event.context;
        self.contexts.insert(context.0);
        self.doubts.has_systick_events |= context.0 == SYSTICK;
        self.schedule.reach(context, time, &mut self.tracks);
        if let Some(of_task) = event.site.task() {
            return self.task_event(time, event, of_task);
        }
        let Known::Site(Site { id: site, kind, first_key, budget, is_idle }) =
            self.sites.get(event.site, &mut self.tracks)?
        else {
            return Some(());
        };
        let mut encoded = Writer::new(buffer);
        if kind == Kind::Counter {
            Value::Number(decode_sample(event.payload)?).encode(0, &mut encoded);
            self.tracks.record(
                context,
                time,
                Record::Counter { site, fields: Fields(encoded.into_written()) },
            );
            return Some(());
        }
        let mut payload = PayloadReader::new(event.payload)?;
        let step = payload.step;
        self.tracks.out.losses.cut_fields += u64::from(payload.cuts);
        let is_async = !matches!(step, Step::Own | Step::Fields | Step::Output);
        if is_async && self.sites.is_reported(event.site) {
            return Some(());
        }
        let first = if is_async { payload.first_of_call() } else { None };
        let call = call_at(first.unwrap_or(event.position));
        if kind == Kind::Op {
            std::iter::from_fn(|| payload.operand())
                .for_each(|operand| operand.encode(&mut encoded));
            operator::end_operands(&mut encoded);
            if let (Some(name), Step::Own) = (&first_key, step) {
                Value::Text(name).encode(operator::key::NAME, &mut encoded);
            }
        }
        transcribe_fields(&mut payload, &mut encoded);
        let description = encoded.into_written();
        let fields = Fields(description);
        let deadline = budget.map(|budget| Deadline { site, context, start: time, budget });

        let track =
            self.tracks.with_output(context, (step == Step::Output).then_some((site, description)));
        let record = match step {
            Step::Output => return Some(()),
            Step::Own if kind == Kind::Marker => Record::Marker { site, fields },
            Step::Own => {
                track.begun += 1;
                let (id, begun, operator) =
                    (track.id, track.begun, (kind == Kind::Op).then_some(site));
                self.tracks.out.begin(id, time, site);
                let role = if is_idle { Role::Idle } else { Role::Work };
                self.begin(time, event, Open::Scope { begun, operator, deadline }, (role, site));
                match kind {
                    Kind::Op => Record::Operands { site, is_output: false, description },
                    _ if description.is_empty() => return Some(()),
                    _ => Record::Fields { site, fields },
                }
            }
            Step::Fields => Record::Fields { site, fields },
            Step::Poll | Step::SetUp => {
                self.deadlines
                    .extend(deadline.filter(|_| first.is_none()).map(|deadline| (call, deadline)));
                self.begin(time, event, Open::Poll(None), (Role::Poll(call.0), site));
                match step {
                    Step::Poll => Record::Poll { site, call, wake_delay: Nanos::ZERO },
                    _ => Record::Setup { site, call },
                }
            }
            Step::Finish | Step::Cancel => {
                self.end_call(context, time, call, step == Step::Cancel);
                return Some(());
            }
        };
        self.tracks.record(context, time, record);
        Some(())
    }

    /// An end whose begin was lost has already been counted.
    fn end(&mut self, time: Ticks, position: Position) {
        let Some((context, serial, open)) = self.open.close(position) else { return };
        self.schedule.reach(context, time, &mut self.tracks);
        match open {
            Open::Poll(address) => {
                self.tracks.record(context, time, Record::Pending);
                let task = address
                    .and_then(|address| self.tasks.get_mut(&address))
                    .filter(|task| task.is_done);
                if let Some(call) = task.and_then(|task| task.call.take()) {
                    self.end_call(context, time, call, false);
                }
            }
            Open::Scope { begun, operator, deadline } => {
                self.check(deadline, time);
                let track = self.tracks.get(context);
                let later_begins = track.begun - begun;
                match operator {
                    Some(site) => track.waiting_end = Some((time, site, later_begins)),
                    None => self.tracks.record(context, time, Record::EndOf { later_begins }),
                }
            }
        }
        self.schedule.end(context, serial, time, &mut self.tracks);
    }

    /// At a gap, abandons the open scopes of each track where none of them ever gets its end. Other tracks
    /// are left alone: an end names its begin, so their times stay right.
    fn gap(&mut self, time: Ticks) {
        let will_end =
            |serial| self.unended.as_ref().is_some_and(|all| !all.open.contains(&serial));
        self.schedule.gap(time, will_end, &mut self.tracks);
        for context in self.tracks.contexts() {
            let open: Vec<_> = self.open.serials(context, 0).collect();
            if !open.is_empty() && !open.iter().copied().any(will_end) {
                open.iter().for_each(|serial| _ = self.open.scopes.remove(&(context.0, *serial)));
                let track = self.tracks.get(context).id;
                self.tracks.out.gap(track);
            }
        }
        // The poll that a wake asked for may be among what is missing, and so may the end of a call.
        self.tasks.values_mut().for_each(|task| task.woken = None);
        self.deadlines.clear();
    }

    fn notes(&self) -> Vec<String> {
        let firmware = &self.tracks.firmware;
        let mut notes = Vec::from_iter(self.doubts.notes(firmware, self.schedule.longest_idle));
        notes.extend(self.sites.has_unchecked_budgets.then(|| {
            "budgets are not checked, since the clock's rate is not known; give --clock, or `rate` in `install!`".to_owned()
        }));
        notes.extend((self.tasks.is_empty() && firmware.statics.has_embassy_main()).then(|| {
            "Embassy's executor reported nothing, so tasks with no #[profile] are missing; turn on tickscope's feature \
             `embassy`, and for an embassy-executor before 0.10 also its own feature `trace`".to_owned()
        }));
        for context in self.contexts.iter().copied().map(Context) {
            let first_handler = if firmware.is_arm { FIRST_SERVICE } else { 1 };
            if firmware.core_of(context).1 >= first_handler && !self.schedule.has_timed(context) {
                notes.push(format!(
                    "{} is not timed, so its time counts for what it interrupts; put #[profile] on its handler",
                    firmware.track_name(context)
                ));
            }
        }
        notes
    }

    /// Counts what has been lost or left out since the last call, and passes on all that has happened.
    fn report(&mut self, skipped: Skipped, has_notes: bool) {
        for note in if has_notes { self.notes() } else { Vec::new() } {
            self.tracks.add_load(load::Entry::Note(&note));
        }
        self.tracks.flush(self.walk.latest);
        let (Tracks { out, firmware, .. }, totals) = (&mut self.tracks, &mut self.walk.totals);
        let [events, senseless, untimed] = std::mem::take(&mut self.counts);
        if firmware.installation.overwrites {
            out.skip(
                "events that the ring overwrote, or that the link lost",
                std::mem::take(&mut totals.missing),
            );
        }
        out.losses.dropped = totals.dropped
            + totals.missing
            + self.unended.as_ref().map_or(0, |all| all.lost.len() as u64);
        let damaged = skipped.other_bytes + std::mem::take(&mut totals.malformed_bytes);
        out.skip("bytes that are damaged or are other output", damaged);
        out.skip("frames of another build", skipped.other_frames);
        out.skip("events that the ELF does not explain", senseless);
        out.skip("polls of executors past the first eight", untimed);
        out.skip(Doubts::stuck(firmware), if self.doubts.is_stuck { events } else { 0 });
    }

    /// The next bytes of a live stream's capture.
    pub(super) fn take_bytes(&mut self, skipped: Skipped) -> Vec<u8> {
        self.report(skipped, self.walk.totals.arrived >= EVENTS_FOR_NOTES);
        self.tracks.out.report();
        self.tracks.out.settle(self.walk.latest);
        self.tracks.out.take_bytes()
    }

    /// No frame follows. Gives the capture, for the caller to finish.
    pub(super) fn finish(mut self, skipped: Skipped) -> Transcoder<'m> {
        let end = self.walk.latest;
        self.schedule.finish(end, &mut self.tracks);
        let of_scopes = self.open.scopes.values().filter_map(|open| match open {
            Open::Scope { deadline, .. } => *deadline,
            Open::Poll(_) => None,
        });
        // Where events were dropped, the end of an async call may be among them.
        let of_calls = self.deadlines.values().copied().filter(|_| self.walk.totals.dropped == 0);
        let mut unmet: Vec<_> = of_scopes.chain(of_calls).collect();
        unmet.sort_by_key(|deadline| deadline.start);
        unmet.into_iter().for_each(|deadline| self.check(Some(deadline), end));
        self.report(skipped, true);
        self.tracks.out
    }
}
