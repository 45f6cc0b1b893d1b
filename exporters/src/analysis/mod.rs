//! Answers computed from the model.

mod causes;
#[cfg(feature = "diff")]
pub mod diff;
mod distribution;
#[cfg(feature = "inputs")]
pub mod edges;
#[cfg_attr(not(feature = "gpu"), path = "no_gpu.rs")]
pub mod gpu;
pub mod graph;
pub(crate) mod histograms;
mod lengths;
mod load;
mod moments;
mod row;
mod slowest;
mod statistics;
mod summary;
#[cfg_attr(not(feature = "symbols"), path = "no_symbols.rs")]
mod symbols;
mod totals;
pub(crate) mod tree;
pub(crate) mod twigs;
pub mod why;

pub use causes::{BlockedIn, Causes, Function, RowCauses, Split};
pub use load::LoadLine;
pub use moments::CounterSummary;
pub use row::{FrameRate, GroupSummary, Net, PollTimes, RowSummary, Spread};
pub use slowest::SlowCall;
pub(crate) use statistics::Magnitudes;
pub use statistics::Statistics;
pub use summary::{Detail, Summary};
