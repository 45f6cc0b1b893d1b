//! Cortex-M: masking interrupts, and which one is running.

#![allow(unsafe_code, reason = "it reaches the core's registers")]

use core::arch::asm;

use tickscope_core::firmware::Context;

#[inline(always)]
pub(super) fn context() -> Context {
    let exception: u32;
    // SAFETY: reading IPSR has no effect.
    unsafe {
        asm!("mrs {}, IPSR", out(reg) exception, options(pure, nomem, nostack, preserves_flags))
    };
    Context(exception)
}

#[cfg(not(feature = "critical-section"))]
#[inline(always)]
pub(super) fn masked<R>(work: impl FnOnce(Context) -> R) -> R {
    let was_masked: u32;
    // SAFETY: masking interrupts changes nothing that Rust relies on. The block is not `nomem`, so no
    // access moves across it.
    unsafe {
        asm!("mrs {}, PRIMASK", "cpsid i", out(reg) was_masked, options(nostack, preserves_flags))
    };
    let result = work(context());
    // SAFETY: this puts back what was there, so it ends no one else's critical section.
    unsafe { asm!("msr PRIMASK, {}", in(reg) was_masked, options(nostack, preserves_flags)) };
    result
}
