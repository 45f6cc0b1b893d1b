//! The time spent under each chain of callers, over all threads and processes.

use rustc_hash::FxHashMap;
use tickscope_core::Nanos;

use super::{Ending, RowIndex};
use crate::checkpoint::{Loader, Saved, Saver};

/// Chains past this many count as their callers' own time.
const MAX_PATHS: usize = 200_000;
const RECENT: usize = 1024;

/// The place of a [`Path`] in its tree.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct PathId(u32);

impl PathId {
    /// Has no path of its own; what is directly under it has no caller.
    pub(super) const ROOT: Self = Self(u32::MAX);
    const LEFT_OUT: Self = Self(u32::MAX - 1);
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
#[derive(Debug, Default)]
pub struct CallTree {
    paths: Vec<Path>,
    children: FxHashMap<(PathId, RowIndex), PathId>,
    /// Some of those, which are found here several times as fast.
    recent: Vec<Option<((PathId, RowIndex), PathId)>>,
    /// Calls that were left out for the size of the tree.
    pub left_out: u64,
}

impl CallTree {
    /// Callers come before what they call.
    pub fn paths(&self) -> &[Path] {
        &self.paths
    }

    #[inline(always)]
    pub(super) fn enter(&mut self, parent: PathId, row: RowIndex) -> PathId {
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
        if self.paths.len() == MAX_PATHS || parent == PathId::LEFT_OUT {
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
    pub(super) fn add(&mut self, id: PathId, duration: Nanos, ending: Ending) {
        match self.paths.get_mut(id.0 as usize) {
            Some(path) => {
                path.count += u64::from(ending != Ending::Unfinished);
                path.total += duration;
            }
            None => self.left_out += 1,
        }
    }

    pub(super) fn add_finished(&mut self, id: PathId, count: u64, total: Nanos) {
        match self.paths.get_mut(id.0 as usize) {
            Some(path) => {
                (path.count, path.total) = (path.count.saturating_add(count), path.total + total)
            }
            None => self.left_out = self.left_out.saturating_add(count),
        }
    }
}

/// 0 for the root, 1 for one that was left out, or else its place plus 2.
impl Saved for PathId {
    fn save(&self, out: &mut Saver) {
        out.put(&match *self {
            Self::ROOT => 0,
            Self::LEFT_OUT => 1,
            Self(place) => place + 2,
        });
    }

    fn load(input: &mut Loader<'_>) -> Option<Self> {
        match input.take()? {
            0usize => Some(Self::ROOT),
            1 => Some(Self::LEFT_OUT),
            place => input.paths.get(place - 2).copied(),
        }
    }
}

impl CallTree {
    /// The calls left out, and a list of each path's caller, row, count and total.
    pub(crate) fn save(&self, out: &mut Saver) {
        out.put(&(self.left_out, self.paths.len()));
        for path in &self.paths {
            out.put(&(path.parent.map_or(PathId::ROOT, |place| PathId(place as u32)), path.row));
            out.put(&(path.count, path.total));
        }
    }

    /// Adds a saved tree to `tree`, if one is wanted.
    pub(crate) fn add_saved(tree: &mut Option<Self>, input: &mut Loader<'_>) -> Option<()> {
        let left_out = input.take_count()?;
        for _ in 0..input.take::<usize>()? {
            let (parent, row) = input.take()?;
            let (count, total) = (input.take_count()?, input.take()?);
            let id = tree.as_mut().map_or(PathId::ROOT, |tree| tree.enter(parent, row));
            tree.iter_mut().for_each(|tree| tree.add_finished(id, count, total));
            input.paths.push(id);
        }
        tree.iter_mut().for_each(|tree| tree.left_out = tree.left_out.saturating_add(left_out));
        Some(())
    }
}
