//! One use of each static form. The test compares its size with and without the feature.

#![no_std]
#![no_main]
#![forbid(unsafe_code)]

use core::hint::black_box;

tickscope::firmware::install!(clock = board::Clock, buffer = 1024);
board::entry!(run);

#[tickscope::profile]
fn a_name_that_is_only_in_the_elf(input: u32) -> u32 {
    tickscope::scope!("inner");
    black_box(input) + 1
}

fn run() -> i32 {
    // The sink is the firmware's own, so it is in both builds.
    black_box(board::send as fn(&[u8]));
    tickscope::frame!("turn");
    let output = a_name_that_is_only_in_the_elf(1);
    tickscope::counter!("output", output);
    tickscope::marker!("done");
    0
}
