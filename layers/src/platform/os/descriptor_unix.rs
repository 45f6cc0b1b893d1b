//! Descriptors that the program may close behind our back, as a daemon does when it starts.

#![allow(unsafe_code)]

use std::fs::{File, OpenOptions};
use std::io;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

/// Our descriptors start this far below the usual limit of 1024. The program gets the lowest free
/// numbers first, so a number of ours that it has closed is not reused between our check and our write.
const RESERVED: libc::rlim_t = 128;

/// Each of our descriptors as its [`tag`], or zero.
static OURS: [AtomicU64; 64] = [const { AtomicU64::new(0) }; 64];

/// The descriptor's number, above a hash of the file that it leads to now. `None` if it is closed.
#[allow(clippy::unnecessary_cast, reason = "the types of these fields differ between systems")]
fn tag(descriptor: RawFd) -> Option<u64> {
    let mut facts = MaybeUninit::<libc::stat>::uninit();
    // SAFETY: `facts` is writable, and is read only if the call has filled it in.
    let facts =
        unsafe { (libc::fstat(descriptor, facts.as_mut_ptr()) == 0).then(|| facts.assume_init())? };
    let file = (facts.st_dev as u64).rotate_left(32) ^ facts.st_ino as u64;
    Some((descriptor as u64) << 32 | file.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32)
}

fn replace_slot(old: u64, new: u64) {
    OURS.iter()
        .any(|slot| slot.compare_exchange(old, new, Ordering::Relaxed, Ordering::Relaxed).is_ok());
}

fn moved_high(descriptor: OwnedFd) -> OwnedFd {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: `limit` is writable, and a successful `F_DUPFD` gives a descriptor that nothing else owns.
    unsafe {
        libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit);
        let top = limit.rlim_cur.min(1024);
        let lowest = top.saturating_sub(RESERVED).max(top / 2) as libc::c_int;
        match libc::fcntl(descriptor.as_raw_fd(), libc::F_DUPFD_CLOEXEC, lowest) {
            ..0 => descriptor,
            high => OwnedFd::from_raw_fd(high),
        }
    }
}

/// A file or a socket of ours. Once the program has closed it, it is never used or closed again.
///
/// A forked child closes its copy, so that a lock on the file ends with the parent.
#[derive(Debug)]
pub struct Descriptor<T> {
    inner: ManuallyDrop<T>,
    tag: u64,
}

impl<T: From<OwnedFd> + Into<OwnedFd>> Descriptor<T> {
    /// Takes charge of `inner`.
    pub fn new(inner: T) -> Self {
        let descriptor = moved_high(inner.into());
        let tag = tag(descriptor.as_raw_fd()).unwrap_or(u64::MAX);
        replace_slot(0, tag);
        Self { inner: ManuallyDrop::new(descriptor.into()), tag }
    }

    /// Takes `reopened` in place of a closed descriptor, if it is the same file.
    pub fn restore(&mut self, reopened: T) -> bool {
        // `reopened` may get the closed descriptor's number, so give up the old tag first.
        let file = self.tag as u32;
        replace_slot(std::mem::replace(&mut self.tag, u64::MAX << 32 | u64::from(file)), 0);
        let reopened = Self::new(reopened);
        let is_same = reopened.tag as u32 == file;
        if is_same {
            *self = reopened;
        }
        is_same
    }
}

impl<T> Descriptor<T> {
    /// `None` if the program has closed it.
    pub fn get(&self) -> Option<&T> {
        is_open(self.tag).then_some(&self.inner)
    }
}

fn is_open(ours: u64) -> bool {
    tag((ours >> 32) as RawFd) == Some(ours)
}

impl<T> Drop for Descriptor<T> {
    fn drop(&mut self) {
        replace_slot(self.tag, 0);
        if is_open(self.tag) {
            // SAFETY: `inner` is not used again.
            unsafe { ManuallyDrop::drop(&mut self.inner) };
        }
    }
}

/// Closes our descriptors in a forked child. It takes no lock and allocates nothing.
pub(super) fn close_inherited() {
    for ours in OURS.iter().map(|slot| slot.swap(0, Ordering::Relaxed)) {
        if ours != 0 && is_open(ours) {
            // SAFETY: its owner belongs to the parent's session, which the child never touches.
            unsafe { libc::close((ours >> 32) as RawFd) };
        }
    }
}

/// Writes to stderr with no new descriptor, no allocation, and not `std`'s lock, which the program
/// may hold while it waits for us.
pub fn write_to_stderr(text: &str) {
    // SAFETY: the first call only reads flags, and the file is never dropped, so nothing is closed.
    let (flags, stderr) = unsafe {
        let flags = libc::fcntl(libc::STDERR_FILENO, libc::F_GETFD);
        (flags, ManuallyDrop::new(File::from_raw_fd(libc::STDERR_FILENO)))
    };
    // A real stderr has no close-on-exec flag. With that flag, the program has closed stderr, and one
    // of its own files has taken the number.
    if flags & libc::FD_CLOEXEC == 0 {
        _ = io::Write::write_all(&mut &*stderr, text.as_bytes());
    }
}

/// The width of the terminal that `file` is, if it is one.
pub fn terminal_width(file: &File) -> Option<usize> {
    let mut size = libc::winsize { ws_row: 0, ws_col: 0, ws_xpixel: 0, ws_ypixel: 0 };
    // SAFETY: this request writes one `winsize`.
    let status = unsafe { libc::ioctl(file.as_raw_fd(), libc::TIOCGWINSZ, &mut size) };
    (status == 0 && size.ws_col > 0).then_some(size.ws_col.into())
}

/// Opens `path`, failing instead of hanging if it is a pipe that nobody reads.
pub fn open_without_waiting(options: &mut OpenOptions, path: &Path) -> io::Result<File> {
    let file = options.custom_flags(libc::O_NONBLOCK).open(path)?;
    // SAFETY: both requests only read or set the flags of a descriptor that `file` owns.
    unsafe {
        let flags = libc::fcntl(file.as_raw_fd(), libc::F_GETFL);
        libc::fcntl(file.as_raw_fd(), libc::F_SETFL, flags & !libc::O_NONBLOCK);
    }
    Ok(file)
}
