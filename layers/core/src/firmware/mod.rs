//! Recording on a microcontroller: **site → ring → frame**.
//!
//! A [`site`] is described only in the ELF. Its events go into a [`Ring`] of fixed-size slots, which
//! is quick, and draining packs the slots into [`wire`] frames, which are small.

mod build;
mod cell;
pub mod dump;
mod numbers;
mod outbox;
mod paired;
pub mod payload;
mod platform;
mod ring;
mod rolled;
mod scratch;
pub mod site;
mod slot;
pub mod wire;

pub use build::BuildId;
pub use numbers::{Context, Position, SiteNumber, TaskEvent};
pub use outbox::Outbox;
pub use paired::PairedClock;
pub use platform::{Clock, Processor};
pub use ring::{Ring, Ticket};
