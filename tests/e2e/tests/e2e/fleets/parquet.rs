//! Parquet, in DuckDB.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use tickscope::{FutureExt, carry, guard, scope};
use tickscope_e2e::tools::{repository, shared_data};
use tickscope_e2e::{Run, profiled, sleep_ms, subject};
use tracing::{Instrument, info_span};

use super::{output_of, serve, tool};
use crate::futures::{runtime, yield_once};
use crate::outputs::{AWKWARD, TWO_LINES};

fn script(run: &Run, name: &str) -> Command {
    let mut command = Command::new(tool("bin/python"));
    command.arg(repository().join("tests/fleets").join(name)).current_dir(run.path(""));
    command
}

/// Checks the manual's queries against the table of the files in `folder`.
#[track_caller]
fn check(run: &Run, folder: &str, options: &[&str]) {
    let cli = env!("CARGO_BIN_EXE_tickscope-under-test");
    let printed = output_of(script(run, "check.py").args([cli, folder]).args(options));
    assert!(printed.contains("DuckDB agrees"), "{printed}");
}

/// The rows of a query of the calls in `input`.
#[track_caller]
fn query(run: &Run, input: &str, sql: &str) -> Value {
    run.cli(&["export", input, "-o", "calls.parquet"]);
    serde_json::from_str(&output_of(script(run, "engines.py").arg(sql))).unwrap()
}

/// Each pair of a parent and its child, with how often it occurs. The parent of a root is `-`.
#[track_caller]
fn families(run: &Run, input: &str) -> String {
    let sql = "SELECT concat(CASE WHEN c.parent_id IS NULL THEN '-' ELSE p.name END, '>', c.name, ' ', count(*)) AS pair \
               FROM calls AS c LEFT JOIN calls AS p ON p.id = c.parent_id AND p.recording = c.recording \
               GROUP BY c.parent_id IS NULL, p.name, c.name ORDER BY 1";
    let rows = query(run, input, sql);
    Vec::from_iter(rows.as_array().unwrap().iter().map(|row| row["pair"].as_str().unwrap()))
        .join(", ")
}

#[test]
#[ignore = "needs DuckDB; see tests/fleets/install"]
fn the_manuals_queries_agree_with_the_table() {
    // Together they fill more than one row group.
    let subject = profiled!(|| serve(20_000)).outputs("host/{pid}.ticks");
    let run = subject.run();
    run.then_start(&subject).succeeded();
    check(&run, "host", &[]);
}

#[test]
#[ignore = "needs DuckDB; see tests/fleets/install"]
fn every_kind_of_call_sums_to_its_row() {
    let run = profiled!(|| {
        crate::perfetto::something_of_everything();
        std::mem::forget(guard!("open"));
    })
    .outputs("all/run.ticks,own/trace.json")
    .run();
    for name in ["timeline.ticks", "killed.ticks", "gpu.ticks"] {
        let stored = repository().join("tests/data/format-1").join(name);
        run.cli(&["export", stored.to_str().unwrap(), "-o", &format!("stored/{name}")]);
    }
    ["all", "own", "stored"].iter().for_each(|folder| check(&run, folder, &["--table-only"]));
}

#[test]
#[ignore = "needs DuckDB; see tests/fleets/install"]
fn fields_and_polls_stay_with_their_calls_when_rows_take_turns() {
    let run = profiled!(|| {
        let runtime = runtime();
        for turn in 0..100_000_u64 {
            drop(guard!("bare"));
            drop(guard!("pair", turn = turn, next = turn + 1));
            scope!("outer", turn = turn);
            if turn % 1000 == 500 {
                runtime.block_on(yield_once().profiled(tickscope::site!("polled")));
            }
        }
    })
    .env("TICKSCOPE_WHEN_FULL", "wait")
    .run();
    let sql = "SELECT name, count(*) AS calls, count(polls) AS polled, count(parent_id) AS inner_calls, \
                      count(*) FILTER (fields['turn'] = CAST(turn AS VARCHAR)) AS in_turn \
               FROM (SELECT *, row_number() OVER (PARTITION BY name ORDER BY start_ns) - 1 AS turn FROM calls) \
               GROUP BY name ORDER BY name";
    let row = |name, [calls, polled, in_turn]: [u32; 3]| json!({"name": name, "calls": calls, "polled": polled, "inner_calls": polled, "in_turn": in_turn});
    let all = 100_000;
    assert_eq!(
        query(&run, "run.ticks", sql),
        json!([
            row("bare", [all, 0, 0]),
            row("outer", [all, 0, all]),
            row("pair", [all, 0, all]),
            row("polled", [100, 100, 0])
        ])
    );
}

#[test]
#[ignore = "needs DuckDB, and the real traces in $SHARED_DATA/chrome"]
fn shared_data_other_tools_calls_sum_to_their_rows() {
    let run = subject!(|| ()).run();
    fs::create_dir(run.path("theirs")).unwrap();
    for name in ["clang19_main.json", "kineto_alexnet.json.gz", "kineto_multistream.json.gz"] {
        fs::copy(shared_data("chrome").join(name), run.path("theirs").join(name)).unwrap();
    }
    check(&run, "theirs", &["--table-only"]);
}

