//! `tracing` spans and events on the same timeline as profiled scopes.
//!
//! `spans` and `events` record. `layer` feeds them from `tracing-subscriber`'s registry, and `subscriber` from
//! its own `slab`.

mod callsite;
mod events;
mod interest;
mod layer;
mod slab;
mod spans;
mod subscriber;
mod visit;

pub use interest::refresh_tracing_interest;
pub use layer::ProfileLayer;
pub use subscriber::ProfileSubscriber;
