//! The encodings that tickscope's recorder writes and its readers read.
//!
//! Nothing but `session` allocates or needs `std`. This crate is an internal part of `tickscope`, which is
//! the crate to depend on.

#![no_std]

pub mod bytes;
pub mod capture;
pub mod choices;
pub mod filter;
pub mod firmware;
pub mod gpu;
pub mod name;
pub mod operator;
pub mod pool;
pub mod record;
#[cfg(any(unix, windows))]
pub mod session;
mod site;
mod units;
pub mod value;

pub use site::{Automatic, Name, SiteInfo};
pub use units::{CallId, Kind, Nanos, SiteId, SpanId, Ticks, TrackId};
