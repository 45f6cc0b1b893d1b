//! Answers computed from the model.

#[cfg(feature = "diff")]
pub mod diff;
mod distribution;
pub mod graph;
mod lengths;
mod moments;
mod row;
mod slowest;
mod statistics;
mod summary;
mod totals;
pub(crate) mod tree;

pub use moments::CounterSummary;
pub use row::{FrameRate, GroupSummary, PollTimes, RowSummary, Spread};
pub use slowest::SlowCall;
pub(crate) use statistics::Magnitudes;
pub use statistics::Statistics;
pub use summary::{Detail, Summary};
