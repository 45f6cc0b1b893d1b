//! The reading side of tickscope: [`read`] turns files into the events of [`model`], which
//! [`analysis`] sums up and [`write`](mod@write) writes out. [`Export`] joins them.
//!
//! This crate is an internal part of `tickscope` and its command-line program.

pub mod analysis;
mod checkpoint;
pub mod command;
mod export;
pub mod flight;
pub mod model;
pub mod output;
pub mod quantity;
pub mod read;
pub mod report;
pub mod write;

pub use export::{Destination, Export, ExportOptions, Exported, Status};
pub use tickscope_core::Nanos;
pub use tickscope_core::choices::{Order, SortKey, TableFormat};
pub use tickscope_core::filter::Filter;
