//! The workload that every contender runs. Each is a program of its own, since some peers start
//! threads as soon as they are linked, and is called as `PROGRAM VARIANT SCOPES`.

use std::hint::black_box;
use std::time::Instant;

/// Leaf calls under each parent scope.
pub const CALLS_PER_PARENT: u64 = 1000;

/// The variant and the number of scopes that the driver asks for.
pub fn arguments() -> (String, u64) {
    let mut arguments = std::env::args().skip(1);
    let variant = arguments.next().expect("a variant is given");
    (variant, arguments.next().and_then(|scopes| scopes.parse().ok()).expect("a count is given"))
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

/// What a process used.
pub struct Usage {
    /// User and system time.
    pub cpu_ns: f64,
    pub peak_bytes: f64,
}

/// Waits for `child`, which must succeed.
pub fn wait_with_usage(child: std::process::Child) -> Usage {
    let (mut status, mut usage) = (0, std::mem::MaybeUninit::<libc::rusage>::zeroed());
    // SAFETY: both pointers are writable, and all zeros is a valid `rusage`.
    let usage = unsafe {
        libc::wait4(child.id() as i32, &mut status, 0, usage.as_mut_ptr());
        usage.assume_init()
    };
    assert_eq!(status, 0, "a program failed");
    let nanos = |time: libc::timeval| time.tv_sec as f64 * 1e9 + time.tv_usec as f64 * 1e3;
    Usage {
        cpu_ns: nanos(usage.ru_utime) + nanos(usage.ru_stime),
        peak_bytes: usage.ru_maxrss as f64 * 1024.0,
    }
}
