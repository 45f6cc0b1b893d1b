//! Programs whose calls hang, overlap, are reused, or are named by a field.

use std::collections::VecDeque;
use std::future::pending;
use std::thread;

use futures::{FutureExt as _, Stream, StreamExt as _, stream};
use serde_json::{Value, json};
use tickscope::{IteratorExt, Parent, profile, scope, site};
use tickscope_e2e::{MODES, MS, Row, Table, Trace, eventually, profiled, sleep_ms};
use tracing::{info, info_span, instrument};

use crate::futures::runtime;
use crate::layer::install;

#[test]
fn calls_that_never_end_count_for_what_they_have_done() {
    #[instrument]
    async fn hangs(user: u32) {
        pending::<()>().await;
    }

    #[profile]
    async fn actor(done: tokio::sync::oneshot::Sender<()>) {
        for _ in 0..3 {
            sleep_ms(20);
            tokio::task::yield_now().await;
        }
        done.send(()).unwrap();
        pending::<()>().await;
    }

    let subject = profiled!(|| {
        install();
        let (runtime, (done, is_done)) = (runtime(), tokio::sync::oneshot::channel());
        (0..3).for_each(|user| drop(runtime.spawn(hangs(user))));
        runtime.spawn(actor(done));
        runtime.block_on(is_done).unwrap();
        let live = eventually("the last poll", || {
            let json = tickscope::command("stats format=json").unwrap();
            let table = Table::parse(&json);
            (table.names().contains(&"hangs") && table.row("hangs").get("polls") == 3)
                .then_some(json)
        });
        std::fs::write("live.json", live).unwrap();
        std::mem::forget(runtime);
    });
    for mode in MODES {
        let run = subject.env("TICKSCOPE_MODE", mode).run();
        for table in [run.table(), Table::parse(&run.read("live.json"))] {
            let (hangs, actor) = (table.row("hangs"), table.row("actor"));
            assert_eq!(
                ["count", "unfinished", "polls"].map(|key| hangs.get(key)),
                [0, 3, 3],
                "{mode}"
            );
            assert_eq!(
                ["count", "unfinished", "polls"].map(|key| actor.get(key)),
                [0, 1, 4],
                "{mode}"
            );
            assert!(actor.get("busy_ns") >= 60 * MS && actor.get("max_poll_ns") >= 20 * MS);
            assert!(actor.get("oldest_open_ns") >= actor.get("busy_ns"));
            assert!(
                hangs.0["wake_delay_ns"].is_null()
                    && hangs.0["oldest_open_fields"]["user"].is_u64()
            );
        }
    }
}

#[test]
fn a_request_that_hangs_in_its_first_await_gets_a_snapshot_with_its_fields() {
    #[instrument]
    async fn hangs(user: u32) {
        pending::<()>().await;
    }

    let run = profiled!(|| {
        install();
        let runtime = runtime();
        runtime.spawn(hangs(7));
        runtime.block_on(async {
            while !tickscope::command("status").unwrap().contains("snapshots=1") {
                tokio::time::sleep(std::time::Duration::from_millis(20)).await;
            }
        });
    })
    .env("TICKSCOPE_MODE", "flight")
    .env("TICKSCOPE_BUDGET", "*/hangs{user=7}=200ms")
    .run();
    assert!(run.said("hangs has not ended after").contains("over its budget of 200ms (user=7)"));
}

#[test]
fn overlapping_spans_are_neither_recursion_nor_parents() {
    let subject = profiled!(|| {
        install();
        let mut open = VecDeque::new();
        for round in 0..13 {
            open.extend((round < 10).then(|| info_span!(target: "app", "call").entered()));
            sleep_ms(2);
            if round >= 3 {
                open.pop_front();
            }
        }
    });
    for mode in MODES {
        let run = subject.env("TICKSCOPE_MODE", mode).run();
        let table = run.table();
        let row = table.row("call");
        assert!(
            row.get("count") == 10 && row.get("total_ns") >= 10 * row.get("min_ns").max(8 * MS)
        );
        assert_eq!(
            (run.stacks(), row.get("self_ns")),
            (vec!["call".to_owned()], row.get("total_ns"))
        );
        let callers = run.cli(&["table", "run.ticks", "--callers", "call"]).stdout();
        assert!(
            callers.contains("100.0%  (none)") && callers.contains("misnested at app/call,"),
            "{callers}"
        );
    }
}

