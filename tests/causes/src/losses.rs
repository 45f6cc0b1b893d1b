//! Samples that the collector has no time to take are counted.

#![allow(unsafe_code)]

use std::fs;

use crate::child::{Program, SOURCES, items, observe};
use crate::work::*;

const THREADS: u64 = 8;

/// Shares one core between busy threads and the collector, which runs only when that is idle.
pub const PROGRAM: Program = ("starved collector", || {
    let tasks = fs::read_dir("/proc/self/task").unwrap().map(|task| task.unwrap().path());
    let mut own =
        tasks.filter(|task| fs::read_to_string(task.join("comm")).unwrap() == "tickscope\n");
    let collector = own.next().unwrap().file_name().unwrap().to_str().unwrap().parse().unwrap();
    on_threads(THREADS, 1, |_| {
        sleep(200_000);
        // SAFETY: all zeros are a valid set and a valid priority, and both outlive the calls.
        unsafe {
            let mut core: libc::cpu_set_t = std::mem::zeroed();
            libc::CPU_SET(0, &mut core);
            for thread in [0, collector] {
                assert_eq!(libc::sched_setaffinity(thread, size_of_val(&core), &core), 0);
            }
            assert_eq!(
                libc::sched_setscheduler(collector, libc::SCHED_IDLE, &std::mem::zeroed()),
                0
            );
        }
        tickscope::scope!("busy");
        compute(300_000);
    });
    // The kernel tells of a loss with the next sample on that core.
    on_threads(cores(), 1, |_| (sleep(300_000), compute(20_000)).0);
});

pub fn trial() -> bool {
    let is_counted = |source| {
        let [_, table] = observe(PROGRAM.0, source, "table-json");
        let (row, lost) =
            (&items(&table, "rows")[0], table["health"]["lost_samples"].as_f64().unwrap());
        let sum =
            |key| items(row, "functions").iter().map(|it| it[key].as_f64().unwrap()).sum::<f64>();
        let (kept, cpu) = (sum("samples"), row["cpu_ns"].as_f64().unwrap());
        let share = 100.0 * (kept + lost) / kept * sum("cpu_ns") / cpu;
        println!(
            "{source}: {kept} samples kept and {lost} counted as lost, which stand for {share:.0}% of the CPU time"
        );
        lost > 0.0 && (90.0..110.0).contains(&share)
    };
    SOURCES.map(is_counted) == [true; 2]
}
