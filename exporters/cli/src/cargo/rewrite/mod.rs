//! Finding the functions of a crate in its text, and putting an attribute on them. No line moves.

mod cfg;
mod choice;
mod facts;
mod macros;
mod scan;
mod sources;
#[cfg(test)]
mod tests;
mod text;
mod trivial;

pub use cfg::Cfg;
pub(crate) use choice::{ATTRIBUTES, Rules, Verdict};
pub use facts::Function;
pub use scan::Scan;
pub(crate) use sources::{Sources, normalised};
pub use text::with_insertions;
