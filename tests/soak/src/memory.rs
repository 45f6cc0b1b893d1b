//! Peak memory of programs that try to exhaust it, in each mode. It fails above `TICKSCOPE_MEMORY`'s default.

use std::hint::black_box;
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};
use std::{env, fs, mem, thread};

use tracing_subscriber::prelude::*;

const LIMIT_MB: u64 = 128;
const OBSERVED: &str = "20 s of deep stacks and waits on 200 threads, observed";
const CASES: [(&str, fn()); 7] = [
    ("1,000,000 long values to group by, in 100 rows", || {
        let domains: Vec<_> = (0..100).map(|row| format!("service-{row}")).collect();
        for (number, domain) in domains.iter().cycle().take(1_000_000).enumerate() {
            drop(
                tracing::info_span!("request", domain, uri = %format_args!("/{number:0>500}"))
                    .entered(),
            );
        }
    }),
    ("100,000 names, 200 calls each", many_names),
    ("500,000 hosts in a `domain` field", || {
        (0..500_000).for_each(|host| {
            drop(
                tracing::info_span!("fetch", domain = %format_args!("host-{host}.example.org"))
                    .entered(),
            )
        })
    }),
    ("5,000,000 forgotten guards", || {
        (0..5_000_000).for_each(|_| mem::forget(tickscope::guard!("leak")))
    }),
    ("3,000,000 forgotten tasks", || {
        (0..3_000_000).for_each(|_| mem::forget(tickscope::Domain::new("app").task("leak").start()))
    }),
    ("2,000,000 live named allocations", || {
        (0..2_000_000)
            .for_each(|_| mem::forget(tickscope::Device::new("gpu/0").allocated("leak", 64, 64)))
    }),
    (OBSERVED, || {
        let end = Instant::now() + Duration::from_secs(20);
        let work = move || {
            while Instant::now() < end {
                tickscope::scope!("turn");
                descend(fastrand::u32(..300));
                thread::sleep(Duration::from_millis(10));
            }
        };
        thread::scope(|threads| (0..200).for_each(|_| _ = threads.spawn(work)));
    }),
];

fn many_names() {
    let events: Vec<_> =
        (0..100_000).map(|number| tickscope::Event::new(format!("handler {number}"))).collect();
    let mut random = fastrand::Rng::with_seed(1);
    for event in events.iter().cycle().take(200 * events.len()) {
        let _scope = event.start();
        // Durations over several powers of two, so that a row needs many buckets.
        (0..random.u32(..1024) >> random.u32(..6)).for_each(|step| _ = black_box(step));
    }
}

#[inline(never)]
fn descend(depth: u32) {
    match depth {
        0 => (0..100_000).for_each(|step| _ = black_box(step)),
        _ => descend(depth - 1),
    }
    black_box(depth);
}

fn peak_mb() -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let kibibytes = status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap();
    kibibytes.parse::<u64>().unwrap() * 1024 / 1_000_000
}

fn main() -> ExitCode {
    if let Some(case) = env::args().nth(1) {
        let session = tickscope::init();
        tracing_subscriber::registry().with(tickscope::layer()).init();
        CASES[case.parse::<usize>().unwrap()].1();
        session.finish().unwrap();
        println!("{}", peak_mb());
        return ExitCode::SUCCESS;
    }
    println!("| Peak memory, MB | Timeline | Summary | Flight |\n|---|--:|--:|--:|");
    let mut highest = 0;
    for (case, (title, _)) in CASES.iter().enumerate() {
        let peaks = [
            ("timeline", "t.json,t.csv"),
            ("summary", "t.ticks,t.csv"),
            ("flight", "t.ticks,t.csv"),
        ]
        .map(|(mode, outputs)| {
            let folder = tempfile::tempdir().unwrap();
            let mut child = Command::new(env::current_exe().unwrap());
            child
                .arg(case.to_string())
                .current_dir(&folder)
                .env("TICKSCOPE", outputs)
                .env("TICKSCOPE_BY", "uri")
                .env("TICKSCOPE_CAUSES", if *title == OBSERVED { "on" } else { "off" })
                .env("TICKSCOPE_MODE", mode);
            let output = child.output().unwrap();
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
            String::from_utf8_lossy(&output.stdout).trim().parse::<u64>().unwrap()
        });
        println!("| {title} | {} | {} | {} |", peaks[0], peaks[1], peaks[2]);
        highest = peaks.into_iter().fold(highest, u64::max);
    }
    if highest < LIMIT_MB { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
