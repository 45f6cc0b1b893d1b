//! Programs written with other people's frameworks, set up as docs/frameworks.md says.

#![cfg(target_os = "linux")]

mod bevy;
mod profiling_crate;
mod tokio_tasks;

use tracing_subscriber::prelude::*;

fn install() {
    tracing_subscriber::registry().with(tickscope::layer()).init();
}
