//! What is open on one thread, and how its time is shared out.
//!
//! Things usually end innermost first. When one ends early, those inside it *overhang*: they keep
//! their own times, give no part of theirs to it, and are no longer its callees.

mod adoption;
pub(super) mod batch;
mod lineage;
mod places;
mod saved;

use std::cell::RefCell;

use rustc_hash::FxHashMap;
use tickscope_core::{CallId, Nanos, SpanId};

use super::piece::Piece;
use crate::model::{
    CallCauses, CallTree, Corrections, GroupIndex, Interrupted, PathId, RowIndex, SiteIndex,
};
use crate::sort::OrderBy;

/// Overhanging scopes stay on the stack, to take children, only while there are this few. More would
/// make every early end slow.
const MAX_OVERHANGING: usize = 64;

/// Adoptions end in the reverse order, so only a damaged recording has more.
const MAX_ADOPTIONS: usize = 4096;

/// How far out a search goes that would otherwise be slow under a pile of forgotten guards.
pub(super) const SEARCH_DEPTH: usize = 256;

/// What an end names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Key {
    /// A scope, by its serial number on the thread.
    Scope(u64),
    Poll(CallId),
    Span(SpanId),
}

#[derive(Debug)]
pub(super) struct Open {
    pub(super) key: Key,
    pub(super) site: SiteIndex,
    pub(super) row: RowIndex,
    pub(super) start: Nanos,
    /// The serial number of the scope that was innermost before this began.
    pub(super) outer: u64,
    pub(super) overhangs: bool,
    pub(super) path: PathId,
    /// The ids of its call and of that call's parent, if calls are numbered.
    pub(super) id: u64,
    pub(super) parent: u64,
    children: Nanos,
    /// The end of the latest child, so that children which overlap count once.
    children_end: Nanos,
    /// The row's credit when this began.
    credit_before: Nanos,
    /// Its children, and the other entries directly inside it.
    pub(super) inner_entries: u64,
    pub(super) rare: Option<Box<Rare>>,
}

/// What most open scopes do not have.
#[derive(Debug, Default)]
pub(super) struct Rare {
    pub(super) fields: Vec<u8>,
    pub(super) frame: Option<u64>,
    /// The operator piece. It is in a `RefCell` because `count` takes it through a shared reference.
    pub(super) piece: RefCell<Option<Box<Piece>>>,
    pub(super) wake_delay: Nanos,
    /// How often its span has been entered again inside it, and not yet left.
    pub(super) reentries: u32,
    /// What it had run before it was last suspended.
    pub(super) earlier: Times,
    /// The part of `children` that has already gone to a parent that ended early.
    pub(super) passed_up: Nanos,
    /// When it began, if it has been suspended since.
    pub(super) first_start: Option<Nanos>,
    /// Whether it is a span's entry that counts as a call.
    pub(super) is_entry: bool,
    pub(super) group: Option<GroupIndex>,
    /// The time in calls of that group inside it.
    pub(super) in_group: Nanos,
    /// Whether it overlaps a call of its row that began before it, other than by recursion.
    pub(super) crosses_own_row: bool,
    /// The path around it on the stack, if it is listed under another.
    pub(super) displaced: Option<PathId>,
    /// What was observed during it.
    pub(super) causes: Option<Box<CallCauses>>,
    /// What a firmware's interrupts took of it, and how much of that since it was last suspended.
    pub(super) interrupted: Interrupted,
    pub(super) interrupted_lately: Nanos,
}

/// Work that a thread is doing for a parent from elsewhere.
#[derive(Clone, Copy, Debug)]
struct Adoption {
    /// How many were open when it began.
    depth: usize,
    path: PathId,
    /// The time in the children of the innermost of those, at that moment.
    children_before: Nanos,
}

/// The times of a stretch that has ended.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Times {
    pub(super) duration: Nanos,
    pub(super) own: Nanos,
    /// The duration, less what scopes of the same row inside it have added to the total.
    pub(super) total: Nanos,
    /// How many intervals between two entries make up `own`.
    pub(super) intervals: u64,
    /// The part of the duration in which an earlier child of its parent was running too.
    pub(super) overlap: Nanos,
}

