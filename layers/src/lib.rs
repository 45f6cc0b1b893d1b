//! The recording side of tickscope. An event passes through the folders in this order:
//!
//! 1. `bridge` and `instrument` take it from `tracing`, CUDA, a macro or a handle.
//! 2. `record` decides whether its site is on, and encodes it on its thread.
//! 3. `buffer` holds it in the pool, which survives a crash.
//! 4. `collect` writes it to the capture, with what `observe` has seen of the threads.
//!
//! This crate is an internal part of `tickscope`, which is the crate to depend on.

// Loom has no thread-local statics or static atomics, so under it only the pool is built.
#![cfg_attr(tickscope_loom, allow(dead_code, unused_imports))]

#[cfg(not(tickscope_loom))]
mod bridge;
mod buffer;
#[cfg(not(tickscope_loom))]
mod collect;
#[cfg(not(tickscope_loom))]
pub mod instrument;
#[cfg(not(tickscope_loom))]
#[cfg_attr(
    any(
        tickscope_portable,
        not(all(
            target_os = "linux",
            target_endian = "little",
            target_pointer_width = "64",
            any(target_arch = "x86_64", target_arch = "aarch64")
        ))
    ),
    path = "no_observe.rs"
)]
mod observe;
mod platform;
#[cfg(not(tickscope_loom))]
mod record;
#[cfg(not(tickscope_loom))]
mod recording;

pub use platform::os;
#[cfg(not(tickscope_loom))]
pub use {
    bridge::tracing::{ProfileLayer, ProfileSubscriber, refresh_tracing_interest},
    bridge::{GpuTiming, cuda},
    collect::{CaptureSink, spawn_own_thread},
    record::registry::NAME_WEIGHT,
    record::selection::Selection,
    record::site::Site,
    record::{
        Ignore, ON_FIRST_SITE, after_move, before_free, count_heap, detach, own_work, sample_heap,
    },
    recording::{Options, Outcome, PoolPlace, Recording, select_perf_events},
};
