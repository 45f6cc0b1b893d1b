//! How fast `tickscope` reads, beside Python's `json.load`, and how large its outputs are.
//!
//! `reading [ROUNDS [TRACE.json…]]` measures traces that it makes, and any that it is given.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs};

use tickscope_bench::process::{Finished, run, scratch_folder, sibling};
use tickscope_bench::{Spread, rounds};

fn size(path: &Path) -> f64 {
    fs::metadata(path).expect("it was written").len() as f64
}

/// Records a variant of the program `ours` to `path`.
fn record(variant: &str, scopes: u64, path: PathBuf) -> PathBuf {
    let mut command = sibling("ours");
    command.args([variant, &scopes.to_string()]);
    run(command.env("TICKSCOPE", &path).env("TICKSCOPE_MAX_JSON", "off"));
    path
}

fn read(input: &Path) -> Finished {
    run(sibling("reading").arg("table").arg(input))
}

/// The size of `input` once it is converted to `output`.
fn exported_size(input: &Path, output: &Path) -> f64 {
    run(sibling("reading").arg("export").arg(input).arg("-o").arg(output));
    size(output)
}

/// How many cores the reader kept busy, since it may use several threads.
fn cores(runs: &[Finished]) -> Spread {
    Spread::of(runs.iter().map(|run| run.cpu_ns / run.wall_ns))
}

fn print_traces(folder: &Path, rounds: usize) {
    println!("| Chrome trace | MB | MB/s | Cores | × Python | Peak ÷ file | `.pftrace` ÷ JSON |");
    println!("|---|--:|--:|--:|--:|--:|--:|\n| Target | | ≥ 300 | | ≥ 3 | ≤ 0.5 | ≤ 0.33 |");
    let own = [("An irregular tree", "tree"), ("Scopes with fields", "fields")].into_iter().map(
        |(name, variant)| (name.to_owned(), record(variant, 2_000_000, folder.join("run.json"))),
    );
    let given = env::args().skip(2).map(PathBuf::from);
    let given =
        given.map(|path| (path.file_name().unwrap_or_default().display().to_string(), path));
    for (name, trace) in own.chain(given) {
        let mut python = Command::new("python3");
        python.args(["-c", "import json, sys; json.load(open(sys.argv[1]))"]).arg(&trace);
        let (ours, python): (Vec<_>, Vec<_>) =
            (0..rounds).map(|_| (read(&trace), run(&mut python))).unzip();
        let bytes = size(&trace);
        let [protobuf, json] =
            ["out.pftrace", "out.json"].map(|name| exported_size(&trace, &folder.join(name)));
        println!(
            "| {name} | {:.0} | {} | {:.1} | {:.1} | {:.2} | {:.2} |",
            bytes / 1e6,
            Spread::of(ours.iter().map(|run| bytes * 1e3 / run.wall_ns)),
            cores(&ours),
            Spread::of(ours.iter().zip(&python).map(|(run, python)| python.wall_ns / run.wall_ns)),
            Spread::of(ours.iter().map(|run| run.peak_bytes / bytes)),
            protobuf / json,
        );
    }
}

fn print_captures(folder: &Path, rounds: usize) {
    println!("| Capture | Scopes | Million scopes/s | Cores | Peak, MB | HTML report, MB |");
    println!("|---|--:|--:|--:|--:|--:|\n| Target | | ≥ 40 | | | |");
    for (name, variant, millions) in [
        ("One function", "scope", 10),
        ("One function", "scope", 100),
        ("An irregular tree", "tree", 10),
    ] {
        let capture = record(variant, millions * 1_000_000, folder.join("run.ticks"));
        let runs: Vec<_> = (0..rounds).map(|_| read(&capture)).collect();
        println!(
            "| {name} | {millions}M | {} | {:.1} | {:.0} | {:.2} |",
            Spread::of(runs.iter().map(|run| millions as f64 * 1e9 / run.wall_ns)),
            cores(&runs),
            Spread::of(runs.iter().map(|run| run.peak_bytes / 1e6)),
            exported_size(&capture, &folder.join("report.html")) / 1e6,
        );
    }
}

fn main() -> ExitCode {
    if env::args().nth(1).is_some_and(|word| word == "table" || word == "export") {
        return tickscope_cli::main();
    }
    let (folder, rounds) = (scratch_folder(), rounds(5));
    print_traces(folder.path(), rounds);
    println!();
    print_captures(folder.path(), rounds);
    ExitCode::SUCCESS
}
