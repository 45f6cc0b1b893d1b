//! Comparing two streams, whose cycles are exact.

use std::fs;

use tempfile::TempDir;

use crate::simulated::{Firmware, INNER, OUTER, pass};
use crate::tickscope;

/// A short control step inside a long idle loop.
fn firmware(step: u64) -> Firmware<32, 256> {
    let firmware = Firmware::new();
    firmware.scope(OUTER, || {
        (0..30).for_each(|_| firmware.scope(INNER, || pass(step)));
        pass(50_000_000 - 30 * step);
    });
    firmware
}

#[test]
fn cycles_past_the_limit_fail_however_small_a_part_of_the_run() {
    let (folder, before) = (TempDir::new().unwrap(), firmware(1000));
    let stream = before.stream();
    let run = |command, arguments: &[&str]| {
        tickscope(folder.path(), command, &stream, before.elf.path(), arguments)
    };
    for (step, flags, status, expected) in [
        (
            1240,
            &["--fail-over=20%"][..],
            1,
            "slower +7.20k cyc self 30.0k cyc 37.2k cyc +24.0% exact",
        ),
        (1240, &["--fail-over=25%"], 0, "+24.0% exact"),
        (1001, &["--fail-over=0"], 1, "+0.1% exact"),
        (999, &["--fail-over=0"], 1, "+0.00006% exact"),
        (1000, &["--fail-over=0"], 0, "Every row is unchanged"),
        (1040, &["--fail-over=0", "--noise=5%"], 0, "Every row is within noise"),
        (1240, &["--fail-over=20%", "--noise=5%"], 1, "+24.0% +19.0% to +29.0%"),
        (1240, &["--fail-over=20%", "--noise=0", "--clock=1GHz"], 1, "30.0µs 37.2µs +24.0% exact"),
        (1240, &["--fail-over=10%", "--clock=1GHz"], 0, "unclear +7.20µs"),
    ] {
        fs::write(folder.path().join("after"), firmware(step).stream()).unwrap();
        let output = run("diff", &[&["--against", "after"], flags].concat());
        let text = String::from_utf8(output.stdout).unwrap();
        let words = Vec::from_iter(text.split_whitespace()).join(" ");
        assert!(
            output.status.code() == Some(status) && words.contains(expected),
            "{flags:?}\n{text}"
        );
    }

    assert!(run("export", &["--clock=1GHz", "-o", "timed.ticks"]).status.success());
    let mixed = run("diff", &["--against", "timed.ticks"]);
    let error = String::from_utf8(mixed.stderr).unwrap();
    assert!(mixed.status.code() == Some(2) && error.contains("is in cycles and"), "{error}");
}
