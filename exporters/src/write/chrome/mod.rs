//! Chrome trace events, as Perfetto and chrome://tracing accept them.
//!
//! The trace is a bare array, because viewers open one of those even if it is cut off. Nested slices
//! are complete (`X`) events; what does not nest is a pair of async events with an id of its own.

mod lanes;

use std::io;

use rustc_hash::FxHashMap;
use tickscope_core::Nanos;
use tickscope_core::value::{Fields, Number, Stored};

use super::Appender;
use super::json::Json;
use crate::model::{
    Catalog, Ending, Health, Marker, Point, ProcessIndex, RowIndex, Shape, Sink, SiteIndex, Slice,
};
use lanes::{LEVELS_PER_LANE, Lane, Lanes};

const WRITE_SIZE: usize = 256 << 10;
const CLOSING: &[u8] = b"\n]\n";
/// Room under the size limit for the statement of health that ends a trace.
const HEALTH_ROOM: u64 = 1024;

pub(crate) struct ChromeWriter {
    file: Appender,
    pending: Vec<u8>,
    /// Bytes of JSON before `pending`.
    written: u64,
    /// The length of `pending` past which it is written, or the limit is checked.
    pending_limit: usize,
    max_len: Option<u64>,
    min_duration: Nanos,
    is_full: bool,
    error: Option<io::Error>,
    thinned: u64,
    lanes: Lanes,
    /// `"name":…,"cat":…,` by row, for its calls and for its polls; empty until needed.
    labels: Vec<[Box<[u8]>; 2]>,
    /// The row that has each counter name, since viewers know counters only by name.
    counter_names: FxHashMap<String, RowIndex>,
    ids_used: u64,
}

impl ChromeWriter {
    pub(crate) fn new(file: Appender, max_len: Option<u64>, min_duration: Nanos) -> Self {
        Self {
            file,
            pending: b"[\n".to_vec(),
            written: 0,
            pending_limit: 0,
            max_len,
            min_duration,
            is_full: false,
            error: None,
            thinned: 0,
            lanes: Lanes::default(),
            labels: Vec::new(),
            counter_names: FxHashMap::default(),
            ids_used: 0,
        }
    }

    #[inline]
    fn is_open(&self) -> bool {
        !self.is_full && self.error.is_none()
    }

    /// Adds the events that `write` appends to `pending`, unless they pass the size limit.
    #[inline]
    fn add(&mut self, write: impl FnOnce(&mut Self)) {
        if self.is_open() {
            let before = self.pending.len();
            write(self);
            if self.pending.len() > self.pending_limit {
                self.check_size(before);
            }
        }
    }

    #[cold]
    fn check_size(&mut self, before_latest: usize) {
        if self.pending.len() as u64 > self.room() {
            self.pending.truncate(before_latest);
            self.is_full = true;
        }
        self.flush();
    }

    fn room(&self) -> u64 {
        self.max_len.map_or(u64::MAX, |max| max.saturating_sub(self.written + HEALTH_ROOM))
    }

    /// Brings the file up to date.
    pub(crate) fn flush(&mut self) {
        if !self.pending.is_empty() {
            self.write(false);
        }
    }

    fn write(&mut self, is_last: bool) {
        self.written += self.pending.len() as u64;
        self.pending_limit = self.room().min(WRITE_SIZE as u64) as usize;
        if self.error.is_none() {
            self.error = self.file.append(&mut self.pending, CLOSING, is_last).err();
        }
        self.pending.clear();
    }

    /// Starts an event of `row` on `lane`, up to and including its time.
    #[inline]
    fn start(
        &mut self,
        catalog: &Catalog,
        phase: &str,
        row: RowIndex,
        is_poll: bool,
        lane: Lane,
        time: Nanos,
    ) {
        if self.labels.len() <= row.position() {
            self.labels.resize_with(row.position() + 1, Default::default);
        }
        let label = &mut self.labels[row.position()][usize::from(is_poll)];
        if label.is_empty() {
            // Under another name, so that a viewer's totals by name do not add polls to lifetimes.
            let name = format!("{}{}", catalog[row].name, if is_poll { " (poll)" } else { "" });
            *label = label_of(&name, &catalog[row].domain).into();
        }
        let members = self.lanes.members(catalog, lane, &mut self.pending);
        begin_event(&mut self.pending, phase, label, members, time);
    }

