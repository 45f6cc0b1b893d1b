//! The frames that are a program's steps, and the work that each launched.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use tickscope_core::Nanos;

use super::collect::FrameEvent;
use super::hosts::Hosts;
use super::ids::{RankId, StepId, ThreadId, WorkId};
use super::work::Devices;
use crate::model::{RowIndex, Window};
use crate::sort::{OrderBy, by_key};

/// How many rows of frames are tried for each rank.
const TRIED_ROWS: usize = 8;

#[derive(Clone, Debug)]
pub(super) struct Step {
    pub(super) rank: RankId,
    pub(super) thread: ThreadId,
    pub(super) row: RowIndex,
    pub(super) number: u64,
    pub(super) start: Nanos,
    pub(super) end: Nanos,
    pub(super) is_finished: bool,
    /// The step before it on its thread.
    pub(super) previous: Option<StepId>,
    pub(super) work: Vec<WorkId>,
}

#[derive(Debug, Default)]
pub(super) struct Steps {
    pub(super) steps: Vec<Step>,
    /// The steps of each rank by start: those of one thread, and with none, all.
    lists: FxHashMap<(RankId, Option<ThreadId>), Vec<StepId>>,
}

impl Steps {
    /// Of several rows of frames, each rank gets the one in which the most work was launched.
    pub(super) fn new(
        frames: &[FrameEvent],
        window: Window,
        hosts: &Hosts,
        devices: &mut Devices,
    ) -> Self {
        let mut rows = FxHashMap::<_, Vec<_>>::default();
        for frame in frames.iter().filter(|frame| window.contains(frame.event.start)) {
            let Some(thread) = hosts.thread_of(frame.event.track) else { continue };
            rows.entry((hosts.threads[thread].rank, frame.event.row))
                .or_default()
                .push((thread, frame));
        }
        let (mut rows, mut chosen) = (by_key(rows), Self::default());
        rows.order_by_key(|((rank, _), frames)| (*rank, Reverse(frames.len())));
        for of_rank in rows.chunk_by(|one, other| one.0.0 == other.0.0) {
            let rank = of_rank[0].0.0;
            let held = |frames: &[_]| {
                let mut tried = Self::default();
                tried.add(rank, frames);
                let work = devices.ids().filter(|id| devices.rank_of(*id) == rank);
                work.filter_map(|id| tried.of_work(id, hosts, devices)).count()
            };
            let tried = of_rank.iter().take(TRIED_ROWS).map(|(_, frames)| frames);
            let best = match of_rank {
                [(_, only)] => Some(only),
                _ => tried.min_by_key(|frames| Reverse(held(frames))),
            };
            best.inspect(|frames| chosen.add(rank, frames));
        }
        for id in devices.ids() {
            let step = chosen.of_work(id, hosts, devices);
            devices.work[id].step = step;
            step.inspect(|step| chosen.steps[*step].work.push(id));
        }
        chosen
    }

    fn add(&mut self, rank: RankId, frames: &[(ThreadId, &FrameEvent)]) {
        let mut frames = frames.to_vec();
        frames.order_by_key(|(_, frame)| frame.event.start);
        for (thread, &FrameEvent { event, number, is_finished }) in frames {
            let id = StepId::at(self.steps.len());
            let of_thread = self.lists.entry((rank, Some(thread))).or_default();
            let (previous, row, start, end) =
                (of_thread.last().copied(), event.row, event.start, event.end);
            of_thread.push(id);
            self.lists.entry((rank, None)).or_default().push(id);
            let work = Vec::new();
            self.steps.push(Step {
                rank,
                thread,
                row,
                number,
                start,
                end,
                is_finished,
                previous,
                work,
            });
        }
    }

    /// The step that is running at `time`: that of `thread`, or else one of another thread.
    pub(super) fn at(&self, rank: RankId, thread: Option<ThreadId>, time: Nanos) -> Option<StepId> {
        [thread, None].into_iter().find_map(|thread| {
            let list = self.lists.get(&(rank, thread))?;
            let begun = &list[..list.partition_point(|id| self.steps[*id].start <= time)];
            begun.last().copied().filter(|id| time <= self.steps[*id].end)
        })
    }

    fn of_work(&self, id: WorkId, hosts: &Hosts, devices: &Devices) -> Option<StepId> {
        let work = &devices.work[id];
        let launch = work.launch.map(|launch| &hosts.slices[launch]);
        let time = launch.map_or(work.start, |launch| launch.start);
        self.at(devices.rank_of(id), launch.map(|launch| launch.thread), time)
    }
}
