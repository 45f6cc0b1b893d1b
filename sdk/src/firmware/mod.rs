//! Recording on a microcontroller, with the `firmware` feature.
//!
//! The firmware names a clock and a buffer's size once, and now and then drains the buffer to any
//! sink of bytes. `tickscope table STREAM --elf FIRMWARE` reads what arrives.
//!
//! ```
//! use tickscope::firmware::{self, SysTickClock};
//!
//! firmware::install!(clock = SysTickClock, buffer = 1024);
//!
//! #[tickscope::profile]
//! fn control_step() {}
//!
//! # fn uart_write(_: &[u8]) {}
//! for _ in 0..100 {
//!     control_step();
//!     firmware::drain(|bytes| uart_write(bytes));
//! }
//! ```
//!
//! It is for one core of a Cortex-M or a 32-bit RISC-V, in privileged or machine mode. Without the
//! feature, and on a target with an operating system, all of this compiles to nothing.

#[cfg(tickscope_cortex_m)]
mod cortex_m;
#[cfg(tickscope_riscv)]
mod riscv;

pub use tickscope_core::firmware::Clock;

use crate::backend::link;

/// The cycle counter of a Cortex-M3 or later, which is 32 bits wide.
///
/// It is started if it is not running, and never reset. If it does not count, as in QEMU and on a
/// Cortex-M0, [`Clock::start`] gives false and the reader says so; calls are still counted.
#[derive(Debug)]
#[non_exhaustive]
pub struct DwtClock;

/// The SysTick timer that nearly every Cortex-M has.
///
/// If the firmware has set it going before the first event, its source and period stay as they are.
/// Otherwise it is started on the processor's clock, with the longest period and no interrupt.
///
/// It notices one wrap between two events, and for more needs [`keep_time`] in the SysTick handler.
/// It does so by `COUNTFLAG`, which a read clears. So nothing else may rely on that flag or change
/// the period, as `cortex_m::delay::Delay` and RTIC's SysTick monotonic do.
#[derive(Debug)]
#[non_exhaustive]
pub struct SysTickClock;

/// RISC-V's `mcycle`, which is 64 bits wide and so never wraps.
#[derive(Debug)]
#[non_exhaustive]
pub struct McycleClock;

/// Gives `sink` what has been recorded so far, in pieces of up to 255 bytes, and frees its room.
///
/// The sink runs with interrupts as they were. Events that find the buffer full are dropped, and
/// counted. Call this in the panic and fault handlers too, and the stream shows which scopes were
/// open. It may interrupt another call of itself.
#[inline(always)]
pub fn drain(mut sink: impl FnMut(&[u8])) {
    link::drain(&mut sink);
}

/// Reads the clock, so that no wrap of its counter is missed.
///
/// Every event and every [`drain`] does the same. Where neither may come for a whole period of the
/// counter, call this from a timer's interrupt. It takes no room in the buffer.
#[inline(always)]
pub fn keep_time() {
    link::keep_time();
}

/// Sets up recording: `install!(clock = SysTickClock, buffer = 1024);`.
///
/// Write it once in the program, inside a function or outside. It runs no code, since the first event
/// starts the clock.
///
/// `clock` is a type that is a [`Clock`]. `buffer` is in bytes, a power of two from 64. A scope takes
/// 16 of them until it is drained.
#[doc(inline)]
pub use crate::__install as install;

#[doc(hidden)]
#[macro_export]
macro_rules! __install {
    (clock = $clock:ty, buffer = $bytes:expr $(,)?) => {
        const _: () = ::core::assert!(
            ::core::primitive::usize::is_power_of_two($bytes) && $bytes >= 64,
            "`buffer` must be a power of two, from 64"
        );
        $crate::__link_ring!($clock, $bytes);
    };
}
