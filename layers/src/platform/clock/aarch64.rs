//! The generic timer's virtual count.

#![allow(unsafe_code)]

#[inline(always)]
pub(super) fn read() -> u64 {
    let count;
    // SAFETY: hosted systems let user code read `cntvct_el0`, and the read has no other effect.
    unsafe {
        std::arch::asm!("mrs {}, cntvct_el0", out(reg) count, options(nostack, preserves_flags))
    };
    count
}

#[inline(always)]
pub(super) fn read_halves() -> (u64, u64) {
    let count = read();
    (count >> 32, count & u64::from(u32::MAX))
}

/// The architecture requires one counter, at a fixed rate, for all cores.
pub(super) fn is_trusted() -> bool {
    true
}
