//! Perfetto's protobuf, as track events. Each lane is a sequence of its own, and all else shares one.
//!
//! Slices alone cannot give self times, polls or causes back. So a trace that is not cut down also carries the
//! capture that it is made from, which is a small part of its size, and our reader reads that.

mod compress;
pub(crate) mod schema;
mod sequence;

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;

use flate2::Compression;
use rustc_hash::{FxHashMap, FxHashSet};
use tickscope_core::Nanos;
use tickscope_core::capture::Timebase;
use tickscope_core::choices::MarkerScope;

use super::lanes::{Lane, Lanes};
use super::naming::{
    HEALTH_CATEGORY, arguments, counter_name, figures_of, note_name, own_name, shown_fields,
};
use super::trace::{Closing, Trace};
use crate::files::Status;
use crate::model::{
    Call, Catalog, Detail, Marker, Point, ProcessIndex, RowIndex, Sample, Shape, Slice,
};
use crate::sort::by_key;
use crate::write::Appender;
use crate::write::protobuf::Message;
use schema::{EventType, event, own, packet, track};
use sequence::{Sequence, Table};

const WRITE_SIZE: usize = 256 << 10;
/// How many slices wait to be sorted.
const MAX_HELD: usize = 1 << 14;

/// The tracks so far, and the bytes that are not yet written.
struct Tracks {
    out: Vec<u8>,
    shared: Sequence,
    /// Tracks are numbered from 2, and a lane's sequence has its track's number.
    count: u64,
}

impl Tracks {
    fn describe(&mut self, uuid: u64, fill: impl FnOnce(&mut Vec<u8>)) {
        self.shared.packet(&mut self.out, |out| {
            _ = out.nested(packet::TRACK_DESCRIPTOR, |out| fill(out.number(track::UUID, uuid)))
        });
    }

    fn add(&mut self, fill: impl FnOnce(&mut Vec<u8>)) -> u64 {
        self.count += 1;
        self.describe(self.count, fill);
        self.count
    }

    fn event(&mut self, track: u64, time: Nanos, sort: Option<EventType>, body: &[u8]) {
        self.shared.event(&mut self.out, time, |out| {
            sort.iter().for_each(|sort| _ = out.number(event::TYPE, *sort as u64));
            out.number(event::TRACK, track).extend_from_slice(body);
        });
    }
}

fn add_own_packet(out: &mut Vec<u8>, fill: impl FnOnce(&mut Vec<u8>)) {
    out.nested(packet::ITSELF, |out| _ = out.nested(packet::OWN, fill));
}

/// Takes the next bytes of a trace, and whether they are the last.
type Output = Box<dyn FnMut(&mut Vec<u8>, bool) -> io::Result<()>>;

pub(crate) struct PerfettoWriter {
    output: Output,
    error: Option<io::Error>,
    tracks: Tracks,
    lanes: Lanes,
    processes: Vec<u64>,
    threads: FxHashMap<Lane, (u64, Sequence)>,
    held: usize,
    /// The lanes that hold those slices.
    holding: FxHashSet<Lane>,
    /// Whether the process was converted from another format. Its times may then tie, so that all its
    /// slices must be sorted together.
    has_ties: bool,
    /// The tracks of slices that do not nest, each with the end of its latest.
    unnested: FxHashMap<(ProcessIndex, RowIndex), BTreeSet<(Nanos, u64)>>,
    counters: FxHashMap<(ProcessIndex, RowIndex), u64>,
    counter_names: (FxHashMap<RowIndex, String>, FxHashSet<Arc<str>>),
    global: Option<u64>,
    /// Written last, since each must follow the slice that it starts with.
    arrows: Vec<[(u64, Nanos); 2]>,
    body: Vec<u8>,
    /// Bytes of the capture that are not yet in a packet.
    capture: Vec<u8>,
}

impl PerfettoWriter {
    pub(crate) fn new(mut file: Appender) -> Self {
        Self::with_output(Box::new(move |bytes, is_last| file.append(bytes, &[], is_last)))
    }

    pub(super) fn with_output(output: Output) -> Self {
        let mut out = Vec::new();
        add_own_packet(&mut out, |out| _ = out.text(own::START, own::SIGNATURE));
        let shared = Sequence::new(1, None, &mut out);
        Self {
            output,
            error: None,
            tracks: Tracks { out, shared, count: 1 },
            lanes: Lanes::default(),
            processes: Vec::new(),
            threads: FxHashMap::default(),
            held: 0,
            holding: FxHashSet::default(),
            has_ties: false,
            unnested: FxHashMap::default(),
            counters: FxHashMap::default(),
            counter_names: Default::default(),
            global: None,
            arrows: Vec::new(),
            body: Vec::new(),
            capture: Vec::new(),
        }
    }

    fn write(&mut self, is_last: bool) {
        // Compress only converted traces: they are mostly arguments, which interning barely shrinks. A
        // profiled program does not spend the time.
        if self.has_ties {
            match compress::compressed(&self.tracks.out) {
                Ok(packets) => self.tracks.out = packets,
                Err(error) => _ = self.error.get_or_insert(error),
            }
        }
        if self.error.is_none() {
            self.error = (self.output)(&mut self.tracks.out, is_last).err();
        }
        self.tracks.out.clear();
    }

