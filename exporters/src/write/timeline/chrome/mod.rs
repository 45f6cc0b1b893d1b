//! Chrome trace events, as Perfetto and chrome://tracing accept them.
//!
//! The trace is a bare array, because viewers open one of those even if it is cut off. Nested slices
//! are complete (`X`) events; what does not nest is a pair of async events with an id of its own.

mod labels;
mod members;
mod ties;

use std::io;

use tickscope_core::Nanos;
use tickscope_core::capture::Timebase;
use tickscope_core::choices::MarkerScope;
use tickscope_core::value::{Fields, Stored};

use super::lanes::Lane;
use super::naming::{arguments, figures_of, own_name, shown_fields};
use super::trace::Trace;
use crate::files::Status;
use crate::model::{
    Catalog, Ending, Health, Marker, Point, ProcessIndex, RowIndex, Sample, Shape, SiteIndex, Slice,
};
use crate::write::Appender;
use crate::write::json::Json;
use labels::{Labels, label_of};
use members::Members;
use ties::Ties;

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
    is_full: bool,
    error: Option<io::Error>,
    members: Members,
    labels: Labels,
    /// By row, how its latest plain scope began, up to the time; and on which lane.
    starts: Vec<Option<(Lane, Vec<u8>)>>,
    ids_used: u64,
    /// Present if the times of the process may tie.
    ties: Option<Ties>,
}

impl ChromeWriter {
    pub(crate) fn new(file: Appender, max_len: Option<u64>) -> Self {
        Self {
            file,
            pending: b"[\n".to_vec(),
            written: 0,
            pending_limit: 0,
            max_len,
            is_full: false,
            error: None,
            members: Members::default(),
            labels: Labels::default(),
            starts: Vec::new(),
            ids_used: 0,
            ties: None,
        }
    }

    /// Adds the events that `write` appends to `pending`, unless they pass the size limit.
    #[inline]
    fn add(&mut self, write: impl FnOnce(&mut Self)) {
        if self.is_open() {
            let before = self.pending.len();
            write(self);
            self.check_size(before);
        }
    }

    #[inline(always)]
    fn check_size(&mut self, before_latest: usize) {
        if self.pending.len() > self.pending_limit {
            self.write_or_stop(before_latest);
        }
    }

    #[cold]
    fn write_or_stop(&mut self, before_latest: usize) {
        if self.pending.len() as u64 > self.room() {
            self.pending.truncate(before_latest);
            self.is_full = true;
        }
        self.flush();
    }

    fn room(&self) -> u64 {
        self.max_len.map_or(u64::MAX, |max| max.saturating_sub(self.written + HEALTH_ROOM))
    }

    fn write(&mut self, is_last: bool) {
        self.written += self.pending.len() as u64;
        self.pending_limit = self.room().min(WRITE_SIZE as u64) as usize;
        if self.error.is_none() {
            self.error = self.file.append(&mut self.pending, CLOSING, is_last).err();
        }
        self.pending.clear();
    }

    /// Starts an event of `slice` on `lane`, up to and including its time.
    #[inline]
    fn start(
        &mut self,
        catalog: &Catalog,
        phase: &str,
        slice: &Slice<'_>,
        lane: Lane,
        time: Nanos,
    ) {
        let (row, is_poll) = (catalog[slice.site].row, matches!(slice.shape, Shape::Poll { .. }));
        let members = self.members.of(catalog, lane, &mut self.pending);
        let own = own_name(catalog, slice).map(|name| label_of(&name, &catalog[row].domain));
        let label = own.as_deref().unwrap_or_else(|| self.labels.of(catalog, row, is_poll));
        begin_event(&mut self.pending, phase, label, members).micros(time);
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
            out.raw(r#","args":{"#);
            arguments(catalog, site, fields, ours)
                .for_each(|(key, value)| _ = out.key(key).value(value));
            out.raw("}");
        }
        out.raw("}");
    }

