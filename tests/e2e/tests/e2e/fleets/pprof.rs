//! Profiles, in `go tool pprof`.

use std::collections::BTreeMap;
use std::process::Command;

use serde_json::Value;
use tickscope::scope;
use tickscope_e2e::tools::repository;
use tickscope_e2e::{Run, profiled};

use super::{output_of, serve};
use crate::outputs::AWKWARD;

#[track_caller]
fn pprof(run: &Run, options: &[&str]) -> String {
    output_of(Command::new("go").args(["tool", "pprof"]).args(options).arg(run.path("run.pprof")))
}

/// `flat` and `cum` of each function.
#[track_caller]
fn top(run: &Run, options: &[&str]) -> BTreeMap<String, [u64; 2]> {
    let printed = pprof(run, &[&["-top", "-unit=ns", "-nodefraction=0"], options].concat());
    let lines = printed.lines().skip_while(|line| !line.contains("flat%")).skip(1);
    let function = |line: &str| {
        let words = Vec::from_iter(line.split_whitespace());
        (words[5..].join(" "), [0, 3].map(|it| words[it].trim_end_matches("ns").parse().unwrap()))
    };
    lines.map(function).collect()
}

#[inline(never)]
#[cfg(target_os = "linux")]
fn unmarked() {
    let end = causes::cpu_time() + 200_000_000;
    while causes::cpu_time() < end {
        let mut turns = 0_u32;
        while turns < 200_000 {
            turns += 1;
        }
    }
}

#[test]
#[ignore = "needs Go; see tests/fleets/install"]
fn flat_and_cum_are_the_self_times_and_totals_of_the_table() {
    let run = profiled!(|| {
        serve(100);
        scope!(AWKWARD);
        scope!("<T as Trait>::f(x)");
        drop(tickscope::guard!(domain: "a", "twin"));
        std::mem::forget(tickscope::guard!(domain: "b", "twin"));
    })
    .outputs("run.ticks,run.pprof")
    .env("TICKSCOPE_BY", "route")
    .run();
    let (table, wall, calls) = (run.table(), top(&run, &[]), top(&run, &["-sample_index=calls"]));
    for name in ["request", "query", "leaf"] {
        let row = table.row(name);
        assert_eq!(wall[name], [row.get("self_ns"), row.get("total_ns")], "{name}");
        assert_eq!(calls[name][0], row.get("count"), "{name}");
    }
    for name in [AWKWARD, "<T as Trait>::f(x)", "a/twin", "b/twin"] {
        assert!(wall.contains_key(name), "{name} in {wall:?}");
    }
    let paying = top(&run, &["-sample_index=calls", "-tagfocus=route=/pay"]);
    assert_eq!(["request", "query"].map(|name| paying[name][0]), [50, 100]);
    assert!(pprof(&run, &["-top", "-lines"]).contains("e2e/fleets.rs:"));
    assert!(pprof(&run, &["-comments"]).contains("1 call is unfinished"));
}

#[test]
#[ignore = "needs Go; see tests/fleets/install"]
#[cfg(target_os = "linux")]
fn samples_are_below_their_scope_and_gpu_work_is_apart() {
    let run = profiled!(|| {
        scope!("busy");
        unmarked();
    })
    .env("TICKSCOPE_CAUSES", "on")
    .run();
    run.cli(&["export", "run.ticks", "-o", "run.pprof"]).said("go tool pprof run.pprof");
    let total = run.table().row("busy").get("total_ns");
    assert_eq!(top(&run, &[])["busy"][1], total);
    let sampled = top(&run, &["-sample_index=cpu", "-focus=^busy$"]);
    let (_, [_, cum]) = sampled.iter().find(|(name, _)| name.contains("unmarked")).unwrap();
    assert!((100_000_000..=total).contains(cum), "{sampled:?}");

    let stored = repository().join("tests/data/format-1/gpu.ticks").display().to_string();
    run.cli(&["export", &stored, "-o", "run.pprof"]);
    let report: Value = run.cli(&["gpu", &stored, "--format", "json"]).stdout().parse().unwrap();
    let launchers = report["launchers"].as_array().unwrap().iter();
    let on_gpu: u64 = top(&run, &["-sample_index=gpu"]).values().map(|[flat, _]| flat).sum();
    assert!(on_gpu > 0);
    assert_eq!(on_gpu, launchers.map(|row| row["gpu_ns"].as_u64().unwrap()).sum::<u64>());
}
