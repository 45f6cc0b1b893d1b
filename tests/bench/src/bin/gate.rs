//! How well `tickscope diff --fail-over 10%` tells a real slowdown from noise, on real runs.
//!
//! A trial compares five runs with five others, taken in turns.
//!
//! - `gate [TRIALS]` records and judges both programs.
//! - `gate record FOLDER sync|async [TRIALS]` keeps the captures, in the mode of `TICKSCOPE_MODE`.
//! - `gate judge FOLDER [RUNS [FLAG...]]` judges them, by the first `RUNS` of each side.

use std::collections::{BTreeMap, HashMap};
use std::env;
use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::Duration;

use serde_json::Value;
use tickscope::{profile, scope};

const RUNS: usize = 5;
const TRIALS: usize = 60;

struct Program {
    name: &'static str,
    /// The rows that are slowed, one in each trial.
    rows: &'static [&'static str],
    /// The row around them, which a slowdown makes longer too.
    caller: Option<&'static str>,
    /// The ways in which a row is slowed.
    faults: &'static [&'static str],
}

const PROGRAMS: [Program; 2] = [
    Program {
        name: "sync",
        rows: &["sort", "hash", "format", "parse", "tree", "walk"],
        caller: None,
        faults: &["work"],
    },
    Program {
        name: "async",
        rows: &["connect", "query", "reply"],
        caller: Some("request"),
        faults: &["wait", "tail"],
    },
];

/// Six functions, of which `slowed` does a quarter more work in each call.
fn compute(slowed: &str) {
    let mut random = fastrand::Rng::with_seed(1);
    let mut memory: Vec<u32> = (0..1 << 20).collect();
    random.shuffle(&mut memory);
    let repeats = |row: &str| 0..if slowed == row { 5 } else { 4 };
    for _ in 0..100 {
        scope!("round");
        let numbers: Vec<u64> = (0..5 * 400).map(|_| random.u64(..)).collect();
        let texts: Vec<_> = numbers.iter().map(u64::to_string).collect();
        let part = |index: usize| &numbers[400 * index..400 * (index + 1)];
        macro_rules! row {
            ($name:literal, |$index:ident| $work:expr) => {{
                scope!($name);
                repeats($name).for_each(|$index| drop(black_box(Some($work))));
            }};
        }
        row!("sort", |index| {
            let mut sorted = part(index).to_vec();
            sorted.sort();
            sorted
        });
        row!("hash", |index| part(index).iter().zip(0..).collect::<HashMap<_, u32>>());
        row!("format", |index| part(index)
            .iter()
            .map(|number| format!("{:.3}", *number as f64 / 7e15))
            .collect::<String>());
        row!("parse", |index| texts[400 * index..400 * (index + 1)]
            .iter()
            .map(|text| text.parse::<f64>())
            .collect::<Vec<_>>());
        row!("tree", |index| part(index).iter().zip(0..).collect::<BTreeMap<_, u32>>());
        row!("walk", |index| std::iter::successors(Some(part(index)[0] as u32 >> 12), |at| Some(
            memory[*at as usize]
        ))
        .take(400)
        .collect::<Vec<_>>());
    }
}

/// A hundred overlapping requests of three steps. With the fault `wait`, the step `slowed` waits a
/// quarter longer; with `tail`, it waits twice as long in one request of 25.
fn serve(fault: &str, slowed: &str) {
    async fn wait(milliseconds: f64) {
        black_box((0..200).map(|number| number.to_string()).collect::<String>());
        tokio::time::sleep(Duration::from_secs_f64(milliseconds / 1e3)).await;
    }
    #[profile]
    async fn connect(milliseconds: f64) {
        wait(milliseconds).await;
    }
    #[profile]
    async fn query(milliseconds: f64) {
        wait(milliseconds).await;
    }
    #[profile]
    async fn reply(milliseconds: f64) {
        wait(milliseconds).await;
    }
    #[profile]
    async fn request(waits: [f64; 3]) {
        connect(waits[0]).await;
        query(waits[1]).await;
        reply(waits[2]).await;
    }

    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let start = |index: u32| {
        let waits = [("connect", 8.0), ("query", 16.0), ("reply", 12.0)].map(|(row, usual)| {
            let factor = match fault {
                "wait" if row == slowed => 1.25,
                "tail" if row == slowed && index.is_multiple_of(25) => 2.0,
                _ => 1.0,
            };
            usual * factor * (0.75 + fastrand::f64() / 2.0)
        });
        runtime.spawn(async move {
            tokio::time::sleep(Duration::from_micros(100) * index).await;
            request(waits).await;
        })
    };
    for task in Vec::from_iter((0..100).map(start)) {
        runtime.block_on(task).unwrap();
    }
}

