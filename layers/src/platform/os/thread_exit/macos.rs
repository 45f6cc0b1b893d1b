//! One of dyld's thread-local destructors.
//!
//! A pthread key would be too late: dyld frees a thread's thread-locals from an older key. Rust's own
//! destructors use this same list of dyld's, but before Rust 1.93, adding one from inside the global
//! allocator can abort the process.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::c_void;

unsafe extern "C" {
    fn _tlv_atexit(destructor: extern "C" fn(*mut c_void), argument: *mut c_void);
}

/// Asking again from a later destructor makes `callback` run once more.
pub(crate) fn call_at_thread_exit(callback: fn()) {
    thread_local!(static PENDING: Cell<Option<fn()>> = const { Cell::new(None) });
    extern "C" fn destructor(_: *mut c_void) {
        PENDING.take().inspect(|callback| callback());
    }
    if PENDING.replace(Some(callback)).is_none() {
        // SAFETY: `destructor` ignores its argument. dyld never unloads an image with thread-locals, and
        // keeps the destructors that are added while others run in a list of their own.
        unsafe { _tlv_atexit(destructor, std::ptr::null_mut()) };
    }
}
