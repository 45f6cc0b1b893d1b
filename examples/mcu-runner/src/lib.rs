//! Runs firmware on a [`Target`](target::Target), and reports its metrics as MLonMCU does.
//!
//! ```no_run
//! use mcu_runner::{Runner, Settings, target};
//!
//! let mut settings = Settings::default();
//! settings.set("machine", "microbit");
//! let qemu = target::find("qemu-cortex-m")?.create(&mut settings)?;
//! let mut runner = Runner::new(qemu.as_ref(), &settings)?;
//! runner.before(|launch| Ok(std::fs::write(launch.folder.join("input.bin"), [1, 2, 3])?));
//! let run = runner.run("firmware.elf".as_ref(), &[]);
//! println!("{:?}", run.metrics.get("Total Cycles"));
//! # anyhow::Ok(())
//! ```

mod benchmark;
pub mod elf;
pub mod example;
mod failure;
mod launch;
mod log;
mod metrics;
mod process;
mod runner;
mod settings;
pub mod target;

pub use benchmark::{Aggregate, Benchmark};
pub use failure::Failure;
pub use launch::Launch;
pub use log::Log;
pub use metrics::{Metric, Metrics, Value, csv};
pub use process::stop_on_signals;
pub use runner::{Artifact, Run, Runner};
pub use settings::{Hertz, Setting, Settings};
