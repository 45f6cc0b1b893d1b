//! Work of GPUs and their drivers, which is recorded afterwards with times of its own.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use tickscope_core::gpu::{Activity, Caller, DeviceId, Measurement, Origin, StreamId, Work};
use tickscope_core::value::Fields;
use tickscope_core::{CallId, Nanos, Ticks};

use super::model::AnyModel;
use crate::checkpoint::schema;
use crate::model::{
    Call, Catalog, Drawn, Ending, Point, Restoring, Shape, SiteIndex, Slice, Track, TrackIndex,
    checked_count,
};

/// A lane remembers its slices until the recorder says that no earlier ones will come, but no more than these.
const KEPT_SLICES: usize = 1 << 19;
/// The same for work that events timed, which comes in order.
const KEPT_MEASURED: usize = 4096;
/// Work that overlaps other work of its stream goes on a further lane, up to this many.
const MAX_LANES: u8 = 32;
/// An overlap this small comes from converting between clocks, and is cut from what is drawn.
const CLOCK_ERROR: Nanos = Nanos(2000);
/// Far more launches than can be in flight. Any beyond them belong to work that was never timed.
const KEPT_ARROW_ENDS: usize = 1 << 18;

/// The GPUs of one process.
#[derive(Debug, Default)]
pub(crate) struct Gpus {
    tracks: FxHashMap<Owner, GpuTrack>,
    /// The end of each arrow that arrived first.
    arrow_ends: BTreeMap<u64, Option<Point>>,
    latest: Nanos,
    /// How many GPU scopes were queued for timing by events, and how many of them were timed or given up.
    queued: u64,
    settled: u64,
    is_held_back: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Owner {
    /// With the number of its lane.
    Stream(DeviceId, StreamId, u8),
    Caller(Caller),
}

#[derive(Debug)]
struct GpuTrack {
    track: TrackIndex,
    /// The end of each outermost slice, by its start.
    taken: BTreeMap<Nanos, Nanos>,
    forgotten_until: Nanos,
}

impl GpuTrack {
    fn new(owner: Owner, recorder: TrackIndex, catalog: &mut Catalog) -> Self {
        let process = catalog[recorder].process;
        let name = match owner {
            Owner::Stream(device, stream, 0) => format!("GPU {} stream {}", device.0, stream.0),
            Owner::Stream(device, stream, lane) => {
                format!("GPU {} stream {} (lane {})", device.0, stream.0, lane + 1)
            }
            Owner::Caller(Caller { thread_id, is_runtime }) => {
                let is_it = |track: &&Track| {
                    (track.process, track.thread_id) == (process, thread_id)
                        && !track.is_of_cuda_calls()
                };
                let thread = catalog.tracks().iter().rfind(is_it);
                let thread = thread
                    .map_or_else(|| format!("thread {thread_id}"), |track| track.name.clone());
                format!("CUDA {} ({thread})", if is_runtime { "runtime" } else { "driver" })
            }
        };
        let thread_id = if let Owner::Caller(caller) = owner { caller.thread_id } else { 0 };
        let track = catalog.add_track(Track { process, thread_id, name });
        Self { track, taken: BTreeMap::new(), forgotten_until: Nanos::ZERO }
    }

    /// Reserves the interval on this track and returns its start; `None` if it overlaps an earlier slice.
    /// Kernels of one stream can overlap, as those of a CUDA graph do.
    fn take(&mut self, start: Nanos, end: Nanos) -> Option<Nanos> {
        let before = self.taken.range(..end).next_back();
        let free_from = before.map_or(self.forgotten_until, |(_, end)| *end).max(start);
        if free_from >= end || free_from.minus(start) > CLOCK_ERROR {
            return None;
        }
        self.taken.insert(free_from, end);
        Some(free_from)
    }

    /// Forgets the slices that end before `time`, and the earliest of any beyond `count`.
    fn forget(&mut self, time: Nanos, count: usize) {
        while let Some((_, &end)) = self.taken.first_key_value()
            && (end < time || self.taken.len() > count)
        {
            (self.forgotten_until, _) = (end, self.taken.pop_first());
        }
    }
}

/// A call or a piece of work, with its times converted.
struct Timed<'a> {
    site: SiteIndex,
    owner: Owner,
    times: [Nanos; 2],
    measurement: Option<Measurement>,
    fields: Fields<'a>,
}

