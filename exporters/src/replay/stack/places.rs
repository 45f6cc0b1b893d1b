//! Where the scopes of a batch are counted. The loop is compiled once with a call tree and once without.

use tickscope_core::{Nanos, SiteId};

use crate::model::{CallTree, Ending, PathId, RowIndex, SiteIndex};
use crate::replay::sites::Sites;

const RECENT_BITS: u32 = 9;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Place {
    pub(super) site: SiteIndex,
    pub(super) row: RowIndex,
    pub(super) path: PathId,
}

pub(super) trait Places {
    /// The place of a scope that begins under `parent`; `None` if its site is unknown or is a frame.
    fn find(&mut self, parent: PathId, id: SiteId) -> Option<Place>;
    /// Adds a finished scope to the tree.
    fn add(&mut self, path: PathId, duration: Nanos);
    fn add_many(&mut self, path: PathId, count: u64, total: Nanos);
}

pub(super) struct WithoutTree<'a>(pub(super) &'a Sites);

impl Places for WithoutTree<'_> {
    #[inline(always)]
    fn find(&mut self, _: PathId, id: SiteId) -> Option<Place> {
        let (site, row) = self.0.plain(id)?;
        Some(Place { site, row, path: PathId::ROOT })
    }

    #[inline(always)]
    fn add(&mut self, _: PathId, _: Nanos) {}

    fn add_many(&mut self, _: PathId, _: u64, _: Nanos) {}
}

/// A direct-mapped cache of places by parent and site id, which makes one lookup out of two that would have
/// to follow each other. No site has the id zero, so the key zero matches nothing.
#[derive(Debug)]
pub(super) struct Recent([(u64, Place); 1 << RECENT_BITS]);

impl Default for Recent {
    fn default() -> Self {
        Self([Default::default(); 1 << RECENT_BITS])
    }
}

pub(super) struct InTree<'a> {
    pub(super) sites: &'a Sites,
    pub(super) tree: &'a mut CallTree,
    pub(super) recent: &'a mut Recent,
}

#[cold]
fn look_up(sites: &Sites, tree: &mut CallTree, parent: PathId, id: SiteId) -> Option<Place> {
    let (site, row) = sites.plain(id)?;
    Some(Place { site, row, path: tree.enter(parent, row) })
}

impl Places for InTree<'_> {
    #[inline(always)]
    fn find(&mut self, parent: PathId, id: SiteId) -> Option<Place> {
        let key = parent.key_with(id.0);
        let hash = key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - RECENT_BITS);
        let slot = &mut self.recent.0[hash as usize];
        if slot.0 != key {
            *slot = (key, look_up(self.sites, self.tree, parent, id)?);
        }
        Some(slot.1)
    }

    #[inline(always)]
    fn add(&mut self, path: PathId, duration: Nanos) {
        self.tree.add(path, duration, Ending::Finished);
    }

    fn add_many(&mut self, path: PathId, count: u64, total: Nanos) {
        self.tree.add_finished(path, count, total);
    }
}
