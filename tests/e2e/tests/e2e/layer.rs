//! Plain `tracing` code through `tickscope::layer()`.

use std::sync::{Arc, Mutex};
use std::{io, thread};

use serde_json::json;
use tickscope::scope;
use tickscope_e2e::{MS, Trace, case, profiled, sleep_ms, subject};
use tracing::field::Empty;
use tracing::level_filters::LevelFilter;
use tracing::{Instrument, debug, debug_span, info, info_span, instrument, trace};
use tracing_subscriber::prelude::*;
use tracing_subscriber::{EnvFilter, fmt, registry};

use crate::futures::{pause, timer_runtime};
use crate::leaves;

/// CI repeats the tests of spans with `WITH_SUBSCRIBER` set.
pub(crate) fn install() {
    match std::env::var_os("WITH_SUBSCRIBER") {
        Some(_) => tickscope::subscriber().init(),
        None => registry().with(tickscope::layer()).init(),
    }
}

#[test]
fn spans_nest_with_scopes_and_keep_late_fields() {
    let run = profiled!(|| {
        install();
        scope!("outer");
        let span = info_span!(target: "db", "query", rows = Empty, sql = "select", attempt = 1);
        span.in_scope(|| leaves(2));
        span.record("rows", 7).record("attempt", 2);
        for domain in ["red", "blue", "red"] {
            info_span!("painted", domain).in_scope(|| ());
        }
    })
    .run();
    let (table, trace) = (run.table(), run.trace());
    let (row, slice) = (table.assert_healthy().row("query"), trace.only("X", "query"));
    assert_eq!((&row.0["domain"], &row.0["kind"]), (&json!("db"), &json!("scope")));
    assert_eq!(row.get("self_ns") + table.row("leaf").get("total_ns"), row.get("total_ns"));
    assert_eq!(slice["args"], json!({"sql": "select", "rows": 7, "attempt": 2}));
    assert!(
        Trace::is_inside(slice, trace.only("X", "outer"))
            && Trace::is_inside(trace.events("X", "leaf")[1], slice)
    );
    assert_eq!(
        trace.events("X", "painted").iter().map(|slice| &slice["cat"]).collect::<Vec<_>>(),
        ["red", "blue", "red"]
    );
}

#[test]
fn events_become_markers_counters_and_frames() {
    let run = profiled!(|| {
        install();
        for round in 0..3 {
            info!(key = round, "cache miss");
            debug!("round {round}");
            info!(name: "named", "with a message");
            trace!(tickscope.counter.depth = round, tickscope.counter.load = 0.5);
            trace!(tickscope.frame = "render");
            let _step = info_span!("step", tickscope.frame = true).entered();
            sleep_ms(2);
        }
    })
    .run();
    let (table, trace) = (run.table(), run.trace());
    assert_eq!(
        table.assert_healthy().counts(["cache miss", "named", "step", "render"]),
        [3, 3, 3, 2]
    );
    assert_eq!(
        ["named", "step", "render"].map(|name| table.row(name).0["kind"].clone()),
        ["marker", "frame", "frame"]
    );
    assert!(table.row("render").get("min_ns") >= 2 * MS);
    assert_eq!(
        trace.events("i", "cache miss")[2]["args"],
        json!({"message": "cache miss", "key": 2, "level": "INFO"})
    );
    assert_eq!(trace.only("i", "round 1")["cat"], "e2e::layer");
    assert_eq!(table.rows().len(), 5, "messages that vary share one row");
    assert_eq!(trace.events("X", "step")[2]["args"]["frame"], 2);
    let counters = &table.0["counters"];
    assert_eq!(
        json!([counters[0]["name"], counters[0]["last"], counters[1]["max"]]),
        json!(["depth", 2, 0.5])
    );
}

