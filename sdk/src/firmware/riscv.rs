//! The cycle counters of 32-bit RISC-V.

#![allow(unsafe_code, reason = "it reaches the core's registers")]

use core::arch::asm;

use tickscope_core::firmware::Clock;

use super::clocks::{EspClock, McycleClock, Rp2350Clock};

macro_rules! read_csr {
    ($name:literal) => {{
        let value: u32;
        // SAFETY: reading this register has no effect.
        unsafe { asm!(concat!("csrr {}, ", $name), out(reg) value, options(readonly, nostack)) };
        value
    }};
}

impl Clock for McycleClock {
    const BITS: u32 = 64;
    const MAY_STOP_IN_SLEEP: bool = true;

    /// `mcountinhibit` is left alone, since older cores trap on it.
    fn start() -> bool {
        let first = read_csr!("mcycle");
        read_csr!("mcycle") != first
    }

    #[inline(always)]
    fn now() -> u64 {
        loop {
            let (high, low) = (read_csr!("mcycleh"), read_csr!("mcycle"));
            if read_csr!("mcycleh") == high {
                return u64::from(high) << 32 | u64::from(low);
            }
        }
    }
}

impl Clock for Rp2350Clock {
    const BITS: u32 = 64;
    const MAY_STOP_IN_SLEEP: bool = true;

    fn start() -> bool {
        // SAFETY: bit 0 of `mcountinhibit` only holds `mcycle` still.
        unsafe { asm!("csrci 0x320, 1", options(nostack)) };
        McycleClock::start()
    }

    #[inline(always)]
    fn now() -> u64 {
        McycleClock::now()
    }
}

impl Clock for EspClock {
    const BITS: u32 = 32;
    const MAY_STOP_IN_SLEEP: bool = true;

    fn start() -> bool {
        // SAFETY: `mpcer` chooses cycles as what `mpccr` counts, and `mpcmr` has it count and wrap. Both
        // affect only that counter.
        unsafe { asm!("csrwi 0x7e0, 1", "csrwi 0x7e1, 1", options(nostack)) };
        let first = Self::now();
        (0..16).any(|_| Self::now() != first)
    }

    #[inline(always)]
    fn now() -> u64 {
        read_csr!("0x7e2").into()
    }
}
