//! Sites for names that are known only at run time.
//!
//! A site lives for ever, so their number and size are bounded: past either limit, new names share
//! one site for each kind.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use tickscope_core::{Name, SiteInfo};

use crate::os::PerProcess;
use crate::site::Site;

const MAX_NAMES: usize = 100_000;
const MAX_TEXT_BYTES: usize = 16 << 20;
const FOLDED_DOMAIN: &str = "tickscope";
const FOLDED_NAME: &str = "(names past the limit)";

#[derive(Default)]
struct Names {
    hasher: RandomState,
    /// By hash, so that a lookup needs no owned key. A collision moves on to the next number.
    sites: HashMap<u64, &'static Site>,
    text_bytes: usize,
}

static NAMES: PerProcess<Names> = PerProcess::empty();

impl Names {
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

    fn add(&mut self, key: u64, like: &SiteInfo, domain: &str, name: &str) -> &'static Site {
        self.text_bytes += domain.len() + name.len();
        let (domain, name) = [domain, name].concat().leak().split_at(domain.len());
        let info = SiteInfo { name: Name::Given(name), domain: Some(domain), ..*like };
        self.sites.entry(key).or_insert(Box::leak(Box::new(Site::new(info))))
    }
}

/// The site that is `like` another in all but its domain and name.
pub(crate) fn site_named(like: &SiteInfo, domain: &str, name: &str) -> Option<&'static Site> {
    let mut names = NAMES.lock()?;
    let names = names.get_or_insert_default();
    let has_room = names.sites.len() < MAX_NAMES
        && names.text_bytes + domain.len() + name.len() <= MAX_TEXT_BYTES;
    Some(match names.find(like, domain, name) {
        Ok(site) => site,
        Err(key) if has_room => names.add(key, like, domain, name),
        Err(_) => names
            .find(like, FOLDED_DOMAIN, FOLDED_NAME)
            .unwrap_or_else(|key| names.add(key, like, FOLDED_DOMAIN, FOLDED_NAME)),
    })
}