#[test]
fn a_span_that_is_left_on_another_thread_ends_there() {
    let run = profiled!(|| {
        install();
        let span = info_span!(target: "app", "call");
        let entered = span.enter();
        sleep_ms(10);
        thread::scope(|threads| _ = threads.spawn(move || drop(entered)));
        drop(span);
        info_span!("later").in_scope(|| sleep_ms(1));
    })
    .run();
    let (table, trace) = (run.table(), run.trace());
    assert_eq!((table.counts(["call", "later"]), table.health("unfinished")), ([1, 1], 0));
    assert!(table.row("call").get("total_ns") >= 10 * MS);
    assert!(trace.only("e", "call")["ts"].as_f64() <= trace.only("X", "later")["ts"].as_f64());
    assert_eq!(run.stacks(), ["call", "later"]);
    assert!(table.0["health"]["notes"][0].as_str().unwrap().contains("misnested at app/call,"));
}

#[test]
fn kept_spans_count_for_each_entry_and_idle_ones_come_last() {
    let subject = profiled!(|| {
        install();
        let _idle = info_span!("idle");
        let (physics, tick) = (info_span!("physics"), info_span!("tick", tickscope.frame = true));
        let systems = ["input", "render"].map(|name| info_span!("system", name));
        for frame in 0..10 {
            let _frame = tick.enter();
            physics.in_scope(|| sleep_ms(if frame == 6 { 20 } else { 0 }));
            systems.iter().for_each(|system| system.in_scope(|| ()));
        }
    });
    for mode in MODES {
        let run = subject.env("TICKSCOPE_MODE", mode).env("TICKSCOPE_PER_ENTRY", "*/physics").run();
        let table = run.table();
        assert_eq!(table.assert_healthy().counts(["tick", "physics", "system"]), [10, 10, 20]);
        assert_eq!(table.row("system").group(json!({"name": "render"})).get("count"), 10);
        assert_eq!(table.names().last(), Some(&"idle"));
        assert_eq!(run.stacks(), ["tick", "tick;input", "tick;physics", "tick;render"]);
    }
    let run = subject.run();
    assert_eq!(run.table().counts(["tick", "physics"]), [10, 1]);
    assert_eq!(run.trace().events("X", "render").len(), 10);
    let asked =
        run.cli(&["table", "run.ticks", "--format=json", "--per-entry", "*/physics,-*/system"]);
    assert_eq!(Table::parse(&asked.stdout()).counts(["physics", "system"]), [10, 2]);
}

