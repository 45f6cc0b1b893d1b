//! A session: its settings, its files, its threads and the commands that steer it.
//!
//! This crate is an internal part of `tickscope`, which is the crate to depend on.

mod autostart;
mod budgets;
mod commands;
mod console;
mod current;
mod environment;
#[cfg(feature = "outputs")]
mod export;
mod files;
#[cfg(feature = "outputs")]
pub mod flight;
mod memory;
#[cfg(not(feature = "outputs"))]
mod no_export;
#[cfg(feature = "outputs")]
mod pace;
#[cfg_attr(not(feature = "outputs"), allow(dead_code, reason = "no export thread answers"))]
mod reply;
mod session;
#[cfg_attr(not(feature = "outputs"), allow(dead_code, reason = "no export thread reads from it"))]
mod spool;
mod start;

pub use budgets::Budgets;
pub use commands::{command, dump, snapshot, switch};
pub use current::{Handle, finish};
#[cfg(not(feature = "outputs"))]
use no_export as export;
pub use start::start;
#[cfg(feature = "outputs")]
pub use {
    commands::{summary, table_text},
    tickscope_exporters::analysis::{CounterSummary, RowSummary, Summary},
    tickscope_exporters::model::Plain,
};
