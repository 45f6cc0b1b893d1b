//! Programs written with other people's frameworks, set up as the guides to Tokio and to games say.

#![cfg(target_os = "linux")]

mod bevy;
mod profiling_crate;
mod tokio_tasks;

use tracing_subscriber::prelude::*;

/// `run` has each test done once with the layer and once with the subscriber.
fn install() {
    match std::env::var_os("WITH_SUBSCRIBER") {
        Some(_) => tickscope::subscriber().init(),
        None => tracing_subscriber::registry().with(tickscope::layer()).init(),
    }
}
