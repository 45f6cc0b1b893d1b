//! What is open on one thread, and how its time is shared out.
//!
//! Things usually end innermost first. When one ends early, those inside it *overhang*: they keep
//! their own times, and give no part of theirs to it.

use rustc_hash::FxHashMap;
use tickscope_core::{CallId, Nanos, SpanId};

use super::{RowIndex, SiteIndex};

/// Overhanging scopes stay on the stack, to take children, only while there are this few. More would
/// make every early end slow.
const MAX_OVERHANGING: usize = 64;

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
    pub(super) wake_delay: Nanos,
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
    #[inline]
    pub(super) fn new(key: Key, site: SiteIndex, row: RowIndex, outer: u64) -> Self {
        let zero = Nanos::ZERO;
        Self {
            key,
            site,
            row,
            start: zero,
            outer,
            overhangs: false,
            children: zero,
            children_end: zero,
            credit_before: zero,
            rare: None,
        }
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
    credit: FxHashMap<RowIndex, Nanos>,
}

impl Stack {
    /// From the outermost to the innermost.
    #[inline]
    pub(super) fn open(&self) -> &[Open] {
        &self.open
    }

    pub(super) fn innermost(&mut self) -> Option<&mut Open> {
        self.open.last_mut()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.open.is_empty() && self.parked.is_empty()
    }

    #[inline]
    pub(super) fn push(&mut self, mut open: Open, start: Nanos) {
        (open.start, open.children, open.children_end) = (start, Nanos::ZERO, start);
        open.credit_before = self.credit.get(&open.row).copied().unwrap_or_default();
        self.overhanging += usize::from(open.overhangs);
        self.open.push(open);
    }

    /// Ends the innermost.
    #[inline]
    pub(super) fn pop(&mut self, end: Nanos) -> Option<(Open, Times)> {
        let open = self.open.pop()?;
        let times = self.settle(&open, self.open.len(), end);
        Some((open, times))
    }

    /// Ends what `key` names, wherever it is. The flag says whether that left anything overhanging
    /// that was not before.
    pub(super) fn remove(&mut self, key: Key, end: Nanos) -> Option<(Open, Times, bool)> {
        if let Some(open) = self.parked.remove(&key) {
            let times = Self::parked_times(&open, end);
            return Some((open, times, false));
        }
        let index = self.open.iter().rposition(|open| open.key == key)?;
        let mut open = self.open.remove(index);
        let overhanging_before = self.overhanging;
        for inner in &mut self.open[index..] {
            // It may never end, and its finished children are then still children of this one.
            let children = inner.children;
            open.children +=
                children.minus(std::mem::replace(&mut inner.rare().passed_up, children));
            self.overhanging += usize::from(!std::mem::replace(&mut inner.overhangs, true));
        }
        let is_misnested = self.overhanging > overhanging_before;
        let times = self.settle(&open, index, end);
        for inner in self.open[index..].iter_mut().filter(|inner| inner.row == open.row) {
            inner.credit_before += times.total;
        }
        if self.overhanging > MAX_OVERHANGING {
            self.park_overhanging();
        }
        Some((open, times, is_misnested))
    }

    /// Works out the times of `open`, which was at `index`, and charges them to its parent and row.
    #[inline]
    fn settle(&mut self, open: &Open, index: usize, end: Nanos) -> Times {
        self.overhanging -= usize::from(open.overhangs);
        if let Some(parent) = index.checked_sub(1).and_then(|parent| self.open.get_mut(parent)) {
            parent.children += end.minus(open.start.max(parent.children_end));
            parent.children_end = end;
        }
        let duration = end.minus(open.start);
        let credit = self.credit.entry(open.row).or_default();
        let total = duration.minus(credit.minus(open.credit_before));
        // Polls and span entries reach the total later, as whole calls.
        if let Key::Scope(_) = open.key {
            *credit += total;
        }
        Times { duration, own: duration.minus(open.children), total }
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

    /// Ends everything, innermost first, as the end of a recording does.
    pub(super) fn drain(&mut self, end: Nanos) -> Vec<(Open, Times, usize)> {
        let mut parked: Vec<_> = std::mem::take(&mut self.parked).into_values().collect();
        parked.sort_by_key(|open| open.start);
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