    fn pack_capture(&mut self) {
        if self.capture.is_empty() {
            return;
        }
        match compress::deflated(&self.capture, Compression::fast()) {
            Ok(piece) => add_own_packet(&mut self.tracks.out, |out| {
                _ = out.nested(own::CAPTURE, |out| out.extend_from_slice(&piece))
            }),
            Err(error) => _ = self.error.get_or_insert(error),
        }
        self.capture.clear();
    }

    fn write_if_full(&mut self) {
        if self.tracks.out.len() >= WRITE_SIZE {
            self.write(false);
        }
    }

    /// A lane's track, which is first described if it is new.
    fn thread(&mut self, catalog: &Catalog, lane: Lane) -> (&mut (u64, Sequence), &mut Vec<u8>) {
        let thread = self.threads.entry(lane).or_insert_with(|| {
            let (pid, tid, name) = self.lanes.identify(catalog, lane);
            let describe = |out: &mut Vec<u8>| {
                _ = out
                    .number(track::PID, pid.into())
                    .number(track::TID, tid.into())
                    .text(track::THREAD_NAME, &name.unwrap_or_default())
            };
            let uuid = self.tracks.add(|out| _ = out.nested(track::THREAD, describe));
            (uuid, Sequence::new(uuid, Some(uuid), &mut self.tracks.out))
        });
        (thread, &mut self.tracks.out)
    }

    fn thread_track(&mut self, catalog: &Catalog, at: Point) -> u64 {
        self.thread(catalog, Lane::Thread(at.track, 0)).0.0
    }

    /// Shows each note as a slice over the whole trace, on a track of the first process.
    fn show_health(&mut self, closing: &Closing<'_>) {
        let (notes, (start, end)) = (closing.notes, closing.extent());
        let first = self.processes.first().zip(self.lanes.pids().first());
        let Some((&parent, &pid)) = first.filter(|_| !notes.is_empty()) else { return };
        let describe = |out: &mut Vec<u8>| {
            _ = out.number(track::PID, pid.into()).text(track::PROCESS_LABELS, &notes.join("; "))
        };
        self.tracks.describe(parent, |out| _ = out.nested(track::PROCESS, describe));
        for name in notes.iter().map(|note| note_name(note)) {
            let track = self
                .tracks
                .add(|out| _ = out.number(track::PARENT, parent).text(track::NAME, &name));
            let (Tracks { shared, out, .. }, mut body) = (&mut self.tracks, Vec::new());
            shared.add_own_label(HEALTH_CATEGORY, &name, &mut body, out);
            self.tracks.event(track, start, Some(EventType::Begin), &body);
            self.tracks.event(track, end, Some(EventType::End), &[]);
        }
    }

    fn write_unnested(&mut self, catalog: &Catalog, slice: &Slice<'_>, body: &[u8]) {
        let (process, row, start) =
            (catalog[slice.start.track].process, catalog[slice.site].row, slice.start.time);
        let (tracks, parent) =
            (self.unnested.entry((process, row)).or_default(), self.processes[process.position()]);
        let free =
            tracks.range(..(start, 0)).next_back().copied().inspect(|free| _ = tracks.remove(free));
        let add = || {
            self.tracks.add(|out| {
                _ = out.number(track::PARENT, parent).text(track::NAME, &catalog[row].name)
            })
        };
        let (track, end) =
            (free.map_or_else(add, |(_, track)| track), start + slice.duration.max(Nanos(1)));
        tracks.insert((end, track));
        self.tracks.event(track, start, Some(EventType::Begin), body);
        self.tracks.event(track, end, Some(EventType::End), &[]);
    }
}

impl Trace for PerfettoWriter {
    fn process(&mut self, catalog: &Catalog, process: ProcessIndex) {
        self.flush();
        let (pid, name) = self.lanes.add_process(catalog, process);
        let describe = |out: &mut Vec<u8>| {
            out.number(track::PID, pid.into()).text(track::PROCESS_NAME, &name);
            if !catalog[process].hardware.is_empty() {
                out.text(track::PROCESS_LABELS, &catalog[process].hardware);
            }
        };
        self.processes.push(self.tracks.add(|out| _ = out.nested(track::PROCESS, describe)));
        self.has_ties = catalog[process].timebase != Timebase::Measured;
        self.flush();
    }

