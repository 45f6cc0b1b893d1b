//! Input formats. A file is known by its content, never by its name.
//!
//! A profiled program reads only its own capture, so all else needs the feature `inputs`.

mod capture;
mod error;

#[cfg(feature = "inputs")]
mod align;
#[cfg(feature = "inputs")]
mod chrome;
#[cfg(feature = "inputs")]
mod detect;
#[cfg(feature = "inputs")]
mod firmware;
#[cfg(feature = "inputs")]
mod gzip;
#[cfg(feature = "inputs")]
mod input;
#[cfg(feature = "inputs")]
mod options;
#[cfg(feature = "inputs")]
mod perfetto;
#[cfg(feature = "inputs")]
mod profinfer;
#[cfg(feature = "inputs")]
mod text;
#[cfg(feature = "inputs")]
pub mod transcode;
#[cfg(feature = "inputs")]
mod unsupported;

pub use capture::{CaptureReader, InputEnd, LiveReader, READ_SIZE};
pub use error::ReadError;
#[cfg(feature = "inputs")]
pub use {
    align::{Alignment, align},
    capture::follow,
    firmware::{LiveStream, Piece, is_dump},
    input::Input,
    options::ReadOptions,
};
