//! What the user is told at the start and the end of a session.

use std::path::Path;
use std::time::Duration;

use tickscope_core::choices::{Mode, Observing};
use tickscope_exporters::output::Output;
use tickscope_exporters::text::escape::shell_word;
use tickscope_exporters::text::quantity::{Count, Time};
use tickscope_layers::{GpuTiming, Outcome, PoolPlace};

use crate::console::table_command;
use crate::files::claim::Claim;

/// An empty session that ends sooner than this was most likely dropped by mistake.
const INSTANT: Duration = Duration::from_millis(50);

/// `capture` is the one that a crash would leave.
pub(crate) fn start(mode: Mode, capture: Option<&Claim>, pool: &PoolPlace) -> Option<String> {
    let Some(capture) = capture else {
        return match mode {
            Mode::Summary => Some("keeping statistics and no events".to_owned()),
            Mode::Flight => Some(
                "keeping statistics and the recent past in memory, which a crash loses".to_owned(),
            ),
            _ => None,
        };
    };
    let what = if mode == Mode::Flight { " statistics and the recent past" } else { "" };
    let caveat = match pool {
        PoolPlace::File => String::new(),
        PoolPlace::SharedMemory => {
            " (its buffer is in /dev/shm, as this file system is not safe to map)".to_owned()
        }
        PoolPlace::Memory(None) => {
            " (its buffer is plain memory, so a crash loses the last moments)".to_owned()
        }
        PoolPlace::Memory(Some(error)) => {
            format!(" (its buffer is plain memory, so a crash loses the last moments: {error})")
        }
    };
    let (path, command) = (capture.shown.display(), table_command(&capture.shown));
    Some(format!(
        "recording{what} to {path}{caveat}; after Ctrl-C or a crash, read it with {command}"
    ))
}

/// `remark` says why a source is not the best one.
pub(crate) fn observing(wanted: Observing, remark: &str) -> Option<String> {
    let what = match (wanted.waits, wanted.samples) {
        (false, false) => return None,
        (true, false) => "waits",
        (false, true) => "stacks",
        (true, true) => "waits and stacks",
    };
    let kept = if wanted.samples {
        "; of a stack, a capture keeps only addresses, and only you may read it"
    } else {
        ""
    };
    Some(match remark {
        "" => format!("observing {what}{kept}"),
        _ if remark.starts_with("perf_event_open") => {
            format!("observing {what} by the fallback ({remark}){kept}")
        }
        _ => format!("cannot observe all {what}: {remark}"),
    })
}

/// How to get the names that a build without the feature `symbols` cannot.
pub(crate) fn why_command(capture: &Claim) -> String {
    format!("`tickscope why {}` adds the names of functions and locks", shell_word(&capture.shown))
}

/// Most machines have no GPU, so that is news only to someone who asked for a GPU's table.
pub(crate) fn gpu(timing: GpuTiming, wants_gpu: bool) -> Option<String> {
    match timing {
        GpuTiming::None(cause) if wants_gpu => {
            Some(format!("no GPU work will be recorded: {cause}"))
        }
        GpuTiming::Events(Some(cause)) => Some(format!(
            "cannot use CUPTI: {cause}; so events time the GPU, and only work that is marked with \
             tickscope::cuda::Stream (TICKSCOPE_CUPTI=off chooses this)"
        )),
        _ => None,
    }
}

pub(crate) fn collector_failed(capture: Option<&Claim>) -> String {
    let rest = capture.map_or(String::new(), |capture| {
        format!("; {} also reads what was still in the buffer", table_command(&capture.shown))
    });
    format!("the collector failed, which is a fault in tickscope, so the outputs stop early{rest}")
}

/// Names the rules of `variable` that matched nothing, which are most likely misspelt.
pub(crate) fn unmatched<'a>(
    variable: &str,
    rules: impl Iterator<Item = &'a str>,
) -> Option<String> {
    let rules: Vec<_> = rules.map(|rule| format!("{rule:?}")).collect();
    (!rules.is_empty()).then(|| {
        format!(
            "{variable}: {} matched nothing that ran; a rule is a glob over domain or domain/name",
            rules.join(", ")
        )
    })
}

pub(crate) fn why_empty(lasted: Duration, was_narrowed: bool) -> String {
    if was_narrowed {
        "nothing was recorded: TICKSCOPE_FILTER, TICKSCOPE_KINDS or a pause may have left it all out".to_owned()
    } else if lasted < INSTANT {
        format!(
            "nothing was recorded, and the session ended after {}: `let _ = tickscope::init()` drops it at \
             once, so write `let _session = tickscope::init()`",
            Time(lasted.into()),
        )
    } else {
        "nothing was recorded: no profiled code ran".to_owned()
    }
}

pub(crate) fn losses(outcome: &Outcome, unfinished: u64) -> Vec<String> {
    let counts = [
        Count(outcome.losses.dropped, "event dropped", "events dropped"),
        Count(unfinished, "call unfinished", "calls unfinished"),
    ];
    let mut parts: Vec<_> =
        counts.iter().filter(|count| count.0 > 0).map(Count::to_string).collect();
    if outcome.losses.waited.0 > 0 {
        parts.push(format!("threads waited {} for the buffer", Time(outcome.losses.waited)));
    }
    parts
}

/// How to make the outputs that a build with only the feature `capture` cannot.
pub(crate) fn export_command(capture: Option<&Claim>, deferred: &[Output]) -> Option<String> {
    let source = capture.map_or("CAPTURE".to_owned(), |capture| shell_word(&capture.shown));
    let list = deferred.iter().map(Output::to_string).collect::<Vec<_>>().join(",");
    let limit = match cfg!(feature = "outputs") {
        true => "only the `tickscope` program writes Parquet",
        false => "this build writes only captures",
    };
    (!deferred.is_empty()).then(|| {
        format!(
            "{limit}, so make the rest with `tickscope export {source} -o {}`",
            shell_word(Path::new(&list))
        )
    })
}
