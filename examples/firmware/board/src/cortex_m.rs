//! A Cortex-M, timed by SysTick, since QEMU's DWT does not count.

#![allow(unsafe_code, reason = "a fault handler is unsafe to define")]

use core::cell::Cell;

use cortex_m::interrupt::{self, Mutex};
use cortex_m::peripheral::syst::SystClkSource;
use cortex_m_rt::{ExceptionFrame, exception};
use tickscope::firmware::Clock as _;
pub use tickscope::firmware::SysTickClock as Clock;

pub const METRICS: [&str; 1] = ["Cycles"];

/// Cycles from one timer interrupt to the next.
pub const TICK: u32 = 1_000_000;

pub fn start_ticking() {
    // SAFETY: nothing else sets SysTick up, and this runs before the first event.
    let mut systick = unsafe { cortex_m::Peripherals::steal() }.SYST;
    systick.set_clock_source(SystClkSource::Core);
    systick.set_reload(TICK - 1);
    systick.clear_current();
    systick.enable_interrupt();
    systick.enable_counter();
}

pub fn counters() -> [u64; 1] {
    static CYCLES: Mutex<Cell<u64>> = Mutex::new(Cell::new(0));
    interrupt::free(|masked| {
        let cycles = CYCLES.borrow(masked);
        let elapsed = (Clock::now() as u32).wrapping_sub(cycles.get() as u32);
        cycles.set(cycles.get() + u64::from(elapsed));
        [cycles.get()]
    })
}

/// Being profiled, it reads the clock once a period, as `keep_time` would.
#[tickscope::profile(name = "tick")]
#[exception]
fn SysTick() {
    counters();
}

#[exception]
unsafe fn HardFault(frame: &ExceptionFrame) -> ! {
    crate::trap(&"hard fault", frame.pc() as usize)
}
