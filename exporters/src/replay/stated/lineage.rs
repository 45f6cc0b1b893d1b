//! The ids and the parents of stated calls, from how their slices nest.

use rustc_hash::FxHashMap;
use tickscope_core::Nanos;

use super::nest::descend;
use crate::model::{Lineage, Point, RowIndex};
use crate::replay::model::AnyModel;

/// What a nested slice stands for.
#[derive(Clone, Copy)]
pub(super) enum Role {
    Call,
    /// A poll or a piece of the call that has this row and this start.
    PartOf(RowIndex, Nanos),
    /// A stretch of an unknown call. What is inside it goes to the call around it.
    OnlyDrawn,
}

#[derive(Default)]
pub(super) struct Lineages {
    /// Those of the nested slices to come.
    nested: std::vec::IntoIter<Lineage>,
    /// Those of the calls that are drawn in parts.
    by_start: FxHashMap<(RowIndex, Nanos), Lineage>,
    /// That of the latest nested slice.
    pub(super) latest: Lineage,
}

impl Lineages {
    pub(super) fn of(slices: &[(Point, Nanos, Role)], model: &mut AnyModel<'_>) -> Self {
        let (mut nested, mut by_start) =
            (vec![Lineage::default(); slices.len()], FxHashMap::default());
        let visit = |place: usize, outer: Option<u64>| {
            let ((Point { track, time }, _, role), parent) = (slices[place], outer.unwrap_or(0));
            nested[place] = match role {
                Role::Call => Lineage { parent, ..model.root_on(track) },
                Role::PartOf(row, start) => {
                    let whole =
                        by_start.entry((row, start)).or_insert_with(|| model.root_on(track));
                    if time == start {
                        *whole = Lineage { track: Some(track), parent, ..*whole };
                    }
                    *whole
                }
                Role::OnlyDrawn => return parent,
            };
            nested[place].id
        };
        descend(slices, |&(start, duration, _)| (start, duration), visit);
        Self { nested: nested.into_iter(), by_start, latest: Lineage::default() }
    }

    /// Moves on to the next nested slice.
    pub(super) fn advance(&mut self) {
        self.latest = self.nested.next().unwrap_or_default();
    }

    /// That of a call which is no nested slice, if it has any parts.
    pub(super) fn of_parts(&mut self, row: RowIndex, start: Nanos) -> Option<Lineage> {
        self.by_start.remove(&(row, start))
    }
}
