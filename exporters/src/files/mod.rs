//! Files on disk: those that outputs go to, and those that make up a recording.

pub mod capture;
pub mod output;
mod status;
pub mod streams;

pub use status::Status;
