//! The reconstruction of one channel. `kernels.cu` takes the same steps.

pub mod amplitude;
pub mod linear;
mod nnls;
mod shape;
pub mod time;
