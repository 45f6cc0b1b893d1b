//! Why a launch failed.

use std::time::Duration;
use std::{error, fmt};

/// The exit code of firmware whose outputs were not the expected ones.
pub(crate) const MISMATCH: i32 = 18;

/// What was wrong with a launch, or with its log.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Failure {
    /// It was ended after this long.
    Timeout(Duration),
    /// It was ended for printing more than this many bytes.
    Flood(usize),
    /// It was ended because the runner was told to stop.
    Interrupted,
    /// The firmware reported an exception or a panic, in these words.
    Trap(String),
    /// The simulator failed, in these words.
    Simulator(String),
    /// The firmware ended with this code, which is not zero.
    Exit(i32),
    /// The log lacks this line.
    MissingMarker(&'static str),
    /// The log has no metrics between its markers.
    NoMetrics,
    /// A line of the protocol, with its number, whose value is no number.
    Malformed(usize, String),
}

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Timeout(limit) => write!(
                out,
                "timed out: still running after {limit:?}, and ended; if it is only slow, raise --timeout"
            ),
            Self::Flood(limit) => write!(out, "ended for printing more than {} MiB", limit >> 20),
            Self::Interrupted => write!(out, "interrupted"),
            Self::Trap(words) => write!(out, "the firmware trapped: {words}"),
            Self::Simulator(words) => write!(out, "the simulator failed: {words}"),
            Self::Exit(code) => {
                let meaning = match *code {
                    -1 => " (a trap)",
                    16 => " (an error in the model's interface)",
                    17 => " (an invalid size)",
                    MISMATCH => " (its outputs are not the expected ones)",
                    _ => "",
                };
                write!(out, "the firmware exited with code {code}{meaning}")
            }
            Self::MissingMarker(marker) => {
                write!(out, "the marker `{marker}` is missing from the log")
            }
            Self::NoMetrics => write!(out, "the log has no metrics, such as `# Total Cycles: 123`"),
            Self::Malformed(number, line) => write!(
                out,
                "line {number} of the log does not end in a number such as 1234 or 1.5e6: {line}"
            ),
        }
    }
}

impl error::Error for Failure {}
