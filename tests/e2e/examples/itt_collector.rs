//! A collector that prints what ITT hands it. ITT finds each function by its name.

#![allow(unsafe_code, reason = "ITT calls these through C")]

use std::ffi::{CStr, c_char, c_int};

/// Starts as ITT's domain does. Names and counters are the same, since ITT never looks inside them.
#[repr(C)]
struct Handle {
    flags: c_int,
    name: String,
}

#[repr(C)]
struct Id([u64; 3]);

/// # Safety
///
/// `name` must be a C string.
unsafe fn handle(name: *const c_char) -> &'static Handle {
    // SAFETY: the caller says so.
    let name = unsafe { CStr::from_ptr(name) }.to_string_lossy().into_owned();
    Box::leak(Box::new(Handle { flags: 1, name }))
}

macro_rules! creating {
    ($($function:ident)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $function(name: *const c_char) -> &'static Handle {
            // SAFETY: ITT's first argument is the name.
            unsafe { handle(name) }
        }
    )*};
}

creating!(__itt_domain_create __itt_string_handle_create __itt_counter_create_typed);

macro_rules! printing {
    ($($function:ident($($parameter:tt: $ty:ty),*) => ($($line:tt)*);)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $function($($parameter: $ty),*) {
            println!($($line)*);
        }
    )*};
}

printing! {
    __itt_pause() => ("pause");
    __itt_resume() => ("resume");
    __itt_task_begin(domain: &Handle, _: Id, _: Id, name: &Handle) => ("begin {} {}", domain.name, name.name);
    __itt_task_end(domain: &Handle) => ("end {}", domain.name);
    __itt_task_begin_overlapped(domain: &Handle, id: Id, _: Id, name: &Handle) =>
        ("begin {} {} #{}", domain.name, name.name, id.0[0]);
    __itt_task_end_overlapped(domain: &Handle, id: Id) => ("end {} #{}", domain.name, id.0[0]);
    __itt_frame_begin_v3(domain: &Handle) => ("frame begin {}", domain.name);
    __itt_frame_end_v3(domain: &Handle) => ("frame end {}", domain.name);
    __itt_marker(domain: &Handle, _: Id, name: &Handle, scope: c_int) =>
        ("marker {} {} {scope}", domain.name, name.name);
    __itt_counter_set_value(counter: &Handle, value: &f64) => ("set {} {value}", counter.name);
}

/// Its presence tells ITT that the collector is not one of the legacy interface.
#[unsafe(no_mangle)]
extern "C" fn __itt_api_version() -> *const c_char {
    c"test".as_ptr()
}
