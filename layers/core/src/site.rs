//! What the macros know of an instrumented place.

use crate::{Kind, Nanos};

/// How a site is named.
#[derive(Clone, Copy, Debug)]
pub enum Name {
    /// By the program.
    Given(&'static str),
    /// After a function. This is an item inside it, which returns its own `type_name`.
    Function(fn() -> &'static str),
    /// The same, for a function that `cargo tickscope` chose and the program's author did not.
    Automatic(fn() -> &'static str, Automatic),
}

/// When a site that `cargo tickscope` added gives way.
#[derive(Clone, Copy, Debug)]
pub struct Automatic {
    /// It is switched off if it is called so often that it slows the program down.
    pub may_be_throttled: bool,
    /// Its function has a `tracing` span, which takes its place if spans are recorded.
    pub has_span: bool,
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
