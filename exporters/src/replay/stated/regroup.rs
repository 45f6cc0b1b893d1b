//! The totals of groups other than those that a trace was written with. A call inside another of its
//! group counts once, and which calls share a group is known only now.

use rustc_hash::FxHashMap;
use tickscope_core::{Kind, Nanos};

use crate::model::{Call, Ending, GroupIndex, RowIndex, TrackIndex};
use crate::replay::stack::SEARCH_DEPTH;

/// A future or a span that others of its row ran inside.
#[derive(Clone, Copy, Debug)]
pub(super) struct Outer {
    pub(super) group: Option<GroupIndex>,
    pub(super) is_finished: bool,
    /// The start of the one that it ran inside in turn.
    pub(super) inside: Option<Nanos>,
}

#[derive(Debug, Default)]
pub(super) struct Regrouping {
    /// By their rows and their starts; `None` until they have been found.
    pub(super) outers: FxHashMap<(RowIndex, Nanos), Option<Outer>>,
    /// The start and the duration of each scope that no later one of its group has held.
    ended: FxHashMap<(TrackIndex, GroupIndex), Vec<(Nanos, Nanos)>>,
}

impl Regrouping {
    /// The calls of its group that `call` ran inside, given the start of the nearest one of its row.
    pub(super) fn around(&self, call: &Call<'_>, start: Nanos) -> impl Iterator<Item = Outer> {
        let (row, group) = (call.row, call.group);
        let at = move |start| *self.outers.get(&(row, start))?;
        let chain = std::iter::successors(at(start), move |outer| at(outer.inside?));
        chain.take(SEARCH_DEPTH).filter(move |outer| outer.group == group)
    }

    /// What `call` adds to its group's total. It ran `inside` the future or the span that began then.
    /// One with no track has no slice, and `in_group` is what [`Self::add_scope`] gave for its first piece.
    pub(super) fn total(
        &mut self,
        call: &Call<'_>,
        kind: Kind,
        (track, in_group): (Option<TrackIndex>, Nanos),
        inside: Option<Nanos>,
    ) -> Nanos {
        if call.ending == Ending::Unfinished {
            return Nanos::ZERO;
        }
        if let Some(start) = inside {
            let is_covered = self.around(call, start).any(|outer| outer.is_finished);
            return if is_covered { Nanos::ZERO } else { call.duration };
        }
        let Some(group) = call.group.filter(|_| kind != Kind::Gpu) else { return call.total };
        let Some(track) = track else {
            // The row's own recursion is the most that its group can have.
            return call.duration.minus(in_group).max(call.total);
        };
        if call.polling.is_some() || self.outers.contains_key(&(call.row, call.start)) {
            return call.duration;
        }
        // A total that is the whole duration shows that the row has nothing inside.
        let may_hold = call.total < call.duration;
        call.duration.minus(self.add_scope((track, group), (call.start, call.duration), may_hold))
    }

    /// Takes a scope or a piece of an operator, and gives the time in those of its group inside it.
    pub(super) fn add_scope(
        &mut self,
        key: (TrackIndex, GroupIndex),
        (start, duration): (Nanos, Nanos),
        may_hold: bool,
    ) -> Nanos {
        let (ended, mut inside) = (self.ended.entry(key).or_default(), Nanos::ZERO);
        while let Some((_, inner)) = ended.pop_if(|inner| may_hold && inner.0 >= start) {
            inside += inner;
        }
        ended.push((start, duration));
        inside
    }
}
