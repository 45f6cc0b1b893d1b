//! Samples from a timer on each thread's CPU clock, where `perf_event_open` is refused.
//!
//! The kernel raises the signal of such a timer only as its thread returns to the program, so it cuts no system
//! call short. The signal is `SIGURG`, which does nothing if it arrives after `exec` or after the session.

#![allow(unsafe_code)]

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ptr::{null, null_mut};
use std::sync::OnceLock;

use tickscope_core::capture::stack::Registers;

use super::blockers;
use super::mailbox::Mailbox;
use super::system::{self, SAMPLE_PERIOD, STACK_WORDS};
use crate::platform::os::KeptErrno;

const SIGNAL: libc::c_int = libc::SIGURG;
/// Before this version, the kernel could raise the signal in the middle of a system call.
const FIRST_SAFE_KERNEL: [u32; 2] = if cfg!(target_arch = "aarch64") { [5, 16] } else { [5, 10] };
/// The thread, the time, the weight, four registers, and the length of the stack.
const HEADER_WORDS: usize = 8;

static SAMPLES: OnceLock<Mailbox<{ HEADER_WORDS + STACK_WORDS }>> = OnceLock::new();

extern "C" fn on_signal(_: libc::c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    let _errno = KeptErrno::new();
    // SAFETY: the kernel passes both to a handler with `SA_SIGINFO`. In a timer's `siginfo_t`, the sixth
    // integer counts the periods that had no signal of their own.
    let (code, overruns, machine) = unsafe {
        let context = &*context.cast::<libc::ucontext_t>();
        ((*info).si_code, *info.cast::<u32>().add(5), &context.uc_mcontext)
    };
    let Some(mailbox) = SAMPLES.get().filter(|_| code == libc::SI_TIMER) else { return };
    #[cfg(target_arch = "x86_64")]
    let ([ip, sp, fp], lr) = (
        [libc::REG_RIP, libc::REG_RSP, libc::REG_RBP]
            .map(|name| machine.gregs[name as usize] as u64),
        0,
    );
    #[cfg(target_arch = "aarch64")]
    let [ip, sp, fp, lr] = [machine.pc, machine.sp, machine.regs[29], machine.regs[30]];
    mailbox.post(|words| {
        let (header, stack) = words.split_at_mut(HEADER_WORDS);
        let (time, weight) = (system::now(), (1 + u64::from(overruns)) * SAMPLE_PERIOD);
        let len = system::read_memory(sp, stack).len() as u64;
        header.copy_from_slice(&[system::own_id().into(), time, weight, ip, sp, fp, lr, len]);
    });
}

fn handler() -> libc::sighandler_t {
    let mut action = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: `action` is writable, and all zeros are a valid value.
    unsafe {
        libc::sigaction(SIGNAL, null(), action.as_mut_ptr());
        action.assume_init().sa_sigaction
    }
}

fn set_handler(handler: libc::sighandler_t) {
    // SAFETY: all zeros are a valid action, and ours takes no lock and allocates nothing.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = handler;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART | libc::SA_ONSTACK;
        libc::sigaction(SIGNAL, &action, null_mut());
    }
}

fn our_handler() -> libc::sighandler_t {
    on_signal as *const () as libc::sighandler_t
}

/// The signal's handler. Dropping it gives the signal back.
pub(super) struct Sampler(());

impl Sampler {
    pub(super) fn start() -> Result<Self, &'static str> {
        let release = std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
        let version = release.split(['.', '-']).map_while(|part| part.parse::<u32>().ok());
        if version.take(2).lt(FIRST_SAFE_KERNEL) {
            return Err("on this kernel a timer's signal could interrupt system calls");
        }
        if ![libc::SIG_DFL, our_handler()].contains(&handler()) {
            return Err("the program uses SIGURG, which timers need");
        }
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        SAMPLES.get_or_init(|| Mailbox::new((8 * cores).clamp(64, 512))).empty(|_| ());
        set_handler(our_handler());
        Ok(Self(()))
    }

    /// False once the program has taken the signal for itself.
    pub(super) fn has_signal(&self) -> bool {
        handler() == our_handler()
    }

    /// Shows each sample's thread, time and weight, its registers and its stack. Gives how many were lost.
    pub(super) fn drain(&self, mut take: impl FnMut([u64; 3], Registers, &[u64])) -> u64 {
        SAMPLES.get().map_or(0, |mailbox| {
            mailbox.empty(|&[thread, time, weight, ip, sp, fp, lr, len, ref stack @ ..]| {
                let registers =
                    Registers { is_aarch64: cfg!(target_arch = "aarch64"), ip, sp, fp, lr };
                take([thread, time, weight], registers, &stack[..len as usize]);
            })
        })
    }
}

impl Drop for Sampler {
    fn drop(&mut self) {
        if self.has_signal() {
            set_handler(libc::SIG_DFL);
        }
    }
}

/// A thread that blocks the signal would keep it, and get it later in `ppoll` or `sigwait`.
fn takes_signal(thread: u32) -> Option<bool> {
    // During these, `/proc` shows the mask of the call, and not that of the thread.
    let masking = [
        libc::SYS_ppoll,
        libc::SYS_pselect6,
        libc::SYS_epoll_pwait,
        libc::SYS_epoll_pwait2,
        libc::SYS_rt_sigsuspend,
        libc::SYS_rt_sigtimedwait,
    ];
    let is_masking =
        || blockers::system_call(thread).is_some_and(|(call, _)| masking.contains(&call));
    let (was_masking, mut buffer) = (is_masking(), [0; 4096]);
    let (_, rest) = system::thread_file(thread, "status", &mut buffer)?.split_once("SigBlk:")?;
    let blocked = u64::from_str_radix(rest.split_whitespace().next()?, 16).ok()?;
    Some(blocked >> (SIGNAL - 1) & 1 == 0 && !was_masking && !is_masking())
}

/// One thread's timer.
pub(super) struct Timer(libc::c_int);

impl Timer {
    /// `None` if the thread cannot be sampled at the moment.
    pub(super) fn start(thread: u32) -> Option<Self> {
        takes_signal(thread).filter(|takes| *takes)?;
        let period = libc::timespec { tv_sec: 0, tv_nsec: SAMPLE_PERIOD as _ };
        let (times, mut id) = (libc::itimerspec { it_interval: period, it_value: period }, 0);
        // SAFETY: all zeros are a valid event, and each pointer is to a live value of the kernel's type.
        unsafe {
            let mut event: libc::sigevent = std::mem::zeroed();
            (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_THREAD_ID, SIGNAL);
            event.sigev_notify_thread_id = thread as libc::c_int;
            let clock = system::cpu_clock(thread);
            (libc::syscall(libc::SYS_timer_create, clock, &event, &mut id) == 0).then_some(())?;
            libc::syscall(libc::SYS_timer_settime, id, 0, &times, null_mut::<c_void>());
        }
        Some(Self(id))
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        // SAFETY: the timer is ours.
        unsafe { libc::syscall(libc::SYS_timer_delete, self.0) };
    }
}
