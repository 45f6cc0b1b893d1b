//! Threads and the process on Linux and macOS.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_void};
use std::io;
use std::mem::MaybeUninit;
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::time::Duration;

/// Makes `dlclose` leave this library in memory. After a session the C library may hold other
/// pointers into it, such as those of `std`'s own thread destructors.
pub(crate) fn stay_loaded() {
    let mut found = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: `found` is read only if `dladdr` has filled it in, and `RTLD_NOLOAD` loads nothing new.
    unsafe {
        if libc::dladdr(stay_loaded as *const c_void, found.as_mut_ptr()) != 0 {
            let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE;
            if libc::dlopen(found.assume_init().dli_fname, flags).is_null() {
                // We are linked into the program itself. Clear our error, or its next `dlerror` would
                // return it.
                libc::dlerror();
            }
        }
    }
}

/// Whether the process is ending, and has already lost its other threads. Only Windows does that.
pub fn threads_are_gone() -> bool {
    false
}

/// How long ago this process began. `exec` does not change that.
#[cfg(target_os = "linux")]
pub fn process_age() -> Option<Duration> {
    const START_FIELD: usize = 19;
    let [status, uptime] = ["/proc/self/stat", "/proc/uptime"].map(std::fs::read_to_string);
    let start: f64 = status.ok()?.rsplit(") ").next()?.split(' ').nth(START_FIELD)?.parse().ok()?;
    let uptime: f64 = uptime.ok()?.split(' ').next()?.parse().ok()?;
    // SAFETY: it takes no pointer.
    let per_second = unsafe { libc::sysconf(libc::_SC_CLK_TCK) } as f64;
    // Both figures are rounded down to hundredths, so this errs on the long side.
    Duration::try_from_secs_f64(uptime + 0.01 - start / per_second).ok()
}

/// The process's age is not known.
#[cfg(not(target_os = "linux"))]
pub fn process_age() -> Option<Duration> {
    None
}

/// Has `callback`, which is always the same, run in the child of every later `fork`.
pub(crate) fn call_in_forked_child(callback: fn()) {
    static CALLBACK: OnceLock<fn()> = OnceLock::new();
    extern "C" fn in_child() {
        super::note_fork();
        let _errno = KeptErrno::new();
        super::descriptor::close_inherited();
        CALLBACK.get().inspect(|callback| callback());
    }
    if CALLBACK.set(callback).is_ok() {
        // SAFETY: `in_child` takes no lock and allocates nothing, as a child of threads must not.
        unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
    }
}

/// Runs `spawn` so that the threads it starts never take a signal meant for the program, and get
/// errors where they would get `SIGPIPE` or `SIGXFSZ`.
pub(crate) fn with_signals_blocked<R>(spawn: impl FnOnce() -> R) -> R {
    let (mut blocked, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: `sigfillset` initialises `blocked`, and `pthread_sigmask` initialises `before`.
    unsafe {
        libc::sigfillset(blocked.as_mut_ptr());
        for fault in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE] {
            libc::sigdelset(blocked.as_mut_ptr(), fault);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, blocked.as_ptr(), before.as_mut_ptr());
    }
    let result = spawn();
    // SAFETY: `before` was initialised above.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), null_mut()) };
    result
}

/// Calls `describe` with the calling thread's id and name.
#[cfg(target_os = "linux")]
pub fn describe_thread<R>(is_exiting: bool, describe: impl FnOnce(u32, &str) -> R) -> R {
    const KEPT_BY_KERNEL: usize = 15;
    // SAFETY: `gettid` has no arguments and cannot fail.
    let id = unsafe { libc::syscall(libc::SYS_gettid) } as u32;
    if id == std::process::id() {
        return describe(id, "main");
    }
    let mut own = [0u8; KEPT_BY_KERNEL + 1];
    // SAFETY: the kernel writes at most 16 bytes.
    unsafe { libc::prctl(libc::PR_GET_NAME, own.as_mut_ptr()) };
    let own = CStr::from_bytes_until_nul(&own).map_or(&[][..], CStr::to_bytes);

    // A thread that was given no name has its creator's, which is usually the program's.
    let mut program = [0u8; KEPT_BY_KERNEL + 1];
    let len = std::fs::File::open("/proc/self/comm")
        .and_then(|mut file| io::Read::read(&mut file, &mut program));
    if own == program[..len.unwrap_or(0)].trim_ascii_end() {
        return describe(id, "");
    }
    let own = own.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    // `thread::current` panics late in a thread's exit, so ask it only for a name that was cut.
    if own.len() + 3 >= KEPT_BY_KERNEL && !is_exiting {
        return describe(id, std::thread::current().name().unwrap_or(own));
    }
    describe(id, own)
}

/// Calls `describe` with the calling thread's id and name.
#[cfg(not(target_os = "linux"))]
pub fn describe_thread<R>(_is_exiting: bool, describe: impl FnOnce(u32, &str) -> R) -> R {
    let mut name = [0u8; 64];
    // SAFETY: the buffer is as long as stated.
    unsafe { libc::pthread_getname_np(libc::pthread_self(), name.as_mut_ptr().cast(), name.len()) };
    describe(
        0,
        CStr::from_bytes_until_nul(&name).ok().and_then(|name| name.to_str().ok()).unwrap_or(""),
    )
}

/// The name of the program that started this one.
#[cfg(target_os = "macos")]
pub fn parent_name() -> Option<String> {
    let mut name = [0u8; 64];
    // SAFETY: the buffer is as long as stated.
    let len =
        unsafe { libc::proc_name(libc::getppid(), name.as_mut_ptr().cast(), name.len() as u32) };
    let name = name.get(..usize::try_from(len).ok()?).filter(|name| !name.is_empty())?;
    Some(String::from_utf8_lossy(name).into())
}

/// The machine's name.
pub fn host_name() -> String {
    let mut name = [0u8; 256];
    // SAFETY: the buffer is longer than stated, so the name stays terminated.
    unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len() - 1) };
    CStr::from_bytes_until_nul(&name)
        .map_or_else(|_| String::new(), |name| name.to_string_lossy().into())
}

/// The size past which writing a file raises `SIGXFSZ`, which would end the program.
#[allow(clippy::useless_conversion, reason = "`rlim_t` differs between systems")]
pub fn file_size_limit() -> u64 {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: `limit` is writable.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    limit.rlim_cur.try_into().unwrap_or(u64::MAX)
}

/// Puts `errno` back when dropped.
pub(crate) struct KeptErrno(Option<i32>);

impl KeptErrno {
    pub(crate) fn new() -> Self {
        Self(io::Error::last_os_error().raw_os_error())
    }
}

impl Drop for KeptErrno {
    fn drop(&mut self) {
        #[cfg(target_os = "linux")]
        use libc::__errno_location as location;
        #[cfg(target_os = "macos")]
        use libc::__error as location;
        if let Some(errno) = self.0 {
            // SAFETY: the C library gives the address of this thread's `errno`.
            unsafe { *location() = errno };
        }
    }
}

/// The user that the process acts as.
pub fn user_id() -> Option<u32> {
    // SAFETY: it has no arguments and cannot fail.
    Some(unsafe { libc::geteuid() })
}
