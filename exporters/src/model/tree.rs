//! The time spent under each chain of callers, over all threads and processes.

use rustc_hash::FxHashMap;
use tickscope_core::Nanos;

use super::{Ending, GroupIndex, Limits, RowIndex};

/// The size of the cache of recent paths.
const RECENT: usize = 1024;

/// The place of a [`Path`] in its tree.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct PathId(pub(crate) u32);

impl PathId {
    /// Has no path of its own; what is directly under it has no caller.
    pub(crate) const ROOT: Self = Self(u32::MAX);
    pub(super) const LEFT_OUT: Self = Self(u32::MAX - 1);

    /// One word for it and `number`, as the key of a cache.
    #[inline(always)]
    pub(crate) fn key_with(self, number: u32) -> u64 {
        u64::from(self.0) << 32 | u64::from(number)
    }
}

/// Which calls of a row a [`Path`] stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    /// Those of one group, or those with none.
    Calls(Option<GroupIndex>),
    /// None. Under it is work that names this path's caller as its parent, from outside that caller's
    /// stack. Such work takes nothing from the caller's self time.
    Adopted,
}

/// A row under one chain of callers.
#[derive(Clone, Copy, Debug)]
pub struct Path {
    pub(crate) caller: PathId,
    /// Its row.
    pub row: RowIndex,
    /// Which calls of that row.
    pub step: Step,
    /// Its finished calls; for an async call, its polls.
    pub count: u64,
    /// Their summed time, and that of any which never finished.
    pub total: Nanos,
}

impl Path {
    /// The place of its caller, which is before it.
    pub fn parent(&self) -> Option<usize> {
        (self.caller != PathId::ROOT).then_some(self.caller.0 as usize)
    }
}

/// GPU work under one chain of callers, or one of those callers.
#[derive(Clone, Copy, Debug)]
pub struct LaunchPath {
    /// The place of its caller, which is before it.
    pub caller: Option<usize>,
    /// Its row.
    pub row: RowIndex,
    /// Its group in that row.
    pub group: Option<GroupIndex>,
    /// How much work it stands for; none if it is a caller.
    pub count: u64,
    /// The time of that work.
    pub total: Nanos,
}

/// What it takes to find a path's self time where calls did not simply nest.
#[derive(Clone, Copy, Debug, Default)]
pub struct Corrections {
    /// The part of its total in which an earlier callee of its caller was running too.
    pub overlap: Nanos,
    /// Time in its callees that is listed under other paths.
    pub listed_elsewhere: Nanos,
    /// Time that is listed under it, of calls that then outlasted a caller and so moved to other paths.
    pub left_behind: Nanos,
}

/// Every [`Path`]. It is kept only for the outputs that need it.
#[derive(Debug)]
pub struct CallTree {
    max_paths: usize,
    paths: Vec<Path>,
    children: FxHashMap<(PathId, RowIndex, Step), PathId>,
    /// A direct-mapped cache of `children`, which is several times as fast.
    recent: Box<[(u64, PathId); RECENT]>,
    corrections: FxHashMap<PathId, Corrections>,
    /// Calls that were left out for the size of the tree.
    pub left_out: u64,
    /// How often work named a parent that had been forgotten to save memory.
    pub orphans: u64,
    /// Whether any of it was made only from how the slices of a trace nest.
    pub is_from_nesting: bool,
}

impl CallTree {
    /// An empty tree.
    pub fn new(limits: Limits) -> Self {
        let (paths, children, corrections) = Default::default();
        // No row has the highest position, so this key matches nothing.
        let recent = Box::new([(u64::MAX, PathId::ROOT); RECENT]);
        let max_paths = limits.paths;
        Self {
            max_paths,
            paths,
            children,
            recent,
            corrections,
            left_out: 0,
            orphans: 0,
            is_from_nesting: false,
        }
    }

    /// Callers come before what they call.
    pub fn paths(&self) -> &[Path] {
        &self.paths
    }

    /// Those of the path at `place`.
    pub fn corrections(&self, place: usize) -> Corrections {
        self.corrections.get(&PathId(place as u32)).copied().unwrap_or_default()
    }

    pub(crate) fn correct(&mut self, id: PathId, added: Corrections) {
        let Corrections { overlap, listed_elsewhere, left_behind } = added;
        if [overlap, listed_elsewhere, left_behind] != [Nanos::ZERO; 3] {
            let sum = self.corrections.entry(id).or_default();
            sum.overlap += overlap;
            sum.listed_elsewhere += listed_elsewhere;
            sum.left_behind += left_behind;
        }
    }

    #[inline(always)]
    pub(crate) fn enter(&mut self, parent: PathId, row: RowIndex) -> PathId {
        let slot = (parent.0 as usize).wrapping_mul(31).wrapping_add(row.position()) % RECENT;
        let key = parent.key_with(row.position() as u32);
        if self.recent[slot].0 != key {
            self.recent[slot] = (key, self.enter_anew(parent, row));
        }
        self.recent[slot].1
    }

    #[cold]
    fn enter_anew(&mut self, parent: PathId, row: RowIndex) -> PathId {
        self.find_or_add(parent, row, Step::Calls(None))
    }

    pub(crate) fn find_or_add(&mut self, caller: PathId, row: RowIndex, step: Step) -> PathId {
        if caller == PathId::LEFT_OUT {
            return PathId::LEFT_OUT;
        }
        if let Some(known) = self.children.get(&(caller, row, step)) {
            return *known;
        }
        if self.paths.len() == self.max_paths {
            return PathId::LEFT_OUT;
        }
        let id = PathId(self.paths.len() as u32);
        self.paths.push(Path { caller, row, step, count: 0, total: Nanos::ZERO });
        self.children.insert((caller, row, step), id);
        id
    }

    fn get(&self, id: PathId) -> Option<Path> {
        self.paths.get(id.0 as usize).copied()
    }

    /// The path that `id` is directly under.
    pub(crate) fn caller_of(&self, id: PathId) -> PathId {
        self.get(id).map_or(id, |path| path.caller)
    }

    /// Where work goes that names `parent` from outside its stack.
    pub(crate) fn adopted_by(&mut self, parent: PathId) -> PathId {
        match self.get(parent).filter(|path| path.step != Step::Adopted) {
            Some(path) => self.find_or_add(parent, path.row, Step::Adopted),
            None => parent,
        }
    }

    /// The path beside `id` that is for `group`.
    pub(crate) fn for_group(&mut self, id: PathId, group: Option<GroupIndex>) -> PathId {
        self.get(id).map_or(id, |path| self.find_or_add(path.caller, path.row, Step::Calls(group)))
    }

    /// The path like `id` under `caller`. Adopted work stays with the parent that it named.
    pub(crate) fn moved_under(&mut self, caller: PathId, id: PathId) -> PathId {
        let is_adopted =
            |path: &Path| self.get(path.caller).is_some_and(|up| up.step == Step::Adopted);
        match self.get(id).filter(|path| !is_adopted(path)) {
            Some(Path { row, step: Step::Calls(None), .. }) => self.enter(caller, row),
            Some(Path { row, step, .. }) => self.find_or_add(caller, row, step),
            None => id,
        }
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
