//! What is open on one thread, and how its time is shared out.
//!
//! Things usually end innermost first. When one ends early, those inside it *overhang*: they keep
//! their own times, and give no part of theirs to it.

mod saved;

use std::cell::RefCell;

use rustc_hash::FxHashMap;
use tickscope_core::{CallId, Nanos, SpanId};

use super::piece::Piece;
use crate::model::{CallTree, PathId, RowIndex, SiteIndex};
use crate::sort::OrderBy;

/// Overhanging scopes stay on the stack, to take children, only while there are this few. More would
/// make every early end slow.
const MAX_OVERHANGING: usize = 64;

/// How far out a search goes that would otherwise be slow under a pile of forgotten guards.
const SEARCH_DEPTH: usize = 256;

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
    children: Nanos,
    /// The end of the latest child, so that children which overlap count once.
    children_end: Nanos,
    /// The row's credit when this began.
    credit_before: Nanos,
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
    passed_up: Nanos,
}

/// The times of a stretch that has ended.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Times {
    pub(super) duration: Nanos,
    pub(super) own: Nanos,
    /// The duration, less what scopes of the same row inside it have added to the total.
    pub(super) total: Nanos,
}

impl std::ops::Add for Times {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            duration: self.duration + other.duration,
            own: self.own + other.own,
            total: self.total + other.total,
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
            children,
            children_end,
            credit_before,
            rare: None,
        }
    }

    /// Works out its times, and charges them to its parent and its row.
    #[inline(always)]
    fn settle(&self, parent: Option<&mut Self>, credit: &mut Credit, end: Nanos) -> Times {
        if let Some(parent) = parent {
            parent.children += end.minus(self.start.max(parent.children_end));
            parent.children_end = end;
        }
        let duration = end.minus(self.start);
        let credit = credit.of(self.row);
        let total = duration.minus(credit.minus(self.credit_before));
        // Polls and span entries reach the total later, as whole calls.
        if let Key::Scope(_) = self.key {
            *credit += total;
        }
        Times { duration, own: duration.minus(self.children), total }
    }

    /// About how much memory it takes, with its share of its list's spare room.
    pub(super) fn bytes(&self) -> usize {
        2 * size_of::<Self>()
            + self.rare.as_ref().map_or(0, |rare| size_of::<Rare>() + rare.fields.capacity())
    }

    pub(super) fn rare(&mut self) -> &mut Rare {
        self.rare.get_or_insert_default()
    }
}

#[derive(Debug, Default)]
pub(super) struct Stack {
    open: Vec<Open>,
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

    #[inline(never)]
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

    /// The innermost ones, from the inside out.
    pub(super) fn nearest(&self) -> impl Iterator<Item = &Open> {
        self.open.iter().rev().take(SEARCH_DEPTH)
    }

    pub(super) fn innermost(&mut self) -> Option<&mut Open> {
        self.open.last_mut()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.open.is_empty() && self.parked.is_empty()
    }

    #[inline(always)]
    fn path_of(&self, row: RowIndex, tree: &mut Option<CallTree>) -> PathId {
        let Some(tree) = tree else { return PathId::ROOT };
        tree.enter(self.open.last().map_or(PathId::ROOT, |parent| parent.path), row)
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
        let times = open.settle(self.open.last_mut(), &mut self.credit, end);
        (open, times)
    }

    /// The same for `count` scopes, which took `sum` and the last of which ended at `end`.
    pub(super) fn leaves(
        &mut self,
        row: RowIndex,
        count: u64,
        sum: Nanos,
        end: Nanos,
        tree: &mut Option<CallTree>,
    ) {
        let path = self.path_of(row, tree);
        tree.iter_mut().for_each(|tree| tree.add_finished(path, count, sum));
        *self.credit.of(row) += sum;
        if let Some(parent) = self.open.last_mut() {
            (parent.children, parent.children_end) = (parent.children + sum, end);
        }
    }

    /// Opens again what a poll suspended.
    pub(super) fn resume(&mut self, open: Open, start: Nanos) {
        let credit_before = *self.credit.of(open.row);
        self.overhanging += usize::from(open.overhangs);
        self.open.push(Open {
            start,
            children: Nanos::ZERO,
            children_end: start,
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
        let result = visit(open, open.settle(outside.last_mut(), &mut self.credit, end), depth);
        self.open.truncate(depth);
        Some(result)
    }

    /// Ends the innermost.
    pub(super) fn pop(&mut self, end: Nanos) -> Option<(Open, Times)> {
        let open = self.open.pop()?;
        self.overhanging -= usize::from(open.overhangs);
        let times = open.settle(self.open.last_mut(), &mut self.credit, end);
        Some((open, times))
    }

    /// Ends what `key` names, wherever it is. The flag says whether that left anything overhanging
    /// that was not before.
    pub(super) fn remove(&mut self, key: Key, end: Nanos) -> Option<(Open, Times, bool)> {
        if self.open.last().is_some_and(|open| open.key == key) {
            return self.pop(end).map(|(open, times)| (open, times, false));
        }
        if let Some(open) = self.parked.remove(&key) {
            let times = Self::parked_times(&open, end);
            return Some((open, times, false));
        }
        let index = self.open.iter().rposition(|open| open.key == key)?;
        let mut open = self.open.remove(index);
        let overhanging_before = self.overhanging;
        for inner in &mut self.open[index..] {
            // `inner` may never end, so its finished children are charged to the ending scope now.
            let children = inner.children;
            open.children +=
                children.minus(std::mem::replace(&mut inner.rare().passed_up, children));
            self.overhanging += usize::from(!std::mem::replace(&mut inner.overhangs, true));
        }
        let is_misnested = self.overhanging > overhanging_before;
        self.overhanging -= usize::from(open.overhangs);
        let times = open.settle(self.open[..index].last_mut(), &mut self.credit, end);
        for inner in self.open[index..].iter_mut().filter(|inner| inner.row == open.row) {
            inner.credit_before += times.total;
        }
        if self.overhanging > MAX_OVERHANGING {
            self.park_overhanging();
        }
        Some((open, times, is_misnested))
    }

    fn parked_times(open: &Open, end: Nanos) -> Times {
        let duration = end.minus(open.start);
        Times { duration, own: duration.minus(open.children), total: duration }
    }

    fn park_overhanging(&mut self) {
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
        for open in self.open.extract_if(.., is_parkable) {
            self.overhanging -= 1;
            self.parked.insert(open.key, open);
        }
    }

    /// About how much memory its scopes take.
    pub(super) fn bytes(&self) -> usize {
        self.open.iter().chain(self.parked.values()).map(Open::bytes).sum()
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
