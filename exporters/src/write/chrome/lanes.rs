//! Which `pid` and `tid` each thing is drawn under. Viewers need them unique and not zero.

use rustc_hash::{FxHashMap, FxHashSet};
use tickscope_core::Nanos;
use tickscope_core::capture::Timebase;

use crate::model::{Catalog, ProcessIndex, RowIndex, TrackIndex};
use crate::write::json::Json;

/// Perfetto takes no more than 512 levels on a lane, so deeper ones go on further lanes.
pub(super) const LEVELS_PER_LANE: u32 = 500;
/// Above any id that Linux gives.
const FIRST_MADE_UP_ID: u32 = 1 << 23;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Lane {
    /// A thread's scopes, from `LEVELS_PER_LANE` times this deep.
    Thread(TrackIndex, u32),
    Frames(TrackIndex, RowIndex),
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
    tids: FxHashMap<Lane, u32>,
    /// When the latest frame of each lane of frames ended.
    busy_until: FxHashMap<Lane, Nanos>,
    latest: Option<Lane>,
    /// `"pid":1,"tid":2` for the latest lane.
    latest_members: Vec<u8>,
}

impl Lanes {
    /// Names a new process in `out`.
    pub(super) fn add_process(
        &mut self,
        catalog: &Catalog,
        index: ProcessIndex,
        out: &mut Vec<u8>,
    ) {
        let (process, pid) = (&catalog[index], self.ids.claim(catalog[index].pid));
        let name = process.rank.map_or_else(
            || process.program.clone(),
            |rank| format!("{} rank {rank}", process.program),
        );
        let name =
            if process.timebase == Timebase::Cycles { name + " (1 ns = 1 cycle)" } else { name };
        self.pids.push(pid);
        out.raw(r#"{"ph":"M","name":"process_name","pid":"#).integer(pid.into());
        out.raw(r#","args":{"name":"#).string(&name).raw("}}");
        if let Some(rank) = process.rank {
            out.raw(",\n")
                .raw(r#"{"ph":"M","name":"process_sort_index","pid":"#)
                .integer(pid.into());
            out.raw(r#","args":{"sort_index":"#).integer(rank.into()).raw("}}");
        }
    }

    /// Whether a frame can go on `lane`, which it cannot if it overlaps the one before.
    pub(super) fn take_turn(&mut self, lane: Lane, start: Nanos, end: Nanos) -> bool {
        let busy_until = self.busy_until.entry(lane).or_default();
        let is_free = start >= *busy_until;
        if is_free {
            *busy_until = end;
        }
        is_free
    }

    pub(super) fn pids(&self) -> &[u32] {
        &self.pids
    }

    pub(super) fn pid(&self, catalog: &Catalog, track: TrackIndex) -> u32 {
        self.pids[catalog[track].process.position()]
    }

    /// The members that put an event on `lane`. A new lane is first named in `out`.
    #[inline]
    pub(super) fn members(&mut self, catalog: &Catalog, lane: Lane, out: &mut Vec<u8>) -> &[u8] {
        if self.latest != Some(lane) {
            self.switch(catalog, lane, out);
        }
        &self.latest_members
    }

    fn switch(&mut self, catalog: &Catalog, lane: Lane, out: &mut Vec<u8>) {
        let (Lane::Thread(index, _) | Lane::Frames(index, _)) = lane;
        let (track, pid) = (&catalog[index], self.pid(catalog, index));
        let is_new = !self.tids.contains_key(&lane);
        let tid = *self.tids.entry(lane).or_insert_with(|| match lane {
            // The main thread shares its process's id.
            Lane::Thread(_, 0)
                if track.thread_id != 0 && track.thread_id == catalog[track.process].pid =>
            {
                pid
            }
            Lane::Thread(_, 0) => self.ids.claim(track.thread_id),
            _ => self.ids.claim(0),
        });
        self.latest = Some(lane);
        self.latest_members.clear();
        self.latest_members
            .raw(r#""pid":"#)
            .integer(pid.into())
            .raw(r#","tid":"#)
            .integer(tid.into());
        if is_new {
            let name = match lane {
                Lane::Thread(_, 0) => track.name.clone(),
                Lane::Thread(_, part) => {
                    format!("{} (from depth {})", track.name, part * LEVELS_PER_LANE)
                }
                Lane::Frames(_, row) => format!("{} frames ({})", catalog[row].name, track.name),
            };
            out.raw(",\n").raw(r#"{"ph":"M","name":"thread_name","#).extend(&self.latest_members);
            out.raw(r#","args":{"name":"#).string(&name).raw("}}");
        }
    }
}
