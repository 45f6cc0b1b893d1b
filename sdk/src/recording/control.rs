//! The process's one session: starting it, and ending it once, on drop or at `exit`.

use std::cell::Cell;
use std::sync::Once;
use std::sync::atomic::{AtomicU64, Ordering};

use tickscope_layers::os::{self, PerProcess};
use tickscope_layers::{Recording, detach, own_work, refresh_tracing_interest, sample_heap};

pub(crate) use super::commands::{command, dump, figures, snapshot, switch};
use super::console::say;
use super::plan;
use super::prelude::*;
use super::running::Running;
use super::settings;
pub(crate) use super::statistics::Figures;
use crate::session::Strictness;
use crate::{Config, Error, Mode};

/// Names a session that was started. It names nothing in a forked child, or after `exit` began.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Handle(u64);

/// Locked throughout a start or an end, so that an `exit` on another thread waits for the outputs.
static CURRENT: PerProcess<(Handle, Running)> = PerProcess::empty();
static SESSIONS: AtomicU64 = AtomicU64::new(0);

std::thread_local! {
    static HOLDS_CURRENT: Cell<bool> = const { Cell::new(false) };
}

/// `None` where waiting for the lock could never end: in a signal handler that interrupted us.
fn with_current<R>(action: impl FnOnce(&mut Option<(Handle, Running)>) -> R) -> Option<R> {
    if !Recording::can_stop_here() || HOLDS_CURRENT.replace(true) {
        return None;
    }
    let result = own_work(|| CURRENT.lock().map(|mut current| action(&mut current)));
    HOLDS_CURRENT.set(false);
    result
}

/// `None` if no session is running.
pub(super) fn with_running<R>(action: impl FnOnce(&mut Running) -> R) -> Option<R> {
    with_current(|current| current.as_mut().map(|(_, running)| action(running)))?
}

fn deliver(causes: Vec<String>, strictness: Strictness) -> Result<(), Error> {
    if strictness == Strictness::Return && !causes.is_empty() {
        return Err(Error { causes });
    }
    causes.iter().for_each(|cause| say(cause));
    Ok(())
}

pub(crate) fn start(mut config: Config, strictness: Strictness) -> Result<Option<Handle>, Error> {
    let mut problems = Vec::new();
    let outputs = settings::outputs(&config, &mut problems);
    settings::notes(outputs.as_ref()).iter().for_each(|note| say(note));
    let Some(mut outputs) = outputs.filter(|outputs| !outputs.off) else { return Ok(None) };
    let has_bad_items = !problems.is_empty();
    settings::apply_environment(&mut config, &mut problems);
    deliver(problems, strictness)?;

    if config.mode == Mode::Summary {
        plan::leave_out_traces(&mut outputs).iter().for_each(|note| say(note));
    }

    if config.mode == Mode::Timeline && !config.budget.is_empty() {
        say("TICKSCOPE_BUDGET has no effect without TICKSCOPE_MODE=flight");
    }

    let refuse = |cause: &str| deliver(vec![cause.to_owned()], strictness).map(|()| None);
    let started = with_current(|current| {
        if current.is_some() {
            return refuse("a session is already running, and goes on; this one records nothing");
        }
        let number = SESSIONS.load(Ordering::Relaxed) + 1;
        let mut problems = Vec::new();
        let (placed, notes) = plan::place_outputs(&outputs.outputs, number, &mut problems);
        let lacks_outputs = has_bad_items || !problems.is_empty();
        if let Err(error) = deliver(problems, strictness) {
            placed.iter().for_each(|output| output.claim.withdraw());
            return Err(error);
        }
        notes.iter().for_each(|note| say(note));
        match Running::start(config, placed, lacks_outputs) {
            Ok(running) => *current = Some((Handle(number), running)),
            Err(cause) => return refuse(&cause),
        }
        SESSIONS.store(number, Ordering::Relaxed);
        static AT_EXIT: Once = Once::new();
        AT_EXIT.call_once(|| os::call_at_exit(finish_at_exit));
        Ok(Some(Handle(number)))
    });
    if matches!(started, Some(Ok(Some(_)))) {
        refresh_tracing_interest();
    }
    sample_heap();
    started.unwrap_or_else(|| {
        refuse("a session cannot start inside the profiler, or below sixteen forks")
    })
}

pub(crate) fn finish(handle: Handle, strictness: Strictness) -> Result<(), Error> {
    finish_if(|current| *current == handle, strictness)
}

pub(super) fn finish_if(
    is_meant: impl FnOnce(&Handle) -> bool,
    strictness: Strictness,
) -> Result<(), Error> {
    sample_heap();
    let mut causes = Vec::new();
    let finished = with_current(|current| {
        let (_, running) = current.take_if(|(current, _)| is_meant(current))?;
        running.finish(|cause| {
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

extern "C" fn finish_at_exit() {
    finish_now();
}

/// Ends the session of a process that is itself about to end.
pub(super) fn finish_now() {
    sample_heap();
    with_current(|current| current.take().map(|(_, running)| running.finish(|cause| say(&cause))));
}
