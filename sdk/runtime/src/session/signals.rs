//! Finishing the session when `SIGINT` or `SIGTERM` is about to end the process.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tickscope_layers::{os, spawn_own_thread};

/// Polling needs no descriptor, which the program could close.
const POLL_PERIOD: Duration = Duration::from_millis(20);

/// Holds the signals back until it is dropped. One that came meanwhile then takes its course.
pub(crate) struct SignalWatch {
    _is_alive: Arc<()>,
}

impl SignalWatch {
    /// `finish` runs on a thread of its own, and must drop the watch.
    pub(crate) fn start(finish: fn()) -> io::Result<Self> {
        let owner = Arc::new(());
        let watched = Arc::downgrade(&owner);
        os::hold_stop_signals();
        let watch = Self { _is_alive: owner };
        spawn_own_thread("tickscope-sig", move || {
            while watched.strong_count() > 0 {
                if os::has_stop_signal() {
                    finish();
                }
                std::thread::sleep(POLL_PERIOD);
            }
        })?;
        Ok(watch)
    }
}

impl Drop for SignalWatch {
    fn drop(&mut self) {
        os::release_stop_signals();
    }
}
