//! Answers computed from the model.

#[cfg(feature = "diff")]
pub mod diff;
mod distribution;
pub mod graph;
mod moments;
mod row;
mod statistics;
mod summary;
pub(crate) mod tree;

pub use moments::CounterSummary;
pub use row::{FrameRate, RowSummary, Spread};
pub(crate) use statistics::Magnitudes;
pub use statistics::Statistics;
pub use summary::Summary;
