//! Times the builds of a parser that `parser/run` has made, in shuffled rounds, and checks their results.
//!
//! Usage: `parser ROUNDS FILE`.

use std::path::Path;
use std::process::ExitCode;
use std::{env, fs};

use serde_json::Value;
use tickscope_bench::process::{Finished, run, scratch_folder, sibling};
use tickscope_bench::{Spread, TracyViewer, rounds};

/// About how many calls a profiler records in a run. Some keep them all in memory.
const CALLS_PER_RUN: u64 = 10_000_000;
/// Builds that record nothing make this many times as many passes, so that they run about as long.
const UNRECORDED_FACTOR: u64 = 10;
const CAPTURE: &str = "run.ticks";

struct Build {
    label: &'static str,
    program: &'static str,
    /// The value of `TICKSCOPE`.
    outputs: &'static str,
    is_recorded: bool,
    has_viewer: bool,
}

const PLAIN: Build = Build {
    label: "Plain",
    program: "parse-plain",
    outputs: "",
    is_recorded: false,
    has_viewer: false,
};
const OFF: Build = Build { label: "tickscope, switched off", program: "parse-tickscope", ..PLAIN };
const ON: Build =
    Build { label: "tickscope, to a capture", outputs: CAPTURE, is_recorded: true, ..OFF };
const TRACY: Build = Build { label: "Tracy, no viewer", program: "parse-tracy", outputs: "", ..ON };
const VIEWED: Build = Build { label: "Tracy, stand-in viewer", has_viewer: true, ..TRACY };
const PUFFIN: Build = Build { label: "puffin", program: "parse-puffin", ..TRACY };
const BUILDS: [Build; 6] = [PLAIN, OFF, ON, VIEWED, TRACY, PUFFIN];

/// What one pass over the file must give.
struct Expected {
    hash: String,
    calls: u64,
}

/// Per call of a parser's function, except for the peak.
struct Sample {
    thread_ns: f64,
    cpu_ns: f64,
    system_ns: f64,
    peak_bytes: f64,
}

fn hash(finished: &Finished) -> &str {
    finished.printed.lines().nth(1).expect("it prints a hash")
}

fn puffin_calls(finished: &Finished) -> Option<u64> {
    finished.number(2).map(|calls| calls as u64)
}

/// The number of calls in each row of a capture's table.
fn counts(folder: &Path) -> Vec<u64> {
    let table =
        run(sibling("parser").args(["table", CAPTURE, "--format", "json"]).current_dir(folder));
    let table: Value = serde_json::from_str(&table.printed).expect("the table is JSON");
    let rows = table["rows"].as_array().expect("it has rows");
    rows.iter().map(|row| row["count"].as_u64().expect("a row has a count")).collect()
}

impl Build {
    fn run(&self, input: &Path, passes: u64, folder: &Path) -> Finished {
        let mut command = sibling(self.program);
        if self.has_viewer {
            TracyViewer::request(&mut command);
        }
        run(command
            .arg(input)
            .arg(passes.to_string())
            .current_dir(folder)
            .env("TICKSCOPE", self.outputs))
    }

    /// CPU times leave out what a run of no passes takes, such as Tracy's calibration of its clock.
    fn sample(&self, input: &Path, expected: &Expected) -> Sample {
        let factor = if self.is_recorded { 1 } else { UNRECORDED_FACTOR };
        let passes = CALLS_PER_RUN.div_ceil(expected.calls) * factor;
        let (calls, folder) = (passes * expected.calls, scratch_folder());
        let [idle, full] = [0, passes].map(|passes| self.run(input, passes, folder.path()));

        assert_eq!(hash(&full), expected.hash, "{} changes the HTML", self.label);
        let counted = match self.outputs {
            CAPTURE => Some(counts(folder.path()).iter().sum()),
            _ => puffin_calls(&full),
        };
        if let Some(counted) = counted {
            assert_eq!(counted, calls, "{} has the wrong number of calls", self.label);
        }
        Sample {
            thread_ns: full.number(0).expect("it prints its time") / calls as f64,
            cpu_ns: (full.cpu_ns - idle.cpu_ns) / calls as f64,
            system_ns: (full.system_ns - idle.system_ns).max(0.0) / calls as f64,
            peak_bytes: full.peak_bytes,
        }
    }
}

fn print_table(samples: &[Vec<Sample>; BUILDS.len()]) {
    println!(
        "| | Slowdown | Million calls/s | Added, ns a call | Added CPU, ns | Kernel, ns | Peak, MB |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|");
    let [plain, ..] = samples;
    for (build, own) in BUILDS.iter().zip(samples) {
        let spread = |figure: fn(&Sample, &Sample) -> f64| {
            Spread::of(own.iter().zip(plain).map(|(own, plain)| figure(own, plain)))
        };
        println!(
            "| {} | {} | {} | {:.1} | {:.1} | {:.0} | {:.0} |",
            build.label,
            spread(|own, plain| own.thread_ns / plain.thread_ns),
            spread(|own, _| 1e3 / own.thread_ns),
            spread(|own, plain| own.thread_ns - plain.thread_ns),
            spread(|own, plain| own.cpu_ns - plain.cpu_ns),
            // Mostly page faults, for a profiler that keeps everything in memory.
            spread(|own, _| own.system_ns),
            spread(|own, _| own.peak_bytes / 1e6),
        );
    }
}

fn main() -> ExitCode {
    if env::args().nth(1).is_some_and(|word| word == "table") {
        return tickscope_cli::main();
    }
    let input = fs::canonicalize(env::args().nth(2).expect("a file is given")).expect("it exists");
    let folder = scratch_folder();
    let [plain, puffin, _] = [PLAIN, PUFFIN, ON].map(|build| build.run(&input, 1, folder.path()));
    let calls = puffin_calls(&puffin).filter(|calls| *calls > 0).expect("puffin counts calls");
    let expected = Expected { hash: hash(&plain).to_owned(), calls };

    let mut samples = BUILDS.map(|_| Vec::new());
    for _ in 0..rounds(7) {
        let mut order: Vec<_> = BUILDS.iter().zip(&mut samples).collect();
        fastrand::shuffle(&mut order);
        order.into_iter().for_each(|(build, own)| own.push(build.sample(&input, &expected)));
    }
    println!(
        "A pass over {} kB of Markdown makes {calls} calls, which fill {} rows of tickscope's table.",
        fs::metadata(&input).expect("it has a size").len() / 1000,
        counts(folder.path()).len(),
    );
    println!("Every run gave the same HTML, and tickscope counted as many calls as puffin.\n");
    print_table(&samples);
    ExitCode::SUCCESS
}
