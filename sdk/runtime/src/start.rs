//! From settings to a running session.

use std::sync::Once;
use std::sync::atomic::{AtomicU64, Ordering};

use tickscope_core::choices::Mode;
use tickscope_core::session::{Causes, Settings, Strictness};
use tickscope_exporters::output::Class;
use tickscope_layers::{os, refresh_tracing_interest, sample_heap};

use crate::commands::command;
use crate::console::say;
use crate::current::{Handle, deliver, finish_now, with_current, with_running};
use crate::environment;
use crate::files::plan;
use crate::session::{Callbacks, Running};

static SESSIONS: AtomicU64 = AtomicU64::new(0);

extern "C" fn finish_at_exit() {
    // Without the collector nothing can be finished, and its locks may be held for ever. The pool stays.
    if !os::threads_are_gone() {
        finish_now();
    }
}

/// Whether this process has had a session.
pub(crate) fn has_started() -> bool {
    SESSIONS.load(Ordering::Relaxed) > 0
}

/// Whether a session that started by itself is running, and takes the place of one with these settings.
fn is_joined(settings: &Settings) -> bool {
    let is_joined = has_started() && with_running(|running| running.is_automatic()) == Some(true);
    if is_joined
        && *settings != (Settings { outputs: settings.outputs.clone(), ..Settings::default() })
    {
        static NOTICE: Once = Once::new();
        NOTICE.call_once(|| {
            say("a session started by itself, so this Config is not applied; use the TICKSCOPE_* variables");
        });
    }
    is_joined
}

/// Starts a session; `None` if nothing is to be recorded, or if an automatic session records it.
pub fn start(mut settings: Settings, strictness: Strictness) -> Result<Option<Handle>, Causes> {
    if is_joined(&settings) {
        return Ok(None);
    }
    let mut problems = Vec::new();
    let outputs = environment::outputs(&settings, &mut problems);
    environment::notes(outputs.as_ref()).iter().for_each(|note| say(note));
    let Some(mut outputs) = outputs.filter(|outputs| !outputs.off) else { return Ok(None) };
    let has_bad_items = !problems.is_empty();
    environment::apply_environment(&mut settings, &mut problems);
    deliver(problems, strictness)?;

    if settings.causes.is_empty() && outputs.outputs.iter().any(|output| output.format.is_why()) {
        settings.causes = "on".to_owned();
    }
    if settings.mode == Mode::Summary {
        plan::leave_out_traces(&mut outputs).iter().for_each(|note| say(note));
    }

    if settings.mode == Mode::Timeline && !settings.budget.is_empty() {
        say("TICKSCOPE_BUDGET has no effect without TICKSCOPE_MODE=flight");
    }

    let refuse = |cause: &str| deliver(vec![cause.to_owned()], strictness).map(|()| None);
    let has_outputs = cfg!(feature = "outputs");
    if !has_outputs && settings.mode != Mode::Timeline {
        return refuse(
            "nothing is recorded: TICKSCOPE_MODE=summary and flight need tickscope's feature `record`",
        );
    }
    let deferred = outputs
        .outputs
        .extract_if(.., |output| match output.format.class {
            Class::Capture => false,
            Class::Calls => true,
            _ => !has_outputs,
        })
        .collect();
    let started = with_current(|current| {
        if let Some((_, running)) = current {
            if running.is_automatic() || settings.is_automatic {
                return Ok(None);
            }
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
        match Running::start(
            settings,
            placed,
            deferred,
            lacks_outputs,
            Callbacks { command, finish: finish_now },
        ) {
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
        refuse("a session cannot start inside the profiler, or sixteen forks deep")
    })
}
