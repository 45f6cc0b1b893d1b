//! 32-bit RISC-V in machine mode: masking interrupts, and which one is running.

#![allow(unsafe_code, reason = "it reaches the core's registers")]

use core::arch::asm;

use tickscope_core::firmware::Context;

const MIE: u32 = 1 << 3;
const MPP: u32 = 3 << 11;

/// No register says that a handler is running. But a trap clears MIE and sets MPP, `mret` undoes both, and
/// `mcause` is negative if the latest trap was an interrupt.
#[inline(always)]
fn context_of(status: u32) -> Context {
    let mut cause = 0u32;
    if status & (MIE | MPP) == MPP {
        // SAFETY: reading this register has no effect.
        unsafe { asm!("csrr {}, mcause", out(reg) cause, options(pure, readonly, nostack)) };
    }
    if cause.cast_signed() < 0 { Context(cause.wrapping_add(1) & 0x1ff) } else { Context::MAIN }
}

#[cfg(feature = "critical-section")]
#[inline(always)]
pub(super) fn context() -> Context {
    let status: u32;
    // SAFETY: reading this register has no effect.
    unsafe { asm!("csrr {}, mstatus", out(reg) status, options(pure, readonly, nostack)) };
    context_of(status)
}

#[cfg(not(feature = "critical-section"))]
#[inline(always)]
pub(super) fn masked<R>(work: impl FnOnce(Context) -> R) -> R {
    let status: u32;
    // SAFETY: masking interrupts changes nothing that Rust relies on. The block is not `nomem`, so no
    // access moves across it.
    unsafe { asm!("csrrci {}, mstatus, {}", out(reg) status, const MIE, options(nostack)) };
    let result = work(context_of(status));
    // SAFETY: this puts back what was there, so it ends no one else's critical section.
    unsafe { asm!("csrs mstatus, {}", in(reg) status & MIE, options(nostack)) };
    result
}
