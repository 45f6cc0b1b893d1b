//! The parents that threads hand to each other with `tickscope::Parent`.

use std::collections::{BTreeMap, VecDeque};

use tickscope_core::record::ParentId;

use crate::checkpoint::schema::Checkpoint;
use crate::model::{PathId, Restoring, pairs};

/// Nothing says when a parent is last used, so the oldest runs are forgotten past this many.
const MAX_RUNS: usize = 1 << 14;

/// A thread numbers its parents in order, and often makes many in one place. So only the first of each
/// run with the same path is kept.
#[derive(Debug, Default)]
pub(super) struct Parents {
    runs: BTreeMap<ParentId, PathId>,
    by_age: VecDeque<ParentId>,
}

impl Parents {
    pub(super) fn add(&mut self, id: ParentId, path: PathId) {
        if self.path(id) == Some(path) {
            return;
        }
        self.runs.insert(id, path);
        self.by_age.push_back(id);
        if self.by_age.len() > MAX_RUNS {
            self.by_age.pop_front().map(|oldest| self.runs.remove(&oldest));
        }
    }

    pub(super) fn path(&self, id: ParentId) -> Option<PathId> {
        self.runs.range(id.first_of_series()..=id).next_back().map(|(_, path)| *path)
    }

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