#[test]
fn a_span_that_is_entered_many_times_is_one_async_call() {
    #[instrument]
    async fn request(id: u32) {
        for _ in 0..3 {
            leaves(1);
            pause(5).await;
        }
    }
    let run = profiled!(|| {
        install();
        timer_runtime().block_on(async {
            futures::future::join_all((0..50).map(|id| tokio::spawn(request(id)))).await
        });
        let _never_entered = info_span!("connection");
    })
    .run();
    let (table, trace) = (run.table(), run.trace());
    let row = table.assert_healthy().row("request");
    assert_eq!((&row.0["kind"], row.get("count")), (&json!("async"), 50));
    assert!(row.get("min_ns") >= 15 * MS && row.get("polls") >= 200);
    assert_eq!(row.get("self_ns") + table.row("leaf").get("total_ns"), row.get("busy_ns"));
    assert_eq!(
        (trace.events("b", "request").len(), trace.events("X", "request (poll)").len() as u64),
        (50, row.get("polls"))
    );
    assert_eq!(["count", "polls"].map(|key| table.row("connection").get(key)), [1, 0]);
}

#[test]
fn reused_span_ids_are_never_mixed_up() {
    let run = profiled!(|| {
        install();
        let (sender, receiver) = std::sync::mpsc::sync_channel::<tracing::Span>(0);
        let worker = thread::spawn(move || receiver.iter().for_each(|span| span.in_scope(|| ())));
        for number in 0..30_000 {
            sender
                .send(if number % 3 == 0 { info_span!("third") } else { info_span!("other") })
                .unwrap();
        }
        drop(sender);
        worker.join().unwrap();
    })
    .run();
    let table = run.table();
    assert_eq!(table.assert_healthy().counts(["third", "other"]), [10_000, 20_000]);
    assert!(table.rows().iter().all(|row| row["kind"] == "scope"));
}

/// Makes arrows from `producer` to `moved`, `explicit` and `follower`, and no other.
pub(crate) fn spans_across_threads() {
    let producer = info_span!("producer");
    let moved = producer.in_scope(|| {
        info_span!("same thread").in_scope(|| ());
        info_span!("moved")
    });
    let parent = producer.clone();
    let on_another_thread = move || {
        moved.in_scope(|| ());
        info_span!(parent: &parent, "explicit").in_scope(|| ());
    };
    thread::spawn(on_another_thread).join().unwrap();
    let follower = info_span!("follower");
    follower.follows_from(&producer);
    drop(producer);
    follower.in_scope(|| ());
}

#[test]
fn parents_on_other_threads_and_follows_from_become_arrows() {
    let trace = profiled!(|| {
        install();
        spans_across_threads();
    })
    .run()
    .trace();
    let (starts, ends) = (trace.events("s", "flow"), trace.events("f", "flow"));
    assert_eq!((starts.len(), ends.len()), (3, 3));
    assert!(starts.iter().all(|start| Trace::is_inside(start, trace.only("X", "producer"))));
    for (end, name) in ends.into_iter().zip(["moved", "explicit", "follower"]) {
        assert!(Trace::is_inside(end, trace.only("X", name)), "{name}");
    }
}

#[derive(Clone, Default)]
pub(crate) struct Log(Arc<Mutex<Vec<u8>>>);

impl io::Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Log {
    pub(crate) fn layer<S>(&self) -> impl tracing_subscriber::Layer<S> + use<S>
    where
        S: tracing::Subscriber + for<'a> tracing_subscriber::registry::LookupSpan<'a>,
    {
        let log = self.clone();
        fmt::layer().with_ansi(false).without_time().with_writer(move || log.clone())
    }

    pub(crate) fn text(&self) -> String {
        String::from_utf8(self.0.lock().unwrap().clone()).unwrap()
    }
}