#[test]
fn rows_are_grouped_by_fields_in_every_output() {
    let subject = profiled!(|| {
        install();
        for (id, route) in ["/a", "/b", "/a", "=<b>"].into_iter().enumerate() {
            let span = info_span!("request", route = tracing::field::Empty, id).entered();
            sleep_ms(if route == "/b" { 30 } else { 0 });
            span.record("route", route);
            info!(name: "done", route, "done");
        }
        info_span!("request").in_scope(|| ());
        let stats = tickscope::stats();
        let groups = &stats.rows().iter().find(|row| row.name == "request").unwrap().groups;
        println!("{}", groups.iter().map(|group| group.count).sum::<u64>());
    });
    for mode in MODES {
        let run = subject.env("TICKSCOPE_MODE", mode).env("TICKSCOPE_BY", "route").run();
        let table = run.table();
        let (row, routes) =
            (table.row("request"), [json!({"route": "/a"}), json!({"route": "/b"}), json!({})]);
        assert_eq!(
            (routes.map(|fields| row.group(fields).get("count")), &*run.stdout()),
            ([2, 1, 1], "5\n")
        );
        assert_eq!(table.row("done").group(json!({"route": "/a"})).get("count"), 2);
        let slow = &row.group(json!({"route": "/b"})).0["slowest"][0];
        assert_eq!(slow["fields"], json!({"id": 1, "route": "/b"}));
        assert!(Row(slow).get("duration_ns") >= 30 * MS);
        run.cli(&["export", "run.ticks", "-o", "t.txt,t.csv,t.md,t.html"]);
        for (file, text) in [
            ("t.txt", "\n    route=/a "),
            ("t.csv", ",request{route=/a},group,2,"),
            ("t.md", "| request{route==&lt;b&gt;} |"),
            ("t.html", "<td>request{route==&lt;b&gt;}<td>"),
        ] {
            assert!(run.read(file).contains(text), "{}", run.read(file));
        }
    }
    let run = subject.run();
    assert_eq!(run.table().row("request").0["groups"], Value::Null);
    let top = Table::parse(
        &run.cli(&["table", "run.ticks", "--format=json", "--by=route,id", "--top=1"]).stdout(),
    );
    assert_eq!(top.names(), ["request"]);
    assert_eq!(top.row("request").group(json!({"route": "/a", "id": 2})).get("count"), 1);

    let slow = top.row("request").0["slowest"][0]["start_ns"].to_string() + "ns";
    let window = run.cli(&["table", "run.ticks", "--format=json", "--from", &slow, "--to", &slow]);
    assert_eq!(Table::parse(&window.stdout()).counts(["request"]), [1]);
    let mut late = run.cli_with(&["table", "run.ticks", "--from", "1000s"], &[]);
    assert!(!late.status().success() && late.stderr().contains("after the end of the recording"));
}

#[test]
fn known_conventions_name_groups_slices_frames_and_log_statements() {
    let run = profiled!(|| {
        install();
        for _ in 0..3 {
            let _outer = info_span!("function_scope", "{}", "app::draw").entered();
            info_span!("function_scope", "{}", "app::sort").in_scope(|| sleep_ms(1));
            info_span!("request", otel.name = "GET /a").in_scope(|| ());
            info!(tracy.frame_mark = true);
        }
        (0..3).for_each(|attempt| log::warn!(target: "net", "retry {attempt}"));
        log::warn!(target: "net", "closed");
    })
    .run();
    let (table, trace) = (run.table(), run.trace());
    let [draw, sort] = ["app::draw", "app::sort"]
        .map(|name| table.row("function_scope").group(json!({"message": name})));
    assert!(sort.get("total_ns") >= 3 * MS && draw.get("total_ns") > sort.get("total_ns"));
    let callers = run.cli(&["table", "run.ticks", "--callers", "sort"]).stdout();
    assert!(callers.contains("100.0%  app::draw\n"), "{callers}");
    assert_eq!(["app::draw", "GET /a"].map(|name| trace.events("X", name).len()), [3, 3]);
    assert_eq!(
        (&table.row("frame").0["kind"], table.counts(["frame", "closed"])),
        (&json!("frame"), [2, 1])
    );
    let retries = table
        .rows()
        .iter()
        .find(|row| row["name"].as_str().unwrap().contains("untidy.rs:"))
        .unwrap();
    assert_eq!((&retries["domain"], &retries["count"]), (&json!("net"), &json!(3)));
}

#[test]
fn work_on_other_threads_is_listed_under_its_parent() {
    let subject = profiled!(|| {
        install();
        let prove = info_span!("prove").entered();
        scope!("commit");
        let (span, parent): (&tracing::Span, _) = (&prove, Parent::current());
        thread::scope(|threads| {
            threads.spawn(|| info_span!(parent: span, "round").in_scope(|| crate::leaves(1)));
            threads.spawn(|| parent.run(|| crate::leaves(2)));
            threads.spawn(tickscope::carry(|| info_span!("job").in_scope(|| sleep_ms(1))));
            threads.spawn(|| crate::leaves(1));
        });
    });
    for mode in MODES {
        let expected = [
            "leaf",
            "prove",
            "prove;commit",
            "prove;commit;job",
            "prove;commit;leaf",
            "prove;round",
            "prove;round;leaf",
        ];
        assert_eq!(subject.env("TICKSCOPE_MODE", mode).run().stacks(), expected);
    }
}

