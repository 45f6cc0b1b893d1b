//! 32-bit RISC-V in machine mode: masking interrupts, and the cycle counter.

#![allow(unsafe_code, reason = "it reaches the core's registers")]

use core::arch::asm;

use super::{Clock, McycleClock};

macro_rules! read_csr {
    ($name:literal $(, $option:ident)?) => {{
        let value: u32;
        // SAFETY: reading this register has no effect.
        unsafe { asm!(concat!("csrr {}, ", $name), out(reg) value, options($($option,)? readonly, nostack)) };
        value
    }};
}

#[cfg(tickscope_firmware)]
impl tickscope_core::firmware::Processor for crate::__private::ThisProcessor {
    #[inline(always)]
    fn masked<R>(work: impl FnOnce(tickscope_core::firmware::Context) -> R) -> R {
        use tickscope_core::firmware::Context;
        const MIE: u32 = 1 << 3;
        const MPP: u32 = 3 << 11;
        let status: u32;
        // SAFETY: masking interrupts changes nothing that Rust relies on. The block is not `nomem`,
        // so no access moves across it.
        unsafe { asm!("csrrci {}, mstatus, {}", out(reg) status, const MIE, options(nostack)) };
        // No register says that a handler is running. But a trap clears MIE and sets MPP, `mret`
        // undoes both, and `mcause` is negative if the latest trap was an interrupt.
        let cause = if status & (MIE | MPP) == MPP { read_csr!("mcause", pure) } else { 0 };
        let is_interrupt = cause.cast_signed() < 0;
        let result =
            work(if is_interrupt { Context(cause.wrapping_add(1) & 0x1ff) } else { Context::MAIN });
        // SAFETY: this puts back what was there, so it ends no one else's critical section.
        unsafe { asm!("csrs mstatus, {}", in(reg) status & MIE, options(nostack)) };
        result
    }

    #[inline(always)]
    fn build() -> tickscope_core::firmware::BuildId {
        crate::backend::link::build()
    }
}

impl Clock for McycleClock {
    const BITS: u32 = 64;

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