impl Gpus {
    /// The rest is only for drawing, and is left out.
    pub(crate) fn saved(&self) -> schema::Gpus {
        let Self { latest, queued, settled, is_held_back, .. } = *self;
        schema::Gpus { latest, queued, settled, is_held_back }
    }

    pub(crate) fn restore(&mut self, saved: &schema::Gpus, restoring: &Restoring) {
        (self.latest, self.is_held_back) = (restoring.moment(saved.latest), saved.is_held_back);
        (self.queued, self.settled) = (checked_count(saved.queued), saved.settled);
    }

    /// Takes a record that the thread `recorder` made; `None` if it is malformed.
    pub(crate) fn record(
        &mut self,
        site: SiteIndex,
        payload: &[u8],
        recorder: TrackIndex,
        mut time_of: &mut dyn FnMut(Ticks) -> Nanos,
        model: &mut AnyModel<'_>,
    ) -> Option<()> {
        match Activity::decode(payload)? {
            Activity::Launch { id, at } => {
                self.queued += 1;
                let from = Point { track: recorder, time: time_of(at) };
                self.other_end(id, Some(from)).into_iter().for_each(|to| arrow(from, to, model));
            }
            Activity::Call { caller, start, end } => {
                let (owner, times) = (Owner::Caller(caller), [start, end].map(time_of));
                self.add(
                    &Timed { site, owner, times, measurement: None, fields: Fields::default() },
                    recorder,
                    model,
                );
            }
            Activity::Work(Work { device, stream, start, end, origin, measurement, fields }) => {
                self.settled = self.settled.saturating_add(measurement.is_some().into());
                let (owner, times) =
                    (Owner::Stream(device, stream, 0), [start, end].map(&mut time_of));
                let to =
                    self.add(&Timed { site, owner, times, measurement, fields }, recorder, model);
                let from = match origin {
                    Origin::Unknown => None,
                    Origin::Launch(id) => self.other_end(id, to),
                    Origin::Call(caller, at) => {
                        let drawn = self.tracks.get(&Owner::Caller(caller));
                        drawn.map(|drawn| Point { track: drawn.track, time: time_of(at) })
                    }
                };
                from.zip(to).into_iter().for_each(|(from, to)| arrow(from, to, model));
            }
            Activity::Untimed(count) => {
                self.settled = self.settled.saturating_add(count);
                model.health.untimed = model.health.untimed.saturating_add(count);
            }
            Activity::Queued => self.queued += 1,
            Activity::HeldBack => self.is_held_back = true,
            Activity::Complete(until) => {
                let until = time_of(until);
                self.tracks.values_mut().for_each(|drawn| drawn.forget(until, usize::MAX));
            }
            Activity::Failed => {
                (model.health.gaps, self.is_held_back) = (model.health.gaps + 1, false)
            }
        }
        Some(())
    }

    /// The other end of a launch's arrow, if that has come. Otherwise this one waits for it.
    fn other_end(&mut self, launch: CallId, end: Option<Point>) -> Option<Point> {
        let other = self.arrow_ends.remove(&launch.0);
        if other.is_none() {
            if self.arrow_ends.len() == KEPT_ARROW_ENDS {
                self.arrow_ends.pop_first();
            }
            self.arrow_ends.insert(launch.0, end);
        }
        other?
    }

