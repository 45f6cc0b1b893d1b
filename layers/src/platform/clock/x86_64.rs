//! The time-stamp counter.

#![allow(unsafe_code)]

use std::arch::x86_64::{__cpuid, _rdtsc};

/// Has no fence: `rdtscp` or a fence would double a scope's cost, which is more than the accuracy gained.
#[inline(always)]
pub(super) fn read() -> u64 {
    // SAFETY: every x86-64 processor has `rdtsc`, and it touches no memory.
    unsafe { _rdtsc() }
}

#[inline(always)]
pub(super) fn read_halves() -> (u64, u64) {
    let (high, low): (u64, u64);
    // SAFETY: as above. The instruction clears the upper half of both registers.
    unsafe {
        std::arch::asm!("rdtsc", out("rdx") high, out("rax") low, options(nomem, nostack, preserves_flags));
        std::hint::assert_unchecked(high >> 32 == 0 && low >> 32 == 0);
    }
    (high, low)
}

pub(super) fn is_trusted() -> bool {
    // Linux checks the counter across cores, and stops offering it if they disagree. It also knows
    // better than `cpuid` where a hypervisor hides the invariant bit.
    let offered = "/sys/devices/system/clocksource/clocksource0/available_clocksource";
    match std::fs::read_to_string(offered) {
        Ok(sources) => sources.split_whitespace().any(|source| source == "tsc"),
        Err(_) => is_invariant(),
    }
}

#[allow(unused_unsafe, reason = "`__cpuid` is safe only in newer compilers")]
fn is_invariant() -> bool {
    const POWER_MANAGEMENT: u32 = 0x8000_0007;
    // SAFETY: every x86-64 processor has `cpuid`, and it touches no memory.
    unsafe {
        __cpuid(0x8000_0000).eax >= POWER_MANAGEMENT && __cpuid(POWER_MANAGEMENT).edx & 1 << 8 != 0
    }
}
