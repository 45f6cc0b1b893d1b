//! What a file's text tells of its functions and its modules.

use std::ops::RangeInclusive;

use super::trivial::Weight;

/// A function that has a body.
#[derive(Clone, Debug)]
pub struct Function {
    /// Its path within the file, as `module::Type::function`.
    pub name: String,
    /// The byte at which an attribute can be added, after those that it has.
    pub attribute_place: usize,
    /// The byte at which a first statement can be added, unless it is written inside a macro.
    pub statement_place: Option<usize>,
    /// Whether it is `const`, and so cannot read a clock.
    pub is_const: bool,
    /// Whether it is in an inline module that has a `cfg`.
    pub is_in_cfg_module: bool,
    /// The lines on which an error may be due to the attribute.
    pub(crate) lines: RangeInclusive<usize>,
    pub(crate) is_async: bool,
    pub(crate) is_test: bool,
    pub(super) weight: Weight,
    /// Known once all of its crate has been read.
    pub(crate) is_trivial: bool,
    /// Whether it seems to have `#[profile]`, or a scope of its own name.
    pub(crate) has_site: bool,
    /// Whether it seems to have `#[instrument]`, or a span of its own name.
    pub(crate) has_span: bool,
}

impl Function {
    pub(super) fn new(name: String, attribute_place: usize, lines: RangeInclusive<usize>) -> Self {
        Self {
            name,
            attribute_place,
            lines,
            statement_place: None,
            is_const: false,
            is_in_cfg_module: false,
            is_async: false,
            is_test: false,
            weight: Weight::Heavy,
            is_trivial: false,
            has_site: false,
            has_span: false,
        }
    }
}

/// A `mod name;`.
#[derive(Debug)]
pub(super) struct Module {
    /// Its path within the file.
    pub(super) path: String,
    pub(super) name: String,
    /// The folder of each inline module that it is in.
    pub(super) folders: Vec<String>,
    /// What `#[path]` may say. There can be one for each target.
    pub(super) files: Vec<String>,
}
