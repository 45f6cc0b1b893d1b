//! From events in any order to lanes of slices by their starts.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;

use super::gather::{Class, Entry, Gathered, Keyed, Lane, OPEN, Use};

/// How far back an end looks for its begin among those that are open under one id.
const SEARCH_DEPTH: usize = 4096;

/// Outer slices before inner ones.
fn nesting_order(entry: &Entry) -> (i64, Reverse<i64>, u32) {
    let end = if entry.class == Class::Slice { entry.end } else { entry.start };
    (entry.start, Reverse(end), entry.order)
}

impl Gathered {
    /// Makes `begin` a slice that ends with `end`.
    fn close(&mut self, begin: &mut Entry, end: &Entry) {
        begin.end = end.start;
        if let Some(arguments) =
            self.arguments.as_mut().filter(|arguments| !arguments.of(end.order).0.is_empty())
        {
            arguments.ends.insert(begin.order, end.order);
        }
    }

    /// An end closes the latest open begin of its thread, whatever their names.
    fn pair_on_thread(&mut self, entries: &mut Vec<Entry>) {
        entries.sort_unstable_by_key(|entry| (entry.start, entry.order));
        let mut open = Vec::new();
        for place in 0..entries.len() {
            let entry = entries[place];
            match (entry.class, open.last()) {
                (Class::Begin, _) => {
                    open.push(place);
                    entries[place].class = Class::Slice;
                }
                (Class::End, Some(&begin)) => {
                    self.close(&mut entries[begin], &entry);
                    open.pop();
                }
                (Class::End, None) => self.skipped.count("ends with no begin"),
                _ => {}
            }
        }
        entries.retain(|entry| entry.class != Class::End);
    }

    /// Leaves only slices in `keyed`. An end closes the latest begin with its id and name.
    fn pair_by_id(&mut self, keyed: &mut Vec<Keyed>) {
        keyed.sort_unstable_by_key(|event| (event.key, event.entry.start, event.entry.order));
        for group in keyed.chunk_by_mut(|one, other| { one.key } == { other.key }) {
            let mut open = Vec::<usize>::new();
            for place in 0..group.len() {
                let Keyed { entry, process, .. } = group[place];
                if entry.class == Class::Begin {
                    open.push(place);
                    continue;
                }
                let (label, is_unnamed) =
                    (entry.label, self.labels[entry.label.0 as usize].name.is_empty());
                let find = |is_anywhere: bool| {
                    let is_its = |begin: &Keyed| {
                        (is_unnamed || { begin.entry.label } == label)
                            && (is_anywhere || begin.process == process)
                    };
                    open.iter()
                        .enumerate()
                        .rev()
                        .take(SEARCH_DEPTH)
                        .find(|(_, begin)| is_its(&group[**begin]))
                        .map(|(index, _)| index)
                };
                match find(false)
                    .or_else(|| find(true))
                    .map(|index| &mut group[open.remove(index)].entry)
                {
                    Some(begin) if begin.end == OPEN => {}
                    Some(begin) => self.close(begin, &entry),
                    None => self.skipped.count("ends with no begin"),
                }
            }
            open.into_iter().for_each(|place| group[place].entry.end = OPEN);
        }
        keyed.retain(|event| event.entry.class == Class::Begin);
        keyed.iter_mut().for_each(|event| event.entry.class = Class::Slice);
        keyed.shrink_to_fit();
    }

    /// Puts slices that overlap under one id on one lane, so that they nest, and uses as few lanes as
    /// it can for each category.
    fn add_lanes(&mut self, mut slices: Vec<Keyed>) {
        slices
            .sort_unstable_by_key(|slice| (slice.key, slice.process, nesting_order(&slice.entry)));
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
                self.lanes.push(Lane {
                    process: process as usize,
                    name,
                    used_for,
                    ..Lane::default()
                });
            }
            lanes.push(Reverse((end, lane)));
            self.lanes[lane].entries.extend(slices[members].iter().map(|slice| slice.entry));
        }
    }

    pub(super) fn arrange(&mut self) {
        for lane in 0..self.lanes.len() {
            let mut entries = std::mem::take(&mut self.lanes[lane].entries);
            if entries.iter().any(|entry| matches!(entry.class, Class::Begin | Class::End)) {
                self.pair_on_thread(&mut entries);
            }
            entries.sort_unstable_by_key(nesting_order);
            self.lanes[lane].entries = entries;
        }
        let mut keyed = std::mem::take(&mut self.keyed);
        self.pair_by_id(&mut keyed);
        self.add_lanes(keyed);
    }
}
