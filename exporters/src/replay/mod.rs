//! Turns a capture's entries into the model's events, by pairing begins with ends.

mod calls;
mod clock;
mod decoder;
mod ended;
mod frames;
mod gpu;
mod last_writers;
mod load;
mod merge;
mod model;
mod moments;
mod operators;
mod pairing;
mod parents;
mod piece;
mod sites;
mod stack;
pub(crate) mod stated;
mod states;
mod suspects;
mod tasks;

pub(crate) use clock::ClockMap;
pub use decoder::{Decoder, Replay};
pub(crate) use load::Cores;
pub(crate) use merge::Merge;
pub use model::{AnyModel, Model};
pub use pairing::ThreadIndex;
pub(crate) use sites::made_up_site;
