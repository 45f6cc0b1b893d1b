//! From events in any order to lanes of slices by their starts.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;
use tickscope_core::Kind;
use tickscope_core::bytes::prefix;

use super::gather::{Class, Entry, Gathered, Keyed, Label, LabelId, OPEN, ThreadEvents, Use};
use super::pair::Pairer;

/// Outer slices before inner ones. Of two with one extent, the first in the file is the outer, unless
/// `is_by_ends`.
fn nesting_order(entry: &Entry, is_by_ends: bool) -> (i64, Reverse<i64>, u32) {
    let end = if entry.class == Class::Slice { entry.end } else { entry.start };
    (
        entry.start,
        Reverse(end),
        if is_by_ends && end > entry.start { !entry.order } else { entry.order },
    )
}

/// Whether a thread's slices were written as they ended, as clang's are. Then a slice often holds the
/// one before it, and seldom the one after.
fn is_by_ends(entries: &[Entry]) -> bool {
    let slices =
        entries.iter().filter(|entry| entry.class == Class::Slice && entry.end > entry.start);
    let holds = |outer: &Entry, inner: &Entry| {
        i64::from(outer.start <= inner.start && inner.end <= outer.end)
    };
    slices
        .clone()
        .zip(slices.skip(1))
        .map(|(one, next)| holds(next, one) - holds(one, next))
        .sum::<i64>()
        > 0
}

/// Sorts by `key`. Slices that were written as they ended take one pass: going backwards, each waits on
/// a stack for those inside it. The general sort then finds nothing to do.
fn sort_nested<K: Ord>(entries: &mut [Entry], key: impl Fn(&Entry) -> K) {
    const MAX_WAITING: usize = 4096;
    let (mut waiting, mut free) = (Vec::<Entry>::new(), entries.len());
    for place in (0..entries.len()).rev() {
        let (entry, mut is_full) = (entries[place], waiting.len() == MAX_WAITING);
        while let Some(later) =
            waiting.pop_if(|last| std::mem::take(&mut is_full) || key(last) > key(&entry))
        {
            free -= 1;
            entries[free] = later;
        }
        waiting.push(entry);
    }
    entries[..free].copy_from_slice(&waiting);
    entries.sort_unstable_by_key(key);
}

/// Leaves only slices in `keyed`.
fn pair_by_id(keyed: &mut Vec<Keyed>, pairer: &mut Pairer<'_>) {
    keyed.sort_unstable_by_key(|event| (event.key, event.entry.order));
    keyed
        .chunk_by_mut(|one, other| { one.key } == { other.key })
        .for_each(|group| pairer.pair(group));
    keyed.retain_mut(|event| {
        if event.is_unfinished {
            event.entry.end = OPEN;
        }
        std::mem::replace(&mut event.entry.class, Class::Slice) == Class::Begin
    });
    keyed.shrink_to_fit();
}

/// The slices of `nest` that may only run beside the others, and not inside them. They share an id, and are
/// in nesting order.
///
/// The format says that they nest. But writers also give one id to a whole tree of concurrent work, or to
/// everything. That shows as a name inside itself, as slices that cross, or as a blank id.
fn doubtful(nest: &[Keyed], labels: &[Label], mut visit: impl FnMut(LabelId)) {
    let (mut open, mut ends_by_label) = (Vec::new(), FxHashMap::default());
    for slice in nest {
        let Entry { start, end, label: id, .. } = slice.entry;
        let label = &labels[id.0 as usize];
        // clang's includes do nest, under the id zero.
        let is_include = (&*label.category, &*label.name) == ("Source", "Source");
        if end == start || end == OPEN || is_include || label.kind(Use::Async) == Kind::Echo {
            continue;
        }
        while open.pop_if(|outer| *outer <= start).is_some() {}
        let same_name_ends = ends_by_label.entry(id).or_insert(start);
        let is_in_doubt = |outer: &i64| slice.has_blank_id || *outer < end;
        if *same_name_ends > start || open.last().is_some_and(is_in_doubt) {
            visit(id);
        }
        *same_name_ends = end.max(*same_name_ends);
        open.push(end);
    }
}

impl Gathered {
    /// Notes the async calls whose ids leave it open whether they nest, and names the commonest.
    fn note_doubtful(&mut self, counts: FxHashMap<LabelId, u64>) {
        const NAMED: usize = 3;
        let name = |id: LabelId| prefix(&self.labels[id.0 as usize].name, 80);
        let mut counts = Vec::from_iter(counts.into_iter().map(|(id, count)| (count, name(id))));
        if counts.is_empty() {
            return;
        }
        counts.sort_unstable_by_key(|(count, name)| (Reverse(*count), *name));
        let names = Vec::from_iter(counts.iter().take(NAMED).map(|(_, name)| format!("`{name}`")));
        let what = format!(
            "async calls of {}{} that overlap another of their id, and count as nested in it; if they only \
             ran at the same time, totals and self times are too low",
            names.join(", "),
            if counts.len() > NAMED { " and others" } else { "" },
        );
        self.ambiguous.insert(what, counts.iter().map(|(count, _)| count).sum());
    }

