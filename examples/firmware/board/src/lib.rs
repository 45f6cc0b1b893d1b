//! All that differs between a host, a Cortex-M and a RISC-V. Each has the same items:
//!
//! | Item | What |
//! |---|---|
//! | `entry!(run)` | Makes `fn run() -> i32` the program, and its result the exit code |
//! | `println!` | Prints, on firmware by semihosting |
//! | `Clock` | What `tickscope::firmware::install!` takes |
//! | `METRICS`, `counters()` | What the machine can count, and the counts so far |
//! | `drain()` | Sends what has been recorded |

#![cfg_attr(target_os = "none", no_std)]

#[cfg(target_os = "none")]
mod bare_metal;
#[cfg_attr(not(target_os = "none"), path = "host.rs")]
#[cfg_attr(all(target_os = "none", target_arch = "arm"), path = "cortex_m.rs")]
#[cfg_attr(all(target_os = "none", target_arch = "riscv32"), path = "riscv.rs")]
mod machine;

#[cfg(target_os = "none")]
pub use bare_metal::*;
pub use machine::*;
