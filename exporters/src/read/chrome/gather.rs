//! Keeping a few words of each event, since a file may be in any order.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use rustc_hash::FxHashMap;
use tickscope_core::Kind;
use tickscope_core::value::Number;

use super::arguments::{Arguments, number};
use super::escapes::{may_be_spoilt_path, unescaped};
use super::event::Event;
use super::scan::Value;

/// The argument with which Bevy and the `profiling` crate mark an event as the end of a frame.
const FRAME_MARK: &str = "tracy.frame_mark";
/// The end of a slice that has none.
pub(super) const OPEN: i64 = i64::MAX;
/// Every other time is nearer to zero than this, so that any difference fits.
const TIME_LIMIT: i64 = OPEN / 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Class {
    Slice,
    Begin,
    End,
    ThreadInstant,
    ProcessInstant,
    GlobalInstant,
    /// The boundary between two frames.
    FrameMark,
    /// Its `end` is the value, or the bits of one.
    IntegerSample,
    FloatSample,
}

/// A category and a name, by its place among [`Gathered::labels`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct LabelId(pub(super) u32);

#[derive(Clone, Debug)]
pub(super) struct Label {
    pub(super) category: Box<str>,
    pub(super) name: Box<str>,
    /// Whether a thread has a slice of it.
    pub(super) is_on_thread: bool,
    /// The kind of its slices on a thread, where the category does not tell.
    pub(super) given_kind: Option<Kind>,
    /// The number that was taken off the name of a step of training.
    pub(super) step: Option<u64>,
}

/// Packed, since there is one for each event. Times are nanoseconds as the file counts them.
#[derive(Clone, Copy, Debug)]
#[repr(C, packed)]
pub(super) struct Entry {
    pub(super) start: i64,
    pub(super) end: i64,
    pub(super) label: LabelId,
    /// Its place in the file, which breaks ties and finds its arguments.
    pub(super) order: u32,
    pub(super) class: Class,
}

/// How a lane's slices are counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Use {
    #[default]
    Thread,
    Async,
    Frames,
}

#[derive(Debug, Default)]
pub(super) struct ThreadEvents {
    pub(super) process: usize,
    pub(super) thread_id: u32,
    pub(super) name: String,
    pub(super) used_for: Use,
    pub(super) entries: Vec<Entry>,
}

#[derive(Debug, Default)]
pub(super) struct Process {
    pub(super) pid: u32,
    pub(super) name: String,
    pub(super) labels: String,
    pub(super) dropped: u64,
}

