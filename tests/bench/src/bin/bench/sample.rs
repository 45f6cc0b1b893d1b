//! One run of one contender, in a fresh process and an empty folder.

use std::collections::HashMap;

use tickscope_bench::TracyViewer;
use tickscope_bench::process::{self, Finished, scratch_folder, sibling, size_of_files};

use crate::contenders::Contender;

/// Per scope, except for the peak.
#[derive(Clone, Copy)]
pub struct Sample {
    /// The time of the program's loop.
    pub thread_ns: f64,
    /// User and system time of the whole process.
    pub cpu_ns: f64,
    /// CPU time of the thread `tickscope`. Only summary mode reports it.
    pub collector_ns: Option<f64>,
    pub file_bytes: f64,
    pub peak_bytes: f64,
}

/// One sample of each chosen contender, by its label. Ratios are taken within a round, because the
/// machine's speed drifts between them.
pub type Round = HashMap<&'static str, Sample>;

impl Sample {
    /// The process's CPU time leaves out what a run of no scopes takes.
    pub fn take(contender: &Contender) -> Self {
        let (full, file_bytes) = run(contender, contender.scopes);
        let (idle, _) = run(contender, 0);
        let scopes = contender.scopes.max(1) as f64;
        Self {
            thread_ns: full.number(0).expect("it prints its time") / scopes,
            cpu_ns: (full.cpu_ns - idle.cpu_ns) / scopes,
            collector_ns: full.number(1).map(|nanos| nanos / scopes),
            file_bytes: file_bytes as f64 / scopes,
            peak_bytes: full.peak_bytes,
        }
    }
}

/// Also gives the size of the files that it left.
fn run(contender: &Contender, scopes: u64) -> (Finished, u64) {
    let folder = scratch_folder();
    let mut command = sibling(contender.program);
    command.args([contender.variant, &scopes.to_string()]).current_dir(&folder).envs([
        ("TICKSCOPE", contender.outputs),
        ("TICKSCOPE_MODE", contender.mode),
        ("TICKSCOPE_MAX_JSON", "off"),
        ("HOTPATH_METRICS_SERVER_OFF", "1"),
    ]);
    if contender.variant == "viewer" {
        TracyViewer::request(&mut command);
    }
    (process::run(&mut command), size_of_files(&folder))
}
