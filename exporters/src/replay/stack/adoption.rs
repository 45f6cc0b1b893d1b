//! Where in the call tree a stack's entries are listed, if that is not simply under each other.

use tickscope_core::Nanos;

use super::{Adoption, MAX_ADOPTIONS, Stack};
use crate::model::{CallTree, Corrections, GroupIndex, PathId};

impl Stack {
    /// Lists what begins from now on under `parent`.
    pub(in crate::replay) fn adopt(&mut self, parent: Option<PathId>, tree: &mut CallTree) {
        tree.orphans += u64::from(parent.is_none());
        let path = parent.map_or(self.current_path(), |parent| tree.adopted_by(parent));
        let children_before = self.open.last().map_or(Nanos::ZERO, |open| open.children);
        if self.adoptions.len() < MAX_ADOPTIONS {
            self.adoptions.push(Adoption { depth: self.open.len(), path, children_before });
        }
    }

    /// Undoes the latest [`Self::adopt`].
    pub(in crate::replay) fn end_adoption(&mut self, tree: &mut CallTree) {
        let Some(Adoption { depth, path, children_before }) = self.adoptions.pop() else { return };
        let Some(around) = self.open.get(depth.wrapping_sub(1)) else { return };
        // An adoption around this one, at the same depth, accounts for both.
        if path != around.path && self.adoptions.last().is_none_or(|outer| outer.depth != depth) {
            let listed_elsewhere = around.children.minus(children_before);
            tree.correct(around.path, Corrections { listed_elsewhere, ..Corrections::default() });
        }
    }

    /// Lists the innermost entry, which has just begun, under `parent`.
    pub(in crate::replay) fn list_under(&mut self, parent: PathId, tree: &mut CallTree) {
        let Some((open, outside)) = self.open.split_last_mut() else { return };
        let adopted = tree.adopted_by(parent);
        open.path = tree.enter(adopted, open.row);
        let is_accounted = self.adoptions.last().is_some_and(|last| last.depth == outside.len());
        if let Some(around) = outside.last().filter(|_| !is_accounted) {
            open.rare().displaced = Some(around.path);
        }
    }

    /// Gives the innermost entry its group. It stays where it is in the tree if it has had children.
    pub(in crate::replay) fn group_innermost(
        &mut self,
        group: Option<GroupIndex>,
        tree: &mut Option<CallTree>,
    ) {
        let Some(open) = self.open.last_mut() else { return };
        if open.is_call() {
            open.rare().group = group;
        }
        if let Some(tree) = tree.as_mut().filter(|_| open.children == Nanos::ZERO) {
            open.path = tree.for_group(open.path, group);
        }
    }
}
