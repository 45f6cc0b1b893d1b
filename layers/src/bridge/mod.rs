//! Sources of events other than the program's own instruments.

#[cfg_attr(not(feature = "cuda"), path = "no_cuda.rs")]
pub mod cuda;
mod gpu_timing;
pub(crate) mod tracing;

pub use gpu_timing::GpuTiming;
