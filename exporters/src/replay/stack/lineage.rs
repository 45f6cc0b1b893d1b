//! The ids and the parents of a stack's entries, for a model that numbers its calls.

use super::{MAX_ADOPTIONS, Open, Stack};

impl Stack {
    /// The parent of what would begin inside the outermost `depth`.
    fn call_inside(&self, depth: usize) -> u64 {
        match self.carried.iter().rfind(|(began_at, _)| *began_at <= depth) {
            Some(&(began_at, parent)) if began_at == depth => parent,
            _ => self.open[..depth].last().map_or(0, |open| open.id),
        }
    }

    /// The parent of what would begin now; zero if there is none.
    pub(in crate::replay) fn current_call(&self) -> u64 {
        self.call_inside(self.open.len())
    }

    /// Gives its call's id to the entry that has just begun, and returns the call that it began in.
    pub(in crate::replay) fn number_innermost(&mut self, id: u64) -> u64 {
        let parent = self.call_inside(self.open.len().saturating_sub(1));
        self.open.last_mut().into_iter().for_each(|open| (open.id, open.parent) = (id, parent));
        parent
    }

    /// Numbers what a checkpoint left open.
    pub(in crate::replay) fn number_all(&mut self, id_of: &mut dyn FnMut(&Open) -> u64) {
        let mut parent = 0;
        for open in &mut self.open {
            open.id = id_of(open);
            open.parent = std::mem::replace(&mut parent, open.id);
        }
        self.parked.values_mut().for_each(|open| open.id = id_of(open));
    }

    /// Makes `parent`, if it is known, that of what begins from now on.
    pub(in crate::replay) fn carry(&mut self, parent: Option<u64>) {
        if self.carried.len() < MAX_ADOPTIONS {
            self.carried.push((self.open.len(), parent.unwrap_or(self.current_call())));
        }
    }

    /// Undoes the latest [`Self::carry`].
    pub(in crate::replay) fn end_carrying(&mut self) {
        self.carried.pop();
    }
}
