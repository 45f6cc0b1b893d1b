//! One finding.

use tickscope_core::Nanos;

/// Something that cost time, with its evidence. Its texts hold the program's names as they are, unescaped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// One of an open list, such as `lock`.
    pub kind: &'static str,
    /// As `domain/name`; empty if it is of no row.
    pub row: String,
    /// The time at stake, summed over threads.
    pub cost: Nanos,
    /// What happened, in a sentence or two.
    pub text: String,
    /// What to try.
    pub advice: String,
    /// The file and the line to look at.
    pub source: Option<(String, u32)>,
    /// The function that it is about, if samples name one.
    pub function: Option<String>,
}
