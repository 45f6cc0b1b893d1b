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
//! # fn wait_for_interrupt() {}
//! for _ in 0..100 {
//!     control_step();
//!     firmware::drain(|bytes| uart_write(bytes));
//!     tickscope::scope!("idle"); // The CPU's load counts a scope of this name as idle time.
//!     wait_for_interrupt();
//! }
//! ```
//!
//! It is for Cortex-M and 32-bit RISC-V, in privileged or machine mode. The feature `embassy` records every task
//! of that executor, and `critical-section` locks through that crate instead of masking all interrupts. Without
//! the features, and on a target with an operating system, all of this compiles to nothing.

mod clocks;
#[cfg(tickscope_cortex_m)]
mod cortex_m;
#[cfg(tickscope_riscv)]
mod riscv;

pub use clocks::{
    DwtClock, EspClock, McycleClock, Rp2350Clock, SharedSysTickClock, SysTickClock, SysTickPeriods,
};
pub use tickscope_core::firmware::{Clock, PairedClock};

use crate::backend::link;

/// Gives `sink` what has been recorded so far, in pieces of up to 255 bytes, and frees its room.
///
/// The sink must take every byte, and runs with interrupts as they were. Call this in the panic and fault
/// handlers too, and the stream shows which scopes were open. It may interrupt another call of itself, of
/// [`try_drain`] or of [`read`].
#[inline(always)]
pub fn drain(mut sink: impl FnMut(&[u8])) {
    link::drain(&mut sink);
}

/// Offers `sink` what has been recorded so far, and says whether it took all of that.
///
/// The sink returns how many bytes it has taken, and is called until that is zero. The rest waits for the next
/// call, so a link that is full for a while loses nothing. A call that interrupts another sends nothing.
///
/// ```
/// # struct Channel;
/// # impl Channel { fn write(&mut self, bytes: &[u8]) -> usize { bytes.len() } }
/// # let mut rtt_channel = Channel;
/// tickscope::firmware::try_drain(|bytes| rtt_channel.write(bytes));
/// ```
#[inline(always)]
pub fn try_drain(mut sink: impl FnMut(&[u8]) -> usize) -> bool {
    link::try_drain(&mut sink)
}

/// Moves the next bytes of the stream into `buffer`, which may be of any size, and gives their number.
///
/// It is for DMA and for async links. Otherwise it is like [`try_drain`].
///
/// ```
/// # async fn uart_write_all(_: &[u8]) {}
/// # async fn example() {
/// let mut buffer = [0; 256];
/// let len = tickscope::firmware::read(&mut buffer);
/// uart_write_all(&buffer[..len]).await;
/// # }
/// ```
pub fn read(buffer: &mut [u8]) -> usize {
    let mut len = 0;
    try_drain(|bytes| {
        let taken = buffer.iter_mut().skip(len).zip(bytes).fold(0, |taken, (place, byte)| {
            *place = *byte;
            taken + 1
        });
        len += taken;
        taken
    });
    len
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
/// starts the clock. The last three arguments may be left out, and come in any order.
///
/// | Argument | Meaning |
/// |---|---|
/// | `clock` | A type that is a [`Clock`] |
/// | `buffer` | Bytes, a power of two from 64. A scope takes 16 of them until it is drained |
/// | `rate = 64_000_000` | The clock's ticks in a second. The reader then shows times, and checks budgets |
/// | `overwrite = true` | A full buffer gives up its oldest events, and so keeps the last moments. Otherwise it drops new ones. Both are counted |
/// | `core = FUNCTION` | Returns 0 on one core and 1 on the other, if both record. It needs the feature `critical-section`, and a clock that both cores read alike |
#[doc(inline)]
pub use crate::__install as install;

#[doc(hidden)]
#[macro_export]
macro_rules! __install {
    (clock = $clock:ty, buffer = $bytes:expr $(, $($more:tt)*)?) => {
        const _: () = ::core::assert!(
            ::core::primitive::usize::is_power_of_two($bytes) && $bytes >= 64,
            "`buffer` must be a power of two, from 64"
        );
        $crate::__install_with!(($clock, $bytes) (0) (false) [] $($($more)*)?);
    };
}

/// Takes the optional arguments of `install!`, one at a time.
#[doc(hidden)]
#[macro_export]
macro_rules! __install_with {
    (($clock:ty, $bytes:expr) ($rate:expr) ($overwrites:expr) $core:tt) => {
        $crate::__link_ring!($clock, $bytes, $rate, $overwrites, $core);
    };
    ($ring:tt $_rate:tt $overwrites:tt $core:tt rate = $rate:expr $(, $($more:tt)*)?) => {
        $crate::__install_with!($ring ($rate) $overwrites $core $($($more)*)?);
    };
    ($ring:tt $rate:tt $_overwrites:tt $core:tt overwrite = $overwrites:expr $(, $($more:tt)*)?) => {
        $crate::__install_with!($ring $rate ($overwrites) $core $($($more)*)?);
    };
    ($ring:tt $rate:tt $overwrites:tt $_core:tt core = $core:expr $(, $($more:tt)*)?) => {
        $crate::__install_with!($ring $rate $overwrites [$core] $($($more)*)?);
    };
    ($($other:tt)*) => {
        ::core::compile_error!("after `clock` and `buffer`, `install!` takes `rate`, `overwrite` and `core`");
    };
}