    fn next_id(&mut self) -> u64 {
        self.ids_used += 1;
        self.ids_used
    }

    /// Ends an event with its fields, and the figures that we add unless a field has their key.
    fn end_with_args(
        &mut self,
        catalog: &Catalog,
        site: SiteIndex,
        fields: Fields<'_>,
        ours: &[(&str, Stored<'_>)],
    ) {
        let out = &mut self.pending;
        if !fields.0.is_empty() || !ours.is_empty() {
            let named = fields
                .filter_map(|(key, value)| Some((catalog[site].keys.get(key)?.as_str(), value)));
            let ours = ours
                .iter()
                .copied()
                .filter(|(key, _)| named.clone().all(|(taken, _)| taken != *key));
            out.raw(r#","args":{"#);
            named.clone().chain(ours).for_each(|(key, value)| _ = out.key(key).value(value));
            out.raw("}");
        }
        out.raw("}");
    }

    #[inline]
    fn write_slice(&mut self, catalog: &Catalog, slice: &Slice<'_>) {
        let (row, Point { track, time }) = (catalog[slice.site].row, slice.start);
        let (lane, is_poll) = match slice.shape {
            Shape::Scope { depth } => (Lane::Thread(track, depth / LEVELS_PER_LANE), false),
            Shape::Poll { depth, .. } => (Lane::Thread(track, depth / LEVELS_PER_LANE), true),
            Shape::Frame { .. } => (Lane::Frames(track, row), false),
            Shape::Lifetime(_) | Shape::Overhang => return self.write_unnested(catalog, slice),
        };
        self.start(catalog, "X", row, is_poll, lane, time);
        self.pending.raw(r#","dur":"#).micros(slice.duration);
        if matches!(slice.shape, Shape::Scope { .. })
            && slice.ending == Ending::Finished
            && slice.fields.0.is_empty()
        {
            self.pending.push(b'}');
        } else {
            self.end_with_args(catalog, slice.site, slice.fields, &figures_of(slice));
        }
    }

    fn write_unnested(&mut self, catalog: &Catalog, slice: &Slice<'_>) {
        let (row, lane, id) =
            (catalog[slice.site].row, Lane::Thread(slice.start.track, 0), self.next_id());
        self.start(catalog, "b", row, false, lane, slice.start.time);
        self.pending.raw(r#","id":"#).integer(id);
        self.end_with_args(catalog, slice.site, slice.fields, &figures_of(slice));
        // Viewers put an end before a begin at the same time.
        self.start(catalog, "e", row, false, lane, slice.start.time + slice.duration.max(Nanos(1)));
        self.pending.raw(r#","id":"#).integer(id).raw("}");
    }

    /// States the recording's health if anything is amiss, and ends the trace. Gives the number of
    /// bytes of JSON, and whether the size limit left anything out.
    pub(crate) fn finish(mut self, health: &Health) -> io::Result<(u64, bool)> {
        let mut notes = health.notes();
        if self.is_full {
            notes.insert(
                0,
                "this trace stops early, at TICKSCOPE_MAX_JSON; the capture has the rest"
                    .to_owned(),
            );
        }
        if self.thinned > 0 {
            notes.insert(
                0,
                format!(
                    "{} short slices and all arrows are left out by --min-duration",
                    self.thinned
                ),
            );
        }
        if let (Some(&pid), false) = (self.lanes.pids().first(), notes.is_empty()) {
            // Viewers show a process's labels beside its name.
            let out = self.pending.raw(",\n").raw(r#"{"ph":"M","name":"process_labels","pid":"#);
            out.integer(pid.into()).raw(r#","args":{"labels":"#).string(&notes.join("; "));
            out.key("health").raw("{");
            let amiss = health.figures().into_iter().filter(|(_, figure)| *figure > 0);
            amiss.for_each(|(key, figure)| _ = out.key(key).integer(figure));
            out.raw("}}}");
        }
        self.write(true);
        self.error.map_or(Ok((self.written, self.is_full)), Err)
    }
}

fn label_of(name: &str, domain: &str) -> Vec<u8> {
    let mut label = Vec::new();
    label.raw(r#""name":"#).string(name).raw(r#","cat":"#).string(domain).raw(",");
    label
}

#[inline]
fn begin_event(out: &mut Vec<u8>, phase: &str, label: &[u8], members: &[u8], time: Nanos) {
    out.raw(",\n{\"ph\":\"").raw(phase).raw("\",");
    out.extend_from_slice(label);
    out.extend_from_slice(members);
    out.raw(r#","ts":"#).micros(time);
}

fn figures_of(slice: &Slice<'_>) -> Vec<(&'static str, Stored<'static>)> {
    let number = |key, value| (key, Stored::Number(Number::Unsigned(value)));
    let delay = |delay: Nanos| (delay > Nanos::ZERO).then(|| number("wake_delay_ns", delay.0));
    let mut figures = Vec::new();
    match slice.shape {
        Shape::Frame { number: frame } => figures.push(number("frame", frame)),
        Shape::Poll { wake_delay, .. } => figures.extend(delay(wake_delay)),
        Shape::Lifetime(polling) => {
            figures.extend([number("busy_ns", polling.busy.0), number("polls", polling.polls)]);
            figures.extend(delay(polling.wake_delay));
        }
        Shape::Scope { .. } | Shape::Overhang => {}
    }
    match slice.ending {
        Ending::Finished => {}
        Ending::Cancelled => figures.push(("cancelled", Stored::Bool(true))),
        Ending::Unfinished => figures.push(("unfinished", Stored::Bool(true))),
    }
    figures
}

impl Sink for ChromeWriter {
    fn process(&mut self, catalog: &Catalog, process: ProcessIndex) {
        // Whatever the limit, so that every later event has one to follow.
        if !self.lanes.pids().is_empty() {
            self.pending.raw(",\n");
        }
        self.lanes.add_process(catalog, process, &mut self.pending);
        self.flush();
    }

    #[inline]
    fn slice(&mut self, catalog: &Catalog, slice: &Slice<'_>) {
        if slice.duration < self.min_duration {
            self.thinned += 1;
        } else {
            self.add(|trace| trace.write_slice(catalog, slice));
        }
    }

    fn marker(&mut self, catalog: &Catalog, marker: &Marker<'_>) {
        self.add(|trace| {
            let row = &catalog[catalog[marker.site].row];
            let label = label_of(marker.message.unwrap_or(&row.name), &row.domain);
            let members =
                trace.lanes.members(catalog, Lane::Thread(marker.at.track, 0), &mut trace.pending);
            begin_event(&mut trace.pending, "i", &label, members, marker.at.time);
            trace.pending.raw(r#","s":"t""#);
            trace.end_with_args(catalog, marker.site, marker.fields, &[]);
        });
    }

    fn sample(&mut self, catalog: &Catalog, index: RowIndex, at: Point, value: Number) {
        self.add(|trace| {
            let row = &catalog[index];
            let owner = trace.counter_names.get(&row.name).copied();
            if owner.is_none() {
                trace.counter_names.insert(row.name.clone(), index);
            }
            let label = match owner {
                Some(owner) if owner != index => {
                    label_of(&format!("{}/{}", row.domain, row.name), &row.domain)
                }
                _ => label_of(&row.name, &row.domain),
            };
            let members =
                trace.lanes.members(catalog, Lane::Thread(at.track, 0), &mut trace.pending);
            begin_event(&mut trace.pending, "C", &label, members, at.time);
            trace.pending.raw(r#","args":{"value":"#).number(value).raw("}}");
        });
    }

    fn flow(&mut self, catalog: &Catalog, from: Point, to: Point) {
        // An arrow needs a slice at both ends, and thinning may have taken them.
        if self.min_duration > Nanos::ZERO {
            return;
        }
        self.add(|trace| {
            let id = trace.next_id();
            for (phase, at, ending) in [("s", from, "}"), ("f", to, r#","bp":"e"}"#)] {
                let members =
                    trace.lanes.members(catalog, Lane::Thread(at.track, 0), &mut trace.pending);
                begin_event(
                    &mut trace.pending,
                    phase,
                    br#""name":"flow","cat":"flow","#,
                    members,
                    at.time,
                );
                trace.pending.raw(r#","id":"#).integer(id).raw(ending);
            }
        });
    }
}
