//! The thread that turns the pool into a capture.

mod collector;
mod own_thread;

pub use collector::CaptureSink;
pub(crate) use collector::{Collector, push_block};
pub use own_thread::spawn_own_thread;
