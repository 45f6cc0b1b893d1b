//! The clocks of Cortex-M.

#![allow(unsafe_code, reason = "it reaches the core's registers")]

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use tickscope_core::firmware::Clock;

use super::clocks::{DwtClock, SharedSysTickClock, SysTickClock, SysTickPeriods};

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
    const MAY_STOP_IN_SLEEP: bool = true;

    fn start() -> bool {
        Self::resume();
        let first = Self::now();
        (0..16).any(|_| Self::now() != first)
    }

    /// A debug probe clears `DEMCR` when it detaches.
    fn resume() -> bool {
        const TRCENA: u32 = 1 << 24;
        const CYCCNTENA: u32 = 1;
        const UNLOCK: u32 = 0xc5ac_ce55;
        let is_off =
            MAY_HAVE_CYCCNT && (DEMCR.read() & TRCENA == 0 || DWT_CTRL.read() & CYCCNTENA == 0);
        if is_off {
            DEMCR.write(DEMCR.read() | TRCENA);
            DWT_LAR.write(UNLOCK);
            DWT_CTRL.write(DWT_CTRL.read() | CYCCNTENA);
        }
        is_off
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
    const MAY_STOP_IN_SLEEP: bool = true;

    fn period() -> u32 {
        SYST_RVR.read()
    }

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

/// What [`SharedSysTickClock`] knew at its latest reading.
#[repr(C)]
struct Latest {
    periods: AtomicU32,
    /// SysTick's value, or zero until it has been seen to run.
    left: AtomicU32,
    end_of_period: AtomicU32,
}

static LATEST: Latest = Latest {
    periods: AtomicU32::new(0),
    left: AtomicU32::new(0),
    end_of_period: AtomicU32::new(0),
};

/// Reads a shared SysTick that has wrapped, stands at zero or has only just been started.
#[cold]
#[inline(never)]
fn near_shared_wrap<P: SysTickPeriods>() -> u32 {
    let before = P::periods();
    let (mut left, periods) = (SYST_CVR.read(), P::periods());
    if periods != before {
        left = SYST_CVR.read();
    }
    let (period, earlier) = (SYST_RVR.read() + 1, LATEST.left.load(Relaxed));
    if earlier == 0 && left == 0 {
        return 0;
    }
    // The period is counted on reaching zero, a tick before the reload.
    left = if left == 0 { period } else { left };
    let end = match earlier {
        0 => {
            LATEST.periods.store(periods, Relaxed);
            left
        }
        _ => {
            // This may have interrupted the owner between its seeing a wrap and counting it.
            let counted = periods.wrapping_sub(LATEST.periods.load(Relaxed)).cast_signed();
            let wraps = counted.max((left > earlier).into()).cast_unsigned();
            LATEST.periods.store(LATEST.periods.load(Relaxed).wrapping_add(wraps), Relaxed);
            LATEST.end_of_period.load(Relaxed).wrapping_add(wraps.wrapping_mul(period))
        }
    };
    LATEST.left.store(left, Relaxed);
    LATEST.end_of_period.store(end, Relaxed);
    end.wrapping_sub(left)
}

impl<P: SysTickPeriods> Clock for SharedSysTickClock<P> {
    const BITS: u32 = 32;
    const MAY_STOP_IN_SLEEP: bool = true;

    #[inline(always)]
    fn now() -> u64 {
        let (left, periods) = (SYST_CVR.read(), P::periods());
        if periods != LATEST.periods.load(Relaxed)
            || left.wrapping_sub(1) >= LATEST.left.load(Relaxed)
        {
            return near_shared_wrap::<P>().into();
        }
        LATEST.left.store(left, Relaxed);
        LATEST.end_of_period.load(Relaxed).wrapping_sub(left).into()
    }
}
