//! Runs a program until it exits or has to be ended, and keeps what it printed.

use std::io::{self, Read, Write};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, LazyLock};
use std::thread;
use std::time::{Duration, Instant};

use crate::Failure;
use crate::log::EXIT;

const MAX_OUTPUT: usize = 64 << 20;
/// How long a program may go on after the exit line. A probe or a serial terminal never stops.
const GRACE: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(20);

static MUST_STOP: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// Makes Ctrl-C and its kin end the launch that is running, and fail those after it. A simulator has
/// a process group of its own, so without this it would outlive the runner.
///
/// # Errors
///
/// If the system refuses.
pub fn stop_on_signals() -> io::Result<()> {
    #[cfg(unix)]
    for signal in
        [signal_hook::consts::SIGINT, signal_hook::consts::SIGTERM, signal_hook::consts::SIGHUP]
    {
        signal_hook::flag::register_conditional_default(signal, MUST_STOP.clone())?;
        signal_hook::flag::register(signal, MUST_STOP.clone())?;
    }
    Ok(())
}

pub(crate) enum Ending {
    Exited(ExitStatus),
    /// It printed the exit line, and went on.
    Lingered,
    Ended(Failure),
}

pub(crate) struct Execution {
    /// Both stdout and stderr.
    pub(crate) output: Vec<u8>,
    pub(crate) ending: Ending,
    pub(crate) duration: Duration,
}

/// A child that is ended, with all that it started, when this is dropped.
struct Family(Child);

impl Drop for Family {
    fn drop(&mut self) {
        #[cfg(unix)]
        {
            use rustix::process::{Pid, Signal, kill_process_group};
            _ = kill_process_group(Pid::from_child(&self.0), Signal::KILL);
        }
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

fn has_exit_line(output: &[u8], new_bytes: usize) -> bool {
    let recent = &output[output.len().saturating_sub(new_bytes + EXIT.len())..];
    recent.windows(EXIT.len()).any(|window| window == EXIT.as_bytes())
}

#[tickscope::profile(name = "execute")]
pub(crate) fn execute(
    mut command: Command,
    timeout: Duration,
    echoes: bool,
) -> io::Result<Execution> {
    let (mut reader, writer) = io::pipe()?;
    command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    let started = Instant::now();
    let mut family = Family(command.spawn()?);
    // It holds the pipe open.
    drop(command);

    let (sender, receiver) = mpsc::sync_channel(16);
    thread::spawn(move || {
        let mut buffer = [0; 8192];
        while let Ok(len @ 1..) = reader.read(&mut buffer)
            && sender.send(buffer[..len].to_vec()).is_ok()
        {}
    });
    let keep = |output: &mut Vec<u8>, bytes: &[u8]| {
        if echoes {
            _ = io::stderr().write_all(bytes);
        }
        output.extend(bytes);
    };

    let (mut output, mut exit_line_at) = (Vec::new(), None);
    let ending = loop {
        match receiver.recv_timeout(POLL) {
            Ok(bytes) => {
                keep(&mut output, &bytes);
                exit_line_at =
                    exit_line_at.or_else(|| has_exit_line(&output, bytes.len()).then(Instant::now));
            }
            Err(RecvTimeoutError::Disconnected) => thread::sleep(Duration::from_millis(1)),
            Err(RecvTimeoutError::Timeout) => {}
        }
        let is_late = started.elapsed() > timeout;
        if let Some(status) = family.0.try_wait()? {
            break Ending::Exited(status);
        } else if MUST_STOP.load(Ordering::Relaxed) {
            break Ending::Ended(Failure::Interrupted);
        } else if exit_line_at.is_some_and(|at| is_late || at.elapsed() > GRACE) {
            break Ending::Lingered;
        } else if is_late {
            break Ending::Ended(Failure::Timeout(timeout));
        } else if output.len() > MAX_OUTPUT {
            break Ending::Ended(Failure::Flood(MAX_OUTPUT));
        }
    };
    let duration = match (&ending, exit_line_at) {
        (Ending::Lingered, Some(at)) => at - started,
        _ => started.elapsed(),
    };
    drop(family);
    // Only a process that has left the group can keep the pipe open now.
    let deadline = Instant::now() + GRACE;
    while let Some(left) = deadline.checked_duration_since(Instant::now())
        && let Ok(bytes) = receiver.recv_timeout(left)
        && output.len() <= MAX_OUTPUT
    {
        keep(&mut output, &bytes);
    }
    Ok(Execution { output, ending, duration })
}
