//! `call_at_thread_exit`, which has a callback run when the calling thread ends.
//!
//! The callback is always the same. It must still find the thread's thread-locals, and the global
//! allocator may be what asks for it.

#[cfg_attr(all(target_os = "linux", not(tickscope_portable)), path = "linux.rs")]
#[cfg_attr(all(target_os = "macos", not(tickscope_portable)), path = "macos.rs")]
#[cfg_attr(all(target_env = "msvc", not(tickscope_portable)), path = "msvc.rs")]
#[cfg_attr(
    any(
        tickscope_portable,
        not(any(target_os = "linux", target_os = "macos", target_env = "msvc"))
    ),
    path = "portable.rs"
)]
mod hook;

pub(crate) use hook::call_at_thread_exit;
