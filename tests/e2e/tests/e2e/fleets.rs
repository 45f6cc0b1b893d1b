//! Outputs for other engines, each read by the engine itself. `tests/fleets/install` sets those up.

mod parquet;
mod pprof;
mod prometheus;

use std::path::PathBuf;
use std::process::Command;

use tickscope::scope;
use tickscope_e2e::tools::repository;

fn tool(path: &str) -> PathBuf {
    repository().join(".tools/fleets").join(path)
}

/// What a command prints. It must succeed.
#[track_caller]
fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    assert!(output.status.success(), "{command:?}:\n{stdout}{stderr}");
    stdout.into_owned()
}

/// Requests to `/cart` and `/pay` in turn, with one query and with two.
fn serve(requests: u64) {
    for id in 0..requests {
        scope!("request", route = ["/cart", "/pay"][id as usize % 2], id = id);
        for _ in 0..=id % 2 {
            scope!(domain: "db", "query");
            crate::leaves(id % 7);
        }
    }
}
