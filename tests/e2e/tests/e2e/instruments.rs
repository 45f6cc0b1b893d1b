//! Domains and their handles, APIs, ignoring, and kinds.

use std::sync::{Barrier, mpsc};
use std::thread;

use serde_json::{Value, json};
use tickscope::{Device, Domain, Event, MarkerScope, ignore, profile, scope};
use tickscope_e2e::{MS, Table, Trace, profiled, sleep_ms, subject};

use crate::futures::yield_once;
use crate::leaves;

pub(crate) fn counter<'a>(table: &'a Table, name: &str) -> &'a Value {
    table.0["counters"]
        .as_array()
        .unwrap()
        .iter()
        .find(|counter| counter["name"] == name)
        .unwrap_or_else(|| panic!("no {name}"))
}

#[test]
fn tasks_nest_and_recurse() {
    fn recurse(task: tickscope::Task, levels: u32) {
        let _running = task.start();
        if levels > 1 { recurse(task, levels - 1) } else { sleep_ms(5) }
    }
    let run = profiled!(|| {
        let io = Domain::new("io");
        let _outer = io.task(format!("shard {}", 3)).start();
        recurse(io.task("inner"), 1000);
    })
    .run();
    let table = run.table();
    let (outer, inner) = (table.assert_healthy().row("shard 3"), table.row("inner"));
    assert_eq!(
        (&outer.0["domain"], &outer.0["kind"], inner.get("count")),
        (&json!("io"), &json!("task"), 1000)
    );
    assert_eq!([inner.get("total_ns"), inner.get("self_ns")], [inner.get("max_ns"); 2]);
    assert_eq!(outer.get("self_ns") + inner.get("total_ns"), outer.get("total_ns"));
    assert_eq!(run.trace().events("b", "inner").len(), 1000);
}

#[test]
fn tasks_that_end_on_other_threads_are_not_each_others_children() {
    let table = profiled!(|| {
        let (io, together) = (Domain::new("io"), Barrier::new(8));
        let _parent = io.task("parent").start();
        thread::scope(|threads| {
            for running in [(); 8].map(|()| io.task("child").start()) {
                threads.spawn(|| (together.wait(), sleep_ms(10), drop(running)));
            }
        });
    })
    .run()
    .table();
    let (parent, child) = (table.assert_healthy().row("parent"), table.row("child"));
    assert!(
        child.get("count") == 8
            && child.get("total_ns") >= 80 * MS
            && child.get("max_ns") <= parent.get("total_ns")
    );
    assert_eq!(
        [child.get("self_ns"), parent.get("self_ns")],
        [child.get("total_ns"), parent.get("total_ns")]
    );
}

#[test]
fn frames_have_a_rate_and_their_slowest_and_may_overlap() {
    let run = profiled!(|| {
        let frame = Domain::new("render").frame("batch");
        for number in 0..6 {
            let _frame = frame.start();
            sleep_ms(if number == 4 { 1000 } else { 1 });
        }
        let (first, second) = (frame.start(), frame.start());
        thread::spawn(|| drop((first, second))).join().unwrap();
    })
    .outputs("run.ticks,table")
    .run();
    let (table, trace) = (run.table(), run.trace());
    let row = table.assert_healthy().row("batch");
    assert_eq!(row.0["slowest_frames"][0], json!({"frame": 4, "duration_ns": row.get("max_ns")}));
    let (frames, overlapping) = (trace.events("X", "batch"), trace.only("b", "batch"));
    assert_eq!((frames.len(), &overlapping["args"]["frame"]), (7, &json!(7)));
    let span = Trace::extent(trace.only("e", "batch")).0 - Trace::extent(frames[0]).0;
    assert!((row.0["frames_per_second"].as_f64().unwrap() * span as f64 / 8e9 - 1.0).abs() < 1e-9);
    run.said("#4 ");
}

#[test]
fn counters_are_exact_under_contention_and_keep_their_value_while_unrecorded() {
    let run = subject!(|| {
        let io = Domain::new("io");
        io.counter("depth").with_unit("requests").set(-5);
        let _session = tickscope::init();
        thread::scope(|threads| {
            (0..4).for_each(|_| {
                _ = threads.spawn(|| (0..25_000).for_each(|_| io.counter("depth").add(1)))
            })
        });
        let [level, wide] = ["level", "wide"].map(|name| io.counter(name));
        tickscope::pause();
        level.add(-3);
        tickscope::resume();
        level.add(-1);
        level.add(0.5);
        wide.set(u64::MAX - 1);
        wide.add(1);
    })
    .run();
    let table = run.table();
    let figures = |name| {
        json!(["samples", "min", "max", "last", "mean"].map(|key| &counter(&table, name)[key]))
    };
    assert_eq!(figures("depth"), json!([100_000, -4, 99_995, 99_995, 49_995.5]));
    assert_eq!(figures("level"), json!([2, -4, -3.5, -3.5, -3.75]));
    assert_eq!(
        (&counter(&table, "wide")["last"], &counter(&table, "depth")["unit"]),
        (&json!(u64::MAX), &json!("requests"))
    );
    assert_eq!(
        run.trace().events("C", "depth (requests)").last().unwrap()["args"]["value"],
        99_995
    );
}

