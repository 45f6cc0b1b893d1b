//! Holding back `SIGINT` and `SIGTERM` until the outputs are written.

#![allow(unsafe_code)]

use std::ffi::c_int;
use std::mem::zeroed;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicI32, AtomicU32, Ordering};

use super::KeptErrno;

const STOP_SIGNALS: [c_int; 2] = [libc::SIGINT, libc::SIGTERM];

/// The process that holds signals back, or zero. A forked child inherits the handler, but no session.
static HOLDER: AtomicU32 = AtomicU32::new(0);
/// The signal that is being held back, or zero.
static HELD: AtomicI32 = AtomicI32::new(0);

fn handler_of(signal: c_int) -> libc::sighandler_t {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut current: libc::sigaction = zeroed();
        libc::sigaction(signal, null(), &mut current);
        current.sa_sigaction
    }
}

/// Sets the handler, if it is `expected` now.
fn replace_handler(signal: c_int, expected: libc::sighandler_t, new: libc::sighandler_t) {
    if handler_of(signal) == expected {
        // SAFETY: all zeros is a valid `sigaction`, and `new` is `SIG_DFL` or `on_signal`.
        unsafe {
            let action =
                libc::sigaction { sa_sigaction: new, sa_flags: libc::SA_RESTART, ..zeroed() };
            libc::sigaction(signal, &action, null_mut());
        }
    }
}

fn our_handler() -> libc::sighandler_t {
    on_signal as extern "C" fn(c_int) as libc::sighandler_t
}

fn send_again(signal: c_int) {
    // SAFETY: neither call takes a pointer.
    unsafe { libc::kill(libc::getpid(), signal) };
}

extern "C" fn on_signal(signal: c_int) {
    let _errno = KeptErrno::new();
    // Libraries such as signal-hook call the handler that they replaced. The signal is then theirs.
    if handler_of(signal) != our_handler() {
        return;
    }
    if HOLDER.load(Ordering::SeqCst) != std::process::id()
        || HELD.swap(signal, Ordering::SeqCst) != 0
    {
        replace_handler(signal, our_handler(), libc::SIG_DFL);
        send_again(signal);
    }
}

/// Holds back the first `SIGINT` or `SIGTERM`. One that the program handles or ignores is left alone.
pub fn hold_stop_signals() {
    HELD.store(0, Ordering::SeqCst);
    HOLDER.store(std::process::id(), Ordering::SeqCst);
    STOP_SIGNALS
        .into_iter()
        .for_each(|signal| replace_handler(signal, libc::SIG_DFL, our_handler()));
}

/// Whether a signal is being held back.
pub fn has_stop_signal() -> bool {
    HELD.load(Ordering::SeqCst) != 0
}

/// Undoes [`hold_stop_signals`]. A signal that was held back now takes its course.
pub fn release_stop_signals() {
    if HOLDER.swap(0, Ordering::SeqCst) != std::process::id() {
        return;
    }
    STOP_SIGNALS
        .into_iter()
        .for_each(|signal| replace_handler(signal, our_handler(), libc::SIG_DFL));
    match HELD.swap(0, Ordering::SeqCst) {
        0 => {}
        signal => send_again(signal),
    }
}
