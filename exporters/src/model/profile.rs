//! What has been read, apart from its events.

use super::{CallTree, Catalog, Health, LaunchPath, NamedSample};

/// The names, the call tree and the health of the recordings so far.
#[derive(Clone, Copy, Debug)]
pub struct Profile<'a> {
    /// The names.
    pub catalog: &'a Catalog,
    /// Present if it was asked for.
    pub tree: Option<&'a CallTree>,
    /// What is amiss.
    pub health: &'a Health,
    /// The samples, once their functions have been named.
    pub samples: &'a [NamedSample],
    /// GPU work by what launched it, once that has been worked out.
    pub launched: &'a [LaunchPath],
}
