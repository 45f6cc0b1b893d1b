//! Track events as Chrome's events, which have the same model: begins, ends, instants, counters and flows.

use std::borrow::Cow;
use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use tickscope_core::Nanos;
use tickscope_core::value::Number;

use super::annotations::{MAX_JSON, push_object};
use super::clocks::Clocks;
use super::schema::{EventType, event, interned, is_typed_argument, legacy, packet};
use super::sequence::{Sequence, State, extra_tracks};
use super::tracks::{Lane, Tracks};
use super::wire::Message;
use crate::read::chrome::Converted;
use crate::write::json::Json;
use crate::write::timeline::naming::HEALTH_CATEGORY;

const BEGIN: u64 = EventType::Begin as u64;
const END: u64 = EventType::End as u64;
const INSTANT: u64 = EventType::Instant as u64;
const COUNTER: u64 = EventType::Counter as u64;

/// What to do with the end of a slice in a trace of ours.
#[derive(Clone, Copy, PartialEq)]
enum End {
    Keep,
    /// It is only that of the recording, or the slice is no call.
    Drop,
}

struct Converter<'a> {
    tracks: Tracks<'a>,
    out: Converted,
    /// The event that is being made.
    json: Vec<u8>,
    lanes: BTreeSet<Lane>,
    /// Each point of a flow: its id, its time, whether it is the last, and its lane.
    flows: Vec<(u64, Nanos, bool, Lane)>,
    /// How many events are on tracks that the trace never describes.
    strays: u64,
    /// If tickscope wrote the trace, the ends to come on each lane.
    own_ends: Option<FxHashMap<Lane, Vec<End>>>,
}

fn category_of<'a>(event: Message<'a>, state: &State<'a>) -> String {
    let known =
        event.numbers(event::CATEGORY, false).filter_map(|id| state.text(interned::CATEGORIES, id));
    let mut joined = String::new();
    for category in known.chain(event.messages(event::INLINE_CATEGORY).map(Message::as_text)) {
        if joined.len() > MAX_JSON {
            break;
        }
        joined.extend([if joined.is_empty() { "" } else { "," }, &category]);
    }
    joined
}

/// Adds what an event of Chrome's older model has beside its phase.
fn push_legacy(legacy: Message<'_>, out: &mut Vec<u8>) {
    let id = |field| legacy.number(field).map(|id| format!("{id:#x}"));
    legacy.number(legacy::DURATION_US).inspect(|it| _ = out.key("dur").number((*it as i64).into()));
    id(legacy::ID).inspect(|id| _ = out.key("id").string(id));
    id(legacy::BIND_ID).inspect(|id| _ = out.key("bind_id").string(id));
    for (field, key) in [(legacy::LOCAL_ID, "local"), (legacy::GLOBAL_ID, "global")] {
        id(field).inspect(|id| _ = out.key("id2").raw("{").key(key).string(id).raw("}"));
    }
    legacy.text(legacy::ID_SCOPE).inspect(|scope| _ = out.key("scope").string(scope));
    if legacy.is_set(legacy::BINDS_TO_ENCLOSING) {
        out.key("bp").string("e");
    }
    let direction = legacy.number(legacy::FLOW_DIRECTION).unwrap_or(0);
    for (_, key) in
        [(1, "flow_in"), (2, "flow_out")].into_iter().filter(|(bit, _)| direction & bit != 0)
    {
        out.key(key).raw("true");
    }
    match legacy.number(legacy::INSTANT_SCOPE) {
        Some(1) => _ = out.key("s").string("g"),
        Some(2) => _ = out.key("s").string("p"),
        _ => {}
    }
}

impl<'a> Converter<'a> {
    fn begin_event(&mut self, phase: &str, lane: Lane, time: Nanos) -> &mut Vec<u8> {
        self.json.clear();
        let out = self.json.raw("{").key("ph").string(phase).key("ts").micros(time).key("pid");
        match lane {
            Lane::Thread(pid, tid) => {
                out.number(i64::from(pid).into()).key("tid").number(tid.into())
            }
            Lane::Track(pid, uuid) => {
                out.number(i64::from(pid).into()).key("tid").string(&format!("track {uuid}"))
            }
        }
    }

    fn end_event(&mut self) {
        self.out.add(self.json.raw("}"));
    }

    /// Takes a value of the counter `uuid`. Its event's category serves if its track has none.
    fn sample(
        &mut self,
        uuid: u64,
        value: Number,
        (time, category): (Nanos, &str),
        state: &mut State<'a>,
    ) {
        let track = self.tracks.by_uuid.get(&uuid);
        let Some((track, counter)) = track.and_then(|it| Some((it, it.counter.as_ref()?))) else {
            return self.out.skip("values of counters that are not described", 1);
        };
        if counter.is_builtin {
            return self.out.skip("readings of threads' CPU time or instructions", 1);
        }
        let exact = value
            .to_integer()
            .and_then(|it| i64::try_from(it * i128::from(counter.multiplier)).ok());
        let mut value =
            exact.map_or(Number::Float(value.to_f64() * counter.multiplier as f64), Number::from);
        if counter.is_incremental {
            let level = state.levels.entry(uuid).or_default();
            *level += value.to_f64();
            value = Number::Float(*level);
        }
        let name = track.name.clone().unwrap_or("counter".into());
        let category =
            if counter.category.is_empty() { category.into() } else { counter.category.clone() };
        let lane = self.tracks.lane_of(uuid);
        self.lanes.insert(lane);
        let out = self
            .begin_event("C", lane, time)
            .key("name")
            .string(&name)
            .key("cat")
            .string(&category);
        out.key("args").raw("{").key("value").number(value).raw("}");
        self.end_event();
    }

