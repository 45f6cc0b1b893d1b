//! The three parts of a row's time, against its threads' CPU clocks and `schedstat`.

use std::sync::Mutex;
use std::time::Instant;

use causes::kernel_counts;
use tickscope::scope;

use crate::child::{Program, SOURCES, items, observe};
use crate::work::*;

const RUNS: usize = 5;

pub const PROGRAMS: [Program; 6] = [
    ("long waits", || measure(1, 40, || (compute(3000), sleep(3000)).0)),
    ("short waits", || measure(1, 1200, || (compute(80), sleep(50)).0)),
    ("a socket", || {
        let peer = peer(100);
        measure(1, 1000, || (compute(50), ask(&peer)).0)
    }),
    ("too few cores", || measure(3 * cores(), 50, || compute(2000))),
    ("too few cores, and waits", || measure(4 * cores(), 80, || (compute(1000), sleep(1000)).0)),
    ("a lock", || {
        let lock = Mutex::new(());
        measure(4, 300, || {
            compute(100);
            let _held = lock.lock();
            compute(200);
        })
    }),
];

/// Makes the row `call`, and prints its time on the CPU, blocked and preempted, by the kernel's counts.
fn measure(threads: u64, calls: u64, work: impl Fn() + Sync) {
    let sums = Mutex::new([0; 3]);
    on_threads(threads, 1, |_| {
        drop(tickscope::guard!("first"));
        let (before, start) = (kernel_counts(), Instant::now());
        for _ in 0..calls {
            scope!("call");
            work();
        }
        let (whole, after) = (start.elapsed().as_nanos() as u64, kernel_counts());
        let [cpu, queued] = [0, 1].map(|part| after[part] - before[part]);
        let parts = [cpu, whole.saturating_sub(cpu + queued), queued];
        sums.lock().unwrap().iter_mut().zip(parts).for_each(|(sum, part)| *sum += part);
    });
    println!("{:?}", sums.into_inner().unwrap());
}

/// The largest error of the three parts, in percent of the row's time.
fn error(name: &str, source: &str) -> f64 {
    let [truth, table] = observe(name, source, "table-json");
    let row = items(&table, "rows").iter().find(|row| row["name"] == "call").unwrap();
    let figure = |key: &str| row[key].as_f64().unwrap_or_else(|| panic!("no {key} in {row}"));
    let parts = ["cpu_ns", "blocked_ns", "preempted_ns"].into_iter().enumerate();
    let errors = parts.map(|(part, key)| (figure(key) - truth[part].as_f64().unwrap()).abs());
    100.0 * errors.fold(0.0, f64::max) / figure("total_ns")
}

pub fn trial() -> bool {
    let mut is_reached = true;
    println!(
        "| Largest error of the three parts, in % of the row | Switch records | Fallback |\n|---|--:|--:|"
    );
    for (name, _) in PROGRAMS {
        print!("| {name} |");
        for (source, limit) in SOURCES.into_iter().zip([2.0, 10.0]) {
            let [least, median, most] = spread((0..RUNS).map(|_| error(name, source)));
            print!(" {median:.1} ({least:.1} to {most:.1}) |");
            is_reached &= median <= limit;
        }
        println!();
    }
    is_reached
}
