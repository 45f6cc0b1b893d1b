//! A pthread key. Its destructor runs after Rust's thread-local destructors, which may record.

#![allow(unsafe_code)]

use std::ffi::c_void;
use std::ptr::NonNull;
use std::sync::OnceLock;

/// Its destructor tells us of a thread's exit.
static EXIT_KEY: OnceLock<Option<libc::pthread_key_t>> = OnceLock::new();

/// A key that outlived its library would have exiting threads call into unmapped code.
#[used]
#[unsafe(link_section = ".fini_array")]
static ON_UNLOAD: extern "C" fn() = {
    extern "C" fn delete_key() {
        if let Some(Some(key)) = EXIT_KEY.get() {
            // SAFETY: the key is ours, and this runs once.
            unsafe { libc::pthread_key_delete(*key) };
        }
    }
    delete_key
};

/// Setting the key again from a key's destructor makes `callback` run once more.
pub(crate) fn call_at_thread_exit(callback: fn()) {
    static CALLBACK: OnceLock<fn()> = OnceLock::new();
    extern "C" fn destructor(_: *mut c_void) {
        CALLBACK.get().inspect(|callback| callback());
    }
    let key = EXIT_KEY.get_or_init(|| {
        _ = CALLBACK.set(callback);
        let mut key = 0;
        // SAFETY: `key` is writable, and `destructor` ignores its argument.
        (unsafe { libc::pthread_key_create(&mut key, Some(destructor)) } == 0).then_some(key)
    });
    if let Some(key) = key {
        // SAFETY: the key is deleted only as the code is unloaded. The value only has to be non-null.
        unsafe { libc::pthread_setspecific(*key, NonNull::<c_void>::dangling().as_ptr()) };
    }
}