pub(crate) fn one_of_each() {
    let io = Domain::new("io");
    let _event = Event::new("region").start();
    let (_task, _frame) = (io.task("task").start(), io.frame("frame").start());
    io.counter("counter").add(2);
    let _allocation = Device::new("gpu/0").allocated("weight", 1, 2);
    use MarkerScope::{Global, Marker, Process, Task, Thread};
    [Global, Process, Thread, Task, Marker]
        .into_iter()
        .for_each(|scope| io.marker("marker").mark(scope));
    let (sender, receiver) = mpsc::channel();
    sender.send(io.flow("job").start()).unwrap();
    thread::spawn(move || drop(receiver.recv())).join().unwrap();
    call(0);
    futures::executor::block_on(tickscope::FutureExt::profiled(
        async {},
        tickscope::site!("future"),
    ));
}

#[test]
fn events_markers_and_flows_reach_the_trace() {
    let run = profiled!(one_of_each).run();
    let (table, trace) = (run.table(), run.trace());
    assert_eq!(table.assert_healthy().counts(["region", "marker", "job"]), [1, 5, 1]);
    assert_eq!(trace.only("X", "region")["cat"], "event");
    assert_eq!(
        trace.events("i", "marker").iter().map(|marker| &marker["s"]).collect::<Vec<_>>(),
        ["g", "p", "t", "p", "p"]
    );
    assert_ne!(trace.only("s", "flow")["tid"], trace.only("f", "flow")["tid"]);
}

#[test]
fn kinds_select_what_is_recorded() {
    let subject = profiled!(one_of_each);
    for (kinds, expected) in [
        ("scope", "region"),
        ("ASYNC, task", "future task"),
        ("frame,marker", "frame job marker"),
        ("api", "API calls API concurrency call"),
        ("counter,memory,gpu", "counter gpu/0"),
    ] {
        let table = subject.env("TICKSCOPE_KINDS", kinds).run().table();
        let counters = table.0["counters"]
            .as_array()
            .unwrap()
            .iter()
            .map(|counter| counter["name"].as_str().unwrap());
        let mut names: Vec<_> = table.names().into_iter().chain(counters).collect();
        names.sort_unstable();
        assert_eq!(names.join(" "), expected);
    }
    subject.env("TICKSCOPE_KINDS", "scopes").run().said("all,scope,async");
}

#[profile(api, name = "call", fields(levels))]
fn call(levels: u32) {
    if levels > 0 {
        call(levels - 1);
    }
}

#[test]
fn apis_keep_a_call_counter_and_a_concurrency_counter() {
    #[profile(api, domain = "web")]
    async fn request() {
        yield_once().await;
    }
    let table = profiled!(|| {
        call(2);
        futures::executor::block_on(futures::future::join_all([request(), request()]));
    })
    .run()
    .table();
    assert_eq!(table.rows().iter().map(|row| &row["kind"]).collect::<Vec<_>>(), ["api"; 2]);
    let describe = |counter: &Value| {
        json!([counter["domain"], counter["name"], counter["max"], counter["last"]])
    };
    let expected = json!([
        ["e2e", "API calls", 3, 3],
        ["e2e", "API concurrency", 3, 0],
        ["web", "API calls", 2, 2],
        ["web", "API concurrency", 2, 0]
    ]);
    assert_eq!(
        table.0["counters"].as_array().unwrap().iter().map(describe).collect::<Value>(),
        expected
    );
}

#[test]
fn ignoring_nests_holds_for_one_thread_and_is_no_loss() {
    let table = profiled!(|| {
        let ends_inside = tickscope::guard!("ends inside");
        let (outer, inner) = (ignore(), ignore());
        drop((ends_inside, inner));
        one_of_each();
        thread::spawn(|| leaves(2)).join().unwrap();
        scope!("begins inside");
        drop(outer);
        leaves(1);
    })
    .run()
    .table();
    assert_eq!(
        (table.assert_healthy().counts(["leaf", "ends inside"]), table.rows().len()),
        ([3, 1], 2)
    );
    assert_eq!(table.0["counters"], json!([]));
}

#[test]
fn names_past_the_limit_fold_into_one_counted_row() {
    let run = profiled!(|| {
        let jobs = Domain::new("jobs");
        (0..100_500).chain([7]).for_each(|number| drop(jobs.task(format!("job {number}")).start()));
    })
    .env("TICKSCOPE_MEMORY", "off")
    .run();
    let table = run.table();
    assert_eq!(
        table.assert_healthy().counts(["job 7", "job 99999", "(names past the limit)"]),
        [2, 1, 500]
    );
    assert_eq!((table.rows().len(), table.health("folded")), (100_001, 500));
}
