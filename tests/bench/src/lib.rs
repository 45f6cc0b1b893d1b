//! The workload that every contender runs. Each is a program of its own, since some peers start
//! threads as soon as they are linked, and is called as `PROGRAM VARIANT SCOPES`.

pub mod process;
mod spread;
mod tracy_viewer;
pub mod tree;

use std::hint::black_box;
use std::num::NonZero;
use std::time::Instant;

pub use spread::Spread;
pub use tracy_viewer::TracyViewer;

/// Leaf calls under each parent scope.
pub const CALLS_PER_PARENT: u64 = 1000;

/// The variant and the number of scopes that the driver asks for.
pub fn arguments() -> (String, u64) {
    let mut arguments = std::env::args().skip(1);
    let variant = arguments.next().expect("a variant is given");
    (variant, arguments.next().and_then(|scopes| scopes.parse().ok()).expect("a count is given"))
}

/// The number of rounds that a driver's first argument asks for.
pub fn rounds(usual: usize) -> usize {
    let parse =
        |word: String| word.parse::<NonZero<_>>().expect("ROUNDS is a positive number").get();
    std::env::args().nth(1).map_or(usual, parse)
}

/// What a leaf does: enough that the call cannot be removed.
#[inline(always)]
pub fn work(value: u64) -> u64 {
    black_box(value).wrapping_mul(3)
}

/// Calls `leaf` [`CALLS_PER_PARENT`] times.
#[inline(always)]
pub fn call_leaves(leaf: impl Fn(u64) -> u64) {
    for value in 0..CALLS_PER_PARENT {
        black_box(leaf(value));
    }
}

/// Calls `parent` until about `scopes` leaves have run, and prints the nanoseconds that took.
pub fn measure(scopes: u64, mut parent: impl FnMut()) {
    let started = Instant::now();
    (0..scopes / CALLS_PER_PARENT).for_each(|_| parent());
    println!("{}", started.elapsed().as_nanos());
}

/// The same on two threads at once, each of which runs about `scopes` leaves.
pub fn measure_on_two_threads(scopes: u64, parent: impl Fn() + Sync) {
    measure(CALLS_PER_PARENT, || {
        let run = || (0..scopes / CALLS_PER_PARENT).for_each(|_| parent());
        std::thread::scope(|threads| _ = [threads.spawn(run), threads.spawn(run)]);
    });
}

/// The processor's counter.
#[inline(always)]
pub fn counter() -> u64 {
    // SAFETY: the instruction only reads the counter.
    #[cfg(target_arch = "x86_64")]
    return unsafe { std::arch::x86_64::_rdtsc() };
    // SAFETY: as above.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        let count;
        std::arch::asm!("mrs {}, cntvct_el0", out(reg) count);
        count
    }
}
