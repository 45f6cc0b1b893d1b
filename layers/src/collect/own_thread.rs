//! The profiler's own threads.

use std::io;
use std::sync::{Arc, Barrier};
use std::thread::JoinHandle;

use crate::platform::os;
use crate::record;

/// Starts a thread that takes no signals and is never profiled. Call it before a recording starts.
pub fn spawn_own_thread<R: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> R + Send + 'static,
) -> io::Result<JoinHandle<R>> {
    let builder = std::thread::Builder::new().name(name.to_owned());
    // Wait for the thread's `never_record`. Before that, what `std` allocates on the new thread could
    // be recorded through a profiled allocator.
    let started = Arc::new(Barrier::new(2));
    let has_started = Arc::clone(&started);
    let handle = os::with_signals_blocked(|| {
        builder.spawn(move || {
            record::never_record();
            crate::observe::note_own_thread();
            started.wait();
            work()
        })
    })?;
    has_started.wait();
    Ok(handle)
}