#[test]
#[ignore = "needs DuckDB; see tests/fleets/install"]
fn parents_hold_across_polls_threads_and_spans() {
    let run = profiled!(|| {
        crate::layer::install();
        let runtime = runtime();
        let requests = (0..20).map(|_| {
            let request = async {
                for _ in 0..3 {
                    drop(guard!("step"));
                    yield_once().await;
                }
                let spawned = async { drop(guard!("send")) }.instrument(info_span!("mail"));
                drop(tokio::spawn(spawned).await);
                yield_once().profiled(tickscope::site!("wait")).await;
            };
            runtime.spawn(request.instrument(info_span!("request")))
        });
        runtime.block_on(futures::future::join_all(requests));
        scope!("batch");
        std::thread::spawn(carry(|| drop(guard!("carried")))).join().unwrap();
        let (early, late) = (guard!("early"), guard!("late"));
        drop((early, late));
        let named = info_span!("named");
        let child = info_span!(parent: &named, "child");
        named.in_scope(|| ());
        child.in_scope(|| ());
    })
    .outputs("run.ticks,trace.json")
    .run();
    assert_eq!(
        families(&run, "run.ticks"),
        "->batch 1, ->request 20, batch>carried 1, batch>early 1, batch>late 1, batch>named 1, mail>send 20, \
         named>child 1, request>mail 20, request>step 60, request>wait 20"
    );
    let by_nesting = families(&run, "trace.json");
    for pair in ["request>step 60", "request>wait 20", "mail>send 20", "batch>early 1"] {
        assert!(by_nesting.contains(pair), "{by_nesting}");
    }
    let sql = "SELECT count(DISTINCT id) = count(*) AS are_unique, min(polls) FILTER (name = 'wait') AS polls, \
               count(*) FILTER (kind = 'async' AND busy_ns > 0) AS polled FROM calls";
    for input in ["run.ticks", "trace.json"] {
        assert_eq!(
            query(&run, input, sql),
            json!([{"are_unique": true, "polls": 2, "polled": 60}])
        );
    }
}

#[test]
#[ignore = "needs DuckDB; see tests/fleets/install"]
fn a_call_that_began_before_a_flight_recordings_history_has_its_children() {
    let run = profiled!(|| {
        scope!("outer");
        for _ in 0..20 {
            crate::leaves(5000);
            sleep_ms(10);
        }
    })
    .env("TICKSCOPE_MODE", "flight")
    .env("TICKSCOPE_HISTORY", "100kB")
    .run();
    run.cli(&["export", "run.ticks", "-o", "calls.parquet"]).said("only statistics were kept");
    let families = families(&run, "run.ticks");
    assert!(families.starts_with("->outer 1, outer>leaf "), "{families}");
}

#[test]
#[ignore = "needs DuckDB; see tests/fleets/install"]
fn a_record_has_its_texts_its_fields_and_its_process() {
    let run = profiled!(|| {
        scope!(domain: AWKWARD, TWO_LINES, text = AWKWARD, empty = "", low = -4, half = 0.5, yes = true, big = u64::MAX);
    })
    .env("OMPI_COMM_WORLD_RANK", "3")
    .run();
    let table = run.table_of("run.rank3.ticks");
    let (process, row) = (&table.0["processes"][0], &table.rows()[0]);
    let sql = "SELECT * EXCLUDE (thread, thread_id, recording, epoch_ns), thread_id > 0 AS has_thread, \
               (SELECT decode(value)::JSON->>'dropped' FROM parquet_kv_metadata('calls.parquet')) AS dropped FROM calls";
    let expected = json!([{
        "name": TWO_LINES, "domain": AWKWARD, "kind": "scope", "ending": "finished",
        "start_ns": row["slowest"][0]["start_ns"], "duration_ns": row["total_ns"], "self_ns": row["total_ns"],
        "uncounted_ns": 0, "busy_ns": null, "polls": null, "id": 1, "parent_id": null,
        "fields": {"text": AWKWARD, "empty": "", "low": "-4", "half": "0.5", "yes": "true", "big": u64::MAX.to_string()},
        "program": process["program"], "pid": run.pid(), "rank": 3, "host": process["host"],
        "time_unit": "ns", "has_thread": true, "dropped": "0",
    }]);
    assert_eq!(query(&run, "run.rank3.ticks", sql), expected);

    fs::write(run.path("empty.json"), "[]").unwrap();
    assert_eq!(query(&run, "empty.json", "SELECT count(*) AS n FROM calls"), json!([{"n": 0}]));
}

#[test]
fn a_program_leaves_parquet_to_the_command_that_it_prints() {
    let run = profiled!(|| serve(3)).outputs("calls.parquet").run();
    let [capture] = &run.files()[..] else { panic!("{:?}", run.files()) };
    run.said(&format!("`tickscope export {capture} -o parquet:calls.parquet`"));
    run.cli(&["export", capture, "-o", "parquet:calls.parquet"]);
    let file = fs::read(run.path("calls.parquet")).unwrap();
    assert!(file.starts_with(b"PAR1") && file.ends_with(b"PAR1"));
    #[cfg(target_os = "linux")]
    crate::cli::fails(&run, &["export", capture, "-o", "parquet:/dev/full"], "No space left");
}