    /// Takes the counters that come with an event.
    fn extra_samples(&mut self, event: Message<'a>, at: (Nanos, &str), state: &mut State<'a>) {
        for (side, field) in
            [event::EXTRA_VALUES, event::EXTRA_DOUBLE_VALUES].into_iter().enumerate()
        {
            if !event.has(field) {
                continue;
            }
            let own = std::mem::take(&mut extra_tracks(event)[side]);
            for (place, bits) in event.numbers(field, side == 1).enumerate() {
                let value = if side == 1 {
                    Number::Float(f64::from_bits(bits))
                } else {
                    (bits as i64).into()
                };
                let tracks = if own.is_empty() { &state.extra_tracks[side] } else { &own };
                self.sample(tracks.get(place).copied().unwrap_or(0), value, at, state);
            }
        }
    }

    fn name_of(&mut self, event: Message<'a>, state: &State<'a>) -> Cow<'a, str> {
        let legacy = || event.message(event::LEGACY)?.number(legacy::NAME);
        let Some(id) = event.number(event::NAME).or_else(legacy).filter(|id| *id > 0) else {
            return event.text(event::INLINE_NAME).unwrap_or_default();
        };
        state.text(interned::NAMES, id).unwrap_or_else(|| {
            self.out.skip("names that were never defined", 1);
            Cow::default()
        })
    }

    /// In a trace of ours, whether the event that has been made stands for nothing that happened.
    fn is_only_drawn(&mut self, sort: u64, lane: Lane, category: &str) -> bool {
        let is_note = category == HEALTH_CATEGORY;
        // An earlier release's trace does not say that it is ours, but its notes do.
        if is_note {
            self.own_ends.get_or_insert_default();
        }
        let Some(ends) = self.own_ends.as_mut().map(|ends| ends.entry(lane).or_default()) else {
            return false;
        };
        if sort == BEGIN {
            let is_unfinished = self.json.ends_with(br#""unfinished":true}"#);
            ends.push(if is_note || is_unfinished { End::Drop } else { End::Keep });
        }
        is_note || sort == END && ends.pop() == Some(End::Drop)
    }

    fn event(&mut self, event: Message<'a>, time: Nanos, sequence: &mut Sequence<'a>) {
        let (state, legacy) =
            (&mut sequence.state, event.message(event::LEGACY).unwrap_or_default());
        let (uuid, category) =
            (event.number(event::TRACK).or(state.track), category_of(event, state));
        self.extra_samples(event, (time, &category), state);
        let sort = event.number(event::TYPE).unwrap_or(0);
        let legacy_phase = legacy.number(legacy::PHASE).map(|it| char::from(it as u8).to_string());
        let phase = match (sort, &legacy_phase) {
            (COUNTER, _) => {
                let double =
                    event.number(event::DOUBLE_VALUE).map(|it| Number::Float(f64::from_bits(it)));
                let value = double
                    .unwrap_or((event.number(event::INTEGER_VALUE).unwrap_or(0) as i64).into());
                return self.sample(uuid.unwrap_or(0), value, (time, &category), state);
            }
            (BEGIN, _) => "B",
            (END, _) => "E",
            (INSTANT, _) => "i",
            (0, Some(phase)) => phase,
            _ => return self.out.skip("track events of other types", 1),
        };
        let lane = match (uuid, sequence.thread) {
            (None, Some((pid, tid))) => Lane::Thread(pid, tid),
            _ => self.tracks.lane_of(uuid.unwrap_or(0)),
        };
        let lane = match (lane, legacy.number(legacy::PID), legacy.number(legacy::TID)) {
            (_, Some(pid), tid) => Lane::Thread(pid as i32, tid.unwrap_or(pid) as i64),
            (Lane::Thread(pid, _) | Lane::Track(pid, _), None, Some(tid)) => {
                Lane::Thread(pid, tid as i64)
            }
            (lane, None, None) => lane,
        };
        if let Lane::Track(_, uuid @ 1..) = lane {
            self.strays += u64::from(!self.tracks.by_uuid.contains_key(&uuid));
        }
        // An end closes the innermost slice of its track, whatever name it has.
        let name = if sort == END { Cow::default() } else { self.name_of(event, state) };
        let scope = match lane {
            Lane::Track(_, 0) => "g",
            Lane::Track(_, uuid)
                if self.tracks.by_uuid.get(&uuid).is_some_and(|it| it.is_process()) =>
            {
                "p"
            }
            _ => "t",
        };
        let out = self
            .begin_event(phase, lane, time)
            .key("name")
            .string(&name)
            .key("cat")
            .string(&category);
        match sort {
            0 => push_legacy(legacy, out),
            INSTANT => _ = out.key("s").string(scope),
            _ => {}
        }
        push_object(event.messages(event::ANNOTATION), state, 0, out.key("args"));
        if self.is_only_drawn(sort, lane, &category) {
            return;
        }
        self.end_event();
        self.lanes.insert(lane);
        if { event }.any(|(field, _)| is_typed_argument(field)) {
            self.out.skip("typed arguments of track events", 1);
        }
        for (field, is_fixed, is_last) in [
            (event::FLOWS, true, false),
            (event::ENDING_FLOWS, true, true),
            (event::OLD_FLOWS, false, false),
            (event::OLD_ENDING_FLOWS, false, true),
        ] {
            self.flows.extend(event.numbers(field, is_fixed).map(|id| (id, time, is_last, lane)));
        }
    }

    /// A flow starts where its id first comes, and again after it has ended.
    fn add_flows(&mut self) {
        let (mut points, mut open) = (std::mem::take(&mut self.flows), None);
        points.sort_unstable();
        for (id, time, is_last, lane) in points {
            let is_open = std::mem::replace(&mut open, (!is_last).then_some(id)) == Some(id);
            let phase = match (is_last, is_open) {
                (true, _) => "f",
                (false, true) => "t",
                (false, false) => "s",
            };
            self.begin_event(phase, lane, time).key("id").integer(id).key("bp").string("e");
            self.end_event();
        }
    }

    fn add_name(&mut self, what: &str, lane: Lane, name: &str) {
        let out = self.begin_event("M", lane, Nanos::ZERO).key("name").string(what);
        out.key("args").raw("{").key("name").string(name).raw("}");
        self.end_event();
    }

    fn finish(mut self) -> Converted {
        self.add_flows();
        let tracks = std::mem::take(&mut self.tracks);
        for lane in std::mem::take(&mut self.lanes) {
            tracks.name_of(lane).inspect(|name| self.add_name("thread_name", lane, name));
        }
        for (pid, name) in &tracks.process_names {
            self.add_name("process_name", Lane::Thread(*pid, 0), name);
        }
        let what =
            "events on tracks that are never described, which are shown in a process with no pid";
        self.out.doubt(what, self.strays);
        if self.own_ends.is_some() {
            let what = "a trace of tickscope's that lacks its capture, as one that was cut down does, so that \
                        figures are from its slices alone: polls are rows of their own, frames and async calls \
                        have no children, and what was cut is in its callers' self time";
            self.out.doubt(what, 1);
        }
        self.out
    }
}