    /// Puts slices that overlap under one id on one lane, so that they nest, and uses as few lanes as
    /// it can for each category.
    fn add_lanes(&mut self, mut slices: Vec<Keyed>) {
        slices.sort_unstable_by_key(|slice| {
            (slice.key, slice.process, nesting_order(&slice.entry, false))
        });
        let mut nests: Vec<(i64, i64, std::ops::Range<usize>)> = Vec::new();
        for (place, slice) in slices.iter().enumerate() {
            let is_same = |first: &Keyed| (first.key, first.process) == (slice.key, slice.process);
            match nests.last_mut().filter(|(_, end, members)| {
                is_same(&slices[members.start]) && slice.entry.start < *end
            }) {
                Some((_, end, members)) => {
                    (*end, members.end) = (slice.entry.end.max(*end), place + 1)
                }
                None => nests.push((slice.entry.start, slice.entry.end, place..place + 1)),
            }
        }
        let mut in_doubt = FxHashMap::default();
        for (.., members) in nests.iter().filter(|(.., members)| members.len() > 1) {
            doubtful(&slices[members.clone()], &self.labels, |id| {
                *in_doubt.entry(id).or_default() += 1
            });
        }
        self.note_doubtful(in_doubt);
        nests.sort_unstable_by_key(|(start, _, members)| (*start, members.start));
        let mut free = FxHashMap::<_, BinaryHeap<Reverse<(i64, usize)>>>::default();
        for (start, end, members) in nests {
            let Keyed { process, is_frame, entry, .. } = slices[members.start];
            let category = &*self.labels[entry.label.0 as usize].category;
            let lanes = free.entry((process, category)).or_default();
            let count = lanes.len();
            let reused = lanes
                .peek()
                .filter(|Reverse((busy_until, _))| *busy_until <= start)
                .is_some()
                .then(|| lanes.pop())
                .flatten();
            let lane = reused.map_or(self.lanes.len(), |Reverse((_, lane))| lane);
            if lane == self.lanes.len() {
                let (name, used_for) = (
                    format!("{category} (async {})", count + 1),
                    if is_frame { Use::Frames } else { Use::Async },
                );
                self.lanes.push(ThreadEvents {
                    process: process as usize,
                    name,
                    used_for,
                    ..ThreadEvents::default()
                });
            }
            lanes.push(Reverse((end, lane)));
            self.lanes[lane].entries.extend(slices[members].iter().map(|slice| slice.entry));
        }
    }

    pub(super) fn arrange(&mut self) {
        let mut pairer = Pairer::new(&self.labels, self.arguments.as_mut(), &mut self.skipped);
        for ThreadEvents { entries, .. } in &mut self.lanes {
            let has_pairs =
                entries.iter().any(|entry| matches!(entry.class, Class::Begin | Class::End));
            // Our own traces are also written as slices end, but of two with equal extents the outer comes
            // first.
            let is_by_ends = !has_pairs && !self.is_ours && is_by_ends(entries);
            if has_pairs {
                pairer.pair(entries);
                entries.retain_mut(|entry| {
                    if entry.class == Class::Begin {
                        entry.class = Class::Slice;
                    }
                    entry.class != Class::End
                });
            }
            sort_nested(entries, |entry| nesting_order(entry, is_by_ends));
        }
        let mut keyed = std::mem::take(&mut self.keyed);
        pair_by_id(&mut keyed, &mut pairer);
        self.add_lanes(keyed);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn any_order_is_sorted_with_nothing_lost(
            others in proptest::collection::vec(0..50i64, 0..100),
            depth in prop_oneof![Just(0), 4000..4200i64],
        ) {
            let mut starts: Vec<_> = others.into_iter().chain((0..depth).rev()).zip(0..).collect();
            let entry = |&(start, order)| Entry { start, end: 0, label: LabelId(0), order, class: Class::Slice };
            let mut entries: Vec<_> = starts.iter().map(entry).collect();
            let key = |entry: &Entry| (entry.start, entry.order);
            sort_nested(&mut entries, key);
            starts.sort_unstable();
            prop_assert_eq!(entries.iter().map(key).collect::<Vec<_>>(), starts);
        }
    }
}
