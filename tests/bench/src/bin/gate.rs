//! How well `tickscope diff` tells a real slowdown from noise, on real runs of a program.
//!
//! `gate [TRIALS]` compares five runs with five others, taken in turns. `gate work [ROW]` is the
//! program, in which that row does a quarter more work in each call.

use std::collections::{BTreeMap, HashMap};
use std::hint::black_box;
use std::process::{Command, ExitCode};
use std::{env, fs};

use tickscope::scope;

const ROWS: [&str; 6] = ["sort", "hash", "format", "parse", "tree", "walk"];

fn work(slowed: Option<&str>) {
    let _session = tickscope::init();
    let mut random = fastrand::Rng::with_seed(1);
    let mut memory: Vec<u32> = (0..1 << 20).collect();
    random.shuffle(&mut memory);
    let repeats = |row: &str| 0..if slowed == Some(row) { 5 } else { 4 };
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

/// The rows that `diff` says changed, in its order.
fn compare(slowed: Option<&str>) -> Vec<String> {
    let folder = env::var_os("GATE_KEEP").map_or_else(env::temp_dir, Into::into).join(format!(
        "gate-{}-{:08x}",
        slowed.unwrap_or("same"),
        fastrand::u32(..)
    ));
    let path = |side: &str, run: u32| folder.join(format!("{side}{run}.ticks"));
    for (run, (side, slowed)) in
        (0..5).flat_map(|run| [("before", None), ("after", slowed)].map(|side| (run, side)))
    {
        let mut program = Command::new(env::current_exe().unwrap());
        program
            .arg("work")
            .args(slowed)
            .env("TICKSCOPE", path(side, run))
            .env("TICKSCOPE_QUIET", "on");
        assert!(program.status().unwrap().success());
    }
    let files = |side| (0..5).map(move |run| path(side, run));
    let output = Command::new(env::current_exe().unwrap())
        .args(["diff", "--format=json"])
        .args(files("before"))
        .arg("--against")
        .args(files("after"))
        .output()
        .unwrap();
    if env::var_os("GATE_KEEP").is_none() {
        fs::remove_dir_all(&folder).unwrap();
    }
    let found: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    let rows = found["rows"]
        .as_array()
        .unwrap()
        .iter()
        .chain([&found["run"]])
        .filter(|row| row["verdict"] != "within noise");
    rows.map(|row| {
        format!("{} {}", row["name"].as_str().unwrap_or("run"), row["verdict"].as_str().unwrap())
    })
    .collect()
}

fn main() -> ExitCode {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let trials: usize = match arguments.first().map_or("60", String::as_str) {
        "diff" => return tickscope_cli::main(),
        "work" => {
            work(arguments.get(1).map(String::as_str));
            return ExitCode::SUCCESS;
        }
        trials => trials.parse().expect("TRIALS is a number"),
    };
    let (mut alarms, mut found) = (0, 0);
    for row in ROWS.iter().cycle().take(trials) {
        alarms += usize::from(!compare(None).is_empty());
        found += usize::from(compare(Some(row)).first() == Some(&format!("{row} slower")));
    }
    println!(
        "false alarms: {alarms} of {trials}; a 25% slowdown found and ranked first: {found} of {trials}"
    );
    ExitCode::SUCCESS
}
