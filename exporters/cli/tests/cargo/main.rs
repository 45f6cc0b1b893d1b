//! `cargo tickscope` on small workspaces outside the checkout.

#![cfg(target_os = "linux")]

mod building;
mod choosing;
mod instrumented;
mod project;
mod running;