#[test]
fn streams_and_iterators_are_one_call_until_their_last_item() {
    #[profile]
    fn rows() -> impl Stream<Item = u32> + Send {
        stream::iter(0..5).inspect(|_| sleep_ms(2))
    }

    #[profile]
    fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
        text.split(' ').inspect(|_| sleep_ms(2))
    }

    #[profile]
    fn capped(count: u32) -> impl Iterator<Item = u32> {
        if count > 3 {
            return capped(3);
        }
        0..count
    }

    struct List([u8; 2]);

    #[profile]
    impl List {
        fn items(&self) -> impl Iterator<Item = &u8> {
            self.0.iter()
        }
    }

    mod own {
        pub trait Iterator {}
        impl Iterator for u8 {}

        #[tickscope::profile]
        pub fn cursor() -> impl Iterator {
            1u8
        }

        pub trait Stream {}
        impl Stream for u8 {}

        #[tickscope::profile]
        pub fn socket() -> impl Stream {
            1u8
        }
    }

    let table = profiled!(|| {
        assert_eq!(rows().count().now_or_never(), Some(5));
        assert_eq!(words("a b c d").rev().take(2).collect::<String>(), "dc");
        let mut huge = (0..u64::MAX).profiled(site!("huge"));
        assert_eq!((huge.nth(1 << 60), huge.last()), (Some(1 << 60), Some(u64::MAX - 1)));
        assert_eq!((capped(9).count(), List([1, 2]).items().count()), (3, 2));
        own::socket();
        own::cursor();
    })
    .run()
    .table();
    assert_eq!(["capped", "items"].map(|name| &table.row(name).0["kind"]), ["scope"; 2]);
    let figures =
        |name| ["count", "polls", "cancelled"].map(|key| table.assert_healthy().row(name).get(key));
    assert_eq!(
        ["rows", "words", "huge", "socket"].map(figures),
        [[1, 6, 0], [1, 2, 0], [1, 2, 0], [1, 0, 0]]
    );
    assert!(
        table.row("rows").get("busy_ns") >= 10 * MS && table.row("words").get("busy_ns") >= 4 * MS
    );
}

#[test]
fn diff_compares_groups_and_windows() {
    let run = profiled!(|| ()).run();
    for (file, slow) in [("before.json", 100), ("after.json", 150)] {
        let source = |ts, dur, detail| json!({"name": "Source", "ph": "X", "pid": 1, "tid": 1, "ts": ts, "dur": dur, "args": {"detail": detail}});
        let events = json!([source(0, 9000, "big.h"), source(10_000, slow * 10, "small.h")]);
        std::fs::write(run.path(file), events.to_string()).unwrap();
    }
    let gate = ["diff", "before.json", "--against", "after.json", "--noise=0", "--fail-over=10%"];
    let mut whole = run.cli_with(&gate, &[]);
    assert_eq!(whole.status().code(), Some(1));
    assert!(whole.said("slower than").ends_with("Source{small.h}"), "{}", whole.stderr());
    run.cli(&[&gate[..], &["--to=5ms"]].concat());
}

#[test]
fn dag_takes_the_last_frame_that_a_window_holds_whole() {
    let run = profiled!(|| {
        for name in ["first", "second", "third"] {
            tickscope::frame!("step");
            tickscope::op!("ADD", name = name, {
                sleep_ms(if name == "third" { 300 } else { 1 });
                vec![0u8]
            });
        }
    })
    .run();
    let in_third = format!("{}ns", Trace::extent(run.trace().events("X", "step")[2]).0 + 100 * MS);
    assert_eq!(run.graph(&["run.ticks"]).names(), ["third"]);
    assert_eq!(run.graph(&["run.ticks", "--to", &in_third]).names(), ["second"]);
}