/// A begin or an end that is paired by an id.
#[derive(Clone, Copy, Debug)]
#[repr(C, packed)]
pub(super) struct Keyed {
    pub(super) key: u64,
    pub(super) process: u32,
    pub(super) is_frame: bool,
    /// It says that its end is only that of the recording.
    pub(super) is_unfinished: bool,
    /// Its id is absent or zero, as from a writer that has no ids to give.
    pub(super) has_blank_id: bool,
    pub(super) entry: Entry,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Role {
    Start,
    Step,
    End,
    /// An end that belongs to the next slice of its thread, and not to the one around it.
    EndAtNext,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct FlowPoint {
    pub(super) key: u64,
    pub(super) time: i64,
    pub(super) lane: u32,
    pub(super) role: Role,
}

/// How many there were of each thing that the user is told about.
#[derive(Debug, Default)]
pub(super) struct Counts(pub(super) BTreeMap<&'static str, u64>);

impl Counts {
    pub(super) fn count(&mut self, what: &'static str) {
        *self.0.entry(what).or_default() += 1;
    }
}

#[derive(Debug, Default)]
pub(super) struct Gathered {
    pub(super) processes: Vec<Process>,
    pub(super) lanes: Vec<ThreadEvents>,
    pub(super) labels: Vec<Label>,
    pub(super) keyed: Vec<Keyed>,
    pub(super) flows: Vec<FlowPoint>,
    /// Absent if only the times are wanted.
    pub(super) arguments: Option<Arguments>,
    pub(super) skipped: Counts,
    /// What is drawn, and left out of the figures.
    pub(super) uncounted: Counts,
    /// What could be read in more than one way.
    pub(super) ambiguous: BTreeMap<String, u64>,
    /// How many events had a phase.
    pub(super) events: u32,
    /// The earliest time, and a hash of them all.
    pub(super) origin: Option<i64>,
    pub(super) hash: u64,
    /// Whether the first release of tickscope wrote it, so that its arguments and labels have meanings.
    pub(super) is_ours: bool,
    known_processes: FxHashMap<Box<[u8]>, usize>,
    known_lanes: FxHashMap<Box<[u8]>, usize>,
    known_labels: FxHashMap<Box<[u8]>, LabelId>,
    key: Vec<u8>,
    /// The pid and tid of the latest event, and its lane.
    latest: (Vec<u8>, Vec<u8>, Option<usize>),
}

/// An id without the `.0` that a table program may have given it.
fn whole(id: Value<'_>) -> Value<'_> {
    let zeros = id.0.iter().rev().take_while(|byte| **byte == b'0').count();
    id.0[..id.0.len() - zeros].strip_suffix(b".").map_or(id, Value)
}

fn hash(parts: [&[u8]; 4]) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(parts)
}

impl Gathered {
    pub(super) fn new(is_ours: bool) -> Self {
        Self { arguments: Some(Arguments::new()), is_ours, ..Self::default() }
    }

    /// Joins two texts with a byte that UTF-8 does not have.
    #[inline(always)]
    fn set_key(&mut self, first: &[u8], second: &[u8]) {
        self.key.clear();
        self.key.extend_from_slice(first);
        self.key.push(0xff);
        self.key.extend_from_slice(second);
    }

    fn process(&mut self, pid: Value<'_>) -> usize {
        let pid = whole(pid);
        if let Some(known) = self.known_processes.get(pid.bare()) {
            return *known;
        }
        let number = pid.text().parse().ok();
        let name = if number.is_some() { String::new() } else { pid.text().into_owned() };
        self.processes.push(Process { pid: number.unwrap_or(0), name, ..Process::default() });
        *self.known_processes.entry(pid.bare().into()).or_insert(self.processes.len() - 1)
    }

    #[inline]
    fn lane(&mut self, event: &Event<'_>) -> usize {
        // Byte by byte, since for so few that beats a call.
        let is_same = |kept: &[u8], value: Value<'_>| {
            kept.len() == value.0.len() && kept.iter().zip(value.0).all(|(one, other)| one == other)
        };
        if let Some(lane) = self
            .latest
            .2
            .filter(|_| is_same(&self.latest.0, event.pid) && is_same(&self.latest.1, event.tid))
        {
            return lane;
        }
        let lane = self.look_up_lane(event);
        event.pid.0.clone_into(&mut self.latest.0);
        event.tid.0.clone_into(&mut self.latest.1);
        *self.latest.2.insert(lane)
    }

    fn look_up_lane(&mut self, event: &Event<'_>) -> usize {
        self.set_key(whole(event.pid).bare(), whole(event.tid).bare());
        if let Some(known) = self.known_lanes.get(&self.key[..]) {
            return *known;
        }
        let (process, tid) = (self.process(event.pid), whole(event.tid).text());
        let name =
            if tid.parse::<i128>().is_ok() { format!("thread {tid}") } else { tid.to_string() };
        self.lanes.push(ThreadEvents {
            process,
            thread_id: tid.parse().unwrap_or(0),
            name,
            ..ThreadEvents::default()
        });
        *self.known_lanes.entry(self.key[..].into()).or_insert(self.lanes.len() - 1)
    }

    #[inline]
    fn label(&mut self, category: &[u8], name: &[u8]) -> LabelId {
        self.set_key(category, name);
        if let Some(known) = self.known_labels.get(&self.key[..]) {
            return *known;
        }
        let is_summary = category == b"Trace" && name.starts_with(b"PyTorch Profiler");
        let (category, name) = (unescaped(category).into(), Box::from(unescaped(name)));
        if !self.is_ours && may_be_spoilt_path(&name) {
            let what = "names with control characters, which may be paths whose backslashes were not escaped";
            *self.ambiguous.entry(what.to_owned()).or_default() += 1;
        }
        let given_kind = is_summary.then_some(Kind::Echo);
        self.labels.push(Label { category, name, is_on_thread: false, given_kind, step: None });
        *self
            .known_labels
            .entry(self.key[..].into())
            .or_insert(LabelId(self.labels.len() as u32 - 1))
    }

    #[inline]
    fn entry(&mut self, event: &Event<'_>, class: Class, start: i64, end: i64) -> Entry {
        if let Some(arguments) = self.arguments.as_mut().filter(|_| event.arguments.0.len() > 2) {
            arguments.add(self.events, event.arguments);
        }
        Entry {
            start,
            end,
            label: self.label(event.category.bare(), event.name.bare()),
            order: self.events,
            class,
        }
    }

    #[inline]
    fn add_to_thread(&mut self, event: &Event<'_>, class: Class, start: i64, end: i64) {
        let (lane, entry) = (self.lane(event), self.entry(event, class, start, end));
        let label = &mut self.labels[entry.label.0 as usize];
        label.is_on_thread |= matches!(class, Class::Slice | Class::Begin);
        // These are clang's summary slices. The argument is checked too, since any tool may start a name with
        // "Total ".
        if label.name.starts_with("Total ") && !event.arguments.get("avg ms").0.is_empty() {
            label.given_kind = Some(Kind::Echo);
        }
        self.lanes[lane].entries.push(entry);
        let role = match (event.flow_in.0 == b"true", event.flow_out.0 == b"true") {
            (false, false) => return,
            (false, true) => Role::Start,
            (true, true) => Role::Step,
            (true, false) => Role::End,
        };
        self.flows.push(FlowPoint {
            key: hash([whole(event.bind_id).bare(), b"", b"", b"bound"]),
            time: start,
            lane: lane as u32,
            role,
        });
    }

    /// An event's id, and what that is unique in.
    fn identity<'a>(event: &Event<'a>) -> [&'a [u8]; 2] {
        match (event.id2.get("local").bare(), event.id2.get("global").bare()) {
            (b"", b"") => [whole(event.id).bare(), b""],
            (b"", global) => [global, b""],
            (local, _) => [local, whole(event.pid).bare()],
        }
    }

    fn add_keyed(&mut self, event: &Event<'_>, class: Class, time: i64, is_frame: bool) {
        let [id, within] = Self::identity(event);
        // Node gives every timer of `console.time` one id, and tells them apart by their names.
        let is_timer = event.category.bare().ends_with(b"node.console");
        let scope = if is_timer { event.name } else { event.scope };
        let key = hash([id, within, event.category.bare(), scope.bare()]);
        let has_blank_id = matches!(id, b"" | b"0" | b"0x0");
        let (process, entry) =
            (self.process(event.pid) as u32, self.entry(event, class, time, time));
        let is_unfinished = self.is_unfinished(event);
        self.keyed.push(Keyed { key, process, is_frame, is_unfinished, has_blank_id, entry });
    }

    fn add_flow(&mut self, event: &Event<'_>, role: Role, time: i64) {
        let [id, within] = Self::identity(event);
        let (key, lane) =
            (hash([id, within, event.category.bare(), event.name.bare()]), self.lane(event) as u32);
        self.flows.push(FlowPoint { key, time, lane, role });
    }

    /// Each argument is a counter of its own.
    fn add_samples(&mut self, event: &Event<'_>, time: i64) {
        let (lane, name, id) = (self.lane(event), event.name.bare(), event.id.bare());
        for (key, value) in event.arguments.members() {
            let (class, end) = match number(value) {
                Some(Number::Unsigned(value)) if value <= i64::MAX as u64 => {
                    (Class::IntegerSample, value as i64)
                }
                Some(Number::Negative(value)) => (Class::IntegerSample, value),
                Some(other) => (Class::FloatSample, other.to_f64().to_bits() as i64),
                None => {
                    self.skipped.count("counter values that are no numbers");
                    continue;
                }
            };
            let id = if id.is_empty() { Vec::new() } else { [b"[", id, b"]"].concat() };
            let series =
                if key == b"value" || key == name { Vec::new() } else { [b" ", key].concat() };
            let label = self.label(event.category.bare(), &[name, &id, &series].concat());
            self.lanes[lane].entries.push(Entry {
                start: time,
                end,
                label,
                order: self.events,
                class,
            });
        }
    }

    fn add_metadata(&mut self, event: &Event<'_>) {
        let (process, text) =
            (self.process(event.pid), |key| event.arguments.get(key).text().trim().to_owned());
        match event.name.bare() {
            b"process_name" => self.processes[process].name = text("name"),
            b"process_labels" if self.is_ours => {
                let dropped = event.arguments.get("health").get("dropped").scaled(0);
                self.processes[process].dropped = dropped.unwrap_or(0).max(0) as u64;
                if text("labels").contains("this trace") {
                    self.skipped.count("what the trace itself says it leaves out");
                }
            }
            b"process_labels" => self.processes[process].labels = text("labels"),
            b"thread_name" if !text("name").is_empty() => {
                let lane = self.lane(event);
                let is_frames = self.is_ours && text("name").contains(" frames (");
                self.lanes[lane].used_for = if is_frames { Use::Frames } else { Use::Thread };
                self.lanes[lane].name = text("name");
            }
            // These hold no data.
            b"thread_name" | b"process_sort_index" | b"thread_sort_index" => {}
            _ => self.skipped.count("other metadata"),
        }
    }

    #[inline]
    fn is_unfinished(&self, event: &Event<'_>) -> bool {
        self.is_ours && event.arguments.0.ends_with(br#""unfinished":true}"#)
    }

    #[inline]
    fn mix(&mut self, value: i64) {
        self.hash = (self.hash.rotate_left(29) ^ value as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }

    pub(super) fn add(&mut self, event: &Event<'_>) {
        let &[phase] = event.phase.bare() else {
            // Some writers end their array with `{}`.
            let is_empty = event.name.0.is_empty() && event.time.0.is_empty();
            return self.skipped.count(if is_empty {
                "objects that are no events"
            } else {
                "events with no phase"
            });
        };
        self.events = self.events.saturating_add(1);
        if phase == b'M' {
            return self.add_metadata(event);
        }
        let Some(time) = event.time.scaled(3).filter(|time| time.abs() < TIME_LIMIT) else {
            return self.skipped.count("events with no usable time");
        };
        let is_frame = || event.category.bare().ends_with(b",frame");
        match phase {
            b'X' => {
                let end = match event.duration.scaled(3) {
                    _ if event.duration.bare().is_empty() || self.is_unfinished(event) => OPEN,
                    Some(-1000) => OPEN,
                    Some(duration @ 0..) if duration < TIME_LIMIT - time => time + duration,
                    _ => return self.skipped.count("slices with no usable duration"),
                };
                self.mix(end);
                self.add_to_thread(event, Class::Slice, time, end);
            }
            b'B' => self.add_to_thread(event, Class::Begin, time, OPEN),
            b'E' => self.add_to_thread(event, Class::End, time, time),
            b'i' | b'I' if !event.arguments.get(FRAME_MARK).0.is_empty() => {
                // `tracing` names an event after its line unless told otherwise.
                let name = event.name.bare();
                let is_unnamed = name.starts_with(b"event ") || name == b"log event";
                let name = if is_unnamed { Value(b"frame") } else { event.name };
                self.add_to_thread(&Event { name, ..*event }, Class::FrameMark, time, time);
            }
            b'i' | b'I' | b'n' | b'R' | b'T' | b'p' => {
                let class = match event.scope.bare() {
                    b"g" => Class::GlobalInstant,
                    b"p" => Class::ProcessInstant,
                    _ => Class::ThreadInstant,
                };
                self.add_to_thread(event, class, time, time);
            }
            b'b' | b'S' => self.add_keyed(event, Class::Begin, time, false),
            b'e' | b'F' => self.add_keyed(event, Class::End, time, false),
            // MXNet's frames.
            b'(' if is_frame() => self.add_keyed(event, Class::Begin, time, true),
            b')' if is_frame() => self.add_keyed(event, Class::End, time, true),
            b'C' => self.add_samples(event, time),
            b's' => return self.add_flow(event, Role::Start, time),
            b't' => return self.add_flow(event, Role::Step, time),
            b'f' if event.binding.bare() == b"e" => return self.add_flow(event, Role::End, time),
            b'f' => return self.add_flow(event, Role::EndAtNext, time),
            b'N' | b'O' | b'D' => return self.skipped.count("object events"),
            b'P' => return self.skipped.count("samples"),
            b'V' | b'v' => return self.skipped.count("memory dumps"),
            b'(' | b')' | b'=' => return self.skipped.count("context events"),
            b'c' => return self.skipped.count("clock syncs"),
            _ => return self.skipped.count("events of unknown phases"),
        }
        self.origin = Some(self.origin.map_or(time, |origin| origin.min(time)));
        self.mix(time ^ (event.name.0.len() as i64) << 48);
    }
}
