//! `tickscope diff`, on runs with a known change and known noise. Real runs are in the benchmark.

mod gate;
mod recordings;

use serde_json::Value;
use tickscope_e2e::{Run, subject};

use crate::cli::fails;
use crate::outputs::AWKWARD;
use crate::trees::write_trace;

/// Each row's name, its calls, and the microseconds that one takes.
type Program<'a> = [(&'a str, u32, f64)];

const BEFORE: [(&str, u32, f64); 6] = [
    ("parse", 100, 10.),
    ("sort", 50, 40.),
    ("hash", 200, 5.),
    ("write", 30, 50.),
    ("read", 40, 20.),
    ("old", 5, 10.),
];

/// Writes runs that are as many times as slow as `paces` say, and gives their files.
fn runs(run: &Run, side: &str, program: &Program<'_>, paces: &[f64]) -> Vec<String> {
    let write = |(index, pace): (usize, &f64)| {
        let (file, mut slices, mut time) = (format!("{side}{index}.json"), Vec::new(), 0.0);
        for (row, (name, calls, cost)) in program.iter().enumerate() {
            let wobble = 1.0 + 0.005 * ((index * 7 + row * 3 + side.len()) % 5) as f64;
            for _ in 0..*calls {
                slices.push((*name, time, cost * pace * wobble));
                time += cost * pace * wobble + 0.01;
            }
        }
        write_trace(run, &file, &slices);
        file
    };
    paces.iter().enumerate().map(write).collect()
}

fn diff(run: &Run, before: &[String], after: &[String], more: &[&str]) -> Run {
    let [before, after] =
        [before, after].map(|files| files.iter().map(String::as_str).collect::<Vec<_>>());
    let mut diff =
        run.cli_with(&[&["diff"], &before[..], &["--against"], &after, more].concat(), &[]);
    diff.status();
    diff
}

fn verdicts(diff: &Run) -> (Vec<String>, Vec<Value>) {
    let rows =
        serde_json::from_str::<Value>(&diff.stdout()).unwrap()["rows"].as_array().unwrap().clone();
    let changed = rows.iter().filter(|row| {
        !["within noise", "unclear", "unchanged"].iter().any(|quiet| row["verdict"] == *quiet)
    });
    (
        changed
            .map(|row| {
                format!("{} {}", row["name"].as_str().unwrap(), row["verdict"].as_str().unwrap())
            })
            .collect(),
        rows,
    )
}

fn is_near(value: &Value, expected: f64) -> bool {
    (value.as_f64().unwrap() - expected).abs() < 0.02
}

#[test]
fn changes_are_ranked_by_effect_and_calls_are_told_from_cost() {
    let run = subject!(|| ()).run();
    let after = [
        ("parse", 200, 10.),
        ("sort", 50, 52.),
        ("hash", 200, 3.),
        ("write", 60, 25.),
        ("read", 40, 20.),
        (AWKWARD, 1, 100.),
    ];
    let (before, after) =
        (runs(&run, "before", &BEFORE, &[1.0; 5]), runs(&run, "after", &after, &[1.0; 5]));
    let (changed, rows) = verdicts(&diff(&run, &before, &after, &["--format", "json"]));
    assert_eq!(
        changed,
        [
            "parse slower",
            "sort slower",
            "hash faster",
            &format!("{AWKWARD} appeared"),
            "old vanished"
        ]
    );
    let write = rows.iter().find(|row| row["name"] == "write").unwrap();
    for (row, calls, cost) in [(&rows[0], 1.0, 0.0), (&rows[1], 0.0, 0.3), (write, 1.0, -0.5)] {
        assert!(
            is_near(&row["count_change"], calls) && is_near(&row["cost_change"], cost),
            "{row}"
        );
        assert_eq!(row["count_changed"], calls > 0.0);
    }
    assert!(
        rows[1]["change_low"].as_f64() < Some(0.3) && rows[1]["change_high"].as_f64() > Some(0.3)
    );

    for (limit, status) in
        [(&[][..], 0), (&["--fail-over", "90%"], 1), (&["--fail-over", "110"], 0)]
    {
        assert_eq!(diff(&run, &before, &after, limit).status().code(), Some(status), "{limit:?}");
    }
    let text = diff(&run, &before, &after, &[]).stdout();
    assert!(
        text.starts_with("Rows: 2 slower, 1 faster, 1 appeared, 1 vanished")
            && text.contains("100 → 200"),
        "{text}"
    );
    let markdown = diff(&run, &before, &after, &["--format", "md"]).stdout();
    let events = pulldown_cmark::Parser::new_ext(&markdown, pulldown_cmark::Options::ENABLE_TABLES);
    let shown: String = events
        .filter_map(|event| {
            if let pulldown_cmark::Event::Text(text) = event {
                Some(text.to_string())
            } else {
                None
            }
        })
        .collect();
    assert!(shown.contains(AWKWARD), "{markdown}");
}

