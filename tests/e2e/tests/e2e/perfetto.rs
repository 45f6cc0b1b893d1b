//! Traces in the real viewer's trace processor.

use std::fs;

use serde_json::{Value, json};
use tickscope::{counter, frame, guard, profile, scope};
use tickscope_e2e::tools::perfetto;
use tickscope_e2e::{Trace, eventually, profiled, sleep_ms};

use crate::futures::{pause, timer_runtime};
use crate::leaves;
use crate::outputs::{AWKWARD, TWO_LINES};

#[profile(name = "deep")]
fn deep(levels: u32) {
    if levels > 1 {
        deep(levels - 1);
    }
}

#[profile(name = "task")]
async fn task() {
    scope!("held");
    pause(2).await;
}

pub(crate) fn something_of_everything() {
    crate::layer::install();
    crate::outputs::awkward_names();
    crate::layer::spans_across_threads();
    std::thread::scope(|threads| (0..4).for_each(|_| _ = threads.spawn(|| leaves(20_000))));
    deep(1200);
    for number in 0..10 {
        frame!("frame");
        counter!("number", number);
        drop((guard!("early"), guard!("late")));
    }
    timer_runtime().block_on(futures::future::join_all((0..10).map(|_| task())));
}

#[test]
#[ignore = "needs Perfetto's trace processor; see tests/tools/install"]
fn counts_and_durations_equal_the_tables() {
    let run =
        profiled!(something_of_everything).outputs("run.ticks,trace.json,trace.json.gz").run();
    let table = run.table();
    for name in ["trace.json", "trace.json.gz"] {
        let [slices, nesting, flows, counters] = perfetto(
            &run.path(name),
            [
                "select category, name, count(*) as n, sum(dur) as sum, min(dur) as min, max(dur) as max \
                 from slice where dur > 0 group by 1, 2",
                "select distinct parent.name as outer from slice join slice as parent on slice.parent_id = parent.id \
                 where slice.name in ('held', 'same thread') order by 1",
                "select a.name || ' > ' || b.name as arrow from flow join slice as a on a.id = slice_out \
                 join slice as b on b.id = slice_in order by b.ts",
                "select count(*) as n, max(value) as max from counter join counter_track on counter_track.id = track_id \
                 where name like 'number%'",
            ],
        );
        // `held` is drawn in pieces, one in each poll. Perfetto spells out control characters in names.
        let is_comparable = |row: &&Value| {
            row["kind"] != "marker" && row["name"] != "held" && row["name"] != TWO_LINES
        };
        for row in table.rows().iter().filter(is_comparable) {
            let found = slices
                .iter()
                .find(|slice| slice["name"] == row["name"] && slice["category"] == row["domain"]);
            let found = found.unwrap_or_else(|| panic!("{} is missing", row["name"]));
            assert_eq!(
                [&found["n"], &found["min"], &found["max"]],
                [&row["count"], &row["min_ns"], &row["max_ns"]],
                "{row}"
            );
            assert_eq!(
                found["sum"].as_u64().unwrap() / found["n"].as_u64().unwrap(),
                row["mean_ns"],
                "{row}"
            );
        }
        assert!(slices.iter().any(|slice| slice["name"] == AWKWARD));
        assert_eq!(nesting, [json!({"outer": "producer"}), json!({"outer": "task (poll)"})]);
        assert_eq!(
            flows,
            ["moved", "explicit", "follower"]
                .map(|to| json!({"arrow": format!("producer > {to}")}))
        );
        assert_eq!(counters, [json!({"n": 10, "max": 9})]);
    }
}

#[test]
#[ignore = "needs Perfetto's trace processor; see tests/tools/install"]
fn a_killed_programs_traces_load_and_so_does_any_cut_of_one() {
    let mut run = profiled!(|| {
        scope!("open");
        scope!("open inside");
        for number in 0..100 {
            scope!("leaf", text = "a \"quoted\" }", number);
        }
        sleep_ms(1_000_000);
    })
    .outputs("run.ticks,trace.json,trace.json.gz")
    .env("TICKSCOPE_PERIOD", "10ms")
    .start();
    let is_whole = |name| {
        Trace::try_open(&run.path(name)).filter(|trace| trace.events("X", "leaf").len() == 100)
    };
    eventually("the traces", || is_whole("trace.json").and(is_whole("trace.json.gz")));
    run.kill();
    run.trace();
    let slices = |name| {
        perfetto(
            &run.path(name),
            ["select count(*) as n from slice where category != 'tickscope.health'"],
        )[0][0]["n"]
            .clone()
    };
    assert_eq!(["trace.json", "trace.json.gz", "exported.json"].map(slices), [100, 100, 102]);

    let text = run.read("trace.json");
    let last_start = text.rfind(",\n").unwrap();
    for end in (last_start..text.len() - 4).step_by(9).chain([text.len() - 4]) {
        fs::write(run.path("cut.json"), &text[..end]).unwrap();
        assert_eq!(slices("cut.json"), 99, "cut after {:?}", &text[last_start..end]);
    }
}

#[test]
#[ignore = "needs Perfetto's trace processor; see tests/tools/install"]
fn every_instrument_loads_and_a_flow_joins_its_markers() {
    let run = profiled!(crate::instruments::one_of_each).outputs("trace.json").run();
    let [slices, arrows] = perfetto(
        &run.path("trace.json"),
        [
            "select group_concat(name || ' ' || n, ', ') as all_ from \
             (select name, count(*) as n from slice where category = 'io' group by 1 order by 1)",
            "select a.name as source, b.name as target, a.track_id != b.track_id as crosses from flow \
             join slice as a on a.id = slice_out join slice as b on b.id = slice_in",
        ],
    );
    assert_eq!(slices, [json!({"all_": "frame 1, job 2, marker 5, task 1"})]);
    assert_eq!(arrows, [json!({"source": "job", "target": "job", "crosses": 1})]);
}
