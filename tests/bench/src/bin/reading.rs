//! How fast `tickscope` reads, beside Python's `json.load`, and how large its outputs are.
//!
//! `reading [TRACE.json…]` measures traces that it makes, and any that it is given.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::time::Instant;
use std::{env, fs};

use tickscope_bench::wait_with_usage;

/// The median seconds and peak bytes of a command.
fn measure(command: &mut Command, rounds: usize) -> (f64, f64) {
    let run = |_| {
        let started = Instant::now();
        let usage = wait_with_usage(
            command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().expect("it can be run"),
        );
        (started.elapsed().as_secs_f64(), usage.peak_bytes)
    };
    let mut runs: Vec<_> = (0..rounds).map(run).collect();
    runs.sort_by(|one, other| one.0.total_cmp(&other.0));
    runs[rounds / 2]
}

fn sibling(name: &str) -> Command {
    Command::new(env::current_exe().expect("it has a path").with_file_name(name))
}

fn size(path: &Path) -> f64 {
    fs::metadata(path).expect("it was written").len() as f64
}

fn main() -> ExitCode {
    if env::args().nth(1).is_some_and(|word| word == "table" || word == "export") {
        return tickscope_cli::main();
    }
    let folder = tempfile::tempdir().expect("a folder can be made");
    let record = |program: &str, variant: &str, scopes: u64, name: &str| {
        let (mut command, path) = (sibling(program), folder.path().join(name));
        command
            .args([variant, &scopes.to_string()])
            .current_dir(&folder)
            .env("TICKSCOPE", &path)
            .env("TICKSCOPE_MAX_JSON", "off");
        measure(&mut command, 1);
        path
    };
    let export = |input: &Path, name: &str| {
        measure(
            sibling("reading").arg("export").arg(input).arg("-o").arg(folder.path().join(name)),
            1,
        );
        size(&folder.path().join(name))
    };

    println!(
        "| Trace | MB | MB/s | × Python | Peak ÷ file | Protobuf ÷ JSON |\n|---|--:|--:|--:|--:|--:|"
    );
    let own = [
        record("ours", "tree", 2_000_000, "tree.json"),
        record("ours", "fields", 2_000_000, "fields.json"),
    ];
    for trace in own.into_iter().chain(env::args().skip(1).map(PathBuf::from)) {
        let (seconds, peak) = measure(sibling("reading").arg("table").arg(&trace), 5);
        let (python, _) = measure(
            Command::new("python3")
                .args(["-c", "import json, sys; json.load(open(sys.argv[1]))"])
                .arg(&trace),
            3,
        );
        let (name, bytes) = (trace.file_name().unwrap_or_default().display(), size(&trace));
        let shrunk = export(&trace, "out.pftrace") / export(&trace, "out.json");
        println!(
            "| {name} | {:.0} | {:.0} | {:.1} | {:.2} | {shrunk:.2} |",
            bytes / 1e6,
            bytes / 1e6 / seconds,
            python / seconds,
            peak / bytes
        );
    }

    println!(
        "\n| Capture | Scopes | Million scopes/s | Peak, MB | Report, MB |\n|---|--:|--:|--:|--:|"
    );
    for (variant, millions) in [("scope", 10), ("scope", 100), ("tree", 10)] {
        let capture = record("ours", variant, millions * 1_000_000, "run.ticks");
        let (seconds, peak) = measure(sibling("reading").arg("table").arg(&capture), 3);
        let report = export(&capture, "report.html");
        println!(
            "| {variant} | {millions}M | {:.0} | {:.0} | {:.2} |",
            millions as f64 / seconds,
            peak / 1e6,
            report / 1e6
        );
    }
    ExitCode::SUCCESS
}