/// The events in `packets`, which are a list of them. `is_ours` if tickscope wrote them.
pub(super) fn convert(packets: Message<'_>, is_ours: bool) -> Converted {
    // Tracks may be described, and clocks tied together, after the events that use them.
    let (mut tracks, mut snapshots) = (Tracks::default(), Vec::new());
    for packet in packets.messages(packet::ITSELF) {
        packet.messages(packet::TRACK_DESCRIPTOR).for_each(|it| tracks.add(it));
        packet.messages(packet::PROCESS_DESCRIPTOR).for_each(|it| _ = tracks.add_process(it));
        packet.messages(packet::THREAD_DESCRIPTOR).for_each(|it| _ = tracks.add_thread(it));
        snapshots.extend(packet.messages(packet::CLOCK_SNAPSHOT));
    }
    let (clocks, mut sequences) = (Clocks::of(snapshots), FxHashMap::<_, Sequence<'_>>::default());
    let (json, lanes, flows, strays) = Default::default();
    let own_ends = is_ours.then(FxHashMap::default);
    let mut converter =
        Converter { tracks, out: Converted::new(), json, lanes, flows, strays, own_ends };
    converter.out.set_base_time(clocks.base_time());
    let (mut tied, mut untied) = (0, 0);
    for packet in packets.messages(packet::ITSELF) {
        let sequence = sequences
            .entry([packet::MACHINE, packet::SEQUENCE].map(|it| packet.number(it)))
            .or_default();
        if sequence.update(packet, &clocks) {
            converter.out.skip("places where the tracer lost packets", 1);
        }
        let event = packet.message(packet::TRACK_EVENT);
        if sequence.cannot_read(packet) {
            converter
                .out
                .skip("events that depend on packets that were lost", event.is_some().into());
            continue;
        }
        let time = sequence.time_of(packet, &clocks);
        let Some(event) = event else { continue };
        *(if matches!(time, Some(Err(_))) { &mut untied } else { &mut tied }) += 1;
        match time.and_then(|(Ok(time) | Err(time))| u64::try_from(time).ok()) {
            _ if !event.rest().is_empty() => converter.out.skip("malformed events", 1),
            Some(time) => converter.event(event, Nanos(time), sequence),
            None => converter.out.skip("events with no usable time", 1),
        }
    }
    if tied > 0 && untied > 0 {
        converter.out.doubt("events on a clock that nothing ties to the trace's, and that is taken to agree with it", untied);
    }
    converter.finish()
}
