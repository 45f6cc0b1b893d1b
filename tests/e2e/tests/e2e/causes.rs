//! Waits, samples and findings. Each program runs with the best source that the machine allows, and again with
//! `perf_event_open` refused. `tests/causes` has the trials of exactness, which need an idle machine.

mod executors;
mod findings;
mod host;
mod samples;
mod waits;

use std::hint::black_box;

use serde_json::Value;
use tickscope::Session;
use tickscope_e2e::{Run, Subject};

const REFUSES_PERF: &str = "E2E_REFUSES_PERF";

fn start() -> Session {
    if std::env::var_os(REFUSES_PERF).is_some() {
        causes::refuse_perf();
    }
    tickscope::init()
}

fn with_each_source(subject: &Subject) -> [Subject; 2] {
    let subject = subject.env("TICKSCOPE_CAUSES", "on");
    [subject.clone(), subject.env(REFUSES_PERF, "1")]
}

/// Runs for this many milliseconds of CPU time, in the code of its caller.
#[inline(always)]
fn spin(milliseconds: u64) {
    let end = causes::cpu_time() + milliseconds * 1_000_000;
    while causes::cpu_time() < end {
        // It calls nothing, even in a debug build.
        let mut state = 1_u64;
        while state < 200_000 {
            state += 1;
            #[cfg(not(debug_assertions))]
            black_box(state);
        }
        black_box(state);
    }
}

fn why(run: &Run, arguments: &[&str]) -> Value {
    serde_json::from_str(&run.cli(&[&["why", "--format", "json"], arguments].concat()).stdout())
        .unwrap()
}

/// The first finding of a kind. A busy machine may add `preempted` before it.
#[track_caller]
fn finding<'a>(report: &'a Value, kind: &str) -> &'a Value {
    let found =
        report["findings"].as_array().unwrap().iter().find(|finding| finding["kind"] == kind);
    found.unwrap_or_else(|| panic!("no {kind} in {report:#}"))
}

#[track_caller]
fn assert_has(value: &Value, part: &str) {
    assert!(value.as_str().is_some_and(|text| text.contains(part)), "no {part:?} in {value}");
}
