//! Chrome trace events, as Perfetto and chrome://tracing accept them.
//!
//! The trace is a bare array, because viewers open one of those even if it is cut off. Nested slices
//! are complete (`X`) events; what does not nest is a pair of async events with an id of its own.
//!
//! What only our reader needs is under the key `tickscope`, of a slice or of a metadata event whose name
//! starts with `tickscope_`. Calls are in the order in which they were counted.

mod calls;
mod ends;
mod members;
mod sites;
mod text;

use std::io;

use tickscope_core::Nanos;
use tickscope_core::capture::Timebase;
use tickscope_core::choices::MarkerScope;

use super::lanes::Lane;
use super::naming::{arguments, figures_of, is_free, own_name, shown_fields};
use super::trace::{Closing, Trace};
use crate::files::Status;
use crate::model::stated::Fact;
use crate::model::{
    Call, Catalog, Detail, Ending, Marker, PlainScope, Point, ProcessIndex, RowIndex, Sample,
    Shape, Slice, TrackIndex,
};
use crate::write::Appender;
use crate::write::json::{Digits, Json};
use calls::{Calls, state_heap, state_poll_of, state_polls};
use members::Members;
use sites::{Sites, Subject, label_of};
use text::Text;

/// Where a nested slice is: its lane, its start and its duration; and its depth.
type Place = ((Lane, Nanos, Nanos), u32);

pub(crate) struct ChromeWriter {
    text: Text,
    members: Members,
    sites: Sites,
    calls: Calls,
    /// By row, how its latest plain scope began, up to the time; and on which lane.
    starts: Vec<Option<(Lane, Vec<u8>)>>,
    ids_used: u64,
    /// Whether the times of the process may tie.
    has_ties: bool,
    /// If so, the latest event, if that is a nested slice.
    latest_place: Option<Place>,
    /// Where the latest slice starts in the text, if it has the extent of the one before, and holds it.
    /// Slices arrive inner first, but viewers take the first in the file for the outer one.
    outer_start: Option<usize>,
    /// The start of the latest slice that was not a plain scope, while it is the latest event.
    latest_start: Option<Point>,
}

impl ChromeWriter {
    pub(crate) fn new(file: Appender, max_len: Option<u64>) -> Self {
        Self {
            text: Text::new(file, max_len),
            members: Members::default(),
            sites: Sites::default(),
            calls: Calls::default(),
            starts: Vec::new(),
            ids_used: 0,
            has_ties: false,
            latest_place: None,
            outer_start: None,
            latest_start: None,
        }
    }

    /// Ends the latest event, which takes no more facts.
    #[inline(always)]
    fn settle(&mut self) {
        self.calls.settle(&mut self.text);
        self.latest_start = None;
        if let Some(start) = self.outer_start {
            self.outer_start = None;
            self.text.move_to_front(start);
        }
    }

    /// Makes way for an event that is not tied to the latest; false if the trace takes no more.
    #[inline(always)]
    fn next_event(&mut self) -> bool {
        self.settle();
        self.latest_place = None;
        self.text.next_run()
    }

