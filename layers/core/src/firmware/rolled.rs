//! Keeps code from being unrolled or copied. At `opt-level = 3` that would add a third to its flash.

#![allow(unsafe_code, reason = "stable Rust has only `asm!` to say so")]

/// Goes in a loop of unknown length. For Arm, the compiler unrolls any such loop that has no call.
#[inline(always)]
pub(super) fn keep_rolled() {
    #[cfg(all(target_os = "none", target_arch = "arm"))]
    // SAFETY: it is no instruction.
    unsafe {
        core::arch::asm!("", options(nomem, nostack, preserves_flags));
    }
}

/// The same number, of which the compiler then knows nothing. `black_box` would store it.
#[inline(always)]
pub(super) fn opaque(number: usize) -> usize {
    #[cfg(all(target_os = "none", any(target_arch = "arm", target_arch = "riscv32")))]
    // SAFETY: it is no instruction.
    let number = unsafe {
        let mut same = number;
        core::arch::asm!("/* {} */", inout(reg) same, options(nomem, nostack, preserves_flags));
        same
    };
    number
}

/// The same items. Of their number the compiler knows only its bounds, which spare it checks.
#[inline(always)]
pub(super) fn of_unknown_length<T>(items: &[T]) -> &[T] {
    let len = opaque(items.len());
    // SAFETY: the length is as it was.
    unsafe {
        core::hint::assert_unchecked(len <= items.len() && (len > 0 || items.is_empty()));
        core::slice::from_raw_parts(items.as_ptr(), len)
    }
}
