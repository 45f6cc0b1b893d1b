//! Switch records and samples from `perf_event_open`, as an ordinary user may have them.
//!
//! Each core has a ring, which all threads write to. Every thread that exists at the start gets an event for
//! each core, and later threads inherit theirs. A mapping keeps an event alive with no descriptor, but newer
//! kernels map only the event that owns a ring. So each further thread at the start may cost descriptors.

#![allow(unsafe_code)]

use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering};

use tickscope_core::capture::stack::Registers;

use super::system::{SAMPLE_PERIOD, STACK_WORDS};

/// The most events of one sort. Each takes one of the 65,530 mappings that a process may have.
const MAX_EVENTS: usize = 4500;

const TOO_MANY: &str = "too many threads were running before the session";

// From `linux/perf_event.h`.
const RECORD_LOST: u32 = 2;
const RECORD_SAMPLE: u32 = 9;
const RECORD_SWITCH: u32 = 14;
const SWITCH_OUT: u64 = 0x2000 << 32;
const STILL_RUNNABLE: u64 = 0x4000 << 32;
const SET_OUTPUT: u32 = 0x2405;
const FD_CLOEXEC: libc::c_ulong = 8;
/// The words of a ring's first page that say how far the kernel has written, and how far we have read.
const HEAD: usize = 128;
const TAIL: usize = 129;
/// The frame pointer, the stack pointer and the instruction; on AArch64, with the link register second.
const REGISTERS: u64 = if cfg!(target_arch = "aarch64") { 0b1111 << 29 } else { 0b111 << 6 };

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sort {
    Switches,
    Samples,
}

impl Sort {
    /// Together they stay within the 516 KiB for each core that a user may lock.
    fn ring_len(self) -> usize {
        if self == Self::Switches { 128 << 10 } else { 256 << 10 }
    }

    /// A `perf_event_attr` of 96 bytes.
    fn attributes(self) -> [u64; 12] {
        let (software, size, cpu_clock, dummy) = (1, 96 << 32, 0, 9);
        let (thread, time, user_registers, user_stack) = (1 << 1, 1 << 2, 1 << 12, 1 << 13);
        let (inherit, exclude_kernel, exclude_hypervisor) = (1 << 1, 1 << 5, 1 << 6);
        let (sample_id_all, use_clock, switches, only_threads) =
            (1 << 18, 1 << 25, 1 << 26, 1 << 35);
        let flags = inherit | only_threads | exclude_kernel | exclude_hypervisor | use_clock;
        let mut words = [0; 12];
        (words[0], words[11]) = (software | size, (libc::CLOCK_MONOTONIC as u64) << 32);
        if self == Self::Switches {
            (words[1], words[3], words[5]) =
                (dummy, thread | time, flags | sample_id_all | switches);
        } else {
            (words[1], words[2], words[5]) = (cpu_clock, SAMPLE_PERIOD, flags);
            (words[3], words[10]) = (thread | time | user_registers | user_stack, REGISTERS);
            words[11] |= 8 * STACK_WORDS as u64;
        }
        words
    }
}

/// What a ring tells.
pub(super) enum Record<'a> {
    Switch(Switch),
    Sample {
        thread: u32,
        time: u64,
        registers: Registers,
        stack: &'a [u64],
    },
    Lost(u64),
    /// A ring of switches has been full since this time.
    Overflow(u64),
}

#[derive(Clone, Copy)]
pub(super) struct Switch {
    pub(super) thread: u32,
    pub(super) time: u64,
    pub(super) to: State,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    Running,
    Blocked,
    Preempted,
}

struct Mapping {
    start: NonNull<u64>,
    len: usize,
}

// SAFETY: it is plain memory, which only its owner unmaps.
unsafe impl Send for Mapping {}

impl Mapping {
    fn new(event: &OwnedFd, len: usize) -> io::Result<Self> {
        let (access, event) = (libc::PROT_READ | libc::PROT_WRITE, event.as_raw_fd());
        // SAFETY: the kernel chooses the address, so nothing is replaced.
        let start =
            unsafe { libc::mmap(std::ptr::null_mut(), len, access, libc::MAP_SHARED, event, 0) };
        let start = NonNull::new(start).filter(|start| start.as_ptr() != libc::MAP_FAILED);
        Ok(Self { start: start.ok_or_else(io::Error::last_os_error)?.cast(), len })
    }

    fn control(&self, word: usize) -> &AtomicU64 {
        // SAFETY: the word is in the first page, and the kernel treats it as an atomic too.
        unsafe { AtomicU64::from_ptr(self.start.as_ptr().add(word)) }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: nothing refers to it any more. A forked child lacks the thread that would get here.
        unsafe { libc::munmap(self.start.as_ptr().cast(), self.len) };
    }
}

fn open(sort: Sort, thread: u32, core: libc::c_long) -> io::Result<OwnedFd> {
    let (mut attributes, thread, no_group) =
        (sort.attributes(), libc::c_long::from(thread), -1_i64);
    // SAFETY: `attributes` is as long as it says, and a new descriptor has no other owner.
    unsafe {
        let attributes = attributes.as_mut_ptr();
        match libc::syscall(
            libc::SYS_perf_event_open,
            attributes,
            thread,
            core,
            no_group,
            FD_CLOEXEC,
        ) {
            ..0 => Err(io::Error::last_os_error()),
            event => Ok(OwnedFd::from_raw_fd(event as libc::c_int)),
        }
    }
}

/// How many descriptors the events of one sort may keep: a sixteenth of what the process may have.
fn spare_descriptors() -> usize {
    // SAFETY: it takes no pointer.
    unsafe { libc::sysconf(libc::_SC_OPEN_MAX) }.max(0) as usize / 16
}