    fn slice(&mut self, catalog: &Catalog, slice: &Slice<'_>) {
        let (place, mut body) = (self.lanes.place(catalog, slice), std::mem::take(&mut self.body));
        let (sequence, out) = match place {
            Some((lane, _)) => {
                self.holding.insert(lane);
                let ((_, sequence), out) = self.thread(catalog, lane);
                (sequence, out)
            }
            None => (&mut self.tracks.shared, &mut self.tracks.out),
        };
        body.clear();
        let (row, is_poll) = (catalog[slice.site].row, matches!(slice.shape, Shape::Poll { .. }));
        match own_name(catalog, slice) {
            Some(name) => sequence.add_own_label(&catalog[row].domain, &name, &mut body, out),
            None => sequence.add_label(catalog, row, is_poll, &mut body, out),
        }
        arguments(catalog, slice.site, shown_fields(slice), &figures_of(slice))
            .for_each(|argument| sequence.add_argument(argument, &mut body, out));
        match place {
            Some((_, depth)) => {
                sequence.hold(slice.start.time, slice.start.time + slice.duration, depth, &body)
            }
            None => self.write_unnested(catalog, slice, &body),
        }
        (self.body, self.held) = (body, self.held + 1);
        if self.held >= MAX_HELD && !self.has_ties {
            self.flush();
        }
    }

    fn marker(&mut self, catalog: &Catalog, marker: &Marker<'_>) {
        let track = match marker.scope {
            MarkerScope::Thread => self.thread_track(catalog, marker.at),
            MarkerScope::Global => *self
                .global
                .get_or_insert_with(|| self.tracks.add(|out| _ = out.text(track::NAME, "markers"))),
            _ => self.processes[catalog[marker.at.track].process.position()],
        };
        let (Tracks { shared, out, .. }, row, mut body) =
            (&mut self.tracks, &catalog[catalog[marker.site].row], Vec::new());
        shared.add_own_label(&row.domain, marker.message.unwrap_or(&row.name), &mut body, out);
        arguments(catalog, marker.site, marker.fields, &[])
            .for_each(|argument| shared.add_argument(argument, &mut body, out));
        self.tracks.event(track, marker.at.time, Some(EventType::Instant), &body);
        self.write_if_full();
    }

    fn sample(&mut self, catalog: &Catalog, Sample { row, at, value }: Sample) {
        let process = catalog[at.track].process;
        let track = *self.counters.entry((process, row)).or_insert_with(|| {
            let ((names, taken), parent) =
                (&mut self.counter_names, self.processes[process.position()]);
            let name = names.entry(row).or_insert_with(|| counter_name(&catalog[row], taken));
            self.tracks.add(|out| {
                _ = out
                    .number(track::PARENT, parent)
                    .text(track::NAME, name)
                    .text(track::COUNTER, "")
            })
        });
        self.body.clear();
        match value.to_integer().and_then(|value| i64::try_from(value).ok()) {
            Some(integer) => self.body.number(event::INTEGER_VALUE, integer as u64),
            None => self.body.double(event::DOUBLE_VALUE, value.to_f64()),
        };
        self.tracks.event(track, at.time, Some(EventType::Counter), &self.body);
        self.write_if_full();
    }

    fn flow(&mut self, catalog: &Catalog, from: Point, to: Point) {
        let ends = [from, to].map(|at| (self.thread_track(catalog, at), at.time));
        self.arrows.extend(self.error.is_none().then_some(ends));
    }

    fn call(&mut self, _: &Call<'_>) {}

    fn detail(&mut self, _: &Catalog, _: Detail<'_>) {}

    fn leave_out(&mut self, _: Point) {}

    fn copy(&mut self, bytes: &[u8]) {
        self.capture.extend_from_slice(bytes);
        if self.capture.len() >= WRITE_SIZE {
            self.pack_capture();
            self.write_if_full();
        }
    }

    fn error(&self) -> Option<&io::Error> {
        self.error.as_ref()
    }

    fn flush(&mut self) {
        self.held = 0;
        self.pack_capture();
        for (lane, ()) in
            by_key(std::mem::take(&mut self.holding).into_iter().map(|lane| (lane, ())))
        {
            self.threads
                .entry(lane)
                .and_modify(|(_, sequence)| sequence.release(&mut self.tracks.out));
        }
        if !self.tracks.out.is_empty() {
            self.write(false);
        }
    }

    fn finish(mut self: Box<Self>, closing: &Closing<'_>) -> io::Result<Status> {
        self.flush();
        for (id, ends) in (1..).zip(std::mem::take(&mut self.arrows)) {
            let [category, name] = [Table::Category, Table::Name]
                .map(|table| self.tracks.shared.intern(table, "flow", &mut self.tracks.out));
            for ((track, time), phase) in ends.into_iter().zip(*b"sf") {
                // Chrome's form of a flow, which is tied to the slice around it: phase, id and binding.
                let mut body = Vec::new();
                body.number(event::CATEGORY, category).number(event::NAME, name);
                body.nested(event::LEGACY, |out| {
                    _ = out.number(2, phase.into()).number(6, id).number(12, 1)
                });
                self.tracks.event(track, time, None, &body);
            }
            self.write_if_full();
        }
        self.show_health(closing);
        add_own_packet(&mut self.tracks.out, |out| _ = out.number(own::END, 1));
        self.write(true);
        self.error.map_or(Ok(Status::Written), Err)
    }

    fn is_open(&self) -> bool {
        self.error.is_none()
    }
}
