//! Statistics as a table, in each format.

mod columns;
pub(crate) mod csv;
mod firmware;
pub(crate) mod json;
pub(crate) mod markdown;
pub(crate) mod mxnet;
mod notes;
pub(crate) mod nvprof;
pub(crate) mod prometheus;
mod sections;
pub(crate) mod text;

#[cfg(feature = "html")]
pub(crate) use {
    columns::{Part, shown_in},
    notes::{notes, remarks},
    sections::{Section, sections},
};
pub(crate) use {markdown::escaped as markdown_text, sections::heading};