    /// Draws and counts. Gives where an arrow can end, unless the slice is on a lane of its own.
    fn add(
        &mut self,
        timed: &Timed<'_>,
        recorder: TrackIndex,
        model: &mut AnyModel<'_>,
    ) -> Option<Point> {
        let Timed { site, owner, times: [start, end], measurement, fields } = *timed;

        let Measurement { duration, own, depth, is_recursive, is_interleaved } = measurement
            .unwrap_or(Measurement {
                duration: end.minus(start),
                own: end.minus(start),
                depth: 0,
                is_recursive: false,
                is_interleaved: false,
            });
        let end = end.max(start + Nanos(1));
        self.latest = self.latest.max(end);

        let mut place_on = |owner| {
            let drawn = self
                .tracks
                .entry(owner)
                .or_insert_with(|| GpuTrack::new(owner, recorder, &mut model.catalog));
            drawn.forget(
                Nanos::ZERO,
                if measurement.is_some() { KEPT_MEASURED } else { KEPT_SLICES },
            );
            match (is_interleaved, depth) {
                (true, _) => (drawn.track, None),
                (_, 0) => (drawn.track, drawn.take(start, end)),
                _ => (drawn.track, Some(start)),
            }
        };
        let (track, nested_from) = match (place_on(owner), owner) {
            (crowded @ (_, None), Owner::Stream(device, stream, _)) if measurement.is_none() => {
                let mut further =
                    (1..MAX_LANES).map(|lane| place_on(Owner::Stream(device, stream, lane)));
                further.find(|(_, from)| from.is_some()).unwrap_or(crowded)
            }
            (placed, _) => placed,
        };
        let shape = nested_from.map_or(Shape::Overhang, |_| Shape::Scope { depth });
        let (start, ending) =
            (Point { track, time: nested_from.unwrap_or(start) }, Ending::Finished);
        let slice = Slice { site, start, duration: end.minus(start.time), shape, ending, fields };
        model.sink.slice(&model.catalog, &slice);

        let (row, total) =
            (model.catalog[site].row, if is_recursive { Nanos::ZERO } else { duration });
        let group = model.group_of(site, fields.0);
        if model.catalog.window.contains(start.time) {
            let plain =
                Call { lineage: model.root_on(track), ..Call::plain(row, start.time, duration) };
            let arguments = model.catalog.arguments(site, fields);
            model.sink.call(&Call { own, total, group, group_total: total, arguments, ..plain });
        }
        nested_from.map(|_| start)
    }

    /// Ends the recording, and returns the end of the latest GPU work. If it `was_cut_off`, the recorder
    /// could not count the work that it never fetched, so that is counted here.
    pub(crate) fn finish(self, was_cut_off: bool, model: &mut AnyModel<'_>) -> Nanos {
        if was_cut_off {
            let health = &mut model.health;
            health.untimed =
                health.untimed.saturating_add(self.queued.saturating_sub(self.settled));
            health.gaps += u64::from(self.is_held_back);
        }
        self.latest
    }
}

fn arrow(from: Point, to: Point, model: &mut AnyModel<'_>) {
    if from.time <= to.time {
        model.draw(Drawn::Flow(from, to));
    }
}

#[cfg(test)]
mod tests {
    use tickscope_core::capture::Timebase;

    use super::*;
    use crate::model::Process;

    #[test]
    fn a_track_takes_what_fits_in_any_order_and_trims_only_clock_errors() {
        let (mut catalog, zero) = (Catalog::default(), Nanos::ZERO);
        let (program, host, timebase) = (String::new(), String::new(), Timebase::Measured);
        let process = catalog.add_process(Process {
            observed: Default::default(),
            pid: 1,
            program,
            host,
            hardware: String::new(),
            part_of: None,
            rank: None,
            timebase,
            nonce: 0,
            started: zero,
            start: zero,
            end: zero,
        });
        let recorder = catalog.add_track(Track { process, thread_id: 1, name: String::new() });
        let mut drawn =
            GpuTrack::new(Owner::Stream(DeviceId(0), StreamId(7), 0), recorder, &mut catalog);
        let micros =
            [(50, 60), (10, 20), (15, 30), (19, 30), (40, 55), (52, 53), (0, 100), (30, 50)];
        let starts = micros.map(|(start, end)| {
            drawn.take(Nanos(start * 1000), Nanos(end * 1000)).map(|start| start.0 / 1000)
        });
        assert_eq!(starts, [Some(50), Some(10), None, Some(20), None, None, None, Some(30)]);

        // Only what the recorder has declared complete is forgotten.
        drawn.forget(Nanos(25_000), usize::MAX);
        let starts = [(0, 5), (70, 80), (60, 70)]
            .map(|(start, end)| drawn.take(Nanos(start * 1000), Nanos(end * 1000)));
        assert_eq!(
            (drawn.taken.len(), starts),
            (5, [None, Some(Nanos(70_000)), Some(Nanos(60_000))])
        );
    }
}
