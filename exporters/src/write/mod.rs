//! Output formats.

mod appender;
mod clock;
#[cfg(feature = "diff")]
pub mod diff;
#[cfg(feature = "gpu")]
pub mod gpu;
pub mod graph;
#[cfg(feature = "html")]
pub(crate) mod html;
pub(crate) mod json;
pub mod neighbours;
#[cfg_attr(not(feature = "parquet"), path = "no_parquet.rs")]
pub(crate) mod parquet;
mod plain;
pub(crate) mod pprof;
mod protobuf;
pub mod table;
pub mod timeline;
pub mod tree;
pub mod why;

pub(crate) use appender::Appender;
pub use clock::{Clock, short_count};
pub(crate) use plain::{columns, columns_of, wrap};
