//! Tasks and frames from handles, which may end on any thread.
//!
//! They nest among themselves, apart from scopes. One is inside another if it started after it on the
//! same thread, and ended on that thread before any that started later. So tasks that a thread starts
//! and hands to others are not taken for each other's children.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use tickscope_core::value::Fields;
use tickscope_core::{CallId, Nanos};

use super::model::AnyModel;
use crate::checkpoint::schema::{self, Checkpoint};
use crate::model::{
    Call, Ending, InProgress, PathId, Point, Restoring, RowIndex, Saving, Shape, SiteIndex, Slice,
    TrackIndex, pairs,
};
use crate::sort::OrderBy;

#[derive(Debug)]
struct Task {
    site: SiteIndex,
    frame: Option<u64>,
    children: Nanos,
    /// What its row had added to the total on its thread when it started.
    credit_before: Nanos,
}

#[derive(Debug, Default)]
pub(super) struct Tasks {
    starts: FxHashMap<CallId, (TrackIndex, Nanos)>,
    live: BTreeMap<(TrackIndex, Nanos), Task>,
    /// Only for threads that have a live task.
    credit: FxHashMap<TrackIndex, FxHashMap<RowIndex, Nanos>>,
}

impl Tasks {
    pub(super) fn save(&self, saving: &mut Saving, out: &mut Checkpoint) {
        for (id, &(track, time)) in &self.starts {
            out.task_ids
                .push(schema::TaskId { id: id.0, start: saving.point(Point { track, time }) });
        }
        for (&(track, time), &Task { site, frame, children, credit_before }) in &self.live {
            let (start, site) = (saving.point(Point { track, time }), site.position() as u64);
            out.tasks.push(schema::Task { start, site, frame, children, credit_before });
        }
        for (track, rows) in &self.credit {
            let credits = rows.iter().flat_map(|(row, time)| [saving.row(*row), time.0]).collect();
            out.task_credits.push(schema::TaskCredits { track: saving.track(*track), credits });
        }
    }

    pub(super) fn restore(&mut self, saved: &Checkpoint, restoring: &Restoring) -> Option<()> {
        let key = |start| restoring.point(&start).map(|Point { track, time }| (track, time));
        for task in saved.task_ids.items() {
            let schema::TaskId { id, start } = task?;
            self.starts.insert(CallId(id), key(start)?);
        }
        for task in saved.tasks.items() {
            let schema::Task { start, site, frame, children, credit_before } = task?;
            self.live.insert(
                key(start)?,
                Task { site: restoring.site(site)?, frame, children, credit_before },
            );
        }
        for credits in saved.task_credits.items() {
            let schema::TaskCredits { track, credits } = credits?;
            let rows = self.credit.entry(restoring.track(track)?).or_default();
            for &[row, time] in pairs(&credits) {
                rows.insert(restoring.row(row)?, Nanos(time));
            }
        }
        Some(())
    }

    /// About how much memory they take.
    pub(super) fn bytes(&self) -> usize {
        self.live.len() * (2 * size_of::<Task>() + 96)
    }

    /// Ends the older half as unfinished, and gives their number.
    pub(super) fn abandon_half(&mut self, now: Nanos, model: &mut AnyModel<'_>) -> usize {
        let mut oldest: Vec<_> = self.starts.iter().map(|(id, start)| (*id, *start)).collect();
        oldest.order_by_key(|(_, (_, start))| *start);
        oldest.truncate(oldest.len().div_ceil(2));
        let mut abandoned = Self::default();
        for (id, start) in &oldest {
            self.starts.remove(id);
            self.live.remove(start).map(|task| abandoned.live.insert(*start, task));
        }
        abandoned.end_all(now, model);
        oldest.len()
    }

    pub(super) fn in_progress(&self) -> impl Iterator<Item = InProgress<'_>> {
        let (is_poll, fields) = (false, Fields(&[]));
        let each = move |(&(_, start), task): (_, &Task)| InProgress {
            site: task.site,
            start,
            is_poll,
            fields,
        };
        self.live.iter().map(each)
    }

    fn credit_of(&self, track: TrackIndex, row: RowIndex) -> Nanos {
        self.credit.get(&track).and_then(|rows| rows.get(&row)).copied().unwrap_or_default()
    }

    pub(super) fn start(
        &mut self,
        id: CallId,
        site: SiteIndex,
        row: RowIndex,
        frame: Option<u64>,
        at: Point,
    ) {
        let credit_before = self.credit_of(at.track, row);
        self.starts.insert(id, (at.track, at.time));
        self.live.insert(
            (at.track, at.time),
            Task { site, frame, children: Nanos::ZERO, credit_before },
        );
    }

    pub(super) fn end(&mut self, id: CallId, at: Point, model: &mut AnyModel<'_>) {
        let Some((track, start)) = self.starts.remove(&id) else { return };
        let Some(task) = self.live.remove(&(track, start)) else { return };
        let (row, duration) = (model.catalog[task.site].row, at.time.minus(start));
        let mut total = duration;
        let credit = self.credit_of(track, row);
        let mut on_its_thread =
            self.live.range_mut((track, Nanos::ZERO)..=(track, Nanos(u64::MAX)));
        let latest = on_its_thread.next_back();
        if latest.is_none() {
            self.credit.remove(&track);
        }
        if at.track == track && latest.as_ref().is_none_or(|((_, other), _)| *other < start) {
            total = duration.minus(credit.minus(task.credit_before));
            if let Some((_, parent)) = latest {
                parent.children += duration;
                self.credit.entry(track).or_default().insert(row, credit + total);
            }
        }
        task.pass_on(Point { track, time: start }, duration, total, Ending::Finished, model);
    }

    /// The recording is over.
    pub(super) fn end_all(self, end: Nanos, model: &mut AnyModel<'_>) {
        for ((track, time), task) in self.live {
            // It adds nothing to the total: the tasks that finished inside it have already added their time.
            task.pass_on(
                Point { track, time },
                end.minus(time),
                Nanos::ZERO,
                Ending::Unfinished,
                model,
            );
            model.health.unfinished += u64::from(model.catalog.window.contains(time));
        }
    }
}

impl Task {
    fn pass_on(
        &self,
        start: Point,
        duration: Nanos,
        total: Nanos,
        ending: Ending,
        model: &mut AnyModel<'_>,
    ) {
        let (site, row) = (self.site, model.catalog[self.site].row);
        if let Some(tree) =
            model.tree.as_mut().filter(|_| model.catalog.window.contains(start.time))
        {
            // Tasks are apart from scopes, so each stands alone with its own time.
            let path = tree.enter(PathId::ROOT, row);
            tree.add(path, duration.minus(self.children), ending);
        }
        let shape = self.frame.map_or(Shape::Overhang, |number| Shape::Frame { number });
        model.sink.slice(
            &model.catalog,
            &Slice { site, start, duration, shape, ending, fields: Fields(&[]) },
        );
        let (own, frame) =
            (duration.minus(self.children), self.frame.map(|number| (number, start.time)));
        let plain =
            Call { lineage: model.root_on(start.track), ..Call::plain(row, start.time, duration) };
        model.call(&Call { own, total, group_total: total, ending, frame, ..plain });
    }
}