    fn next_id(&mut self) -> u64 {
        self.ids_used += 1;
        self.ids_used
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
                self.text.pending.extend_from_slice(bytes);
                Digits::append(
                    &mut self.text.pending,
                    #[inline(always)]
                    |times| {
                        times.micros(start).push(*br#","dur":"#, 7);
                        times.micros(duration).push(*b"}", 1);
                    },
                );
                true
            }
            _ => false,
        }
    }

    /// False if the slice's label stands for another row.
    #[inline(never)]
    fn remember_start(&mut self, catalog: &Catalog, slice: &Slice<'_>, lane: Lane) -> bool {
        let (row, out) = (catalog[slice.site].row, &mut self.text.pending);
        let site = self.sites.of(catalog, Subject::Site(slice.site), out);
        if !site.shares_label {
            return false;
        }
        if self.starts.len() <= row.position() {
            self.starts.resize(row.position() + 1, None);
        }
        let (last, bytes) = self.starts[row.position()].get_or_insert((lane, Vec::new()));
        *last = lane;
        bytes.clear();
        begin_event(bytes, "X", &site.label, self.members.of(catalog, lane, out));
        true
    }

    /// Makes way for a slice at `place`, and says whether it must go before the latest; `None` if the trace
    /// takes no more.
    fn next_slice(&mut self, place: Option<Place>) -> Option<bool> {
        let place = place.filter(|((.., duration), _)| self.has_ties && *duration > Nanos::ZERO);
        let holds = |(outer, inner): (Place, Place)| outer.0 == inner.0 && outer.1 < inner.1;
        let is_outer = place.zip(self.latest_place).is_some_and(holds);
        if is_outer {
            self.settle();
            self.outer_start = Some(self.text.pending.len());
        } else if !self.next_event() {
            return None;
        }
        self.latest_place = place;
        Some(is_outer)
    }

    #[inline(never)]
    fn write_slice(&mut self, catalog: &Catalog, slice: Slice<'_>) {
        let (slice, Slice { site, start, duration, .. }) = (&slice, slice);
        let place = self.members.lanes.place(catalog, slice);
        let extent = place.map(|(lane, depth)| ((lane, start.time, duration), depth));
        let Some(is_outer) = self.next_slice(extent) else { return };
        self.latest_start = Some(start);
        let id = place.is_none().then(|| self.next_id());
        let Self { text, members, sites, calls, .. } = self;
        let (fields, figures) = (shown_fields(slice), figures_of(slice));
        let heap = calls.take_heap(slice, fields, (catalog, sites, text));

        let lane = place.map_or(Lane::Thread(start.track, 0), |(lane, _)| lane);
        let members = members.of(catalog, lane, &mut text.pending);
        let is_poll = matches!(slice.shape, Shape::Poll { .. });
        let subject = if is_poll { Subject::Polls(site) } else { Subject::Site(site) };
        let declared = sites.of(catalog, subject, &mut text.pending);
        let row = &catalog[catalog[site].row];
        let own_label = own_name(catalog, slice).map(|name| label_of(&name, &row.domain));
        let label = own_label.as_deref().unwrap_or(&declared.label);
        let out =
            begin_event(&mut text.pending, if id.is_some() { "b" } else { "X" }, label, members);
        match id {
            Some(id) => out.micros(start.time).raw(r#","id":"#).integer(id),
            None => out.micros(start.time).raw(r#","dur":"#).micros(duration),
        };
        text.end_with(arguments(catalog, site, fields, &figures));
        if let Some(id) = id {
            // Viewers put an end before a begin at the same time.
            let length = duration.max(Nanos(1));
            begin_event(&mut text.pending, "e", label, members).micros(start.time + length);
            text.pending.raw(r#","id":"#).integer(id).raw("}");
            text.state_unless(Fact::Length, duration.0, length.0);
        }

        if own_label.is_some() || !declared.owns_label {
            text.state(Fact::Site, declared.id);
        }
        for (fact, value) in figures.iter().filter(|(fact, _)| !is_free(*fact, catalog, site)) {
            text.state_with(fact.key(), &|out| _ = out.value(*value));
        }
        text.flag(Fact::Outer, is_outer);
        heap.inspect(|heap| state_heap(*heap, text));
        calls.expect(catalog, slice);
    }

    #[inline(never)]
    fn write_call(&mut self, call: &Call<'_>) {
        if self.next_event() {
            self.calls.write_apart(call, &mut self.sites, &mut self.text);
        }
    }

    /// Writes the last events of a process.
    fn end_process(&mut self, catalog: &Catalog) {
        if !self.members.lanes.pids().is_empty() && self.next_event() {
            self.calls.write_heaps(catalog, &mut self.sites, &mut self.text);
        }
        self.flush();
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
        let is_first = self.members.lanes.pids().is_empty();
        self.end_process(catalog);
        let (pid, name) = self.members.lanes.add_process(catalog, process);
        self.has_ties = catalog[process].timebase != Timebase::Measured;
        self.sites.forget();
        (self.sites.pid, self.starts) = (pid, Vec::new());
        // The first is written even past the size limit, since later events start with a comma.
        if !is_first && !self.text.is_open() {
            return;
        }
        let out = self.text.pending.raw(if is_first { "" } else { ",\n" });
        out.raw(r#"{"ph":"M","name":"process_name","pid":"#).integer(pid.into());
        ends::describe_process(catalog, &catalog[process], out);
        out.raw(r#","args":{"name":"#).string(&name).raw("}}");
        if let Some(rank) = catalog[process].rank {
            out.raw(",\n")
                .raw(r#"{"ph":"M","name":"process_sort_index","pid":"#)
                .integer(pid.into());
            out.raw(r#","args":{"sort_index":"#).integer(rank.into()).raw("}}");
        }
        self.text.write(false);
    }

    fn slice(&mut self, catalog: &Catalog, slice: &Slice<'_>) {
        if let (Shape::Scope { depth }, Ending::Finished, []) =
            (slice.shape, slice.ending, slice.fields.0)
            && !self.has_ties
            && self.calls.are_plain()
        {
            self.calls.settle(&mut self.text);
            let (row, lane) = (catalog[slice.site].row, Lane::at_depth(slice.start.track, depth));
            if !self.text.next_run() {
                return;
            }
            loop {
                if self.write_like_last(row, lane, slice.start.time, slice.duration) {
                    return self.calls.expect_plain(row, slice);
                } else if !self.remember_start(catalog, slice, lane) {
                    break;
                }
            }
        }
        self.write_slice(catalog, *slice);
    }

    fn call(&mut self, call: &Call<'_>) {
        if !self.calls.complete(call, &mut self.text) {
            self.write_call(call);
        }
    }

    fn batch(&mut self, catalog: &Catalog, track: TrackIndex, batch: &[PlainScope]) {
        for scope in batch {
            if !self.has_ties && self.calls.are_plain() {
                self.calls.settle(&mut self.text);
                if !self.text.next_run() {
                    return;
                }
                let lane = Lane::at_depth(track, scope.depth);
                if self.write_like_last(scope.row, lane, scope.start, scope.duration) {
                    self.calls.complete_plain(track, scope, &mut self.text);
                    continue;
                }
            }
            self.slice(catalog, &scope.slice(track));
            self.call(&scope.call());
        }
    }

    fn detail(&mut self, catalog: &Catalog, detail: Detail<'_>) {
        match detail {
            Detail::Polls(.., []) => {}
            Detail::Polls(call, _, polls) if self.calls.is_latest(call) => {
                state_polls(polls, &mut self.text)
            }
            Detail::Polls(call, group, polls) if self.next_event() => {
                let out = (catalog, &mut self.sites, &mut self.text);
                self.calls.write_about(
                    "polls",
                    (call.site, call.start.time, call.fields),
                    group,
                    out,
                );
                state_polls(polls, &mut self.text);
            }
            Detail::Heap(open, group, heap) if self.next_event() => self.calls.hold_heap(
                open,
                (group, heap),
                (catalog, &mut self.sites, &mut self.text),
            ),
            Detail::Inside(start) if self.calls.has_latest() => {
                self.text.state(Fact::Inside, start.0)
            }
            Detail::PollOf(poll, has_group, began, is_nested)
                if self.latest_start == Some(poll.start) && began != poll.start.time =>
            {
                let lacks_group = !has_group && catalog[poll.site].group_keys.is_some();
                state_poll_of(poll, (lacks_group, began), is_nested, &mut self.text)
            }
            Detail::PollOf(..) | Detail::Polls(..) | Detail::Heap(..) | Detail::Inside(_) => {}
        }
    }

    fn copy(&mut self, _: &[u8]) {}

    fn leave_out(&mut self, start: Point) {
        self.settle();
        self.calls.forget_heap(start);
    }

    fn marker(&mut self, catalog: &Catalog, marker: &Marker<'_>) {
        if !self.next_event() {
            return;
        }
        let (Self { text, members, sites, calls, .. }, Marker { site, at, .. }) = (self, *marker);
        let members = members.of(catalog, Lane::Thread(at.track, 0), &mut text.pending);
        let (row, declared) =
            (catalog[site].row, sites.of(catalog, Subject::Site(site), &mut text.pending));
        let own_label = marker.message.map(|message| label_of(message, &catalog[row].domain));
        let label = own_label.as_deref().unwrap_or(&declared.label);
        begin_event(&mut text.pending, "i", label, members).micros(at.time);
        text.pending.raw(r#","s":"#).string(match marker.scope {
            MarkerScope::Global => "g",
            MarkerScope::Thread => "t",
            _ => "p",
        });
        text.end_with(catalog.arguments(site, marker.fields).iter());
        if own_label.is_some() || !declared.owns_label {
            text.state(Fact::Site, declared.id);
        }
        text.flag(Fact::Uncounted, !marker.is_counted);
        calls.learn_groups(catalog);
        calls.state_group(marker.group, text);
        calls.nesting.add(at.track.position(), row.position(), at.time, Nanos::ZERO);
    }

    fn sample(&mut self, catalog: &Catalog, Sample { row, at, value }: Sample) {
        if !self.next_event() {
            return;
        }
        let Self { text, members, sites, calls, .. } = self;
        let members = members.of(catalog, Lane::Thread(at.track, 0), &mut text.pending);
        let declared = sites.of(catalog, Subject::Counter(row), &mut text.pending);
        begin_event(&mut text.pending, "C", &declared.label, members).micros(at.time);
        text.pending.raw(r#","args":{"value":"#).number(value).raw("}}");
        if !declared.owns_label {
            text.state(Fact::Site, declared.id);
        }
        calls.nesting.add(at.track.position(), row.position(), at.time, Nanos::ZERO);
    }

    fn flow(&mut self, catalog: &Catalog, from: Point, to: Point) {
        if !self.next_event() {
            return;
        }
        let (id, out) = (self.next_id(), &mut self.text.pending);
        for (phase, at, ending) in [("s", from, "}"), ("f", to, r#","bp":"e"}"#)] {
            let members = self.members.of(catalog, Lane::Thread(at.track, 0), out);
            begin_event(out, phase, br#""name":"flow","cat":"flow","#, members).micros(at.time);
            out.raw(r#","id":"#).integer(id).raw(ending);
        }
    }

    #[inline]
    fn is_open(&self) -> bool {
        self.text.is_open()
    }

    fn error(&self) -> Option<&io::Error> {
        self.text.error.as_ref()
    }

    fn flush(&mut self) {
        if !self.members.lanes.pids().is_empty() {
            self.next_event();
            self.text.write(false);
        }
    }

    fn finish(mut self: Box<Self>, closing: &Closing<'_>) -> io::Result<Status> {
        self.end_process(closing.catalog);
        if self.text.is_open() {
            ends::write_state(closing, self.members.lanes.pids(), &mut self.sites, &mut self.text);
            self.flush();
        }
        if let Some(&first) = self.members.lanes.pids().first() {
            ends::write_end(closing, first, &mut self.sites, &mut self.text);
        }
        self.text.write(true);
        let Text { error, is_full, written, .. } = self.text;
        error.map_or(Ok(if is_full { Status::Capped } else { Status::Trace(written) }), Err)
    }
}
