//! A RISC-V in QEMU's `virt` machine.

#![allow(unsafe_code, reason = "it sets the timer, and supplies handlers by name")]

use riscv::register::{mcause, mcycle, mepc, mie, minstret};
use riscv_rt as _;
pub use tickscope::firmware::McycleClock as Clock;

pub const METRICS: [&str; 2] = ["Cycles", "Instructions"];

/// Cycles from one timer interrupt to the next.
pub const TICK: u32 = 1_000_000;

/// The timer runs at 10 MHz, and QEMU counts a cycle each nanosecond.
const CYCLES_PER_TIMER_TICK: u32 = 100;
const MTIMECMP: *mut u64 = 0x0200_4000 as _;
const MTIME: *const u64 = 0x0200_bff8 as _;

fn set_alarm() {
    // SAFETY: these are the machine's timer registers, which nothing else uses.
    unsafe {
        MTIMECMP.write_volatile(MTIME.read_volatile() + u64::from(TICK / CYCLES_PER_TIMER_TICK))
    };
}

pub fn start_ticking() {
    set_alarm();
    // SAFETY: no critical section is open, and the timer has its handler below.
    unsafe {
        mie::set_mtimer();
        riscv::interrupt::enable();
    }
}

pub fn counters() -> [u64; 2] {
    [mcycle::read64(), minstret::read64()]
}

#[unsafe(export_name = "MachineTimer")]
#[tickscope::profile(name = "tick")]
extern "C" fn tick() {
    set_alarm();
}

#[unsafe(export_name = "ExceptionHandler")]
extern "C" fn exception() -> ! {
    crate::trap(&format_args!("exception {}", mcause::read().code()), mepc::read())
}
