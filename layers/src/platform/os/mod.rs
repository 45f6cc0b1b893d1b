//! What differs between operating systems. A part that needs more than `std` has a portable twin, which
//! `--cfg tickscope_portable` selects anywhere.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

#[cfg(not(tickscope_loom))]
pub(crate) mod arena;
#[cfg(not(tickscope_loom))]
mod hardware;
#[cfg_attr(
    all(
        any(target_os = "linux", target_os = "macos", windows),
        not(any(tickscope_portable, tickscope_loom))
    ),
    path = "memory_mapped.rs"
)]
#[cfg_attr(
    any(
        not(any(target_os = "linux", target_os = "macos", windows)),
        tickscope_portable,
        tickscope_loom
    ),
    path = "memory_portable.rs"
)]
mod memory;
#[cfg(all(
    any(target_os = "linux", target_os = "macos", windows),
    not(any(tickscope_portable, tickscope_loom))
))]
#[cfg_attr(unix, path = "pool_file_unix.rs")]
#[cfg_attr(windows, path = "pool_file_windows.rs")]
mod pool_file;

#[cfg(not(tickscope_loom))]
#[cfg_attr(
    all(any(target_os = "linux", target_os = "macos"), not(tickscope_portable)),
    path = "descriptor_unix.rs"
)]
#[cfg_attr(
    any(not(any(target_os = "linux", target_os = "macos")), tickscope_portable),
    path = "descriptor_portable.rs"
)]
mod descriptor;
#[cfg(not(tickscope_loom))]
#[cfg_attr(unix, path = "file_unix.rs")]
#[cfg_attr(windows, path = "file_windows.rs")]
mod file;
#[cfg(not(tickscope_loom))]
#[cfg_attr(
    all(any(target_os = "linux", target_os = "macos"), not(tickscope_portable)),
    path = "process_unix.rs"
)]
#[cfg_attr(all(windows, not(tickscope_portable)), path = "process_windows.rs")]
#[cfg_attr(
    any(not(any(target_os = "linux", target_os = "macos", windows)), tickscope_portable),
    path = "process_portable.rs"
)]
mod process;
#[cfg(not(tickscope_loom))]
#[cfg_attr(
    all(any(target_os = "linux", target_os = "macos"), not(tickscope_portable)),
    path = "signals_unix.rs"
)]
#[cfg_attr(
    any(not(any(target_os = "linux", target_os = "macos")), tickscope_portable),
    path = "signals_portable.rs"
)]
mod signals;
#[cfg(not(tickscope_loom))]
mod thread_exit;

#[cfg(not(tickscope_loom))]
pub(crate) use hardware::hardware;
pub(crate) use memory::Memory;
#[cfg(not(tickscope_loom))]
pub use {
    descriptor::{Descriptor, open_without_waiting, terminal_width, write_to_stderr},
    file::{is_same_file, lock_file, unlock_file},
    process::{
        describe_thread, file_size_limit, host_name, process_age, threads_are_gone, user_id,
    },
    signals::{has_stop_signal, hold_stop_signals, release_stop_signals},
};
#[cfg(not(tickscope_loom))]
pub(crate) use {
    process::{KeptErrno, call_in_forked_child, stay_loaded, with_signals_blocked},
    thread_exit::call_at_thread_exit,
};

#[cfg(not(any(target_os = "linux", tickscope_loom)))]
pub use process::parent_name;

/// Has `callback` run when the process calls `exit`. On Windows, Rust's `process::exit` does not call that.
#[allow(unsafe_code)]
pub fn call_at_exit(callback: extern "C" fn()) {
    unsafe extern "C" {
        fn atexit(callback: extern "C" fn()) -> std::ffi::c_int;
    }
    // SAFETY: this is the C library's signature, and `callback` is a safe function.
    unsafe { atexit(callback) };
}

/// How many forks lie between the process that first recorded and this one.
static FORK_DEPTH: AtomicUsize = AtomicUsize::new(0);

pub(crate) fn note_fork() {
    FORK_DEPTH.fetch_add(1, Ordering::Relaxed);
}

fn fork_depth() -> usize {
    FORK_DEPTH.load(Ordering::Relaxed)
}

/// A locked value that starts empty again in a forked child.
///
/// The child cannot use its parent's, which a thread that no longer exists may have locked.
#[derive(Debug)]
pub struct PerProcess<T>([Mutex<Option<T>>; 16]);

impl<T> PerProcess<T> {
    /// An empty value.
    pub const fn empty() -> Self {
        Self([const { Mutex::new(None) }; 16])
    }

    /// Locks this process's value; `None` in a process that is sixteen or more forks deep.
    pub fn lock(&self) -> Option<MutexGuard<'_, Option<T>>> {
        let own = self.0.get(fork_depth())?;
        Some(own.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// The parent's value as it was at the fork, unless it was locked then.
    pub(crate) fn inherited(&self) -> Option<MutexGuard<'_, Option<T>>> {
        self.0.get(fork_depth().checked_sub(1)?)?.try_lock().ok()
    }
}