impl std::ops::Add for Times {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            duration: self.duration + other.duration,
            own: self.own + other.own,
            total: self.total + other.total,
            intervals: self.intervals.saturating_add(other.intervals),
            overlap: self.overlap + other.overlap,
        }
    }
}

impl Open {
    #[inline(always)]
    fn new(key: Key, site: SiteIndex, row: RowIndex, start: Nanos) -> Self {
        let (children, children_end, credit_before) = (Nanos::ZERO, start, Nanos::ZERO);
        Self {
            key,
            site,
            row,
            start,
            outer: 0,
            overhangs: false,
            path: PathId::ROOT,
            id: 0,
            parent: 0,
            children,
            children_end,
            credit_before,
            inner_entries: 0,
            rare: None,
        }
    }

    /// Whether it is a whole call, and not one stretch of a future or a span.
    #[inline(always)]
    pub(super) fn is_call(&self) -> bool {
        matches!(self.key, Key::Scope(_)) || self.rare.as_ref().is_some_and(|rare| rare.is_entry)
    }

    #[inline(always)]
    pub(super) fn first_start(&self) -> Nanos {
        self.rare.as_ref().and_then(|rare| rare.first_start).unwrap_or(self.start)
    }

    /// Works out its times, and charges them to those `outside` it and to its row.
    #[inline(always)]
    fn settle(&self, outside: &mut [Self], credit: &mut Credit, end: Nanos) -> Times {
        let (duration, mut overlap) = (end.minus(self.start), Nanos::ZERO);
        if let Some(parent) = outside.last_mut() {
            let charged = end.minus(self.start.max(parent.children_end));
            (parent.children_end, overlap) = (end, duration.minus(charged));
            parent.children += charged;
            parent.inner_entries += 1;
        }
        if let Some(group) = self.rare.as_ref().and_then(|rare| rare.group) {
            charge_group(outside, group, duration);
        }
        let credit = credit.of(self.row);
        let total = duration.minus(credit.minus(self.credit_before));
        // Polls and span entries reach the total later, as whole calls.
        if self.is_call() {
            *credit += total;
        }
        let (own, intervals) = (duration.minus(self.children), self.inner_entries + 1);
        Times { duration, own, total, intervals, overlap }
    }

    /// About how much memory it takes, with its share of its list's spare room.
    pub(super) fn bytes(&self) -> usize {
        2 * size_of::<Self>()
            + self.rare.as_ref().map_or(0, |rare| size_of::<Rare>() + rare.fields.capacity())
    }

    pub(super) fn causes(&self) -> Option<&CallCauses> {
        self.rare.as_ref()?.causes.as_deref()
    }

    pub(super) fn rare(&mut self) -> &mut Rare {
        self.rare.get_or_insert_default()
    }
}

/// Tells the nearest call of `group` that one inside it has added `duration` to the group's total.
#[inline(never)]
fn charge_group(outside: &mut [Open], group: GroupIndex, duration: Nanos) {
    let mut nearest =
        outside.iter_mut().rev().take(SEARCH_DEPTH).filter_map(|open| open.rare.as_mut());
    if let Some(outer) = nearest.find(|rare| rare.group == Some(group)) {
        outer.in_group += duration;
    }
}

#[derive(Debug, Default)]
pub(super) struct Stack {
    open: Vec<Open>,
    adoptions: Vec<Adoption>,
    /// For each adoption, if calls are numbered: how many were open when it began, and the parent's id.
    carried: Vec<(usize, u64)>,
    overhanging: usize,
    /// Overhanging scopes that no longer take children.
    parked: FxHashMap<Key, Open>,
    /// What each row's scopes on this thread have added to its total. A scope adds only what the
    /// calls inside it have not, so recursion counts once even if the outer call never ends.
    credit: Credit,
}

