//! The HTML report, in real Chromium.

use std::process::Command;

use serde_json::{Value, json};
use tickscope::{Domain, Event, counter, frame, op, scope};
use tickscope_e2e::tools::repository;
use tickscope_e2e::{Run, profiled, sleep_ms};

use crate::operators::id;

const HOSTILE: &str = "</script><img src=x onerror=alert(1)>\"'&amp;";

#[inline(never)]
fn grind() -> u64 {
    let (mut step, mut sum) = (0, 0);
    while step < 40_000_000 {
        (step, sum) = (step + 1, sum ^ step);
    }
    sum
}

/// The row `compute` runs a function that has no scope, and the row `sleeper` sleeps.
pub fn run_and_sleep(sleeper: &str) {
    for _ in 0..2 {
        let computing = tickscope::guard!("compute");
        std::hint::black_box(grind());
        drop(computing);
        let _sleeping = Event::new(sleeper).start();
        sleep_ms(300);
    }
}

/// What `use-report.mjs` saw of `report.html`, where it searched for `word`.
fn in_chromium(run: &Run, word: &str) -> Value {
    let script = repository().join("tests/tools/use-report.mjs");
    let output =
        Command::new("node").arg(script).arg(run.path("report.html")).arg(word).output().unwrap();
    let seen: Value = serde_json::from_slice(&output.stdout)
        .unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr)));
    assert_eq!(seen["problems"], json!([]));
    seen
}

#[test]
#[ignore = "needs Chromium; see tests/tools/install"]
fn it_leads_with_the_findings_of_why_and_shows_the_split_and_the_functions() {
    let run = profiled!(|| {
        scope!("all");
        run_and_sleep(HOSTILE);
    });
    let run = run.env("TICKSCOPE_CAUSES", "on").run();
    run.cli(&["export", "run.ticks", "-o", "report.html"]);
    let seen = in_chromium(&run, "compute");
    let texts = |list: &Value, key: &str| -> Vec<String> {
        let text = |item: &Value| item.get(key).unwrap_or(item).as_str().unwrap().to_owned();
        list.as_array().unwrap().iter().map(text).collect()
    };
    assert_eq!(
        texts(&seen["sections"], "")[..5],
        ["Findings", "Calls", "CPU and waits", "Slowest calls", "Functions"]
    );

    let why: Value =
        serde_json::from_str(&run.cli(&["why", "run.ticks", "--format", "json"]).stdout()).unwrap();
    let findings = texts(&seen["findings"], "");
    assert_eq!(findings, texts(&why["findings"], "text"));
    assert!(
        findings.iter().any(|text| text.contains(HOSTILE) && text.contains("a sleep")),
        "{findings:?}"
    );
    assert!(texts(&seen["sources"], "")[0].contains("waits are from"));

    let table = run.table();
    for name in ["all", "compute", HOSTILE] {
        let parts = ["cpu_ns", "blocked_ns", "preempted_ns"]
            .map(|key| table.row(name).0[key].as_f64().unwrap());
        let [figures, widths] = ["figures", "widths"]
            .map(|key| [0, 1, 2].map(|part| seen["splits"][name][key][part].as_f64().unwrap()));
        assert_eq!(figures, parts);
        let [time, bar] = [parts, widths].map(|parts| parts.iter().sum::<f64>());
        assert!(
            (0..3).all(|part| (widths[part] / bar - parts[part] / time).abs() < 0.01),
            "{widths:?} {parts:?}"
        );
    }
    assert!(texts(&seen["functions"], "")[0].starts_with("e2e::report::grind"), "{seen}");
    assert!(texts(&seen["boxes"], "").contains(&"e2e::report::grind".to_owned()), "{seen}");
}

#[test]
#[ignore = "needs Chromium; see tests/tools/install"]
fn it_works_offline_by_keyboard_in_both_themes_and_names_stay_text() {
    let run = profiled!(|| {
        for step in 0..3 {
            frame!("step");
            counter!(HOSTILE, step);
            op!(HOSTILE, id(1));
            crate::leaves(10);
            let sleeping = tickscope::guard!("sleep");
            sleep_ms(if step == 1 { 400 } else { 10 });
            drop(sleeping);
            scope!("nap");
            sleep_ms(10);
        }
    })
    .run();
    std::fs::write(
        run.path("gpu.json"),
        r#"[{"ph":"X","cat":"kernel","name":"gemm","ts":1,"dur":2}]"#,
    )
    .unwrap();
    run.cli(&["export", "run.ticks", "gpu.json", "-o", "report.html"]);
    let seen = in_chromium(&run, "ONERROR");
    assert_eq!(
        seen["sections"],
        json!([
            "Findings",
            "Calls",
            "Slowest calls",
            "Flame graph",
            "Frames",
            "Counters",
            "GPU",
            "Operator graph",
            "Timeline"
        ])
    );
    assert!(
        seen["cards"][0].as_str().unwrap().starts_with("sleep")
            && seen["cards"][5].as_str().unwrap().starts_with("step #1")
    );
    assert_eq!(
        (&seen["histograms"], &seen["charts"]),
        (&json!(6), &json!(["step", format!("e2e/{HOSTILE}")]))
    );
    assert_eq!(
        [&seen["bySelf"][0], &seen["byCount"][0], &seen["byCountAscending"][0]],
        ["sleep", "leaf", "gemm"]
    );
    assert_eq!((&seen["found"], &seen["focused"]), (&json!([HOSTILE]), &json!("sleep")));
    let widths = [0, 1, 2].map(|step| seen["widths"][step].as_f64().unwrap());
    assert!(widths[1] > widths[0] && widths[2] == widths[0], "{widths:?}");
    assert_eq!([&seen["light"], &seen["dark"]], ["rgb(255, 255, 255)", "rgb(20, 23, 28)"]);
}

#[test]
fn it_stays_under_five_megabytes_whatever_was_recorded() {
    let run = profiled!(|| {
        let domain = Domain::new("<".repeat(300));
        for number in 0..6000 {
            let name = format!("{number}{}", ["<", "x"][number % 2].repeat(300));
            let _open = (Event::new(&name).start(), domain.frame(&name).start());
            domain.counter(&name).set(number);
            domain.marker(&name).mark(Default::default());
        }
    })
    .run();
    run.cli(&["export", "run.ticks", "-o", "report.html"]);
    let report = run.read("report.html");
    assert!(report.len() < 5_000_000 && report.contains("These are 1000 of"), "{}", report.len());
}

#[test]
fn a_program_writes_it_by_itself() {
    let run = profiled!(|| crate::leaves(1)).outputs("report.html,stacks.flame.svg").run();
    assert!(
        ["report.html", "stacks.flame.svg"].iter().all(|name| run.read(name).contains(">leaf<"))
    );
    assert_eq!(run.files().len(), 2);
}

#[test]
fn its_flame_graph_is_filled_when_boxes_tie() {
    let run = tickscope_e2e::subject!(|| ()).run();
    let names = Vec::from_iter((0..1300).map(|number| format!("f{number}")));
    let slices =
        Vec::from_iter((0..).zip(&names).map(|(place, name)| (&**name, f64::from(10 * place), 5.)));
    crate::trees::write_trace(&run, "in.json", &slices);
    let report = run.cli(&["export", "in.json", "-o", "html:-"]).stdout();
    assert_eq!(report.matches(r#", 1 call">"#).count(), 1200);
    assert!(report.contains("100 narrow boxes are left out"));
}
