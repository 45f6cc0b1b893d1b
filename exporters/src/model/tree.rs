//! The time spent under each chain of callers, over all threads and processes.

use rustc_hash::FxHashMap;
use tickscope_core::Nanos;

use super::{Ending, Limits, RowIndex};

/// The size of the cache of recent paths.
const RECENT: usize = 1024;

/// The place of a [`Path`] in its tree.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct PathId(pub(super) u32);

impl PathId {
    /// Has no path of its own; what is directly under it has no caller.
    pub(crate) const ROOT: Self = Self(u32::MAX);
    pub(super) const LEFT_OUT: Self = Self(u32::MAX - 1);
}

/// A row under one chain of callers.
#[derive(Clone, Copy, Debug)]
pub struct Path {
    /// The place of its caller, which is before it.
    pub parent: Option<usize>,
    /// Its row.
    pub row: RowIndex,
    /// Its finished calls; for an async call, its polls.
    pub count: u64,
    /// Their summed time, and that of any which never finished.
    pub total: Nanos,
}

/// Every [`Path`]. It is kept only for the outputs that need it.
#[derive(Debug)]
pub struct CallTree {
    max_paths: usize,
    paths: Vec<Path>,
    children: FxHashMap<(PathId, RowIndex), PathId>,
    /// A direct-mapped cache of `children`, which is several times as fast.
    recent: Vec<Option<((PathId, RowIndex), PathId)>>,
    /// Calls that were left out for the size of the tree.
    pub left_out: u64,
}

impl CallTree {
    /// An empty tree.
    pub fn new(limits: Limits) -> Self {
        let (paths, children, recent) = Default::default();
        Self { max_paths: limits.paths, paths, children, recent, left_out: 0 }
    }

    /// Callers come before what they call.
    pub fn paths(&self) -> &[Path] {
        &self.paths
    }

    #[inline(always)]
    pub(crate) fn enter(&mut self, parent: PathId, row: RowIndex) -> PathId {
        let slot = (parent.0 as usize).wrapping_mul(31).wrapping_add(row.position()) % RECENT;
        match self.recent.get(slot) {
            Some(&Some((key, id))) if key == (parent, row) => id,
            _ => self.enter_anew(parent, row, slot),
        }
    }

    #[inline(never)]
    fn enter_anew(&mut self, parent: PathId, row: RowIndex, slot: usize) -> PathId {
        let id = self.find_or_add(parent, row);
        self.recent.resize(RECENT, None);
        self.recent[slot] = Some(((parent, row), id));
        id
    }

    fn find_or_add(&mut self, parent: PathId, row: RowIndex) -> PathId {
        if let Some(known) = self.children.get(&(parent, row)) {
            return *known;
        }
        if self.paths.len() == self.max_paths || parent == PathId::LEFT_OUT {
            return PathId::LEFT_OUT;
        }
        let (id, place) = (
            PathId(self.paths.len() as u32),
            (parent != PathId::ROOT).then_some(parent.0 as usize),
        );
        self.paths.push(Path { parent: place, row, count: 0, total: Nanos::ZERO });
        self.children.insert((parent, row), id);
        id
    }

    #[inline]
    pub(crate) fn add(&mut self, id: PathId, duration: Nanos, ending: Ending) {
        match self.paths.get_mut(id.0 as usize) {
            Some(path) => {
                path.count += u64::from(ending != Ending::Unfinished);
                path.total += duration;
            }
            None => self.left_out += 1,
        }
    }

    pub(crate) fn add_finished(&mut self, id: PathId, count: u64, total: Nanos) {
        match self.paths.get_mut(id.0 as usize) {
            Some(path) => {
                (path.count, path.total) = (path.count.saturating_add(count), path.total + total)
            }
            None => self.left_out = self.left_out.saturating_add(count),
        }
    }
}
