//! Answers computed from the model.

mod distribution;
mod statistics;
mod summary;

pub use statistics::Statistics;
pub use summary::{CounterSummary, RowSummary, SortKey, Summary};
