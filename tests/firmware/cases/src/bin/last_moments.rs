//! A ring that overwrites, and is read only after a fault: by a drain, or in a copy of RAM.

#![no_std]
#![no_main]

use core::hint::black_box;

use board::println;
use tickscope::{counter, profile, scope};

tickscope::firmware::install!(
    clock = board::Clock,
    buffer = 4096,
    overwrite = true,
    rate = 1_000_000
);
board::entry!(run);

#[profile]
fn step(turn: u32) {
    counter!("turn", turn);
}

#[profile(budget = "1ms")]
#[allow(unsafe_code)]
fn crash(copies_ram: bool) {
    (0..1000).for_each(|turn| _ = black_box(turn));
    tickscope::marker!("about to fail", why = "on purpose");
    assert!(copies_ram, "the handler drains");
    let start = if cfg!(target_arch = "arm") { 0x2000_0000 } else { 0x8004_0000usize };
    // SAFETY: this is the board's RAM below the stack, which only the host reads, as a debugger would.
    board::send(unsafe { core::slice::from_raw_parts(start as *const u8, 8 << 10) });
    semihosting::process::exit(0)
}

fn run() -> i32 {
    let arguments = semihosting::experimental::env::args::<64>().unwrap();
    let copies_ram = (&arguments).nth(1).unwrap().unwrap() == "dump";
    #[inline(never)]
    fn cycles(turn: fn()) -> u64 {
        let (turn, before) = (black_box(turn), board::counters()[0]);
        (0..1000).for_each(|_| turn());
        board::counters()[0] - before
    }
    let recorded = || {
        scope!("scope");
        black_box(());
    };
    cycles(recorded);
    println!("1000 scopes: {}", cycles(recorded) - cycles(|| black_box(())));
    (0..3000).for_each(step);
    crash(copies_ram);
    0
}
