//! The reading side of tickscope. [`read`] and [`replay`] turn files into the events of [`model`],
//! [`analysis`] sums them up, and [`write`](mod@write) writes them out. [`output`] joins these.
//!
//! This crate is an internal part of `tickscope` and its command-line program.

#[cfg(feature = "outputs")]
pub mod analysis;
#[cfg(feature = "outputs")]
pub mod checkpoint;
pub mod command;
pub mod files;
#[cfg(feature = "outputs")]
pub mod model;
pub mod output;
#[cfg(feature = "outputs")]
pub mod read;
#[cfg(feature = "outputs")]
pub mod replay;
pub mod sort;
pub mod text;
#[cfg(feature = "outputs")]
pub mod write;

pub use files::Status;
pub use output::Destination;
#[cfg(feature = "outputs")]
pub use output::{Export, ExportOptions, Exported};
pub use tickscope_core::choices::{Order, SortKey, TableFormat};
pub use tickscope_core::filter::Filter;
pub use tickscope_core::{Kind, Nanos};
