//! A host, where `TICKSCOPE` says what to record.

pub use std::println;
use std::sync::LazyLock;
use std::time::Instant;

/// The host's recorder has a clock of its own.
pub enum Clock {}

#[cfg(target_arch = "x86_64")]
pub const METRICS: [&str; 2] = ["Cycles", "Runtime [us]"];
#[cfg(not(target_arch = "x86_64"))]
pub const METRICS: [&str; 1] = ["Runtime [us]"];

pub fn counters() -> [u64; METRICS.len()] {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    [
        #[cfg(target_arch = "x86_64")]
        #[allow(unsafe_code)]
        // SAFETY: every x86-64 has the instruction, and it touches no memory.
        unsafe {
            core::arch::x86_64::_rdtsc()
        },
        START.elapsed().as_micros() as u64,
    ]
}

/// The host's recorder drains itself.
pub fn drain() {}

#[macro_export]
macro_rules! entry {
    ($run:path) => {
        #[tickscope::main]
        fn main() -> std::process::ExitCode {
            let code = $run();
            println!("MLONMCU EXIT: {code}");
            u8::try_from(code).unwrap_or(u8::MAX).into()
        }
    };
}
