//! `tickscope`, with a session that starts before `main` and ends at `exit`.

#![allow(unsafe_code)]

pub use tickscope::*;

extern "C" fn start() {
    std::mem::forget(init());
}

#[cfg_attr(target_os = "linux", unsafe(link_section = ".init_array"))]
#[used]
static START: extern "C" fn() = start;