#[test]
fn a_machine_that_slows_whole_runs_neither_raises_an_alarm_nor_hides_one() {
    let run = subject!(|| ()).run();
    let (before, paces) =
        (runs(&run, "before", &BEFORE, &[1.0, 1.6, 1.1, 1.3, 1.0]), [1.5, 1.0, 1.7, 1.2, 1.3]);
    let mut same =
        diff(&run, &before, &runs(&run, "same", &BEFORE, &paces), &["--fail-over", "0%"]);
    assert!(
        same.status().success() && same.stdout().starts_with("Every row is within noise"),
        "{}",
        same.stdout()
    );

    let mut slower = BEFORE;
    slower[2].2 *= 1.25;
    let (changed, rows) = verdicts(&diff(
        &run,
        &before,
        &runs(&run, "slower", &slower, &paces),
        &["--format", "json"],
    ));
    assert!(changed == ["hash slower"] && is_near(&rows[0]["change"], 0.25), "{}", rows[0]);
}

#[test]
fn a_row_that_stays_is_not_blamed_when_the_rest_get_faster() {
    let run = subject!(|| ()).run();
    let mut after = BEFORE;
    after[1..].iter_mut().for_each(|row| row.2 /= 2.0);
    let (before, after) =
        (runs(&run, "before", &BEFORE, &[1.0; 5]), runs(&run, "after", &after, &[1.0; 5]));
    let (changed, _) = verdicts(&diff(&run, &before, &after, &["--format", "json"]));
    assert!(changed.len() >= 4 && changed.iter().all(|row| row.ends_with("faster")), "{changed:?}");
}

#[test]
fn one_run_a_side_says_that_it_shows_no_noise_and_an_empty_one_is_refused() {
    let run = subject!(|| ()).run();
    let mut after = BEFORE;
    (after[0].2, after[1].2) = (11.0, 120.0);
    let text = diff(&run, &runs(&run, "a", &BEFORE, &[1.0]), &runs(&run, "b", &after, &[1.0]), &[])
        .stdout();
    assert!(
        text.starts_with("Rows: 1 slower (") && text.contains("cannot show the noise"),
        "{text}"
    );
    write_trace(&run, "empty.json", &[]);
    fails(&run, &["diff", "a0.json", "--against", "empty.json"], "empty.json has no finished call");
}

/// Five runs of `BEFORE` and of the slices that `more` gives for each, as their durations.
fn runs_with(run: &Run, side: &str, more: impl Fn(usize) -> Vec<f64>) -> Vec<String> {
    let write = |index| {
        let usual =
            BEFORE.iter().flat_map(|(name, calls, cost)| (0..*calls).map(|_| (*name, *cost)));
        let calls = usual.chain(more(index).into_iter().map(|cost| ("odd", cost)));
        let slices = calls.scan(0.0, |time, (name, cost)| {
            Some((name, std::mem::replace(time, *time + cost + 0.01), cost))
        });
        let file = format!("{side}{index}.json");
        write_trace(run, &file, &Vec::from_iter(slices));
        file
    };
    (0..5).map(write).collect()
}

/// The row `odd`, and whether the gate passed.
fn odd_row(run: &Run, before: &[String], after: &[String]) -> (Value, bool) {
    let mut diff = diff(run, before, after, &["--format", "json", "--fail-over", "5%"]);
    (
        verdicts(&diff).1.into_iter().find(|row| row["name"] == "odd").unwrap(),
        diff.status().success(),
    )
}

#[test]
fn the_quick_calls_neither_overrule_the_slow_ones_nor_speak_for_them() {
    let run = subject!(|| ()).run();
    let calls = |quick: f64, slow: f64| [vec![quick; 95], vec![slow; 5]].concat();
    let before = runs_with(&run, "before", |_| calls(10., 10_000.));
    let (row, passed) = odd_row(&run, &before, &runs_with(&run, "after", |_| calls(20., 9600.)));
    assert!(passed && row["verdict"] == "within noise" && is_near(&row["change"], -0.02), "{row}");

    let interrupted = |quick| move |index| calls(quick, [100., 9000., 400., 3000., 50.][index]);
    let (row, _) = odd_row(
        &run,
        &runs_with(&run, "before", interrupted(10.)),
        &runs_with(&run, "after", interrupted(20.)),
    );
    assert!(
        row["basis"] == "steady" && (row["effect_ns"].as_f64().unwrap() / 1e6 - 1.0).abs() < 0.03,
        "{row}"
    );
}

#[test]
fn a_row_that_some_runs_lack_changes_as_its_means_do() {
    let run = subject!(|| ()).run();
    let after = runs_with(&run, "after", |_| vec![3000.]);
    for (having, change, verdict) in [(4, 0.25, "within noise"), (1, 4.0, "slower")] {
        let before = runs_with(&run, "before", |index| vec![3000.; usize::from(index < having)]);
        let (row, _) = odd_row(&run, &before, &after);
        assert!(
            row["verdict"] == verdict
                && is_near(&row["change"], change)
                && is_near(&row["cost_change"], 0.0),
            "{row}"
        );
        assert!(
            row["change_low"].as_f64() >= Some(-1.0) && row["change_high"].as_f64() < Some(9.0),
            "{row}"
        );
    }
    let (row, passed) = odd_row(&run, &runs_with(&run, "before", |_| vec![0.]), &after);
    assert!(!passed && row["verdict"] == "slower" && row["change"].is_null(), "{row}");
}
