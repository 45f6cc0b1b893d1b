//! Clocks, memory and files of this process's threads. All but `thread_ids` is safe in a signal handler.

#![allow(unsafe_code)]

use std::fs::{self, File};
use std::io::{Read, Write};
use std::mem::MaybeUninit;

/// How many words of a stack a sample covers. Callers that are further out are not found.
pub(super) const STACK_WORDS: usize = 2048;
/// The CPU time between two samples, in nanoseconds. It is no round number, so as not to keep step with a loop.
pub(super) const SAMPLE_PERIOD: u64 = 2_003_000;

fn read_clock(clock: libc::clockid_t) -> Option<u64> {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is writable.
    let status = unsafe { libc::clock_gettime(clock, &mut time) };
    // Under libfaketime a CPU clock can be negative. Only its differences are used.
    (status == 0).then(|| time.tv_sec.wrapping_mul(1_000_000_000).wrapping_add(time.tv_nsec) as u64)
}

/// Nanoseconds on the clock that `Instant` and our `perf` records use.
pub(super) fn now() -> u64 {
    read_clock(libc::CLOCK_MONOTONIC).unwrap_or(0)
}

pub(super) fn own_id() -> u32 {
    // SAFETY: `gettid` has no arguments and cannot fail.
    unsafe { libc::syscall(libc::SYS_gettid) as u32 }
}

/// The CPU clock of a thread, numbered as the kernel does it. Zero is the calling thread.
pub(super) fn cpu_clock(thread: u32) -> libc::clockid_t {
    const OF_THREAD: libc::clockid_t = 4;
    const EXACT: libc::clockid_t = 2;
    !(thread as libc::clockid_t) << 3 | OF_THREAD | EXACT
}

/// `None` if the thread has gone.
pub(super) fn cpu_time(thread: u32) -> Option<u64> {
    read_clock(cpu_clock(thread))
}

/// How often the calling thread has blocked.
pub(super) fn own_blockings() -> u64 {
    let mut usage = MaybeUninit::<libc::rusage>::zeroed();
    // SAFETY: `usage` is writable, and all zeros are a valid value.
    unsafe {
        libc::getrusage(libc::RUSAGE_THREAD, usage.as_mut_ptr());
        usage.assume_init().ru_nvcsw as u64
    }
}

/// The start of one of a thread's files in `/proc`.
pub(super) fn thread_file<'a>(thread: u32, name: &str, buffer: &'a mut [u8]) -> Option<&'a str> {
    let mut path = [0; 64];
    let mut rest = &mut path[..];
    write!(rest, "/proc/self/task/{thread}/{name}").ok()?;
    let len = 64 - rest.len();
    let len = File::open(str::from_utf8(&path[..len]).ok()?).ok()?.read(buffer).ok()?;
    // A thread's name, which comes first in `status`, may be any bytes.
    Some(buffer[..len].utf8_chunks().last()?.valid())
}

/// How long a thread has been ready to run with no core, in nanoseconds.
pub(super) fn run_delay(thread: u32) -> Option<u64> {
    thread_file(thread, "schedstat", &mut [0; 64])?.split(' ').nth(1)?.parse().ok()
}

pub(super) fn thread_ids() -> Vec<u32> {
    let entries = fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// Copies as many words from `address` as are mapped, and gives them. It cannot fault.
pub(super) fn read_memory(address: u64, words: &mut [u64]) -> &[u64] {
    let iov_len = size_of_val(words);
    let local = libc::iovec { iov_base: words.as_mut_ptr().cast(), iov_len };
    let remote = libc::iovec { iov_base: address as *mut _, iov_len };
    // SAFETY: the kernel checks `remote`, and writes only to `words`.
    let len = unsafe { libc::process_vm_readv(own_id() as libc::pid_t, &local, 1, &remote, 1, 0) };
    &words[..len.max(0) as usize / 8]
}

/// The `S_IFMT` bits of what a descriptor leads to.
pub(super) fn file_type(descriptor: u64) -> libc::mode_t {
    let mut facts = MaybeUninit::<libc::stat>::zeroed();
    // SAFETY: `facts` is writable, and all zeros are a valid value. The descriptor is only looked at.
    unsafe {
        libc::fstat(descriptor as libc::c_int, facts.as_mut_ptr());
        facts.assume_init().st_mode & libc::S_IFMT
    }
}
