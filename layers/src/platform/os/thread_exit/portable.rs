//! One of Rust's own thread-local destructors.

/// A destructor that records after `callback` has run keeps its chunk until the session ends.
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
