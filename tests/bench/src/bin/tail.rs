//! The slowest of many scopes, each timed by itself, beside two clock reads timed the same way.
//!
//! Usage: `tail [ROUNDS]`.

use std::hint::black_box;
use std::time::Instant;

use tickscope::{Config, Mode, profile};
use tickscope_bench::process::scratch_folder;
use tickscope_bench::{Spread, counter, rounds, work};

const CALLS: usize = 10_000_000;

#[profile]
#[inline(never)]
fn scope(value: u64) -> u64 {
    work(value)
}

#[inline(never)]
fn floor(value: u64) -> u64 {
    black_box(counter());
    (work(value), black_box(counter())).0
}

/// The median, p99, p99.99 and maximum in nanoseconds, the clock read around each call included.
fn tail(call: fn(u64) -> u64, ticks: &mut [u32]) -> [f64; 4] {
    call(0);
    let (started, first) = (Instant::now(), counter());
    let mut before = first;
    for place in ticks.iter_mut() {
        black_box(call(before));
        let after = counter();
        (*place, before) = ((after - before).try_into().unwrap_or(u32::MAX), after);
    }
    let nanos_per_tick = started.elapsed().as_nanos() as f64 / (before - first) as f64;
    ticks.sort_unstable();
    [0.5, 0.99, 0.9999, 1.0]
        .map(|part| f64::from(ticks[((CALLS - 1) as f64 * part) as usize]) * nanos_per_tick)
}

fn main() {
    let (folder, mut ticks) = (scratch_folder(), vec![1; CALLS]);
    let mut measure = |mode: Option<Mode>| {
        let Some(mode) = mode else { return tail(floor, &mut ticks) };
        let config = Config::new().output(folder.path().join("run.ticks")).mode(mode).quiet(true);
        let _session = config.start().expect("it can record");
        tail(scope, &mut ticks)
    };
    let mut rows = [None, Some(Mode::Timeline), Some(Mode::Summary), Some(Mode::Flight)]
        .map(|mode| (mode, Vec::new()));
    for _ in 0..rounds(7) {
        let mut order = rows.each_mut();
        fastrand::shuffle(&mut order);
        order.into_iter().for_each(|(mode, runs)| runs.push(measure(*mode)));
    }
    println!("| | Median, ns | p99, ns | p99.99, ns | Worst, µs |\n|---|--:|--:|--:|--:|");
    for (mode, runs) in rows {
        let [median, p99, p9999] =
            [0, 1, 2].map(|column| Spread::of(runs.iter().map(|run| run[column])));
        let worst = Spread::of(runs.iter().map(|run| run[3] / 1e3));
        let name = mode.map_or("Floor".to_owned(), |mode| format!("{mode:?} mode"));
        println!("| {name} | {median:.0} | {p99:.0} | {p9999:.0} | {worst:.0} |");
    }
}
