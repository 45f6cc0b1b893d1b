//! Runs a child command and waits for it, surviving any signal that ends it.

use std::io;
use std::process::{Command, ExitStatus};

/// Runs `command`. A signal that would end this program goes to the command instead.
#[cfg(unix)]
pub(crate) fn run(command: &mut Command) -> io::Result<ExitStatus> {
    use std::sync::atomic::{AtomicBool, Ordering};
    use std::sync::{Arc, LazyLock};

    use rustix::process::{Pid, Signal, kill_process};
    use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    use signal_hook::iterator::SignalsInfo;
    use signal_hook::iterator::exfiltrator::WithRawSiginfo;

    const ENDING: [i32; 4] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM];
    let mut signals = SignalsInfo::<WithRawSiginfo>::new(ENDING.into_iter().chain([SIGCHLD]))?;
    // Between commands, and after the last, Ctrl-C stops this program, as during a long export.
    static IS_IDLE: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
    IS_IDLE.store(false, Ordering::SeqCst);
    let mut child = command.spawn()?;
    loop {
        if let Some(status) = child.try_wait()? {
            IS_IDLE.store(true, Ordering::SeqCst);
            for signal in ENDING {
                signal_hook::flag::register_conditional_default(signal, Arc::clone(&IS_IDLE))?;
            }
            return Ok(status);
        }
        // A positive code means that the kernel sent the signal for the terminal, which signals the command
        // too. So only the other signals are forwarded.
        for received in
            signals.wait().filter(|received| received.si_code <= 0 && received.si_signo != SIGCHLD)
        {
            if let Some(signal) = Signal::from_named_raw(received.si_signo) {
                _ = kill_process(Pid::from_child(&child), signal);
            }
        }
    }
}

/// Runs `command`.
#[cfg(not(unix))]
pub(crate) fn run(command: &mut Command) -> io::Result<ExitStatus> {
    command.status()
}

/// The status as a shell gives it: the exit code, or 128 plus the signal.
pub(crate) fn shell_status(status: ExitStatus) -> u8 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return 128 + signal as u8;
    }
    status.code().and_then(|code| code.try_into().ok()).unwrap_or(1)
}
