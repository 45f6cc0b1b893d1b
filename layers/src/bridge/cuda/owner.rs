//! What keeps a stream and its context alive: cudarc's reference counts.

use std::sync::Arc;

pub use cudarc::driver::CudaStream;
pub(super) type Context = cudarc::driver::CudaContext;

pub(super) fn context_of(stream: &CudaStream) -> Arc<Context> {
    Arc::clone(stream.context())
}
