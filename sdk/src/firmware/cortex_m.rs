//! Cortex-M: masking interrupts, and the two clocks.

#![allow(unsafe_code, reason = "it reaches the core's registers")]

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use super::{Clock, DwtClock, SysTickClock};

#[cfg(tickscope_firmware)]
impl tickscope_core::firmware::Processor for crate::__private::ThisProcessor {
    #[inline(always)]
    fn masked<R>(work: impl FnOnce(tickscope_core::firmware::Context) -> R) -> R {
        use core::arch::asm;
        let (was_masked, exception): (u32, u32);
        // SAFETY: masking interrupts and reading IPSR change nothing that Rust relies on. The block
        // is not `nomem`, so no access moves across it.
        unsafe {
            asm!("mrs {}, PRIMASK", "cpsid i", out(reg) was_masked, options(nostack, preserves_flags));
            asm!("mrs {}, IPSR", out(reg) exception, options(pure, nomem, nostack, preserves_flags));
        }
        let result = work(tickscope_core::firmware::Context(exception));
        // SAFETY: this puts back what was there, so it ends no one else's critical section.
        unsafe { asm!("msr PRIMASK, {}", in(reg) was_masked, options(nostack, preserves_flags)) };
        result
    }

    #[inline(always)]
    fn build() -> tickscope_core::firmware::BuildId {
        crate::backend::link::build()
    }
}

/// A register of the private peripheral bus, which is at the same address on every Cortex-M.
#[derive(Clone, Copy)]
struct Register(usize);

impl Register {
    #[inline(always)]
    fn read(self) -> u32 {
        // SAFETY: only the constants below are registers, and none is memory that Rust owns.
        unsafe { core::ptr::with_exposed_provenance::<u32>(self.0).read_volatile() }
    }

    #[inline(always)]
    fn write(self, value: u32) {
        // SAFETY: as for `read`.
        unsafe { core::ptr::with_exposed_provenance_mut::<u32>(self.0).write_volatile(value) };
    }
}

const DWT_CTRL: Register = Register(0xe000_1000);
const DWT_CYCCNT: Register = Register(0xe000_1004);
const DWT_LAR: Register = Register(0xe000_1fb0);
const DEMCR: Register = Register(0xe000_edfc);
const SYST_CSR: Register = Register(0xe000_e010);
const SYST_RVR: Register = Register(0xe000_e014);
const SYST_CVR: Register = Register(0xe000_e018);

/// Armv6-M, the only one without compare-and-swap, also lacks the counter, and may fault on it.
const MAY_HAVE_CYCCNT: bool = cfg!(target_has_atomic = "32");

impl Clock for DwtClock {
    const BITS: u32 = 32;

    fn start() -> bool {
        const TRCENA: u32 = 1 << 24;
        const CYCCNTENA: u32 = 1;
        const UNLOCK: u32 = 0xc5ac_ce55;
        if MAY_HAVE_CYCCNT {
            DEMCR.write(DEMCR.read() | TRCENA);
            DWT_LAR.write(UNLOCK);
            DWT_CTRL.write(DWT_CTRL.read() | CYCCNTENA);
        }
        let first = Self::now();
        (0..16).any(|_| Self::now() != first)
    }

    #[inline(always)]
    fn now() -> u64 {
        if MAY_HAVE_CYCCNT { DWT_CYCCNT.read().into() } else { 0 }
    }
}

const COUNTFLAG: u32 = 1 << 16;

/// What the clock will read when SysTick next reaches zero.
static END_OF_PERIOD: AtomicU32 = AtomicU32::new(0);

/// Reads a SysTick that has wrapped, or stands at zero. It raises its flag on reaching zero, a tick
/// before it reloads, so zero belongs to the next period.
#[cold]
#[inline(never)]
fn near_wrap(control: u32) -> u32 {
    let (period, mut end) = (SYST_RVR.read() + 1, END_OF_PERIOD.load(Relaxed));
    if control & COUNTFLAG != 0 {
        end = end.wrapping_add(period);
        END_OF_PERIOD.store(end, Relaxed);
    }
    let left = SYST_CVR.read();
    end.wrapping_sub(if left == 0 { period } else { left })
}

impl Clock for SysTickClock {
    const BITS: u32 = 32;

    fn start() -> bool {
        const ENABLE: u32 = 1;
        const PROCESSOR_CLOCK: u32 = 1 << 2;
        let control = SYST_CSR.read();
        if control & ENABLE == 0 {
            SYST_RVR.write(0x00ff_ffff);
            SYST_CVR.write(0);
            SYST_CSR.write(ENABLE | PROCESSOR_CLOCK);
        } else {
            near_wrap(control);
        }
        // A core with no SysTick reads its registers as zero.
        SYST_RVR.read() != 0
    }

    #[inline(always)]
    fn now() -> u64 {
        let (left, control) = (SYST_CVR.read(), SYST_CSR.read());
        if control & COUNTFLAG != 0 || left == 0 {
            return near_wrap(control).into();
        }
        END_OF_PERIOD.load(Relaxed).wrapping_sub(left).into()
    }
}
