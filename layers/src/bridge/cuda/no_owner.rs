//! What stands in for cudarc's types without it. Every stream is then raw, and kept alive by the program.

use std::sync::Arc;

/// There is never one.
#[derive(Debug)]
pub enum CudaStream {}
pub(super) type Context = CudaStream;

pub(super) fn context_of(stream: &CudaStream) -> Arc<Context> {
    match *stream {}
}