fn ourselves() -> Command {
    Command::new(env::current_exe().unwrap())
}

impl Program {
    fn capture(&self, folder: &Path, trial: usize, side: &str, run: usize) -> PathBuf {
        folder.join(format!("{}-{trial}/{side}{run}.ticks", self.name))
    }

    fn slowed(&self, trial: usize) -> &str {
        self.rows[trial % self.rows.len()]
    }

    fn record(&self, folder: &Path, trials: usize) {
        for (trial, run) in (0..trials).flat_map(|trial| (0..RUNS).map(move |run| (trial, run))) {
            for side in ["before", "same"].iter().chain(self.faults) {
                let slowed = if self.faults.contains(side) { self.slowed(trial) } else { "" };
                let mut program = ourselves();
                program.args(["run", self.name, side, slowed]);
                program.env("TICKSCOPE", self.capture(folder, trial, side, run));
                assert!(program.env("TICKSCOPE_QUIET", "on").status().unwrap().success());
            }
        }
    }

    fn judge(&self, folder: &Path, runs: usize, flags: &[&str]) {
        let is_recorded = |trial: &usize| self.capture(folder, *trial, "before", 0).exists();
        let trials = (0..).take_while(is_recorded).count();
        // What `diff` says changed, in its order, and whether the gate failed.
        let compare = |trial, side| {
            let files = |side| (0..runs).map(move |run| self.capture(folder, trial, side, run));
            let mut diff = ourselves();
            diff.args(["diff", "--format=json", "--fail-over=10%"]).args(flags);
            let output =
                diff.args(files("before")).arg("--against").args(files(side)).output().unwrap();
            let found: Value = serde_json::from_slice(&output.stdout).unwrap();
            let rows = found["rows"].as_array().unwrap().iter().chain([&found["run"]]);
            let changes = rows.filter_map(|row| {
                let name = row["name"].as_str().unwrap_or("run").rsplit("::").next().unwrap();
                let verdict = row["verdict"].as_str().unwrap();
                let is_change = matches!(verdict, "slower" | "faster" | "appeared" | "vanished");
                is_change.then(|| (name.to_owned(), verdict.to_owned()))
            });
            (Vec::from_iter(changes), output.status.code() == Some(1))
        };
        let report = |what: &str, listed: Vec<usize>| {
            println!("{}: {what}: {} of {trials} {listed:?}", self.name, listed.len());
        };
        let same: Vec<_> = (0..trials).map(|trial| compare(trial, "same")).collect();
        report("false alarms", (0..trials).filter(|trial| !same[*trial].0.is_empty()).collect());
        report("of which fail the gate", (0..trials).filter(|trial| same[*trial].1).collect());
        for fault in self.faults {
            let is_missed = |trial: &usize| {
                let (changes, has_failed) = compare(*trial, fault);
                let first = changes.iter().find(|(name, _)| Some(name.as_str()) != self.caller);
                let expected = (self.slowed(*trial).to_owned(), "slower".to_owned());
                !has_failed || first != Some(&expected)
            };
            report(&format!("`{fault}` missed"), (0..trials).filter(is_missed).collect());
        }
    }
}

fn main() -> ExitCode {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let arguments: Vec<_> = arguments.iter().map(String::as_str).collect();
    let number = |words: &[&str], usual| {
        words.first().map_or(usual, |word| word.parse().expect("TRIALS and RUNS are numbers"))
    };
    match arguments[..] {
        ["diff", ..] => return tickscope_cli::main(),
        ["run", program, fault, slowed] => {
            let _session = tickscope::init();
            if program == "sync" { compute(slowed) } else { serve(fault, slowed) }
        }
        ["record", folder, name, ref trials @ ..] => {
            let program = PROGRAMS.iter().find(|program| program.name == name);
            program.expect("sync or async").record(folder.as_ref(), number(trials, TRIALS));
        }
        ["judge", folder, ref rest @ ..] => {
            for program in PROGRAMS {
                program.judge(folder.as_ref(), number(rest, RUNS), rest.get(1..).unwrap_or(&[]));
            }
        }
        ref trials => {
            let folder = tempfile::tempdir().unwrap();
            for program in PROGRAMS {
                program.record(folder.path(), number(trials, TRIALS));
                program.judge(folder.path(), RUNS, &[]);
            }
        }
    }
    ExitCode::SUCCESS
}
