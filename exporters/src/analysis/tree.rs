//! The call tree in the order in which it is read, with the figures that follow from it.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use tickscope_core::{Kind, Nanos};

use super::twigs::{Twig, twigs};
use crate::model::{CallTree, Catalog, GroupIndex, LaunchPath, Profile, RowIndex, Step};
use crate::sort::OrderBy;
use crate::text::quantity::Count;

/// How far out to look for a call that another of its row only happened to lie in.
const OVERLAP_DEPTH: usize = 64;

/// A row under one chain of callers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Branch {
    pub(crate) row: RowIndex,
    pub(crate) group: Option<GroupIndex>,
    pub(crate) caller: Option<RowIndex>,
    /// How many callers it has.
    pub(crate) depth: usize,
    pub(crate) count: u64,
    pub(crate) total: Nanos,
    pub(crate) own: Nanos,
    /// Its self time and that of all below it. It exceeds the total where callees ran side by side.
    pub(crate) width: Nanos,
    /// The time of the GPU work that it is, or that it and all below it launched.
    pub(crate) gpu: Nanos,
    /// Its place among the merged paths.
    place: usize,
    /// Its own row is among its callers.
    is_recursive: bool,
}

impl Branch {
    /// What it adds to its row's total.
    pub(crate) fn outermost_time(&self) -> Nanos {
        if self.is_recursive { Nanos::ZERO } else { self.total }
    }

    pub(crate) fn name(&self, catalog: &Catalog) -> String {
        catalog.full_name(self.row, self.group)
    }
}

/// The total and the self time of each path.
fn times_of(tree: &CallTree, catalog: &Catalog) -> Vec<[Nanos; 2]> {
    let paths = tree.paths();
    let (mut times, mut inside) =
        (vec![[Nanos::ZERO; 2]; paths.len()], vec![Nanos::ZERO; paths.len()]);
    for (place, path) in paths.iter().enumerate().rev() {
        if path.step == Step::Adopted || catalog[path.row].kind == Kind::Echo {
            continue;
        }
        let corrections = tree.corrections(place);
        let mut covered = path.total + corrections.left_behind;
        // A caller that is still running has no time of its own yet.
        if path.total == Nanos::ZERO {
            covered = covered.max(inside[place]);
        }
        let own = covered.minus(inside[place] + corrections.listed_elsewhere);
        times[place] = [covered.minus(corrections.left_behind), own];
        path.parent().inspect(|parent| inside[*parent] += covered.minus(corrections.overlap));
    }
    times
}

/// A branch, after the place of its caller.
type Placed = (Option<usize>, Branch);

#[derive(Default)]
struct Merging {
    branches: Vec<Placed>,
    places: FxHashMap<(Option<usize>, RowIndex, Option<GroupIndex>), usize>,
}

impl Merging {
    fn find_or_add(
        &mut self,
        caller: Option<usize>,
        row: RowIndex,
        group: Option<GroupIndex>,
    ) -> usize {
        let Self { branches, places } = self;
        *places.entry((caller, row, group)).or_insert_with(|| {
            let (zero, above) = (Nanos::ZERO, caller.map(|caller| &branches[caller].1));
            let branch = Branch {
                row,
                group,
                caller: above.map(|caller| caller.row),
                depth: above.map_or(0, |caller| caller.depth + 1),
                count: 0,
                total: zero,
                own: zero,
                width: zero,
                gpu: zero,
                place: branches.len(),
                is_recursive: false,
            };
            branches.push((caller, branch));
            branches.len() - 1
        })
    }

    /// Puts GPU work under what launched it. It takes nothing from that caller's self time.
    fn add_launched(&mut self, Profile { catalog, launched, .. }: Profile<'_>) {
        let mut targets = Vec::<Option<usize>>::new();
        for &LaunchPath { caller, row, group, count, total } in launched {
            let caller = caller.and_then(|caller| targets[caller]);
            // A frame between two marks is nobody's caller.
            if catalog[row].kind == Kind::Frame && !self.places.contains_key(&(caller, row, group))
            {
                targets.push(caller);
                continue;
            }
            let place = self.find_or_add(caller, row, group);
            let branch = &mut self.branches[place].1;
            branch.count += count;
            for time in [&mut branch.total, &mut branch.own, &mut branch.gpu] {
                *time += total;
            }
            targets.push(Some(place));
        }
    }
}

/// The branches. Paths that stand for no call give their place to
/// what is under them. With them comes the branch that each path has become.
fn merged(tree: &CallTree, profile: Profile<'_>) -> (Vec<Placed>, Vec<Option<usize>>) {
    let (catalog, mut merging) = (profile.catalog, Merging::default());
    // For each path, the branch that its callees go under; `None` if they are left out.
    let mut targets = Vec::<Option<Option<usize>>>::new();
    for (place, (path, [total, own])) in
        tree.paths().iter().zip(times_of(tree, catalog)).enumerate()
    {
        let (row, above) = (path.row, path.parent().map_or(Some(None), |parent| targets[parent]));
        let is_added_later = !profile.launched.is_empty() && catalog[row].is_on_device();
        let above = above.filter(|_| catalog[row].kind != Kind::Echo && !is_added_later);
        let has_moved = (path.count, path.total) == (0, Nanos::ZERO)
            && tree.corrections(place).left_behind > Nanos::ZERO;
        let (Some(mut caller), Step::Calls(group), false) = (above, path.step, has_moved) else {
            targets.push(above);
            continue;
        };
        if catalog[row].overlaps_itself {
            let branches = &merging.branches;
            let callers = std::iter::successors(caller, |place| branches[*place].0);
            let same = callers.take(OVERLAP_DEPTH).find(|place| branches[*place].1.row == row);
            caller = same.map_or(caller, |same| branches[same].0);
        }
        let place = merging.find_or_add(caller, row, group);
        let branch = &mut merging.branches[place].1;
        branch.count = branch.count.saturating_add(path.count);
        (branch.total, branch.own) = (branch.total + total, branch.own + own);
        targets.push(Some(Some(place)));
    }
    merging.add_launched(profile);
    (merging.branches, targets.into_iter().map(Option::flatten).collect())
}

