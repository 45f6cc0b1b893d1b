//! Sites for names that are known only at run time.
//!
//! A site lives for ever, so their number and size are bounded: past a limit, new names share one row
//! for each kind. Nothing here locks or allocates, so a signal handler or an allocator may make a name.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::sync::atomic::{AtomicUsize, Ordering};

use once_cell::race::OnceRef;
use tickscope_core::bytes::prefix;
use tickscope_core::name::{FOLDED_DOMAIN, FOLDED_NAME};
use tickscope_core::{Kind, Name, SiteInfo};

use crate::platform::os::arena;
use crate::record::site::MAX_TEXT;
use crate::record::site::Site;
use crate::record::site::template;

/// The limit for sites, and again for the domains and units that they share.
const MAX_NAMES: usize = 100_000;
const MAX_TEXT_BYTES: usize = 6 << 20;

static TEXT_BYTES: AtomicUsize = AtomicUsize::new(0);
/// No name is added once the arena holds this much.
static MAX_ARENA_BYTES: AtomicUsize = AtomicUsize::new(32_000_000);
static SITES: HashTrie<Site> = HashTrie::new();
static SHARED_TEXTS: HashTrie<&'static str> = HashTrie::new();

/// A set that only grows. Each level takes two more bits of the hash.
struct HashTrie<T: 'static> {
    root: OnceRef<'static, Node<T>>,
    len: AtomicUsize,
}

struct Node<T: 'static> {
    value: T,
    children: [OnceRef<'static, Self>; 4],
}

impl<T> HashTrie<T> {
    const fn new() -> Self {
        Self { root: OnceRef::new(), len: AtomicUsize::new(0) }
    }

    /// The value that `matches`. If there is none, `make` is given the set's size and may add one.
    fn find_or_add(
        &self,
        key: impl Hash,
        matches: impl Fn(&T) -> bool,
        make: impl Fn(usize) -> Option<T>,
    ) -> Option<&'static T> {
        let mut hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(key);
        let (mut slot, mut made) = (&self.root, None);
        loop {
            if slot.get().is_none() && made.is_none() {
                let value = make(self.len.load(Ordering::Relaxed))?;
                made = Some(arena::keep(Node { value, children: Default::default() })?);
                self.len.fetch_add(1, Ordering::Relaxed);
            }
            // Another thread may fill the slot first, with this name or another.
            let node = made.map_or_else(|| slot.get(), |made| Some(slot.get_or_init(|| made)))?;
            if matches(&node.value) {
                return Some(&node.value);
            }
            (slot, hash) = (&node.children[hash as usize % 4], hash.rotate_right(2));
        }
    }
}

/// Changes how much memory names may take.
pub(crate) fn set_max_bytes(bytes: usize) {
    MAX_ARENA_BYTES.store(bytes, Ordering::Relaxed);
}

/// Copies `text` into the arena for a set that has `len` names; `None` if a limit has been reached.
fn keep(text: &str, len: usize) -> Option<&'static str> {
    let has_room = len < MAX_NAMES && arena::used() < MAX_ARENA_BYTES.load(Ordering::Relaxed);
    let add = |bytes| Some(bytes + text.len()).filter(|bytes| has_room && *bytes <= MAX_TEXT_BYTES);
    TEXT_BYTES.fetch_update(Ordering::Relaxed, Ordering::Relaxed, add).ok()?;
    arena::keep_text(text)
}

/// A lasting copy of a domain or a unit; `None` past the limit.
pub(crate) fn shared_text(text: &str) -> Option<&'static &'static str> {
    let text = prefix(text, MAX_TEXT);
    SHARED_TEXTS.find_or_add(text, |known| *known == text, |len| keep(text, len))
}

fn find_or_add_site(
    like: &SiteInfo,
    [domain, name]: [&str; 2],
    make: impl Fn(usize) -> Option<Site>,
) -> Option<&'static Site> {
    let matches = |Site { info, .. }: &Site| {
        matches!(info.name, Name::Given(given) if given == name)
            && info.domain == Some(domain)
            && (info.kind, info.file, info.line, info.keys)
                == (like.kind, like.file, like.line, like.keys)
    };
    SITES.find_or_add((like.kind, like.line, domain, name), matches, make)
}

/// The site with this domain and name, and everything else from `like`. A `domain` of `None` means that
/// the domain was past the limit, and gives the shared `folded` site.
pub(crate) fn site_named(like: &SiteInfo, domain: Option<&str>, name: &str) -> &'static Site {
    let name = prefix(name, MAX_TEXT);
    let named = |domain: &str| {
        find_or_add_site(like, [domain, name], |len| {
            let (name, domain) = (Name::Given(keep(name, len)?), Some(*shared_text(domain)?));
            Some(Site::named_at_run_time(SiteInfo { name, domain, ..*like }))
        })
    };
    domain.and_then(|domain| named(prefix(domain, MAX_TEXT))).unwrap_or_else(|| folded(like))
}

/// The one site that is shared by all names that came past a limit and are otherwise the same as `like`.
pub(crate) fn folded(like: &SiteInfo) -> &'static Site {
    const fn folded_site(like: SiteInfo) -> Site {
        Site::new(SiteInfo { name: Name::Given(FOLDED_NAME), domain: Some(FOLDED_DOMAIN), ..like })
    }
    static OUT_OF_MEMORY: Site = folded_site(template(Kind::Scope, &[]));
    find_or_add_site(like, [FOLDED_DOMAIN, FOLDED_NAME], |_| Some(folded_site(*like)))
        .unwrap_or(&OUT_OF_MEMORY)
}
