//! What the macros know of an instrumented place.

use crate::{Kind, Nanos};

/// How a site is named.
#[derive(Clone, Copy, Debug)]
pub enum Name {
    /// By the program.
    Given(&'static str),
    /// After a function. This is an item inside it, which returns its own `type_name`.
    Function(fn() -> &'static str),
}

/// What is known of a site when the program is compiled.
#[derive(Clone, Copy, Debug)]
pub struct SiteInfo {
    /// What it records.
    pub kind: Kind,
    /// Its name.
    pub name: Name,
    /// Its domain, if that is not its crate.
    pub domain: Option<&'static str>,
    /// Its `module_path!()`.
    pub module: &'static str,
    /// Its `file!()`.
    pub file: &'static str,
    /// Its `line!()`.
    pub line: u32,
    /// The names of its fields.
    pub keys: &'static [&'static str],
    /// How long a call may take, or zero.
    pub budget: Nanos,
}

impl SiteInfo {
    /// The group that it is listed under.
    pub fn domain(&self) -> &'static str {
        self.domain.unwrap_or_else(|| crate::name::crate_of(self.module))
    }
}
