//! The parents that threads hand to each other with `tickscope::Parent`.

use std::collections::{BTreeMap, VecDeque};

use tickscope_core::record::ParentId;

use crate::checkpoint::schema::Checkpoint;
use crate::model::{PathId, Restoring, pairs};

/// Nothing says when a parent is last used, so the oldest runs are forgotten past this many.
const MAX_RUNS: usize = 1 << 14;

/// A thread numbers its parents in order, and often makes many in one place. So only the first of each
/// run in the same place is kept. A place is a path of the call tree, or the id of a call.
#[derive(Debug, Default)]
pub(super) struct Parents<T> {
    runs: BTreeMap<ParentId, T>,
    by_age: VecDeque<ParentId>,
}

impl<T: Copy + PartialEq> Parents<T> {
    pub(super) fn add(&mut self, id: ParentId, place: T) {
        if self.place(id) == Some(place) {
            return;
        }
        self.runs.insert(id, place);
        self.by_age.push_back(id);
        if self.by_age.len() > MAX_RUNS {
            self.by_age.pop_front().map(|oldest| self.runs.remove(&oldest));
        }
    }

    pub(super) fn place(&self, id: ParentId) -> Option<T> {
        self.runs.range(id.first_of_series()..=id).next_back().map(|(_, place)| *place)
    }
}

impl Parents<PathId> {
    pub(super) fn save(&self, out: &mut Checkpoint) {
        let runs = self.by_age.iter().filter_map(|id| Some([id.0, self.runs.get(id)?.saved()]));
        out.parents.extend(runs.flatten());
    }

    pub(super) fn restore(&mut self, saved: &Checkpoint, restoring: &Restoring) -> Option<()> {
        for &[id, path] in pairs(&saved.parents) {
            self.add(ParentId(id), restoring.path(path)?);
        }
        Some(())
    }
}