/// A time for each row. Most programs have few rows, which a list finds faster; but a list of every
/// row for every thread could be huge.
#[derive(Debug, Default)]
struct Credit {
    first_rows: Vec<Nanos>,
    other_rows: FxHashMap<RowIndex, Nanos>,
}

impl Credit {
    #[inline(always)]
    fn of(&mut self, row: RowIndex) -> &mut Nanos {
        if row.position() < self.first_rows.len() {
            &mut self.first_rows[row.position()]
        } else {
            self.add(row)
        }
    }

    #[cold]
    fn add(&mut self, row: RowIndex) -> &mut Nanos {
        if row.position() >= 256 {
            return self.other_rows.entry(row).or_default();
        }
        self.first_rows.resize(row.position() + 1, Nanos::ZERO);
        &mut self.first_rows[row.position()]
    }
}

impl Stack {
    /// From the outermost to the innermost.
    #[inline]
    pub(super) fn open(&self) -> &[Open] {
        &self.open
    }

    /// Lets `describe` change the `Rare` fields of the innermost open entry.
    pub(super) fn describe_innermost(&mut self, describe: impl FnOnce(&mut Rare)) {
        self.open.last_mut().map(Open::rare).map(describe);
    }

    /// The innermost that `key` names, if it is near the top.
    pub(super) fn find(&mut self, key: Key) -> Option<&mut Open> {
        self.open.iter_mut().rev().take(SEARCH_DEPTH).find(|open| open.key == key)
    }

    /// The same, however far out it is.
    pub(super) fn find_anywhere(&mut self, key: Key) -> Option<&mut Open> {
        self.open.iter_mut().rfind(|open| open.key == key)
    }

    /// Has what `key` names drawn on a lane of its own.
    pub(super) fn mark_overhanging(&mut self, key: Key) {
        if let Some(open) = self.find_anywhere(key).filter(|open| !open.overhangs) {
            open.overhangs = true;
            self.overhanging += 1;
        }
    }

    /// All that is open, in no order.
    pub(super) fn all(&self) -> impl Iterator<Item = &Open> {
        self.open.iter().chain(self.parked.values())
    }

    /// The innermost ones, from the inside out.
    pub(super) fn nearest(&self) -> impl Iterator<Item = &Open> {
        self.open.iter().rev().take(SEARCH_DEPTH)
    }

    /// From the inside out; of a very deep stack, only those near either end.
    pub(super) fn both_ends(&mut self) -> impl Iterator<Item = &mut Open> {
        let inner = self.open.len().saturating_sub(SEARCH_DEPTH);
        let (outer, inner) = self.open.split_at_mut(inner);
        outer.iter_mut().take(SEARCH_DEPTH).chain(inner).rev()
    }

    pub(super) fn innermost(&mut self) -> Option<&mut Open> {
        self.open.last_mut()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.open.is_empty() && self.parked.is_empty() && self.adoptions.is_empty()
    }

    /// The path of what would begin inside the outermost `depth`.
    #[inline(always)]
    fn path_inside(&self, depth: usize) -> PathId {
        match self.adoptions.iter().rfind(|adoption| adoption.depth <= depth) {
            Some(adoption) if adoption.depth == depth => adoption.path,
            _ => self.open[..depth].last().map_or(PathId::ROOT, |parent| parent.path),
        }
    }

    /// The path under which the next entry would be listed.
    #[inline(always)]
    pub(super) fn current_path(&self) -> PathId {
        self.path_inside(self.open.len())
    }

    #[inline(always)]
    fn path_of(&self, row: RowIndex, tree: &mut Option<CallTree>) -> PathId {
        let Some(tree) = tree else { return PathId::ROOT };
        tree.enter(self.current_path(), row)
    }

    #[inline(always)]
    pub(super) fn push(
        &mut self,
        key: Key,
        site: SiteIndex,
        row: RowIndex,
        outer: u64,
        start: Nanos,
        tree: &mut Option<CallTree>,
    ) {
        let (credit_before, path) = (*self.credit.of(row), self.path_of(row, tree));
        // Construct it in place, because copying it into the vector afterwards stalls the processor.
        let make = || Open { outer, credit_before, path, ..Open::new(key, site, row, start) };
        self.open.extend(std::iter::once_with(make));
    }

