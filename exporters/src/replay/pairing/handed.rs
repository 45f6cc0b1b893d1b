//! Parents that one thread hands to another, as paths of the call tree and as ids of calls.

use tickscope_core::record::ParentId;

use crate::model::PathId;
use crate::replay::model::AnyModel;
use crate::replay::parents::Parents;
use crate::replay::stack::Stack;

#[derive(Debug, Default)]
pub(super) struct HandedParents {
    /// For a model with a tree.
    pub(super) paths: Parents<PathId>,
    /// For a model that numbers its calls.
    calls: Parents<u64>,
}

impl HandedParents {
    /// Makes `id` stand for what is innermost on `stack`.
    pub(super) fn add(&mut self, id: ParentId, stack: &mut Stack, model: &AnyModel<'_>) {
        if model.tree.is_some() {
            self.paths.add(id, stack.current_path());
        }
        if model.numbers_calls() {
            self.calls.add(id, stack.current_call());
        }
    }

    /// Makes `id` the parent of what begins on `stack` from now on.
    pub(super) fn adopt(&self, id: ParentId, stack: &mut Stack, model: &mut AnyModel<'_>) {
        if let Some(tree) = &mut model.tree {
            stack.adopt(self.paths.place(id), tree);
        }
        if model.numbers_calls() {
            stack.carry(self.calls.place(id));
        }
    }

    /// Undoes the latest [`Self::adopt`] on `stack`.
    pub(super) fn end_adoption(stack: &mut Stack, model: &mut AnyModel<'_>) {
        stack.end_carrying();
        model.tree.iter_mut().for_each(|tree| stack.end_adoption(tree));
    }
}
