//! A long sleep, timed by SysTick and a slow timer.

#![no_std]
#![no_main]

use tickscope::firmware::{self, Clock, PairedClock, SysTickClock};

/// The board has no RTC, so this is its timer at a thousandth of its rate.
struct Slow;

impl Clock for Slow {
    const BITS: u32 = 22;

    fn start() -> bool {
        starter::Timer::start()
    }

    fn now() -> u64 {
        (starter::Timer::now() as u32 / 1000).into()
    }
}

firmware::install!(clock = PairedClock<SysTickClock, Slow, 25_000_000, 25_000>, buffer = 256);

include!("../sleeper.rs");
