//! Observes the program's threads on Linux: when and why they wait, and where they run.
//!
//! `perf` gives both with no cost to a scope. Where it is refused, each thread reads its own clock in `gauge`,
//! and `timers` samples it. Either way `blockers` names the waits, and the collector drives the [`Observer`].

mod blockers;
mod gauge;
mod mailbox;
mod modules;
mod observer;
mod perf;
mod system;
mod thread;
mod timers;

pub(crate) use gauge::Gauge;
pub(crate) use observer::{Observer, note_own_thread};
