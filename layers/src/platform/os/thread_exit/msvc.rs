//! A TLS callback of the Windows loader, which runs after Rust's thread-local destructors.
//!
//! It needs no registration. Before Rust 1.93, adding a destructor from inside the global allocator can
//! abort the process.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::c_void;

thread_local!(static PENDING: Cell<Option<fn()>> = const { Cell::new(None) });

// SAFETY: the loader calls each pointer in the sections `.CRT$XL*` with these arguments. It takes them
// in the order of their names, and Rust's own is `.CRT$XLB`.
#[used]
#[unsafe(link_section = ".CRT$XLY")]
static ON_THREAD_EVENT: extern "system" fn(*mut c_void, u32, *mut c_void) = {
    extern "system" fn on_thread_event(_: *mut c_void, reason: u32, _: *mut c_void) {
        const DLL_THREAD_DETACH: u32 = 3;
        if reason == DLL_THREAD_DETACH {
            PENDING.take().inspect(|callback| callback());
        }
    }
    on_thread_event
};

pub(crate) fn call_at_thread_exit(callback: fn()) {
    // Without a use, the linker may leave the callback out.
    std::hint::black_box(&ON_THREAD_EVENT);
    PENDING.set(Some(callback));
}
