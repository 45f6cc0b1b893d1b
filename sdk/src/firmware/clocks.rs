//! The clocks that come with the crate. Each is a [`Clock`](super::Clock) only on its own architecture.

use core::marker::PhantomData;

/// The cycle counter of a Cortex-M3 or later, which is 32 bits wide.
///
/// It is started if it is not running, and never reset. If it does not count, as in QEMU and on a
/// Cortex-M0, the reader says so; calls are still counted. A debug probe stops it on detaching: the next
/// drain starts it again, and the reader reports that.
#[derive(Debug)]
#[non_exhaustive]
pub struct DwtClock;

/// The SysTick timer that nearly every Cortex-M has.
///
/// If the firmware has set it going before the first event, its source and period stay as they are.
/// Otherwise it is started on the processor's clock, with the longest period and no interrupt.
///
/// It notices one wrap between two events, and for more needs [`keep_time`](super::keep_time) in the SysTick
/// handler. It does so by `COUNTFLAG`, which a read clears. So nothing else may rely on that flag or change
/// the period, as `cortex_m::delay::Delay` does. Beside RTIC's SysTick monotonic, use [`SharedSysTickClock`].
#[derive(Debug)]
#[non_exhaustive]
pub struct SysTickClock;

/// SysTick, when `Owner` runs it and counts its periods, as RTIC's SysTick monotonic does.
///
/// It changes nothing and leaves `COUNTFLAG` alone. Time stands still until the owner has started the timer.
///
/// ```ignore
/// rtic_monotonics::systick_monotonic!(Mono, 1000);
///
/// impl firmware::SysTickPeriods for Mono {
///     fn periods() -> u32 {
///         Mono::now().as_ticks()
///     }
/// }
///
/// firmware::install!(clock = firmware::SharedSysTickClock<Mono>, buffer = 4096);
/// ```
#[derive(Debug)]
pub struct SharedSysTickClock<Owner>(PhantomData<Owner>);

/// What counts SysTick's periods for a [`SharedSysTickClock`].
pub trait SysTickPeriods {
    /// How often SysTick has reached zero, modulo 2³². It is called with interrupts masked, so it must count a
    /// wrap whose interrupt is still pending.
    fn periods() -> u32;
}

/// RISC-V's `mcycle`, which is 64 bits wide and so never wraps.
#[derive(Debug)]
#[non_exhaustive]
pub struct McycleClock;

/// `mcycle` on the RP2350's RISC-V cores, which hold it still after a reset. This starts it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Rp2350Clock;

/// The 32-bit cycle counter that the ESP32-C2, C3, C6 and H2 have in place of `mcycle`.
#[derive(Debug)]
#[non_exhaustive]
pub struct EspClock;
