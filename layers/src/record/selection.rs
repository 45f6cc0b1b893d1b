//! Which sites record.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tickscope_core::Kind;
use tickscope_core::choices::Kinds;
use tickscope_core::filter::Filter;

/// A filter, a choice of kinds, and a pause. It may change while a recording runs.
#[derive(Clone, Debug)]
pub struct Selection {
    filter: String,
    /// Whether each rule of the filter has matched a site. Clones share it.
    has_matched: Arc<[AtomicBool]>,
    /// A list of [`Kinds`].
    pub kinds: String,
    /// Whether no site records for now.
    pub is_paused: bool,
}

impl Selection {
    /// Selects by a [`Filter`] and a list of [`Kinds`].
    pub fn new(filter: &str, kinds: &str, is_paused: bool) -> Self {
        let has_matched = Filter(filter).rules().map(|_| AtomicBool::new(false)).collect();
        Self { filter: filter.to_owned(), has_matched, kinds: kinds.to_owned(), is_paused }
    }

    /// The filter's rules that no site has matched so far.
    pub fn unmatched_rules(&self) -> impl Iterator<Item = &str> {
        let rules = Filter(&self.filter).rules().zip(&*self.has_matched);
        rules.filter(|(_, has_matched)| !has_matched.load(Ordering::Relaxed)).map(|(rule, _)| rule)
    }

    /// Whether any site of this kind and domain might be kept.
    #[cfg(feature = "cuda")]
    pub(crate) fn may_keep(&self, kind: Kind, domain: &str) -> bool {
        !self.is_paused
            && Kinds(&self.kinds).keeps(kind)
            && Filter(&self.filter).may_keep_some_of(domain)
    }

    pub(crate) fn keeps(&self, kind: Kind, domain: &str, name: &str) -> bool {
        for (rule, has_matched) in Filter(&self.filter).rules().zip(&*self.has_matched) {
            if !has_matched.load(Ordering::Relaxed) && Filter::applies(rule, domain, name) {
                has_matched.store(true, Ordering::Relaxed);
            }
        }
        !self.is_paused
            && Kinds(&self.kinds).keeps(kind)
            && Filter(&self.filter).keeps(domain, name)
    }
}
