//! The process's one session, and ending it once: on drop, at `exit` or after a signal.

use std::cell::Cell;

use tickscope_core::session::{Causes, Strictness};
use tickscope_layers::os::PerProcess;
use tickscope_layers::{Recording, detach, own_work, refresh_tracing_interest, sample_heap};

use crate::console::say;
use crate::session::Running;

/// Names a session that was started. It names nothing in a forked child, or after `exit` began.
#[derive(Debug, PartialEq, Eq)]
pub struct Handle(pub(crate) u64);

/// Locked throughout a start or an end, so that an `exit` on another thread waits for the outputs.
static CURRENT: PerProcess<(Handle, Running)> = PerProcess::empty();

thread_local! {
    static HOLDS_CURRENT: Cell<bool> = const { Cell::new(false) };
}

/// `None` where waiting for the lock could never end: in a signal handler that interrupted us.
pub(crate) fn with_current<R>(
    action: impl FnOnce(&mut Option<(Handle, Running)>) -> R,
) -> Option<R> {
    if !Recording::can_stop_here() || HOLDS_CURRENT.replace(true) {
        return None;
    }
    let result = own_work(|| CURRENT.lock().map(|mut current| action(&mut current)));
    HOLDS_CURRENT.set(false);
    result
}

/// `None` if no session is running.
pub(crate) fn with_running<R>(action: impl FnOnce(&mut Running) -> R) -> Option<R> {
    with_current(|current| current.as_mut().map(|(_, running)| action(running)))?
}

/// Prints `causes`, or returns them.
pub(crate) fn deliver(causes: Vec<String>, strictness: Strictness) -> Result<(), Causes> {
    if strictness == Strictness::Return && !causes.is_empty() {
        return Err(causes);
    }
    causes.iter().for_each(|cause| say(cause));
    Ok(())
}

/// Ends the session, and writes its outputs.
pub fn finish(handle: Handle, strictness: Strictness) -> Result<(), Causes> {
    finish_if(|current| *current == handle, strictness)
}

pub(crate) fn finish_if(
    is_meant: impl FnOnce(&Handle) -> bool,
    strictness: Strictness,
) -> Result<(), Causes> {
    sample_heap();
    let mut causes = Vec::new();
    let finished = with_current(|current| {
        let (_, running) = current.take_if(|(current, _)| is_meant(current))?;
        running.finish(&mut |cause| {
            if strictness == Strictness::Print { say(&cause) } else { causes.push(cause) }
        });
        Some(())
    });
    if finished.flatten().is_some() {
        detach();
        refresh_tracing_interest();
    }
    deliver(causes, strictness)
}

/// Ends the session of a process that is itself about to end.
pub(crate) fn finish_now() {
    sample_heap();
    with_current(|current| {
        current.take().map(|(_, running)| running.finish(&mut |cause| say(&cause)))
    });
}
