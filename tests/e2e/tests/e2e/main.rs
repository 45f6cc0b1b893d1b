//! The product as its users meet it. One program holds these tests, so that it is linked once.
//!
//! Every module is also built for AArch64 and for Windows. A test that cannot run there needs a line in
//! `tests/platforms/left-out`, and a `cfg` if it needs what Windows lacks.

#![cfg(any(target_os = "linux", windows))]
#![cfg_attr(windows, allow(dead_code, unused_imports, reason = "some tests are for Linux only"))]
#![allow(unsafe_code, reason = "the programs under test fork, raise signals and set limits")]

mod builds;
#[cfg(target_os = "linux")]
mod causes;
mod chrome;
mod chrome_damage;
mod chrome_tools;
mod cli;
mod control;
mod diff;
mod emitted_spans;
mod endings;
mod failures;
mod fleets;
mod flight;
mod futures;
mod gpu;
mod graphs;
mod host;
mod hot_path;
mod instruments;
mod layer;
mod logs;
mod operators;
mod outputs;
mod perfetto;
mod pftrace;
mod profinfer;
mod protobuf;
mod ranks;
mod rayon_graphs;
mod rayon_trees;
mod report;
mod restarts;
mod round_trip;
mod scopes;
#[cfg(feature = "server")]
mod server;
mod sessions;
mod subscriber;
mod surface;
mod threads;
mod timeline;
#[cfg(all(feature = "top", target_os = "linux"))]
mod top;
mod trees;
mod unsupported;
mod untidy;
#[cfg(feature = "itt")]
mod vtune;

/// Records `count` empty scopes named `leaf`.
fn leaves(count: u64) {
    for _ in 0..count {
        tickscope::scope!("leaf");
    }
}

/// Ends the process at once, as a kill from outside does.
fn get_killed() -> ! {
    #[cfg(target_os = "linux")]
    die_of(libc::SIGKILL);
    #[cfg(windows)]
    {
        use windows_sys::Win32::System::Threading::{GetCurrentProcess, TerminateProcess};
        // SAFETY: neither call takes a pointer. The status is what a shell makes of `SIGKILL`.
        unsafe { TerminateProcess(GetCurrentProcess(), 137) };
        unreachable!("the process has ended");
    }
}

/// Ends the process as `signal` does when nothing handles it.
#[cfg(target_os = "linux")]
fn die_of(signal: i32) -> ! {
    let no_core = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: these calls take no pointer but `no_core`, which they only read.
    unsafe {
        libc::setrlimit(libc::RLIMIT_CORE, &no_core);
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
    unreachable!("signal {signal} ends the process");
}
