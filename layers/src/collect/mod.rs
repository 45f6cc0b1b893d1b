//! The thread that turns the pool into a capture.

mod collector;
mod own_thread;
mod throttle;

pub use collector::CaptureSink;
pub(crate) use collector::{Blocks, Collector};
pub use own_thread::spawn_own_thread;
pub(crate) use throttle::Throttle;
