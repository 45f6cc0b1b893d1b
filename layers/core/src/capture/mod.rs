//! The capture file: [`SIGNATURE`], a 4-byte little-endian [`VERSION`], then [`block`]s.
//!
//! The file is only ever appended to. Its first block describes the process. After that the
//! collector writes in rounds: new definitions, a clock pair, the events published since the last
//! round, the losses if they changed, and how far the recording is settled. A reader ignores bytes
//! after the fields that it knows in any block or definition, so fields can be added.
//!
//! Several captures may follow each other in one file, earliest first.
//!
//! A checkpoint may take the place of the earliest rounds. While a flight recording runs, its capture
//! has only its first block, and the rest is in up to [`PARTS`] files beside it. Each of those is a
//! capture that starts with a checkpoint of all before it.

pub mod block;
mod definition;
mod facts;
pub mod load;
pub mod observation;
pub mod run;
mod span_ids;
pub mod stack;

pub use definition::{Definition, Keys, SiteDefinition, TrackDefinition};
pub use facts::{ClockPair, Context, Losses, Process, Remark, Timebase};
pub use span_ids::SpanIds;

/// Starts every capture. The first and last bytes show up a transfer in text mode.
pub const SIGNATURE: [u8; 8] = *b"\x89TICKS\r\n";
/// The version of the format that this crate writes. Version 1 is the same without the short records of a
/// [`run`], and so is read in the same way.
pub const VERSION: u32 = 2;
/// Length of the signature and the version.
pub const PREAMBLE_LEN: usize = SIGNATURE.len() + 4;
/// Added to a capture's file name to name its pool, which also gets a leading dot. Without the dot, the
/// name is that of a note which says where the pool is.
pub const POOL_SUFFIX: &str = ".pool";
/// Added to a capture's file name, with a part's number modulo [`PARTS`], to name that part.
pub const PART_SUFFIX: &str = ".part";
/// How many parts a flight recording keeps.
pub const PARTS: usize = 4;
