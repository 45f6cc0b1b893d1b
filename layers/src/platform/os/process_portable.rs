//! What `std` alone can do of `process_unix`.

use std::time::Duration;

/// Has `callback` run when the calling thread ends. A destructor that records after
/// that keeps its chunk until the session ends.
pub(crate) fn call_at_thread_exit(callback: fn()) {
    struct Notice(std::cell::Cell<fn()>);
    impl Drop for Notice {
        fn drop(&mut self) {
            self.0.get()();
        }
    }
    thread_local!(static NOTICE: Notice = const { Notice(std::cell::Cell::new(|| ())) });
    _ = NOTICE.try_with(|notice| notice.0.set(callback));
}

/// There is no `fork` to guard against.
pub(crate) fn call_in_forked_child(_: fn()) {
    _ = super::note_fork;
}

/// Libraries are not known to be unloaded here.
pub(crate) fn stay_loaded() {}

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
