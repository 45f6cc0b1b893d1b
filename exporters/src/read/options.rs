//! What some formats need to be told.

use std::path::PathBuf;

/// What the user says about an input.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// The table of operators for ProfInfer's traces.
    pub ops: Option<PathBuf>,
    /// The firmware that made a stream.
    pub elf: Option<PathBuf>,
    /// The rate of its clock, in hertz.
    pub clock_rate: Option<u64>,
}
