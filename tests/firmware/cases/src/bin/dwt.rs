//! Timed by a DWT that, in QEMU, does not count.

#![no_std]
#![no_main]

board::entry!(run);

fn run() -> i32 {
    #[cfg(target_arch = "arm")]
    tickscope::firmware::install!(clock = tickscope::firmware::DwtClock, buffer = 256);
    #[cfg(not(target_arch = "arm"))]
    tickscope::firmware::install!(clock = board::Clock, buffer = 256);
    for _ in 0..3 {
        tickscope::scope!("turn");
    }
    0
}
