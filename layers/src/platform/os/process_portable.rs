//! What `std` alone can do of `process_unix`.

use std::time::Duration;

/// There is no `fork` to guard against.
pub(crate) fn call_in_forked_child(_: fn()) {
    _ = super::note_fork;
}

/// Libraries are not known to be unloaded here.
pub(crate) fn stay_loaded() {}

/// Whether the process is ending, and has already lost its other threads. That is not known to happen here.
pub fn threads_are_gone() -> bool {
    false
}

/// The program that started this one is not known.
#[cfg(not(target_os = "linux"))]
pub fn parent_name() -> Option<String> {
    None
}

/// The process's age is not known.
pub fn process_age() -> Option<Duration> {
    None
}

pub(crate) fn with_signals_blocked<R>(spawn: impl FnOnce() -> R) -> R {
    spawn()
}

/// Calls `describe` with the calling thread's id and name.
pub fn describe_thread<R>(is_exiting: bool, describe: impl FnOnce(u32, &str) -> R) -> R {
    if is_exiting {
        return describe(0, "");
    }
    describe(0, std::thread::current().name().unwrap_or(""))
}

/// The machine's name, if the environment has it.
pub fn host_name() -> String {
    std::env::var("COMPUTERNAME").or_else(|_| std::env::var("HOSTNAME")).unwrap_or_default()
}

/// No limit is known.
pub fn file_size_limit() -> u64 {
    u64::MAX
}

/// `std` cannot set the last error, so nothing is kept.
pub(crate) struct KeptErrno;

impl KeptErrno {
    pub(crate) fn new() -> Self {
        Self
    }
}

/// The user is not known.
pub fn user_id() -> Option<u32> {
    None
}
