//! Which process and thread each thing is drawn under. Viewers need their ids unique and not zero.

use rustc_hash::{FxHashMap, FxHashSet};
use tickscope_core::Nanos;
use tickscope_core::capture::Timebase;

use crate::model::{Catalog, ProcessIndex, RowIndex, Shape, Slice, TrackIndex};

/// Perfetto takes no more than 512 levels on a lane, so deeper ones go on further lanes.
const LEVELS_PER_LANE: u32 = 500;
/// Above any id that Linux gives.
const FIRST_MADE_UP_ID: u32 = 1 << 23;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Lane {
    /// A thread's scopes, from `LEVELS_PER_LANE` times this deep.
    Thread(TrackIndex, u32),
    Frames(TrackIndex, RowIndex),
}

impl Lane {
    #[inline(always)]
    pub(super) fn at_depth(track: TrackIndex, depth: u32) -> Self {
        Self::Thread(track, depth / LEVELS_PER_LANE)
    }
}

#[derive(Debug, Default)]
struct Ids {
    taken: FxHashSet<u32>,
    made_up: u32,
}

impl Ids {
    /// `wanted` if it is free, since the real id is what other tools show.
    fn claim(&mut self, mut wanted: u32) -> u32 {
        while wanted == 0 || wanted > i32::MAX as u32 || !self.taken.insert(wanted) {
            wanted = FIRST_MADE_UP_ID + self.made_up;
            self.made_up += 1;
        }
        wanted
    }
}

#[derive(Debug, Default)]
pub(super) struct Lanes {
    ids: Ids,
    pids: Vec<u32>,
    /// The processes whose id a main thread has taken.
    with_main_thread: FxHashSet<u32>,
    tids: FxHashMap<Lane, u32>,
    /// When the latest frame of each lane of frames ended.
    busy_until: FxHashMap<Lane, Nanos>,
}

impl Lanes {
    /// Gives a new process its id and its name.
    pub(super) fn add_process(&mut self, catalog: &Catalog, index: ProcessIndex) -> (u32, String) {
        let (process, pid) = (&catalog[index], self.ids.claim(catalog[index].pid));
        let rank = process.rank.map_or(String::new(), |rank| format!(" rank {rank}"));
        let unit = if process.timebase == Timebase::Cycles { " (1 ns = 1 cycle)" } else { "" };
        self.pids.push(pid);
        (pid, format!("{}{rank}{unit}", process.program))
    }

    /// The id of each process.
    pub(super) fn pids(&self) -> &[u32] {
        &self.pids
    }

    /// The lane on which `slice` nests, and its depth there; `None` if it needs one of its own.
    pub(super) fn place(&mut self, catalog: &Catalog, slice: &Slice<'_>) -> Option<(Lane, u32)> {
        let (track, start) = (slice.start.track, slice.start.time);
        match slice.shape {
            Shape::Scope { depth } | Shape::Poll { depth, .. } => {
                Some((Lane::at_depth(track, depth), depth))
            }
            Shape::Frame { .. } => {
                let lane = Lane::Frames(track, catalog[slice.site].row);
                let busy_until = Some(self.busy_until.entry(lane).or_default())
                    .filter(|until| start >= **until)?;
                *busy_until = start + slice.duration;
                Some((lane, 0))
            }
            Shape::Lifetime(_) | Shape::Overhang => None,
        }
    }

    /// A lane's process and thread ids, and the first time also its name.
    pub(super) fn identify(&mut self, catalog: &Catalog, lane: Lane) -> (u32, u32, Option<String>) {
        let (Lane::Thread(index, _) | Lane::Frames(index, _)) = lane;
        let track = &catalog[index];
        let pid = self.pids[track.process.position()];
        if let Some(tid) = self.tids.get(&lane) {
            return (pid, *tid, None);
        }
        // A thread's id is for its own track.
        let thread_id = if track.is_of_cuda_calls() { 0 } else { track.thread_id };
        let is_main = thread_id != 0 && thread_id == catalog[track.process].pid;
        let (tid, name) = match lane {
            Lane::Thread(_, 0) if is_main && self.with_main_thread.insert(pid) => {
                (pid, track.name.clone())
            }
            Lane::Thread(_, 0) => (self.ids.claim(thread_id), track.name.clone()),
            Lane::Thread(_, part) => (
                self.ids.claim(0),
                format!("{} (from depth {})", track.name, part * LEVELS_PER_LANE),
            ),
            Lane::Frames(_, row) => {
                (self.ids.claim(0), format!("{} frames ({})", catalog[row].name, track.name))
            }
        };
        self.tids.insert(lane, tid);
        (pid, tid, Some(name))
    }
}
