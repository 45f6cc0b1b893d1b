//! The call tree in the order in which it is read, with the figures that follow from it.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use tickscope_core::{Kind, Nanos};

use crate::model::{Profile, RowIndex};
use crate::sort::OrderBy;
use crate::text::quantity::Count;

/// A row under one chain of callers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Branch {
    pub(crate) row: RowIndex,
    pub(crate) caller: Option<RowIndex>,
    /// How many callers it has.
    pub(crate) depth: usize,
    pub(crate) count: u64,
    pub(crate) total: Nanos,
    pub(crate) own: Nanos,
    /// Its own row is among its callers.
    is_recursive: bool,
}

impl Branch {
    /// What it adds to its row's total.
    pub(crate) fn outermost_time(&self) -> Nanos {
        if self.is_recursive { Nanos::ZERO } else { self.total }
    }
}

#[derive(Debug)]
pub(crate) struct Tree {
    branches: Vec<Branch>,
    left_out: u64,
}

impl Tree {
    pub(crate) fn of(profile: Profile<'_>) -> Self {
        let (paths, left_out) =
            profile.tree.map_or((&[][..], 0), |tree| (tree.paths(), tree.left_out));
        // The last list is that of the roots. A caller that is still running has no time of its own yet.
        let mut children = vec![Vec::new(); paths.len() + 1];
        let (mut inside, mut totals) =
            (vec![Nanos::ZERO; paths.len() + 1], vec![Nanos::ZERO; paths.len()]);
        for (place, path) in paths.iter().enumerate().rev() {
            if profile.catalog[path.row].kind == Kind::Echo {
                continue;
            }
            let parent = path.parent.unwrap_or(paths.len());
            totals[place] = path.total.max(inside[place]);
            inside[parent] += totals[place];
            children[parent].push(place);
        }
        children
            .iter_mut()
            .for_each(|list| list.order_by_key(|place| (totals[*place], Reverse(*place))));

        let (mut branches, mut chain, mut open) =
            (Vec::new(), Vec::new(), FxHashMap::<_, usize>::default());
        let mut waiting: Vec<_> = children[paths.len()].iter().map(|root| (*root, 0)).collect();
        while let Some((place, depth)) = waiting.pop() {
            chain.drain(depth..).for_each(|left| *open.entry(left).or_default() -= 1);
            let (path, total) = (paths[place], totals[place]);
            let (caller, is_recursive) =
                (chain.last().copied(), open.get(&path.row).is_some_and(|open| *open > 0));
            let own = total.minus(inside[place]);
            branches.push(Branch {
                row: path.row,
                caller,
                depth,
                count: path.count,
                total,
                own,
                is_recursive,
            });
            chain.push(path.row);
            *open.entry(path.row).or_default() += 1;
            waiting.extend(children[place].iter().map(|child| (*child, depth + 1)));
        }
        Self { branches, left_out }
    }

    /// Each before its callees, which come by their time, largest first.
    pub(crate) fn branches(&self) -> &[Branch] {
        &self.branches
    }

    /// The time of those with no caller.
    pub(crate) fn total(&self) -> Nanos {
        self.branches
            .iter()
            .filter(|branch| branch.depth == 0)
            .fold(Nanos::ZERO, |sum, root| sum + root.total)
    }

    pub(crate) fn notes(&self) -> Vec<String> {
        let note = || {
            format!(
                "the call tree grew too large, and {} own time",
                Count(
                    self.left_out,
                    "call counts as its caller's",
                    "calls count as their callers'"
                )
            )
        };
        (self.left_out > 0).then(note).into_iter().collect()
    }
}
