//! Names what a thread is blocked in, from the system call that `/proc` shows it in.

use std::collections::HashSet;

use tickscope_core::capture::observation::{Blocker, FileKind, Reason};

use super::system;

/// A mutex of `std` or of the C library has this value while threads wait for it.
const CONTENDED: u32 = 2;
/// In the state of an `RwLock` of `std`: the bits that count its holders, and two flags.
const HOLDERS: u32 = (1 << 30) - 1;
const READERS_WAIT: u32 = 1 << 30;
const WRITERS_WAIT: u32 = 1 << 31;
/// The value that `thread::park` waits on.
const PARKED: u32 = u32::MAX;
const MAX_CONDITIONS: usize = 4096;

/// The number and the arguments of the system call that a thread is blocked in. The number is -1 outside one.
pub(super) fn system_call(thread: u32) -> Option<(i64, [u64; 6])> {
    let mut buffer = [0; 256];
    let mut words = system::thread_file(thread, "syscall", &mut buffer)?.split_ascii_whitespace();
    let number = words.next()?.parse().ok()?;
    let mut argument = || u64::from_str_radix(words.next()?.strip_prefix("0x")?, 16).ok();
    Some((number, std::array::from_fn(|_| argument().unwrap_or(0))))
}

fn futex_at(address: u64) -> Option<u32> {
    let word = *system::read_memory(address & !7, &mut [0]).first()?;
    Some((word >> (8 * (address & 4))) as u32)
}

/// Whether `state` is that of an `RwLock` which is held, and has a thread of the kind `flag` waiting.
fn is_contended(state: u32, flag: u32) -> bool {
    state != PARKED && state & flag != 0 && matches!(state & HOLDERS, 1..1024 | HOLDERS)
}

#[derive(Default)]
pub(super) struct Blockers {
    /// Futexes that have had a value that no mutex has. A condition's count passes through that of a mutex.
    conditions: HashSet<u64>,
}

impl Blockers {
    /// `None` if the thread is running, or cannot be looked at.
    pub(super) fn of(&mut self, thread: u32) -> Option<Reason> {
        let (number, arguments) = system_call(thread)?;
        let file = || match system::file_type(arguments[0]) {
            libc::S_IFREG | libc::S_IFBLK => FileKind::File,
            libc::S_IFSOCK => FileKind::Socket,
            libc::S_IFIFO => FileKind::Pipe,
            libc::S_IFCHR => FileKind::Device,
            _ => FileKind::Other,
        } as u64;
        let (blocker, detail) = match blocker_of(number) {
            Blocker::Condition => self.futex(arguments),
            blocker @ (Blocker::Read | Blocker::Write) => (blocker, file()),
            Blocker::SystemCall => (Blocker::SystemCall, number as u64),
            blocker => (blocker, 0),
        };
        Some(Reason { blocker, detail })
    }

    fn futex(&mut self, [address, operation, value, timeout, ..]: [u64; 6]) -> (Blocker, u64) {
        let (operation, value) = (operation as libc::c_int, value as u32);
        let is_private = operation & libc::FUTEX_PRIVATE_FLAG != 0;
        // A writer waits on a count that follows the state.
        let state = address.wrapping_sub(4);
        if operation & 0x7f == libc::FUTEX_LOCK_PI
            || timeout == 0 && value == CONTENDED && !self.conditions.contains(&address)
            || timeout == 0 && value & READERS_WAIT != 0 && is_contended(value, READERS_WAIT)
        {
            (Blocker::Lock, address)
        } else if value == PARKED {
            (Blocker::Park, 0)
        } else if !is_private && value > CONTENDED && system::cpu_time(value).is_some() {
            (Blocker::Join, 0)
        } else if timeout == 0 && futex_at(state).is_some_and(|it| is_contended(it, WRITERS_WAIT)) {
            (Blocker::Lock, state)
        } else {
            if self.conditions.len() == MAX_CONDITIONS {
                self.conditions.clear();
            }
            self.conditions.insert(address);
            (Blocker::Condition, 0)
        }
    }
}

fn blocker_of(number: i64) -> Blocker {
    use libc::*;
    let lists: [(Blocker, &[c_long]); 11] = [
        (Blocker::PageFault, &[-1]),
        (Blocker::Condition, &[SYS_futex]),
        (Blocker::Sleep, &[SYS_nanosleep, SYS_clock_nanosleep]),
        (Blocker::Read, &[SYS_read, SYS_readv, SYS_pread64, SYS_preadv, SYS_recvfrom, SYS_recvmsg]),
        (
            Blocker::Write,
            &[SYS_write, SYS_writev, SYS_pwrite64, SYS_pwritev, SYS_sendto, SYS_sendmsg],
        ),
        (Blocker::Sync, &[SYS_fsync, SYS_fdatasync, SYS_msync, SYS_sync, SYS_syncfs]),
        (
            Blocker::Events,
            &[
                SYS_epoll_pwait,
                SYS_epoll_pwait2,
                SYS_ppoll,
                SYS_pselect6,
                SYS_accept,
                SYS_accept4,
                SYS_io_uring_enter,
                SYS_rt_sigtimedwait,
                SYS_rt_sigsuspend,
                #[cfg(target_arch = "x86_64")]
                SYS_epoll_wait,
                #[cfg(target_arch = "x86_64")]
                SYS_poll,
                #[cfg(target_arch = "x86_64")]
                SYS_select,
            ],
        ),
        (Blocker::Connect, &[SYS_connect]),
        (Blocker::Child, &[SYS_wait4, SYS_waitid]),
        (Blocker::FileLock, &[SYS_flock, SYS_fcntl]),
        (
            Blocker::FileSystem,
            &[
                SYS_openat,
                SYS_close,
                SYS_statx,
                SYS_getdents64,
                SYS_unlinkat,
                SYS_renameat2,
                SYS_ftruncate,
                #[cfg(target_arch = "x86_64")]
                SYS_rename,
                #[cfg(target_arch = "x86_64")]
                SYS_unlink,
            ],
        ),
    ];
    let found = lists.iter().find(|(_, numbers)| numbers.contains(&number));
    found.map_or(Blocker::SystemCall, |(blocker, _)| *blocker)
}
