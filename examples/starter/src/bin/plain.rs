//! A main loop and an interrupt, for two seconds.
//!
//! ```sh
//! cargo run --release
//! tickscope table run.stream --elf target/thumbv7em-none-eabihf/release/plain
//! ```

#![no_std]
#![no_main]

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use starter::{HZ, TICKER0, interrupt, work};
use tickscope::firmware::{self, SysTickClock};
use tickscope::{counter, profile, scope};

firmware::install!(clock = SysTickClock, buffer = 2048, rate = HZ);

static SAMPLES: AtomicU32 = AtomicU32::new(0);

#[profile]
#[interrupt]
fn TIMER0() {
    TICKER0.acknowledge();
    work(400);
    SAMPLES.fetch_add(1, Relaxed);
}

#[profile]
fn filter() {
    work(6000);
}

#[profile(budget = "4ms")]
fn control_step(turn: u32) {
    filter();
    // Now and then it has more to do, and misses its deadline.
    work(if turn % 50 == 49 { 15_000 } else { 3000 });
    counter!("turn", turn);
}

#[cortex_m_rt::entry]
fn main() -> ! {
    TICKER0.start(HZ / 1000);
    for turn in 0..200 {
        control_step(turn);
        // Outside every scope, so that none is charged for it.
        firmware::drain(starter::write);

        // A scope of this name is idle time.
        scope!("idle");
        while SAMPLES.load(Relaxed) < 10 * (turn + 1) {
            cortex_m::asm::wfi();
        }
    }
    starter::stop()
}
