//! `why` on any recording, `--row`, snapshots and `diff`.

use std::fs;

use serde_json::{Value, json};
use tickscope::{profile, scope};
use tickscope_e2e::tools::repository;
use tickscope_e2e::{case, eventually, sleep_ms, subject};

use super::{assert_has, finding, spin, start, why, with_each_source};
use crate::cli::fails;
use crate::outputs::AWKWARD;

#[test]
fn another_tool_s_trace_gets_findings_with_its_names_as_text() {
    let run = subject!(|| ()).run();
    let call = |index: u64| {
        let (tenant, duration) = if index % 10 == 3 { (AWKWARD, 40_000) } else { ("small", 1000) };
        json!({"ph": "X", "name": "query", "pid": 1, "tid": 1, "ts": index * 50_000, "dur": duration, "args": {"tenant": tenant}})
    };
    let open = json!({"ph": "B", "name": "query", "pid": 1, "tid": 2, "ts": 0, "args": {"tenant": "lost"}});
    fs::write(run.path("slow.json"), Value::from_iter((0..100).map(call)).to_string()).unwrap();
    fs::write(
        run.path("stuck.json"),
        Value::from_iter((0..100).map(call).chain([open])).to_string(),
    )
    .unwrap();

    let report = why(&run, &["slow.json"]);
    assert_eq!(report["findings"].as_array().unwrap().len(), 1, "{report:#}");
    assert_eq!(finding(&report, "slow_field")["cost_ns"], 390_000_000);
    assert!(report["waits_source"].is_null());
    assert_has(
        &why(&run, &["stuck.json"])["findings"][0]["text"],
        "query (tenant=lost) had not ended after 4.95s",
    );
    for format in ["text", "md"] {
        let text = run.cli(&["why", "slow.json", "--format", format]).stdout();
        assert!(text.contains("tenant=") && !text.contains(['\x1b', '\0']), "{text}");
    }
    fails(&run, &["why", "slow.json", "--row", "qurey"], "qurey");
}

#[test]
fn every_stored_capture_gets_a_report() {
    let run = subject!(|| ()).run();
    for (folder, name) in ["format-1", "format-2"]
        .into_iter()
        .flat_map(|it| ["timeline", "summary", "flight", "killed"].map(|name| (it, name)))
    {
        let capture = repository().join(format!("tests/data/{folder}/{name}.ticks"));
        assert_has(&why(&run, &[capture.to_str().unwrap()])["notes"][0], "no waits and no samples");
    }
}

#[test]
fn a_slow_call_is_explained_by_row_and_by_its_snapshot() {
    #[profile(name = "request", budget = "600ms", fields(id))]
    fn request(id: u64) {
        spin(1);
        sleep_ms(if id == 20 { 700 } else { 0 });
    }
    let snapshot = |files: Vec<String>| {
        files.into_iter().find(|name| name.starts_with("run.snapshot-") && name.ends_with(".ticks"))
    };
    let run = subject!(|| {
        let _session = start();
        (0..30).for_each(request);
        let here = || {
            fs::read_dir(".")
                .unwrap()
                .map(|entry| entry.unwrap().file_name().into_string().unwrap())
                .collect()
        };
        eventually("a snapshot", || snapshot(here()));
    })
    .env("TICKSCOPE_CAUSES", "on")
    .env("TICKSCOPE_MODE", "flight")
    .run();
    let row = &why(&run, &["run.ticks", "--row", "request"])["rows"][0];
    assert_eq!(row["slowest"][0]["fields"], json!({"id": 20}));
    assert_has(&row["slowest"][0]["text"], "more blocked in a sleep");
    assert!(row["typical"]["blocked_ns"].as_u64() < Some(20_000_000), "{row}");
    assert_has(&why(&run, &[&snapshot(run.files()).unwrap()])["snapshot"], "in a sleep");
}

#[test]
fn diff_tells_cpu_from_blocking_and_can_gate_on_cpu_alone() {
    #[inline(never)]
    fn added_check() {
        spin(30);
    }
    let subject = subject!(|| {
        let _session = start();
        for _ in 0..4 {
            {
                scope!("compute");
                spin(10);
                (case() == "computes").then(added_check);
            }
            scope!("wait");
            spin(10);
            sleep_ms(if case() == "waits" { 200 } else { 10 });
        }
    });
    let run = subject.outputs("plain.ticks").run();
    for case in ["before", "computes", "waits"] {
        // Switch records count the time that a hypervisor takes as CPU time, and the fallback does not.
        let [_, fallback] = with_each_source(&subject.case(case));
        run.then_start(&fallback.outputs(&format!("{case}.ticks"))).succeeded();
    }
    let diff = |after: &str, name: &str, more: &[&str]| {
        let words = [
            "diff",
            "before.ticks",
            "--against",
            after,
            "--noise",
            "10%",
            "--fail-over",
            "60%",
            "--format",
            "json",
        ];
        let mut diff = run.cli_with(&[&words, more].concat(), &[]);
        let (status, report): (_, Value) =
            (diff.status().code(), serde_json::from_str(&diff.stdout()).unwrap());
        (
            status,
            report["rows"]
                .as_array()
                .unwrap()
                .iter()
                .find(|row| row["name"] == name)
                .unwrap()
                .clone(),
        )
    };
    let (status, row) = diff("waits.ticks", "wait", &[]);
    assert_eq!(
        (status, &row["cause"], &row["blocked_in"]),
        (Some(1), &json!("blocked"), &json!("a sleep"))
    );
    assert_eq!(diff("waits.ticks", "wait", &["--cpu"]).0, Some(0));
    let (status, row) = diff("computes.ticks", "compute", &["--cpu"]);
    assert_eq!((status, &row["cause"]), (Some(1), &json!("cpu")));
    // With debug information it is the function that was inlined there.
    assert!(
        ["added_check", "spin"].iter().any(|name| row["function"].to_string().contains(name)),
        "{row}"
    );
    fails(
        &run,
        &["diff", "plain.ticks", "--against", "waits.ticks", "--cpu"],
        "plain.ticks has no CPU times",
    );
}