    /// Opens and ends a scope that has nothing inside.
    #[inline(always)]
    pub(super) fn leaf(
        &mut self,
        site: SiteIndex,
        row: RowIndex,
        start: Nanos,
        end: Nanos,
        tree: &mut Option<CallTree>,
    ) -> (Open, Times) {
        let open = Open {
            credit_before: *self.credit.of(row),
            path: self.path_of(row, tree),
            ..Open::new(Key::Scope(0), site, row, start)
        };
        let times = open.settle(&mut self.open, &mut self.credit, end);
        (open, times)
    }

    /// Opens again what a poll suspended.
    pub(super) fn resume(&mut self, mut open: Open, start: Nanos) {
        if let Some(rare) = &mut open.rare {
            (rare.passed_up, rare.interrupted_lately) = Default::default();
        }
        let credit_before = *self.credit.of(open.row);
        self.overhanging += usize::from(open.overhangs);
        self.open.push(Open {
            start,
            children: Nanos::ZERO,
            children_end: start,
            inner_entries: 0,
            credit_before,
            ..open
        });
    }

    /// Ends the innermost, and shows it to `visit` with its times and depth.
    #[inline(always)]
    pub(super) fn pop_in_place<R>(
        &mut self,
        end: Nanos,
        visit: impl FnOnce(&Open, Times, usize) -> R,
    ) -> Option<R> {
        let (open, outside) = self.open.split_last_mut()?;
        let depth = outside.len();
        self.overhanging -= usize::from(open.overhangs);
        let result = visit(open, open.settle(outside, &mut self.credit, end), depth);
        self.open.truncate(depth);
        Some(result)
    }

    /// Ends the innermost.
    pub(super) fn pop(&mut self, end: Nanos) -> Option<(Open, Times)> {
        let open = self.open.pop()?;
        self.overhanging -= usize::from(open.overhangs);
        let times = open.settle(&mut self.open, &mut self.credit, end);
        Some((open, times))
    }

    /// Ends what `key` names, wherever it is. If that leaves anything overhanging that was not before,
    /// it also gives the row to blame.
    pub(super) fn remove(
        &mut self,
        key: Key,
        end: Nanos,
        tree: &mut Option<CallTree>,
    ) -> Option<(Open, Times, Option<RowIndex>)> {
        if self.open.last().is_some_and(|open| open.key == key) {
            return self.pop(end).map(|(open, times)| (open, times, None));
        }
        if let Some(open) = self.parked.remove(&key) {
            let times = Self::parked_times(&open, end);
            return Some((open, times, None));
        }
        let index = self.open.iter().rposition(|open| open.key == key)?;
        let mut open = self.open.remove(index);
        let (mut blamed, mut left_behind) = (None, Nanos::ZERO);
        let (outside, inside) = self.open.split_at_mut(index);
        for inner in inside.iter_mut().rev() {
            // `inner` may never end, so its finished children are charged to the ending scope now.
            let children = inner.children;
            left_behind += children.minus(std::mem::replace(&mut inner.rare().passed_up, children));
            if let Some(tree) = tree {
                tree.correct(inner.path, Corrections { left_behind, ..Corrections::default() });
            }
            if inner.parent == open.id {
                inner.parent = open.parent;
            }
            inner.rare().crosses_own_row |= inner.row == open.row;
            if !std::mem::replace(&mut inner.overhangs, true) {
                self.overhanging += 1;
                // Two that each outlast their own parent are guards of two tasks, however they end.
                let mut nearest = outside.iter().rev().take(SEARCH_DEPTH);
                inner.rare().crosses_own_row |=
                    nearest.any(|outer| outer.overhangs && outer.row == inner.row);
                // One that has already outlasted its own parent is the likelier cause.
                blamed = Some(if open.overhangs { open.row } else { inner.row });
            }
        }
        open.children += left_behind;
        self.overhanging -= usize::from(open.overhangs);
        let times = open.settle(&mut self.open[..index], &mut self.credit, end);
        for inner in self.open[index..].iter_mut().filter(|inner| inner.row == open.row) {
            inner.credit_before += times.total;
        }
        let later = self.adoptions.iter_mut().rev().take_while(|adoption| adoption.depth > index);
        later.for_each(|adoption| adoption.depth -= 1);
        if let Some(tree) = tree {
            for depth in index..self.open.len() {
                self.open[depth].path =
                    tree.moved_under(self.path_inside(depth), self.open[depth].path);
            }
        }
        if self.overhanging > MAX_OVERHANGING {
            self.park_overhanging(tree);
        }
        Some((open, times, blamed))
    }

