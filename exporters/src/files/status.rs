//! The result of writing an output.

use std::io;

/// What became of an output.
#[derive(Debug)]
pub enum Status {
    /// It is complete.
    Written,
    /// It is a complete Chrome trace of this many bytes, before any compression.
    Trace(u64),
    /// It is a valid Chrome trace that stops at the size limit.
    Capped,
    /// It could not be written.
    Failed(io::Error),
}