    /// Writes a finished scope with no fields, if its row's last one was on the same lane. Most
    /// scopes are like that, and then only their times are new.
    #[inline(always)]
    fn write_like_last(
        &mut self,
        row: RowIndex,
        lane: Lane,
        start: Nanos,
        duration: Nanos,
    ) -> bool {
        match self.starts.get(row.position()) {
            Some(Some((last, bytes))) if *last == lane => {
                // A local, so that its length can stay in a register.
                let mut out = std::mem::take(&mut self.pending);
                out.extend_from_slice(bytes);
                out.micros(start).raw(r#","dur":"#).micros(duration).push(b'}');
                self.pending = out;
                true
            }
            _ => false,
        }
    }

    #[inline(never)]
    fn remember_start(&mut self, catalog: &Catalog, row: RowIndex, lane: Lane) {
        if self.starts.len() <= row.position() {
            self.starts.resize(row.position() + 1, None);
        }
        let (last, bytes) = self.starts[row.position()].get_or_insert((lane, Vec::new()));
        *last = lane;
        bytes.clear();
        let members = self.members.of(catalog, lane, &mut self.pending);
        begin_event(bytes, "X", self.labels.of(catalog, row, false), members);
    }

    #[inline(never)]
    fn write_slice(&mut self, catalog: &Catalog, slice: Slice<'_>) {
        let slice = &slice;
        let Some((lane, depth)) = self.members.lanes.place(catalog, slice) else {
            return self.write_unnested(catalog, slice);
        };
        // Write the name of a new lane first, so that it is not held back with the slice in `ties`.
        self.members.of(catalog, lane, &mut self.pending);
        let from = self.pending.len();
        self.start(catalog, "X", slice, lane, slice.start.time);
        self.pending.raw(r#","dur":"#).micros(slice.duration);
        self.end_with_args(catalog, slice.site, shown_fields(slice), &figures_of(slice));
        if let Some(ties) = self.ties.as_mut().filter(|_| slice.duration > Nanos::ZERO) {
            ties.exchange(
                (lane, depth),
                (slice.start.time, slice.duration),
                &mut self.pending,
                from,
            );
        }
    }

    fn release_ties(&mut self) {
        self.add(|trace| trace.ties.iter_mut().for_each(|ties| ties.release(&mut trace.pending)));
    }

    fn write_unnested(&mut self, catalog: &Catalog, slice: &Slice<'_>) {
        let (lane, id) = (Lane::Thread(slice.start.track, 0), self.next_id());
        self.start(catalog, "b", slice, lane, slice.start.time);
        self.pending.raw(r#","id":"#).integer(id);
        self.end_with_args(catalog, slice.site, slice.fields, &figures_of(slice));
        // Viewers put an end before a begin at the same time.
        self.start(catalog, "e", slice, lane, slice.start.time + slice.duration.max(Nanos(1)));
        self.pending.raw(r#","id":"#).integer(id).raw("}");
    }
}

/// Starts an event, up to where its time goes.
fn begin_event<'a>(
    out: &'a mut Vec<u8>,
    phase: &str,
    label: &[u8],
    members: &[u8],
) -> &'a mut Vec<u8> {
    out.raw(",\n{\"ph\":\"").raw(phase).raw("\",");
    out.extend_from_slice(label);
    out.extend_from_slice(members);
    out.raw(r#","ts":"#)
}

impl Trace for ChromeWriter {
    fn process(&mut self, catalog: &Catalog, process: ProcessIndex) {
        self.release_ties();
        self.ties = (catalog[process].timebase != Timebase::Measured).then(Ties::default);
        // Written even past the size limit: later events start with a comma, so one must come before them.
        let separator = if self.members.lanes.pids().is_empty() { "" } else { ",\n" };
        let (pid, name) = self.members.lanes.add_process(catalog, process);
        let out = self.pending.raw(separator).raw(r#"{"ph":"M","name":"process_name","pid":"#);
        out.integer(pid.into()).raw(r#","args":{"name":"#).string(&name).raw("}}");
        if let Some(rank) = catalog[process].rank {
            out.raw(",\n")
                .raw(r#"{"ph":"M","name":"process_sort_index","pid":"#)
                .integer(pid.into());
            out.raw(r#","args":{"sort_index":"#).integer(rank.into()).raw("}}");
        }
        self.flush();
    }

    fn slice(&mut self, catalog: &Catalog, slice: &Slice<'_>) {
        if self.is_open() {
            let before = self.pending.len();
            match (slice.shape, slice.ending, slice.fields.0) {
                (Shape::Scope { depth }, Ending::Finished, []) if self.ties.is_none() => {
                    let (row, Point { track, time }) = (catalog[slice.site].row, slice.start);
                    let lane = Lane::at_depth(track, depth);
                    while !self.write_like_last(row, lane, time, slice.duration) {
                        self.remember_start(catalog, row, lane);
                    }
                }
                _ => self.write_slice(catalog, *slice),
            }
            self.check_size(before);
        }
    }

    fn marker(&mut self, catalog: &Catalog, marker: &Marker<'_>) {
        self.add(|trace| {
            let row = &catalog[catalog[marker.site].row];
            let label = label_of(marker.message.unwrap_or(&row.name), &row.domain);
            let members =
                trace.members.of(catalog, Lane::Thread(marker.at.track, 0), &mut trace.pending);
            begin_event(&mut trace.pending, "i", &label, members).micros(marker.at.time);
            trace.pending.raw(r#","s":"#).string(match marker.scope {
                MarkerScope::Global => "g",
                MarkerScope::Thread => "t",
                _ => "p",
            });
            trace.end_with_args(catalog, marker.site, marker.fields, &[]);
        });
    }

    fn sample(&mut self, catalog: &Catalog, Sample { row, at, value }: Sample) {
        self.add(|trace| {
            let label = trace.labels.of_counter(catalog, row);
            let members = trace.members.of(catalog, Lane::Thread(at.track, 0), &mut trace.pending);
            begin_event(&mut trace.pending, "C", label, members).micros(at.time);
            trace.pending.raw(r#","args":{"value":"#).number(value).raw("}}");
        });
    }

    fn flow(&mut self, catalog: &Catalog, from: Point, to: Point) {
        self.add(|trace| {
            let id = trace.next_id();
            for (phase, at, ending) in [("s", from, "}"), ("f", to, r#","bp":"e"}"#)] {
                let members =
                    trace.members.of(catalog, Lane::Thread(at.track, 0), &mut trace.pending);
                begin_event(&mut trace.pending, phase, br#""name":"flow","cat":"flow","#, members)
                    .micros(at.time);
                trace.pending.raw(r#","id":"#).integer(id).raw(ending);
            }
        });
    }

    #[inline]
    fn is_open(&self) -> bool {
        !self.is_full && self.error.is_none()
    }

    fn error(&self) -> Option<&io::Error> {
        self.error.as_ref()
    }

    fn flush(&mut self) {
        if !self.pending.is_empty() {
            self.write(false);
        }
    }

    fn finish(mut self: Box<Self>, health: &Health, mut notes: Vec<String>) -> io::Result<Status> {
        self.release_ties();
        if self.is_full {
            notes.insert(
                0,
                "this trace stops early, at TICKSCOPE_MAX_JSON; the capture has the rest"
                    .to_owned(),
            );
        }
        if let (Some(&pid), false) = (self.members.lanes.pids().first(), notes.is_empty()) {
            // Viewers show a process's labels beside its name.
            let out = self.pending.raw(",\n").raw(r#"{"ph":"M","name":"process_labels","pid":"#);
            out.integer(pid.into()).raw(r#","args":{"labels":"#).string(&notes.join("; "));
            out.key("health").raw("{");
            let amiss = health.figures().into_iter().filter(|(_, figure)| *figure > 0);
            amiss.for_each(|(key, figure)| _ = out.key(key).integer(figure));
            out.raw("}}}");
        }
        self.write(true);
        self.error.map_or(
            Ok(if self.is_full { Status::Capped } else { Status::Trace(self.written) }),
            Err,
        )
    }
}