    fn parked_times(open: &Open, end: Nanos) -> Times {
        let (duration, intervals) = (end.minus(open.start), open.inner_entries + 1);
        Times {
            duration,
            own: duration.minus(open.children),
            total: duration,
            intervals,
            overlap: duration,
        }
    }

    fn park_overhanging(&mut self, tree: &mut Option<CallTree>) {
        let is_parkable = |open: &mut Open| open.overhangs && matches!(open.key, Key::Scope(_));
        let mut passed_down = Nanos::ZERO;
        // Innermost first, so that the children of each go to what stays open around it.
        for open in self.open.iter_mut().rev() {
            if is_parkable(open) {
                passed_down += open.children.minus(open.rare().passed_up);
            } else {
                open.children += std::mem::take(&mut passed_down);
            }
        }
        let first = self.open.iter_mut().position(is_parkable).unwrap_or_default();
        let caller = self.path_inside(first);
        for mut open in self.open.extract_if(.., is_parkable) {
            self.overhanging -= 1;
            // They no longer take children, so they are not each other's callers either.
            tree.iter_mut().for_each(|tree| open.path = tree.moved_under(caller, open.path));
            self.parked.insert(open.key, open);
        }
    }

    /// About how much memory its scopes take.
    pub(super) fn bytes(&self) -> usize {
        self.all().map(Open::bytes).sum()
    }

    /// Takes out half of what is open. Forgotten guards pile up in the middle of a stack, so the
    /// outermost scopes and the inner half stay. Gives each with the times that it has had until `now`.
    pub(super) fn take_half(&mut self, now: Nanos) -> Vec<(Open, Times)> {
        let kept_outside = SEARCH_DEPTH.min(self.open.len() / 4);
        let mut taken: Vec<_> =
            self.open.drain(kept_outside..kept_outside + self.open.len() / 2).collect();
        self.open.shrink_to_fit();
        self.overhanging -= taken.iter().filter(|open| open.overhangs).count();
        // Their finished children are still children of what stays open around them.
        if let Some(outer) = self.open[..kept_outside].last_mut() {
            let passed_up =
                |open: &Open| open.rare.as_ref().map_or(Nanos::ZERO, |rare| rare.passed_up);
            taken.iter().for_each(|open| outer.children += open.children.minus(passed_up(open)));
        }
        taken.extend(std::mem::take(&mut self.parked).into_values());
        let with_times = |open| {
            let times = Self::parked_times(&open, now);
            (open, times)
        };
        taken.into_iter().map(with_times).collect()
    }

    /// Ends everything, innermost first, as the end of a recording does.
    pub(super) fn drain(&mut self, end: Nanos) -> Vec<(Open, Times, usize)> {
        let mut parked: Vec<_> = std::mem::take(&mut self.parked).into_values().collect();
        parked.order_by_key(|open| open.start);
        let mut ended = Vec::new();
        while let Some((open, times)) = self.pop(end) {
            ended.push((open, times, self.open.len()));
        }
        ended.extend(parked.into_iter().map(|open| {
            let times = Self::parked_times(&open, end);
            (open, times, 0)
        }));
        ended
    }
}
