//! From the ids in a capture to the sites of the catalog.

use tickscope_core::capture::{Keys, SiteDefinition};
use tickscope_core::{Kind, Nanos, SiteId};

use crate::model::{Catalog, RowIndex, SiteIndex};

/// A site that the reader makes up.
pub(crate) fn made_up_site(id: SiteId, kind: Kind) -> SiteDefinition<'static> {
    let (keys, budget) = (Keys::default(), Nanos::ZERO);
    SiteDefinition { id, kind, domain: "", name: "", origin: "", file: "", line: 0, keys, budget }
}

/// A site, with what the loop over scopes needs of it. Here that is closer together than in the catalog.
#[derive(Clone, Copy, Debug)]
struct Known {
    site: SiteIndex,
    row: RowIndex,
    is_frame: bool,
}

/// The catalog's site for each id.
#[derive(Debug, Default)]
pub(crate) struct Sites(Vec<Option<Known>>);

impl Sites {
    pub(crate) fn define(
        &mut self,
        definition: &SiteDefinition<'_>,
        catalog: &mut Catalog,
    ) -> SiteIndex {
        let position = definition.id.0.min(SiteId::MAX.0) as usize;
        if self.0.len() <= position {
            self.0.resize(position + 1, None);
        }
        let define = || {
            let site = catalog.define_site(definition);
            Known { site, row: catalog[site].row, is_frame: catalog[site].kind == Kind::Frame }
        };
        self.0[position].get_or_insert_with(define).site
    }

    /// The site and the row of `id`, if it is defined and is no frame.
    #[inline(always)]
    pub(super) fn plain(&self, id: SiteId) -> Option<(SiteIndex, RowIndex)> {
        match self.0.get(id.0 as usize) {
            Some(&Some(Known { site, row, is_frame: false })) => Some((site, row)),
            _ => None,
        }
    }

    #[inline]
    pub(crate) fn get(&mut self, id: SiteId, catalog: &mut Catalog) -> SiteIndex {
        match self.0.get(id.0 as usize) {
            Some(Some(known)) => known.site,
            _ => self.stand_in(id, catalog),
        }
    }

    /// For a site whose definition was in a damaged block.
    #[cold]
    fn stand_in(&mut self, id: SiteId, catalog: &mut Catalog) -> SiteIndex {
        let definition = SiteDefinition {
            domain: "(unknown)",
            name: &format!("site {}", id.0),
            ..made_up_site(id, Kind::Scope)
        };
        self.define(&definition, catalog)
    }
}
