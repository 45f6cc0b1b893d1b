//! A library that a test loads, calls and unloads.

#![allow(unsafe_code, reason = "a plugin exports unmangled functions")]

#[global_allocator]
static ALLOCATOR: tickscope::Allocator = tickscope::Allocator::system();

/// Records one scope, in a session of its own.
#[unsafe(no_mangle)]
pub extern "C" fn work() {
    let session = std::thread::spawn(tickscope::init).join().ok();
    drop(tickscope::guard!("in the plugin"));
    drop(session);
}

/// Only allocates, so that `std` registers nothing that would keep the library loaded.
#[unsafe(no_mangle)]
pub extern "C" fn allocate() {
    std::hint::black_box(Box::new(0));
}
