//! What the macros and the public handles call.

pub mod future;
pub mod handles;
pub mod operator;
pub mod parent;
#[cfg_attr(not(all(feature = "perf-events", target_os = "linux")), path = "no_perf.rs")]
pub(crate) mod perf;
pub mod scope;