/// Logs through one arrangement of layers, with ours before or after the others or not at all.
fn log_through_the_case() {
    let (log, case) = (Log::default(), case());
    let (arrangement, place) = case.split_once(' ').unwrap();
    macro_rules! install_around {
        ($($layer:expr),*) => {
            match place {
                "before" => registry().with(tickscope::layer())$(.with($layer))*.init(),
                "after" => registry()$(.with($layer))*.with(tickscope::layer()).init(),
                _ => registry()$(.with($layer))*.init(),
            }
        };
    }
    match arrangement {
        "joined" => match place {
            "before" => registry().with(tickscope::layer().and_then(log.layer())).init(),
            "after" => registry().with(log.layer().and_then(tickscope::layer())).init(),
            _ => registry().with(log.layer()).init(),
        },
        "plain" => install_around!(log.layer()),
        "global" => install_around!(EnvFilter::new("info"), log.layer()),
        "per-layer" => install_around!(log.layer().with_filter(EnvFilter::new("info"))),
        _ => install_around!(
            log.layer().with_filter(LevelFilter::WARN),
            log.layer().with_filter(LevelFilter::INFO)
        ),
    }
    let work = || {
        scope!("profiled");
        let _spans = (info_span!("coarse").entered(), debug_span!("fine").entered());
        info!("shown");
        debug!("detail");
    };
    work();
    let session = tickscope::init();
    work();
    drop(session);
    work();
    println!("{}{}", log.text(), LevelFilter::current());
}

#[test]
fn other_layers_see_the_same_with_it_as_without() {
    let subject = subject!(log_through_the_case);
    for arrangement in ["plain", "joined", "global", "per-layer", "two"] {
        let without = subject.case(&format!("{arrangement} absent")).run().stdout();
        assert_eq!(without.matches("shown").count(), 3);
        for place in ["before", "after"] {
            let subject = subject.case(&format!("{arrangement} {place}"));
            let (off, on) = (subject.outputs("off").run(), subject.run());
            assert_eq!([off.stdout(), on.stdout()], [&*without; 2], "{arrangement} {place}");
            let table = on.table();
            assert_eq!(table.counts(["profiled", "coarse", "shown"]), [1; 3]);
            assert_eq!(
                table.names().contains(&"fine"),
                arrangement != "global",
                "{arrangement} {place}"
            );
        }
    }
}

#[test]
fn it_takes_a_filter_of_its_own_and_ours() {
    let run = profiled!(|| {
        registry().with(tickscope::layer().with_filter(LevelFilter::INFO)).init();
        let _spans =
            [info_span!("kept"), debug_span!("below"), info_span!(target: "noisy::inner", "named")]
                .map(|span| span.entered());
    })
    .env("TICKSCOPE_FILTER", "-noisy")
    .run();
    assert_eq!(run.table().assert_healthy().names(), ["kept"]);
}

#[test]
fn a_span_from_before_the_session_is_recorded_from_its_next_entry() {
    let run = subject!(|| {
        registry().with(Log::default().layer()).with(tickscope::layer()).init();
        let (open, task) = (info_span!("open").entered(), pause(5).instrument(info_span!("task")));
        let _session = tickscope::init();
        timer_runtime().block_on(task);
        drop(open);
    })
    .run();
    assert_eq!(run.table().assert_healthy().names(), ["task"]);
}

#[test]
fn entering_a_span_inside_itself_changes_nothing() {
    let table = profiled!(|| {
        install();
        let _outer = info_span!("span").entered();
        let _again = tracing::Span::current().entered();
        sleep_ms(2);
    })
    .run()
    .table();
    let row = table.assert_healthy().row("span");
    assert_eq!(
        (&row.0["kind"], row.get("count"), row.get("self_ns")),
        (&json!("scope"), 1, row.get("total_ns"))
    );
}

#[test]
fn spans_whose_entries_are_dropped_invent_no_calls() {
    let table = profiled!(|| {
        install();
        (0..200_000).for_each(|_| info_span!("span").in_scope(|| ()));
    })
    .env("TICKSCOPE_BUFFER", "1")
    .env("TICKSCOPE_WHEN_FULL", "drop")
    .run()
    .table();
    let row = table.row("span");
    assert_eq!((&row.0["kind"], row.get("unfinished")), (&json!("scope"), 0));
    assert!(
        table.health("dropped") > 0
            && row.get("total_ns") <= table.0["duration_ns"].as_u64().unwrap()
    );
}
