//! The recording side of tickscope: sites, the chunk pool, the collector and the `tracing` layer.
//!
//! This crate is an internal part of `tickscope`, which is the crate to depend on.

// Loom has no thread-local statics or static atomics, so under it only the pool is built.
#![cfg_attr(tickscope_loom, allow(dead_code, unused_imports))]

mod clock;
pub mod os;
mod pool;
mod sync;

#[cfg(not(tickscope_loom))]
mod collector;
#[cfg(not(tickscope_loom))]
#[cfg_attr(feature = "cuda", path = "cuda/mod.rs")]
#[cfg_attr(not(feature = "cuda"), path = "cuda/absent.rs")]
pub mod cuda;
#[cfg(not(tickscope_loom))]
mod emit;
#[cfg(not(tickscope_loom))]
mod front;
#[cfg(not(tickscope_loom))]
pub mod future;
#[cfg(not(tickscope_loom))]
pub mod handles;
#[cfg(not(tickscope_loom))]
pub mod instrument;
#[cfg(not(tickscope_loom))]
mod layer;
#[cfg(not(tickscope_loom))]
#[cfg_attr(feature = "itt", path = "mirror/itt.rs")]
#[cfg_attr(not(feature = "itt"), path = "mirror/absent.rs")]
mod mirror;
#[cfg(not(tickscope_loom))]
mod names;
#[cfg(not(tickscope_loom))]
pub mod operator;
#[cfg(not(tickscope_loom))]
#[cfg_attr(all(feature = "perf-events", target_os = "linux"), path = "perf/linux.rs")]
#[cfg_attr(not(all(feature = "perf-events", target_os = "linux")), path = "perf/absent.rs")]
mod perf;
#[cfg(not(tickscope_loom))]
mod recording;
#[cfg(not(tickscope_loom))]
mod registry;
#[cfg(not(tickscope_loom))]
mod selection;
#[cfg(not(tickscope_loom))]
mod site;
#[cfg(not(tickscope_loom))]
mod thread;

#[cfg(not(tickscope_loom))]
pub use {
    collector::CaptureSink,
    layer::{ProfileLayer, refresh_tracing_interest},
    recording::{
        GpuTiming, Options, Outcome, PoolPlace, Recording, select_perf_events, spawn_own_thread,
    },
    registry::NAME_WEIGHT,
    selection::Selection,
    site::Site,
    thread::{Ignore, count_heap, detach, own_work, sample_heap},
};
