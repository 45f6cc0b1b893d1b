//! The report on GPUs: `gpu`, `gpu-md` and `gpu-json`.

mod json;
mod names;
mod page;
mod path;
mod report;
mod tables;

pub use report::Report;
pub(crate) use {json::path as path_json, names::Names, path::PathText};
#[cfg(feature = "html")]
pub(crate) use {page::Page, tables::Table};
