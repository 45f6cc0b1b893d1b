//! What fails `--fail-over`, on traces whose every call is known.

use std::fs;

use serde_json::{Value, json};
use tickscope_e2e::{Run, subject};

use super::{diff, is_near, verdicts};

/// A row's name, and the microseconds that each of its calls takes.
type Calls<'a> = (&'a str, Vec<f64>);

/// Writes a run whose calls follow each other.
fn write_run(run: &Run, file: &str, rows: &[Calls<'_>]) -> Vec<String> {
    let calls = rows.iter().flat_map(|(name, costs)| costs.iter().map(move |cost| (*name, *cost)));
    let slices = calls.scan(0.0, |time, (name, cost)| {
        Some((name, std::mem::replace(time, *time + cost + 0.01), cost))
    });
    crate::trees::write_trace(run, file, &Vec::from_iter(slices));
    vec![file.to_owned()]
}

/// A run for each of `costs`, in which `work` is called once.
fn single_calls(run: &Run, side: &str, costs: &[f64]) -> Vec<String> {
    let write =
        |(index, cost)| write_run(run, &format!("{side}{index}.json"), &[("work", vec![cost])]);
    costs.iter().copied().enumerate().flat_map(write).collect()
}

/// The rows, and whether a limit of 10% fails.
fn gate(run: &Run, before: &[String], after: &[String], more: &[&str]) -> (Vec<Value>, bool) {
    let mut gate =
        diff(run, before, after, &[&["--format=json", "--fail-over=10%"], more].concat());
    (verdicts(&gate).1, gate.status().code() == Some(1))
}

#[test]
fn unknown_noise_is_never_claimed_and_a_change_far_past_the_limit_fails() {
    let run = subject!(|| ()).run();
    for (before, after, verdict, fails) in [
        (&[541e3][..], &[816e3][..], "slower", true),
        (&[1000.], &[1240.], "slower", true),
        (&[1000.], &[1150.], "unclear", false),
        (&[1000.], &[1000.], "unchanged", false),
        (&[816e3], &[541e3], "faster", false),
        (&[541e3, 600e3], &[816e3], "slower", true),
        (&[541e3, 800e3], &[816e3], "unclear", false),
    ] {
        let [before, after] = [single_calls(&run, "a", before), single_calls(&run, "b", after)];
        let (rows, failed) = gate(&run, &before, &after, &[]);
        assert!(rows[0]["verdict"] == verdict && failed == fails, "{}", rows[0]);
        assert_eq!(rows[0]["noise"], "unknown");
        for format in ["text", "md", "json"] {
            let output = diff(&run, &before, &after, &["--format", format]).stdout();
            assert!(output.contains(verdict) && !output.contains("within noise"), "{output}");
        }
    }
    let [before, after] = [single_calls(&run, "a", &[1000.]), single_calls(&run, "b", &[1150.])];
    diff(&run, &before, &after, &["--fail-over=10%"]).said("while the noise is unknown: work");
    assert_eq!(diff(&run, &before, &after, &["--fail-over=2%"]).status().code(), Some(1));
}

#[test]
fn one_wild_run_does_not_hide_a_change_in_all_of_them() {
    let run = subject!(|| ()).run();
    let before = single_calls(&run, "a", &[100., 101., 102., 103., 104.]);
    let (rows, failed) =
        gate(&run, &before, &single_calls(&run, "b", &[200., 201., 202., 203., 90_000.]), &[]);
    assert!(failed && rows[0]["verdict"] == "slower", "{}", rows[0]);
    let after = Vec::from_iter((0..5).map(|index| format!("b{index}.json")));
    assert!(diff(&run, &before, &after, &[]).stdout().contains("nearest two are far apart"));
    let (rows, failed) =
        gate(&run, &before, &single_calls(&run, "b", &[100., 101., 102., 103., 90_000.]), &[]);
    assert!(!failed && rows[0]["verdict"] == "within noise", "{}", rows[0]);
}

#[test]
fn stated_noise_decides_and_may_be_zero() {
    let run = subject!(|| ()).run();
    let before = single_calls(&run, "a", &[1000.]);
    for (after, noise, verdict, fails) in [
        (1000., "0", "within noise", false),
        (1000.1, "0", "slower", false),
        (1101., "0%", "slower", true),
        (1150., "14%", "slower", true),
        (1150., "16%", "within noise", false),
        (1500., "60%", "within noise", false),
    ] {
        let (rows, failed) =
            gate(&run, &before, &single_calls(&run, "b", &[after]), &["--noise", noise]);
        assert!(rows[0]["verdict"] == verdict && failed == fails, "{noise}: {}", rows[0]);
    }
    let arguments = ["diff", "a0.json", "--against", "b0.json", "--noise=-1"];
    crate::cli::fails(&run, &arguments, "use a percentage");
}

#[test]
fn a_few_slow_calls_fail_by_p99_though_the_sum_hardly_moves() {
    let run = subject!(|| ()).run();
    let side = |side: &str, slow: f64| -> Vec<_> {
        let calls = |index| [vec![100. + f64::from(index); 980], vec![slow; 20]].concat();
        let write =
            |index| write_run(&run, &format!("{side}{index}.json"), &[("get", calls(index))]);
        (0..3).flat_map(write).collect()
    };
    let (before, after) = (side("a", 110.), side("b", 220.));
    let (rows, failed) = gate(&run, &before, &after, &[]);
    let row = &rows[0];
    assert!(failed && row["measure"] == "p99" && is_near(&row["change"], 1.0), "{row}");
    assert_eq!(row["measures"]["self"]["verdict"], "within noise");
    let text = diff(&run, &before, &after, &[]).stdout();
    let line = text.lines().find(|line| line.ends_with("app/get")).unwrap();
    let words: Vec<_> = line.split_whitespace().collect();
    assert_eq!([words[0], words[2], words[3], words[4]], ["slower", "p99", "110µs", "220µs"]);
}

#[test]
fn slower_calls_fail_in_a_run_of_fixed_length_but_larger_batches_that_save_time_pass() {
    let run = subject!(|| ()).run();
    let before = write_run(&run, "a.json", &[("step", vec![10.; 600])]);
    let (rows, failed) =
        gate(&run, &before, &write_run(&run, "b.json", &[("step", vec![20.; 300])]), &[]);
    assert!(failed && rows[0]["measure"] == "wall" && is_near(&rows[0]["change"], 1.0), "{rows:?}");
    let (rows, failed) =
        gate(&run, &before, &write_run(&run, "b.json", &[("step", vec![100.; 30])]), &[]);
    assert!(!failed && rows[0]["verdict"] == "faster", "{}", rows[0]);
}

#[test]
fn a_caller_is_listed_after_the_row_that_slowed_it() {
    let run = subject!(|| ()).run();
    let side = |file: &str, inner: f64| {
        crate::trees::write_trace(
            &run,
            file,
            &[("caller", 0., 1.01 * inner), ("inner", 1., inner)],
        );
        vec![file.to_owned()]
    };
    let (rows, _) = gate(&run, &side("a.json", 1000.), &side("b.json", 1900.), &[]);
    let found: Vec<_> = rows.iter().map(|row| json!([row["name"], row["measure"]])).collect();
    assert_eq!(found, [json!(["inner", "self"]), json!(["caller", "wall"])]);
}

#[test]
fn the_async_slices_of_another_tool_are_compared_by_wall_time() {
    let run = subject!(|| ()).run();
    let side = |file: &str, wait: u32| {
        let event = |phase, id: u32, time: u32| json!({"ph": phase, "cat": "net", "name": "fetch", "id": id, "ts": time});
        let events = (1..=30).flat_map(|id| [event("b", id, id), event("e", id, id + wait)]);
        let whole = json!({"ph": "X", "name": "main", "ts": 0, "dur": 1_000_000});
        fs::write(run.path(file), Value::from_iter(events.chain([whole])).to_string()).unwrap();
        vec![file.to_owned()]
    };
    let (rows, failed) = gate(&run, &side("a.json", 11_000), &side("b.json", 501_000), &[]);
    let wall = &rows[0]["measures"]["wall"];
    assert!(failed && wall["fails"] == true, "{}", rows[0]);
    assert!(is_near(&wall["before_ns"], 11e6) && is_near(&wall["after_ns"], 501e6), "{wall}");
}

#[test]
fn names_that_differ_only_by_an_address_are_one_row() {
    let run = subject!(|| ()).run();
    let before = [("<mm at 0x7f00aa10>", vec![10.; 99]), ("<mm at 0x7f00ab20>", vec![500.; 101])];
    let after = [
        ("<mm at 0x7f11bb20>", vec![500.; 50]),
        ("<mm at 0x7f00aa10>", vec![500.; 51]),
        ("<mm at 0x00007f11bd40>", vec![10.; 99]),
    ];
    let [before, after] = [write_run(&run, "a.json", &before), write_run(&run, "b.json", &after)];
    let (rows, failed) = gate(&run, &before, &after, &[]);
    let [row] = &rows[..] else { panic!("{rows:?}") };
    assert!(!failed && row["name"] == "<mm at 0x…>" && row["count_after"] == 200.0, "{row}");
    assert!(is_near(&row["measures"]["self"]["before_ns"], 51.49e6), "{row}");
    assert!((row["measures"]["p99"]["after_ns"].as_f64().unwrap() / 500e3 - 1.0).abs() < 0.01);
    assert!(is_near(&row["change"], 0.0), "{row}");
}

#[test]
fn addresses_that_stay_the_same_keep_their_rows_apart() {
    let run = subject!(|| ()).run();
    let side = |file, [one, other]: [f64; 2]| {
        write_run(&run, file, &[("irq 0x40021000", vec![one]), ("irq 0x40022000", vec![other])])
    };
    let (before, after) = (side("a.json", [100., 300.]), side("b.json", [300., 100.]));
    let (changed, _) = verdicts(&diff(&run, &before, &after, &["--format=json"]));
    assert_eq!(changed, ["irq 0x40021000 slower", "irq 0x40022000 faster"]);
}

/// Checks that the figures of a row, or of one measure, say what its verdict says.
#[track_caller]
pub(super) fn assert_agrees(found: &Value) {
    let [before, after, effect] =
        ["before_ns", "after_ns", "effect_ns"].map(|key| found[key].as_f64().unwrap());
    let verdict = found["verdict"].as_str().unwrap();
    let is_right = match verdict {
        "slower" => after > before && effect > 0.0,
        "faster" => after < before && effect < 0.0,
        "appeared" => before == 0.0,
        "vanished" => after == 0.0,
        "unchanged" => after == before,
        "within noise" => found["noise"] != "unknown",
        _ => verdict == "unclear",
    };
    assert!(is_right, "{found}");
    assert!(found["fails"] == false || ["slower", "appeared"].contains(&verdict), "{found}");
    let Some(change) = found["change"].as_f64() else { return };
    let [low, high] = ["change_low", "change_high"].map(|key| found[key].as_f64().unwrap());
    assert!((before * (1.0 + change) - after).abs() <= 1e-6 * before.max(after), "{found}");
    assert!(low <= change && change <= high, "{found}");
    assert_eq!((low > 0.0, high < 0.0), (verdict == "slower", verdict == "faster"), "{found}");
    assert!(found["fails"] == false || change > 0.1, "{found}");
}

#[test]
fn on_random_runs_every_figure_agrees_with_its_verdict_and_the_exit_status() {
    const NAMES: [&str; 6] = ["a", "b", "c", "d", "e", "f"];
    let run = subject!(|| ()).run();
    let (mut random, mut seen) = (fastrand::Rng::with_seed(14), String::new());
    for case in 0..60 {
        let usual =
            NAMES.map(|name| (name, [1, 25, 40][random.usize(..3)], 1. + 99. * random.f64()));
        let mut side = |side: &str| -> Vec<_> {
            let factors = NAMES.map(|_| [1., 1., 1., 1., 1., 1.3, 3., 0.][random.usize(..8)]);
            let runs = if case % 3 == 0 { 1 } else { random.usize(1..6) };
            let write = |index| {
                let pace = 1. + f64::from(case % 2) * random.f64();
                let rows = usual.iter().zip(factors).map(|((name, calls, cost), factor)| {
                    let calls = if random.usize(..30) == 0 && *name != "a" { 0 } else { *calls };
                    let call =
                        |_| cost * factor * pace * if random.usize(..50) == 0 { 30. } else { 1. };
                    (*name, (0..calls).map(call).collect())
                });
                write_run(&run, &format!("{side}{index}.json"), &Vec::from_iter(rows))
            };
            (0..runs).flat_map(write).collect()
        };
        let (before, after) = (side("before"), side("after"));
        let noise = [&["--noise=0"][..], &["--noise=5"]].get(case as usize % 7).copied();
        let flags = [&["--format=json", "--fail-over=10"], noise.unwrap_or_default()].concat();
        let mut output = diff(&run, &before, &after, &flags);
        let found: Value = serde_json::from_str(&output.stdout()).unwrap();
        let rows = found["rows"].as_array().unwrap();
        assert_agrees(&found["run"]);
        for row in rows {
            let measures = row["measures"].as_object().unwrap();
            measures.values().chain([row]).for_each(assert_agrees);
            let has = |key, value: Value| measures.values().any(|measure| measure[key] == value);
            assert_eq!(row["verdict"] == "slower", has("verdict", json!("slower")), "{row}");
            assert_eq!(row["fails"], has("fails", json!(true)), "{row}");
        }
        let fails = rows.iter().chain([&found["run"]]).any(|row| row["fails"] == true);
        assert_eq!(output.status().code(), Some(fails.into()), "{found}");
        seen += &output.stdout();
    }
    for word in ["steady", "paced", "unclear", "within noise", "p99", "appeared", "stated"] {
        assert!(seen.contains(&format!("\"{word}\"")), "no case has {word}");
    }
}