#[derive(Debug, Default)]
pub(crate) struct Tree {
    branches: Vec<Branch>,
    /// By the place of their branch, or with none for those outside scopes.
    twigs: FxHashMap<Option<usize>, Vec<Twig>>,
    left_out: u64,
    orphans: u64,
    is_from_nesting: bool,
}

impl Tree {
    pub(crate) fn of(profile: Profile<'_>) -> Self {
        let Some(tree) = profile.tree else { return Self::default() };
        let (mut all, targets) = merged(tree, profile);
        let mut sampled = FxHashMap::<_, Vec<_>>::default();
        for named in profile.samples {
            let branch = targets.get(named.sample.path.0 as usize).copied().flatten();
            if branch.is_some() || named.sample.row.is_none() {
                sampled.entry(branch).or_default().push(named);
            }
        }
        let twigs = sampled
            .into_iter()
            .map(|(branch, samples)| {
                (branch, twigs(&samples, branch.map(|place| all[place].1.own)))
            })
            .collect();
        // The last list is that of the roots.
        let (roots, mut callees) = (all.len(), vec![Vec::<usize>::new(); all.len() + 1]);
        for place in (0..all.len()).rev() {
            let sum = |of: fn(&Branch) -> Nanos| {
                callees[place].iter().map(|callee| of(&all[*callee].1)).sum::<Nanos>()
            };
            let (total, width) = (sum(|callee| callee.total), sum(|callee| callee.width));
            let gpu = sum(|callee| callee.gpu);
            let (caller, branch) = &mut all[place];
            (branch.width, branch.gpu) = (branch.own + width, branch.gpu + gpu);
            if (branch.count, branch.total) == (0, Nanos::ZERO) {
                if callees[place].is_empty() {
                    continue;
                }
                // It is only named as a parent, or began before the window.
                branch.total = total;
            }
            callees[caller.unwrap_or(roots)].push(place);
        }
        callees
            .iter_mut()
            .for_each(|list| list.order_by_key(|place| (all[*place].1.total, Reverse(*place))));

        let (mut branches, mut chain, mut open) =
            (Vec::new(), Vec::new(), FxHashMap::<_, usize>::default());
        let mut waiting = callees[roots].clone();
        while let Some(place) = waiting.pop() {
            let branch = all[place].1;
            chain.drain(branch.depth..).for_each(|left| *open.entry(left).or_default() -= 1);
            let calls = open.entry(branch.row).or_default();
            branches.push(Branch { is_recursive: *calls > 0, ..branch });
            *calls += 1;
            chain.push(branch.row);
            waiting.extend(&callees[place]);
        }
        Self {
            branches,
            twigs,
            left_out: tree.left_out,
            orphans: tree.orphans,
            is_from_nesting: tree.is_from_nesting,
        }
    }

    /// Each before its callees, which come by their time, largest first.
    pub(crate) fn branches(&self) -> &[Branch] {
        &self.branches
    }

    /// The functions that samples found in the self time of `branch`, or outside all scopes.
    pub(crate) fn twigs(&self, branch: Option<&Branch>) -> &[Twig] {
        self.twigs.get(&branch.map(|branch| branch.place)).map_or(&[], Vec::as_slice)
    }

    /// The sum of a time over those with no caller.
    pub(crate) fn sum_of_roots(&self, time: fn(&Branch) -> Nanos) -> Nanos {
        let roots = self.branches.iter().filter(|branch| branch.depth == 0);
        roots.map(time).sum()
    }

    pub(crate) fn has_gpu_work(&self) -> bool {
        self.sum_of_roots(|root| root.gpu) > Nanos::ZERO
    }

    pub(crate) fn notes(&self) -> Vec<String> {
        let left_out =
            Count(self.left_out, "call counts as its caller's", "calls count as their callers'");
        let orphans = Count(self.orphans, "piece of work is", "pieces of work are");
        let notes = [
            self.has_gpu_work().then(|| {
                "GPU work is under what launched it, and is not part of that caller's total".to_owned()
            }),
            (self.left_out > 0).then(|| format!("the call tree grew too large, and {left_out} own time")),
            (self.orphans > 0).then(|| {
                format!("{orphans} not under the parent that was carried to it, which was too old to be known")
            }),
            self.is_from_nesting.then(|| {
                "a Chrome trace has its exact call tree only whole and in its own groups; this one is from how \
                 slices nest, so polls are in no group, and work for a parent elsewhere is not under it"
                    .to_owned()
            }),
        ];
        notes.into_iter().flatten().collect()
    }
}
