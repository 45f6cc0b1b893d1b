//! Findings: what made a program slow, ranked by the time at stake.
//!
//! Each rule looks for one kind. They run from the most specific to the least, and claim the time that they
//! explain, so that one stretch of time gives one finding.

mod case;
mod cpu;
mod explain;
mod fields;
mod finding;
mod firmware;
#[cfg(feature = "gpu")]
mod gpu;
mod polls;
mod rank;
mod sources;
mod stuck;
mod waits;

pub use explain::{ExplainedCall, Explanation, call_in_parts, explain, in_parts};
pub use finding::Finding;
pub use rank::findings;
pub use sources::{note_if_unobserved, notes_on_sources};
