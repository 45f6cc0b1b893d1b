//! CSV files of channels and their fits.

pub mod channels;
pub mod read;
pub mod write;
