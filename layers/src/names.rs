//! Sites for names that are known only at run time.
//!
//! A site lives for ever, so their number and size are bounded: past either limit, new names share
//! one row for each kind.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};

use tickscope_core::bytes::prefix;
use tickscope_core::name::{FOLDED_DOMAIN, FOLDED_NAME};
use tickscope_core::{Name, SiteInfo};

use crate::os::{self, PerProcess};
use crate::registry::MAX_TEXT;
use crate::site::Site;
use crate::thread;

/// Holds for sites, and again for the domains and units that they share.
const MAX_NAMES: usize = 100_000;
const MAX_TEXT_BYTES: usize = 6 << 20;

#[derive(Default)]
struct Names {
    hasher: RandomState,
    /// By hash, so that a lookup needs no owned key. A collision moves on to the next number.
    sites: HashMap<u64, &'static Site>,
    shared: HashSet<&'static str>,
    text_bytes: usize,
}

impl Names {
    /// A copy of `text` that lasts, unless there are `count` already or too much text.
    fn keep(&mut self, text: &str, count: usize) -> Option<&'static str> {
        (count < MAX_NAMES && self.text_bytes + text.len() <= MAX_TEXT_BYTES).then(|| {
            self.text_bytes += text.len();
            &*text.to_owned().leak()
        })
    }

    fn shared(&mut self, text: &str) -> Option<&'static str> {
        let text = prefix(text, MAX_TEXT);
        let kept = self.shared.get(text).copied().or_else(|| self.keep(text, self.shared.len()))?;
        self.shared.insert(kept);
        Some(kept)
    }

    /// The site, or else the key to keep it under.
    fn find(&self, like: &SiteInfo, domain: &str, name: &str) -> Result<&'static Site, u64> {
        let mut key = self.hasher.hash_one((like.kind, like.file, like.line, domain, name));
        while let Some(site) = self.sites.get(&key) {
            let info = &site.info;
            let is_named = matches!(info.name, Name::Given(given) if given == name);
            let is_like = (info.kind, info.file, info.line, info.keys)
                == (like.kind, like.file, like.line, like.keys);
            if is_named && is_like && info.domain == Some(domain) {
                return Ok(site);
            }
            key = key.wrapping_add(1);
        }
        Err(key)
    }

    fn add(
        &mut self,
        key: u64,
        like: &SiteInfo,
        domain: &'static str,
        name: &'static str,
    ) -> &'static Site {
        let info = SiteInfo { name: Name::Given(name), domain: Some(domain), ..*like };
        self.sites.entry(key).or_insert(Box::leak(Box::new(Site::new(info))))
    }

    fn site(&mut self, like: &SiteInfo, domain: &str, name: &str) -> Option<&'static Site> {
        match self.find(like, domain, name) {
            Ok(site) => Some(site),
            Err(key) => {
                let (domain, name) = (self.shared(domain)?, self.keep(name, self.sites.len())?);
                Some(self.add(key, like, domain, name))
            }
        }
    }

    fn folded(&mut self, like: &SiteInfo) -> &'static Site {
        self.find(like, FOLDED_DOMAIN, FOLDED_NAME)
            .unwrap_or_else(|key| self.add(key, like, FOLDED_DOMAIN, FOLDED_NAME))
    }
}

fn with_names<R>(action: impl FnOnce(&mut Names) -> R) -> Option<R> {
    static NAMES: PerProcess<Names> = PerProcess::empty();
    // Names are made with profiling off too, and a forked child must not find the lock taken.
    os::call_in_forked_child();
    thread::own_work(|| NAMES.lock().map(|mut names| action(names.get_or_insert_default())))
}

/// A lasting copy of a domain or a unit; `None` past the limit.
pub(crate) fn shared_text(text: &str) -> Option<&'static str> {
    with_names(|names| names.shared(text))?
}

/// The site that is `like` another in all but its domain and name. No domain means past the limit.
pub(crate) fn site_named(like: &SiteInfo, domain: Option<&str>, name: &str) -> &'static Site {
    static UNUSABLE: Site = Site::new(crate::handles::template(tickscope_core::Kind::Scope, &[]));
    let name = prefix(name, MAX_TEXT);
    let named = |names: &mut Names| {
        domain
            .and_then(|domain| names.site(like, domain, name))
            .unwrap_or_else(|| names.folded(like))
    };
    with_names(named).unwrap_or(&UNUSABLE)
}