/// The rings of one sort.
pub(super) struct Rings {
    sort: Sort,
    /// For each core, its ring; and then the mappings that only keep other threads' events alive.
    cores: Vec<Vec<Mapping>>,
    /// The events that could not be mapped.
    descriptors: Vec<OwnedFd>,
    page_len: usize,
    /// A record that runs past the end of its ring.
    joined: Vec<u64>,
}

impl Rings {
    /// Starts to watch `threads`, and all that they will start.
    pub(super) fn open(sort: Sort, threads: &[u32]) -> io::Result<Self> {
        // SAFETY: it takes no pointer.
        let [count, page_len] = [libc::_SC_NPROCESSORS_CONF, libc::_SC_PAGESIZE]
            .map(|name| unsafe { libc::sysconf(name) });
        if threads.len() * count as usize > MAX_EVENTS {
            return Err(io::Error::other(TOO_MANY));
        }
        let page_len = page_len as usize;
        let mut rings =
            Self { sort, cores: Vec::new(), descriptors: Vec::new(), page_len, joined: Vec::new() };
        for core in 0..count {
            let (mut owner, mut mappings) = (None::<OwnedFd>, Vec::new());
            for thread in threads {
                let event = match open(sort, *thread, core) {
                    // The thread has ended, or the core is offline.
                    Err(error)
                        if matches!(error.raw_os_error(), Some(libc::ESRCH | libc::ENODEV)) =>
                    {
                        continue;
                    }
                    event => event?,
                };
                // SAFETY: the request takes a descriptor, and both are open.
                let redirect = |to: &OwnedFd| unsafe {
                    libc::ioctl(event.as_raw_fd(), SET_OUTPUT as _, to.as_raw_fd())
                };
                if owner.as_ref().is_some_and(|owner| redirect(owner) != 0) {
                    return Err(io::Error::last_os_error());
                }
                match Mapping::new(&event, page_len + sort.ring_len()) {
                    Ok(mapping) => {
                        mappings.push(mapping);
                        owner.get_or_insert(event);
                    }
                    Err(_) if owner.is_some() && rings.descriptors.len() < spare_descriptors() => {
                        rings.descriptors.push(event)
                    }
                    Err(_) if owner.is_some() => return Err(io::Error::other(TOO_MANY)),
                    Err(error) => {
                        return Err(io::Error::other(format!(
                            "its rings cannot be locked in memory: {error}"
                        )));
                    }
                }
            }
            rings.cores.extend((!mappings.is_empty()).then_some(mappings));
        }
        if rings.cores.is_empty() { Err(io::ErrorKind::Unsupported.into()) } else { Ok(rings) }
    }

    /// Takes every record out of the rings.
    pub(super) fn drain(&mut self, mut take: impl FnMut(Record<'_>)) {
        let len = self.sort.ring_len() / 8;
        for ring in self.cores.iter().map(|mappings| &mappings[0]) {
            let head = (ring.control(HEAD).load(Ordering::Acquire) / 8) as usize;
            let first = (ring.control(TAIL).load(Ordering::Relaxed) / 8) as usize;
            // SAFETY: these are words between the tail and the head, inside the ring. The kernel leaves them
            // alone until the tail has passed them.
            let words = |start: usize, count: usize| unsafe {
                std::slice::from_raw_parts(
                    ring.start.as_ptr().add(self.page_len / 8 + start),
                    count,
                )
            };
            let (mut tail, mut latest) = (first, 0);
            while tail < head {
                let start = tail % len;
                let count =
                    ((words(start, 1)[0] >> 48) as usize / 8).clamp(1, (head - tail).min(len));
                let mut record = words(start, count.min(len - start));
                if record.len() < count {
                    record.clone_into(&mut self.joined);
                    self.joined.extend_from_slice(words(0, count - record.len()));
                    record = &self.joined;
                }
                if let Some(record) = parse(record) {
                    latest = if let Record::Switch(switch) = record { switch.time } else { latest };
                    take(record);
                }
                tail += count;
            }
            // The kernel may have filled the ring while we read. It tells of a loss only once it has room again.
            let written = (ring.control(HEAD).load(Ordering::Acquire) / 8) as usize - first;
            ring.control(TAIL).store(8 * tail as u64, Ordering::Release);
            if self.sort == Sort::Switches && written + 8 >= len {
                take(Record::Overflow(latest));
            }
        }
    }
}

fn parse(words: &[u64]) -> Option<Record<'_>> {
    let &[header, ids, time, ref rest @ ..] = words else { return None };
    let thread = (ids >> 32) as u32;
    match header as u32 {
        RECORD_LOST => Some(Record::Lost(time)),
        RECORD_SWITCH => {
            let to = match (header & SWITCH_OUT, header & STILL_RUNNABLE) {
                (0, _) => State::Running,
                (_, 0) => State::Blocked,
                _ => State::Preempted,
            };
            Some(Record::Switch(Switch { thread, time, to }))
        }
        RECORD_SAMPLE => {
            let is_aarch64 = cfg!(target_arch = "aarch64");
            let (fp, lr, sp, ip, rest) = match *rest {
                [1..=2, fp, lr, sp, ip, ref rest @ ..] if is_aarch64 => (fp, lr, sp, ip, rest),
                [1..=2, fp, sp, ip, ref rest @ ..] => (fp, 0, sp, ip, rest),
                _ => return Some(Record::Lost(1)),
            };
            let stack = match rest {
                [_, stack @ .., filled] => stack.get(..*filled as usize / 8)?,
                _ => &[],
            };
            let registers = Registers { is_aarch64, ip, sp, fp, lr };
            Some(Record::Sample { thread, time, registers, stack })
        }
        _ => None,
    }
}
