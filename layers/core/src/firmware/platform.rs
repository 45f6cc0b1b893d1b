//! What the firmware supplies: a clock, and a way to mask interrupts.

use super::build::BuildId;
use super::numbers::Context;

/// A counter that firmware is timed by.
///
/// ```
/// # use tickscope_core::firmware::Clock;
/// # fn read_timer() -> u16 { 0 }
/// struct Timer;
///
/// impl Clock for Timer {
///     const BITS: u32 = 16;
///
///     fn now() -> u64 {
///         read_timer().into()
///     }
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a clock of this target",
    note = "Cortex-M has `SysTickClock` and `DwtClock`, and RISC-V has `McycleClock`, `EspClock` and `Rp2350Clock`; for any other timer, implement `tickscope::firmware::Clock`"
)]
pub trait Clock {
    /// The counter's width, from 1 to 64. It counts up, and wraps to zero.
    const BITS: u32;

    /// Whether it may stand still while the core sleeps, as cycle counters do. The reader then warns of that.
    const MAY_STOP_IN_SLEEP: bool = false;

    /// Sets it going if it is not, and tells whether it counts. It is called before the first event.
    fn start() -> bool {
        true
    }

    /// Reads it. This is called with interrupts masked, and must not itself be profiled.
    fn now() -> u64;

    /// Sets it going again if something else has stopped it, and tells whether that was so. Each drain calls
    /// this with interrupts masked, and the reader reports a stop.
    fn resume() -> bool {
        false
    }

    /// About the time in which it must be read, or zero if `BITS` says that.
    #[doc(hidden)]
    fn period() -> u32 {
        0
    }
}

/// What recording needs of a processor.
pub trait Processor {
    /// Runs `work` with interrupts masked.
    fn masked<R>(work: impl FnOnce(Context) -> R) -> R;

    /// Orders accesses to memory that are made with interrupts unmasked. One core needs no instruction for it.
    #[inline(always)]
    fn fence() {
        core::sync::atomic::compiler_fence(core::sync::atomic::Ordering::SeqCst);
    }

    /// [`BuildId::first`] of the running firmware.
    fn first_build() -> BuildId;

    /// [`BuildId::next`] of the running firmware.
    fn next_build(build: BuildId) -> BuildId;
}
