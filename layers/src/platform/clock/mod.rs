//! The recording clock: the processor's counter where it can be trusted, else `Instant`.

use std::sync::OnceLock;

use tickscope_core::capture::ClockPair;
use tickscope_core::{Nanos, Ticks};

#[cfg_attr(all(target_arch = "x86_64", not(tickscope_portable)), path = "x86_64.rs")]
#[cfg_attr(all(target_arch = "aarch64", not(tickscope_portable)), path = "aarch64.rs")]
#[cfg_attr(
    any(tickscope_portable, not(any(target_arch = "x86_64", target_arch = "aarch64"))),
    path = "portable.rs"
)]
mod counter;
mod monotonic;

pub(crate) use monotonic::monotonic;

/// The processor's counter. It is the recording clock only if [`counter_is_trusted`].
#[inline(always)]
pub(crate) fn counter() -> Ticks {
    Ticks(counter::read())
}

/// The same as its high half and its low half, which is how x86-64 gives it.
#[inline(always)]
pub(crate) fn counter_halves() -> (u64, u64) {
    counter::read_halves()
}

/// Whether the counter runs at one rate and agrees between cores.
pub(crate) fn counter_is_trusted() -> bool {
    static TRUSTED: OnceLock<bool> = OnceLock::new();
    *TRUSTED.get_or_init(counter::is_trusted)
}

/// The recording clock.
pub(crate) fn now() -> Ticks {
    if counter_is_trusted() { counter() } else { Ticks(monotonic().0) }
}

/// Reads both clocks, with time counted from `origin` on [`monotonic()`].
pub(crate) fn pair(origin: Nanos) -> ClockPair {
    // The thread may be preempted between the two, so keep the tightest of a few tries.
    let attempt = || {
        let (before, time, after) = (now(), monotonic(), now());
        let spread = after.0.wrapping_sub(before.0);
        (
            spread,
            ClockPair { ticks: Ticks(before.0.wrapping_add(spread / 2)), time: time.minus(origin) },
        )
    };
    (0..3)
        .map(|_| attempt())
        .fold(attempt(), |best, next| if next.0 < best.0 { next } else { best })
        .1
}
