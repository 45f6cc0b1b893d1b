//! Answers computed from the model.

mod align;
mod calls;
#[cfg(feature = "diff")]
pub mod diff;
mod distribution;
pub mod graph;
mod statistics;
mod summary;
pub(crate) mod tree;

pub use align::{Alignment, align};
pub(crate) use statistics::Magnitudes;
pub use statistics::Statistics;
pub use summary::{CounterSummary, Frames, RowSummary, Spread, Summary};

use crate::model::Heap;
