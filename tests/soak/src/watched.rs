//! What `tickscope top` costs the program that it watches. It needs `tickscope` beside it, and util-linux's `script`.

use std::hint::black_box;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use tickscope::scope;

const ROUNDS: usize = 5;
/// How long `top` gets to start, and how long the program is then measured.
const WARM_UP: Duration = Duration::from_millis(700);
const MEASURED: Duration = Duration::from_secs(2);
const CASES: [(&str, &str); 4] =
    [("timeline", "off"), ("summary", "off"), ("flight", "off"), ("summary", "on")];

fn work() {
    (0..4000).fold(1u64, |sum, step| black_box(sum.wrapping_mul(31) ^ step));
}

/// Gives the requests of each second.
fn serve(length: Duration) -> f64 {
    let (began, mut count) = (Instant::now(), 0);
    while began.elapsed() < length {
        scope!("request", route = count % 8);
        for _ in 0..3 {
            scope!("step");
            work();
        }
        count += 1;
    }
    f64::from(count) / began.elapsed().as_secs_f64()
}

/// The CPU time of the threads of process `pid` whose name starts with `prefix`.
fn cpu_seconds(pid: &str, prefix: &str) -> f64 {
    let threads =
        fs::read_dir(format!("/proc/{pid}/task")).unwrap().map(|entry| entry.unwrap().path());
    let chosen = threads
        .filter(|thread| fs::read_to_string(thread.join("comm")).unwrap().starts_with(prefix));
    let nanos = |text: String| text.split(' ').next().unwrap().parse::<f64>().unwrap();
    chosen.map(|thread| nanos(fs::read_to_string(thread.join("schedstat")).unwrap()) / 1e9).sum()
}

fn subject() {
    let _session = tickscope::init();
    fs::write("ready", "").unwrap();
    serve(WARM_UP);
    let before = cpu_seconds("self", "tickscope");
    let rate = serve(MEASURED);
    println!("{rate} {}", (cpu_seconds("self", "tickscope") - before) / MEASURED.as_secs_f64());
}

/// Runs `top` on a terminal while the program is measured, and gives its share of a core.
fn watch(pid: u32, folder: &Path) -> f64 {
    let mut script = Command::new("script")
        .args(["-qec", &format!("stty cols 160 rows 40; exec \"$CLI\" top {pid}"), "screen"])
        .env("CLI", env::current_exe().unwrap().with_file_name("tickscope"))
        .env("TERM", "xterm")
        .current_dir(folder)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    thread::sleep(WARM_UP);
    let top = fs::read_to_string(format!("/proc/{0}/task/{0}/children", script.id())).unwrap();
    let before = cpu_seconds(top.trim(), "");
    thread::sleep(MEASURED);
    let used = cpu_seconds(top.trim(), "") - before;
    script.stdin.as_mut().unwrap().write_all(b"q").unwrap();
    assert!(script.wait().unwrap().success());
    assert!(fs::read_to_string(folder.join("screen")).unwrap().contains("route="));
    used / MEASURED.as_secs_f64()
}

/// The requests of each second; and the shares of a core of the profiler's threads and of `top`.
fn measure((mode, causes): (&str, &str), is_watched: bool) -> [f64; 3] {
    let folder = tempfile::tempdir().unwrap();
    let mut child = Command::new(env::current_exe().unwrap())
        .arg("subject")
        .envs([("TICKSCOPE", "run.ticks"), ("TICKSCOPE_BY", "route"), ("TICKSCOPE_CONTROL", "on")])
        .envs([("TICKSCOPE_MODE", mode), ("TICKSCOPE_CAUSES", causes)])
        .current_dir(&folder)
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    while !folder.path().join("ready").exists() {
        assert!(child.try_wait().unwrap().is_none(), "the program ended early");
        thread::sleep(Duration::from_millis(5));
    }
    let top = if is_watched { watch(child.id(), folder.path()) } else { 0.0 };
    let output = String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap();
    let (rate, profiler) = output.trim().split_once(' ').unwrap();
    [rate.parse().unwrap(), profiler.parse().unwrap(), top]
}

fn median_and_range(mut values: [f64; ROUNDS], decimals: usize) -> String {
    values.sort_by(f64::total_cmp);
    format!(
        "{:.decimals$} ({:.decimals$} to {:.decimals$})",
        values[ROUNDS / 2],
        values[0],
        values[ROUNDS - 1]
    )
}

fn main() {
    if env::args().len() > 1 {
        return subject();
    }
    println!(
        "| Mode | Causes | Thousand scopes/s | Slowdown, % | Added to the profiler's threads, % of a core | `top` itself, % of a core |"
    );
    println!("|---|---|--:|--:|--:|--:|");
    for case in CASES {
        let rounds: [_; ROUNDS] = std::array::from_fn(|round| {
            // Each takes its turn at going first.
            let mut pair =
                [round % 2 == 1, round % 2 == 0].map(|is_watched| measure(case, is_watched));
            pair.rotate_left(round % 2);
            pair
        });
        println!(
            "| {} | {} | {} | {} | {} | {} |",
            case.0,
            case.1,
            median_and_range(rounds.map(|[alone, _]| 4.0 * alone[0] / 1e3), 0),
            median_and_range(
                rounds.map(|[alone, watched]| 100.0 * (alone[0] / watched[0] - 1.0)),
                1
            ),
            median_and_range(rounds.map(|[alone, watched]| 100.0 * (watched[1] - alone[1])), 2),
            median_and_range(rounds.map(|[_, watched]| 100.0 * watched[2]), 1),
        );
    }
}
