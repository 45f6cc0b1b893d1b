//! The five hottest functions of a published crate, against `perf` in a run of its own.

use std::collections::BTreeMap;
use std::process::Command;

use crate::child::{Program, SOURCES, command, items, observe, text};
use crate::work::render_markdown;

pub const PROGRAM: Program = ("pulldown-cmark", || {
    for _ in 0..12_000 {
        tickscope::scope!("render");
        render_markdown();
    }
});

/// Each function's share in percent, the largest first. The two tools differ in how they write a generic type.
fn shares<'a>(weights: impl Iterator<Item = (&'a str, f64)>) -> Vec<(String, f64)> {
    let mut sums = BTreeMap::<_, f64>::new();
    for (name, weight) in weights {
        *sums.entry(name.rsplit("::").next().unwrap().to_owned()).or_default() += weight;
    }
    let whole: f64 = sums.values().sum();
    let mut shares: Vec<_> =
        sums.into_iter().map(|(name, sum)| (name, 100.0 * sum / whole)).collect();
    shares.sort_by(|one, other| other.1.total_cmp(&one.1));
    shares
}

fn by_perf() -> Vec<(String, f64)> {
    let (folder, program) = (tempfile::tempdir().unwrap(), command(PROGRAM.0, "perf"));
    let perf = |command: &mut Command| {
        let output = command.current_dir(&folder).output().expect("perf is on the path");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    };
    perf(
        Command::new("perf")
            .args(["record", "-o", "data", "-N", "-e", "cpu-clock:u"])
            .arg(program.get_program())
            .args(program.get_args()),
    );
    let report = perf(
        Command::new("perf")
            .args(["report", "-i", "data", "--stdio", "--quiet", "--sort", "symbol"]),
    );
    shares(report.lines().filter_map(|line| {
        let (share, name) = line.split_once("%  [.] ")?;
        Some((name.trim_end_matches([' ', '-']), share.trim().parse().ok()?))
    }))
}

pub fn trial() -> bool {
    let (expected, mut is_reached) = (by_perf(), true);
    for source in SOURCES {
        let [_, table] = observe(PROGRAM.0, source, "table-json");
        let functions = items(&items(&table, "rows")[0], "functions").iter();
        let found = shares(functions.map(|it| (text(it, "name"), it["cpu_ns"].as_f64().unwrap())));
        println!("| Function | perf | tickscope, {source} | Its place |\n|---|--:|--:|--:|");
        for (name, share) in &expected[..5] {
            let place = found.iter().position(|(own, _)| own == name).expect(name);
            println!("| {name} | {share:.1} | {:.1} | {} |", found[place].1, place + 1);
            // The fallback is only shown: its samples include time in the kernel, which this run of `perf` leaves out.
            is_reached &=
                source == "fallback" || place < 5 && (found[place].1 - share).abs() <= 5.0;
        }
    }
    is_reached
}
