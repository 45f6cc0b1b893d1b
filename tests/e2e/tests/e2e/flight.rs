//! The modes that can stay on: `summary` and `flight`.

use std::sync::atomic::{AtomicBool, Ordering};
use std::{fs, thread};

use tickscope::{counter, frame, profile, scope};
use tickscope_e2e::{MS, Run, Table, Trace, case, eventually, profiled, sleep_ms};

use crate::{get_killed, leaves};

fn snapshots(run: &Run) -> Vec<String> {
    run.files().into_iter().filter(|name| name.contains(".snapshot-")).collect()
}

fn trace_of(run: &Run, capture: &str) -> Trace {
    run.cli(&["export", capture, "-o", "exported.json"]);
    Trace::open(&run.path("exported.json"))
}

fn files_here() -> Vec<String> {
    fs::read_dir(".")
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect()
}

#[profile(name = "request", budget = "200ms")]
fn request(milliseconds: u64) {
    sleep_ms(milliseconds);
}

fn long_run() {
    scope!("outer");
    drop(tickscope::guard!("early"));
    thread::scope(|threads| {
        for _ in 0..3 {
            threads.spawn(|| leaves(100_000));
        }
    });
    counter!("level", 7);
    drop(tickscope::guard!("late"));
    if case() == "kill" {
        get_killed();
    }
}

fn assert_exact(table: &Table, outer_finished: u64) {
    assert_eq!(table.counts(["early", "leaf", "late", "outer"]), [1, 300_000, 1, outer_finished]);
    assert_eq!(table.0["counters"][0]["last"], 7);
    let health = ["unfinished", "dropped", "gaps", "cut_short", "unreadable_bytes"];
    assert_eq!(health.map(|key| table.health(key)), [1 - outer_finished, 0, 0, 0, 0]);
}

#[test]
fn summary_mode_has_exact_figures_no_events_and_no_file_but_its_outputs() {
    let subject = profiled!(|| {
        long_run();
        println!("{}", files_here().len());
    });
    let run = subject
        .env("TICKSCOPE_MODE", "summary")
        .outputs("table-json:t,run.ticks,run.folded,trace.json")
        .run();
    assert_eq!((run.stdout().trim(), run.files().len()), ("3", 3));
    run.said("keeps no events, so trace.json is not written");
    assert_exact(&Table::parse(&run.read("t")), 1);
    assert_exact(&run.table(), 1);
    assert!(run.read("run.folded").contains("outer;late "));
    assert!(fs::metadata(run.path("run.ticks")).unwrap().len() < 20_000);

    let run = subject.env("TICKSCOPE_MODE", "summary").outputs("1").run();
    assert_eq!((run.stdout().trim(), run.files().len()), ("0", 0));
    assert!(run.said("leaf").contains("300000"));
}

#[test]
fn summary_mode_rewrites_its_tables_so_that_a_kill_leaves_the_latest() {
    let subject = profiled!(|| {
        scope!("open");
        leaves(1000);
        sleep_ms(1_000_000);
    });
    let mut run = subject
        .env("TICKSCOPE_MODE", "summary")
        .env("TICKSCOPE_PERIOD", "20ms")
        .outputs("table-json:t")
        .start();
    eventually("a table", || {
        fs::read_to_string(run.path("t")).ok().filter(|text| text.contains(":1000,"))
    });
    run.kill();
    let table = Table::parse(&run.read("t"));
    assert_eq!(
        (table.counts(["leaf"]), table.health("unfinished"), table.health("still_running")),
        ([1000], 1, 1)
    );
}

#[test]
#[cfg(unix)]
fn summary_mode_never_writes_over_its_only_checkpoint() {
    let run = profiled!(|| {
        leaves(1);
        tickscope::dump().unwrap();
        fs::hard_link("run.ticks", "first.ticks").unwrap();
        leaves(1);
        tickscope::dump().unwrap();
        let first = fs::File::open("first.ticks").unwrap();
        assert!(first.try_lock_shared().is_err(), "a reader would take the program for dead");
    })
    .env("TICKSCOPE_MODE", "summary")
    .env("TICKSCOPE_PERIOD", "off")
    .run();
    assert_eq!(run.files(), ["first.ticks", "run.ticks"]);
    assert_eq!(
        ["first.ticks", "run.ticks"].map(|it| run.table_of(it).counts(["leaf"])),
        [[1], [2]]
    );
}

#[test]
fn flight_mode_keeps_all_figures_and_only_the_recent_past_however_it_ends() {
    let subject = profiled!(long_run)
        .env("TICKSCOPE_MODE", "flight")
        .env("TICKSCOPE_HISTORY", "200KiB")
        .env("TICKSCOPE_BUFFER", "32KiB");
    let assert_recent = |trace: &Trace| {
        let [early, leaves, late, outer] =
            ["early", "leaf", "late", "outer"].map(|name| trace.events("X", name).len());
        assert_eq!([early, late, outer], [0, 1, 1]);
        assert!((5000..100_000).contains(&leaves), "{leaves}");
    };
    let run = subject.outputs("run.ticks,trace.json,table-json:t").run();
    assert_eq!(run.files(), ["run.ticks", "t", "trace.json"]);
    assert!(fs::metadata(run.path("run.ticks")).unwrap().len() <= 200 << 10);
    assert_exact(&Table::parse(&run.read("t")), 1);
    assert_exact(&run.table(), 1);
    assert_recent(&Trace::open(&run.path("trace.json")));

    let mut run = subject.case("kill").start();
    run.status();
    // The kill may come while the oldest part is being replaced.
    assert!(matches!(run.files().len(), 6 | 7), "{:?}", run.files());
    assert_exact(&run.table(), 0);
    assert_recent(&run.trace());
    run.cli(&["export", "run.ticks", "-o", "whole.ticks"]);
    assert_exact(&run.table_of("whole.ticks"), 0);

    // The next run must not take the old parts for its own.
    let next = run.then_start(&subject.env("TICKSCOPE_MODE", "timeline")).succeeded();
    let own: Vec<_> = next.files().into_iter().filter(|name| !name.contains("crashed-1")).collect();
    assert_eq!(own, ["exported.json", "run.ticks", "whole.ticks"]);

    let run = subject.outputs("trace.json").env("TICKSCOPE_DURABLE", "off").run();
    run.said("in memory, which a crash loses");
    assert_recent(&Trace::open(&run.path("trace.json")));
    assert_eq!(run.files(), ["trace.json"]);
}

#[test]
fn a_call_over_its_budget_gets_a_snapshot_of_all_threads_around_it() {
    let subject = profiled!(|| {
        let is_done = AtomicBool::new(false);
        thread::scope(|threads| {
            threads.spawn(|| {
                while !is_done.load(Ordering::Relaxed) {
                    scope!("bystander");
                    sleep_ms(1);
                }
            });
            drop(tickscope::guard!("before"));
            request(300);
            drop(tickscope::guard!("after"));
            eventually("a snapshot", || {
                files_here().into_iter().find(|name| name.contains("snapshot"))
            });
            is_done.store(true, Ordering::Relaxed);
        });
        // Too soon for another.
        request(300);
    });
    let run = subject
        .env("TICKSCOPE_MODE", "flight")
        .env("TICKSCOPE_SNAPSHOT_GAP", "1h")
        .outputs("profile.json")
        .run();
    assert_eq!(run.files(), ["profile.json", "profile.snapshot-1.ticks"]);
    assert!(run.said("over its budget of 200ms").contains("e2e/request took "));
    run.said("2 calls ran over their budgets; 1 snapshot saved");
    let table = run.table_of("profile.snapshot-1.ticks");
    assert_eq!((table.counts(["before", "request"]), table.health("cut_short")), ([1, 1], 0));
    assert!(table.row("request").get("max_ns") >= 300 * MS);
    assert!(!trace_of(&run, "profile.snapshot-1.ticks").events("X", "bystander").is_empty());
    assert!(run.read("exported.json").contains("over its budget of 200ms"));
}

#[test]
fn frames_take_their_budget_from_a_setting_and_only_the_latest_snapshots_stay() {
    let subject = tickscope_e2e::subject!(|| {
        fs::write("run.snapshot-1.ticks", "earlier\n").unwrap();
        let _session = tickscope::init();
        tickscope::command("set budget=*/step=1ms").unwrap();
        for number in 2..=5 {
            {
                frame!("step");
                sleep_ms(3);
            }
            let name = format!("run.snapshot-{number}.ticks");
            eventually("a snapshot", || files_here().contains(&name).then_some(()));
        }
        assert!(tickscope::command("set budget=step").is_err());
    });
    let subject = subject
        .env("TICKSCOPE_MODE", "flight")
        .env("TICKSCOPE_SNAPSHOT_GAP", "off")
        .env("TICKSCOPE_SNAPSHOTS", "2");
    let run = subject.run();
    assert_eq!(snapshots(&run), [1, 4, 5].map(|number| format!("run.snapshot-{number}.ticks")));
    assert_eq!(
        (
            run.read("run.snapshot-1.ticks").as_str(),
            run.table_of("run.snapshot-4.ticks").counts(["step"])
        ),
        ("earlier\n", [3])
    );
    run.said("4 calls ran over their budgets; 4 snapshots saved; 2 old ones removed");
}

#[test]
fn a_call_that_hangs_gets_a_snapshot_too() {
    let run = profiled!(|| request(1_000_000)).env("TICKSCOPE_MODE", "flight").start();
    eventually("a snapshot", || run.stderr().contains("saved a snapshot").then_some(()));
    run.said("e2e/request has not ended after ");
    assert_eq!(run.table_of("run.snapshot-1.ticks").row("request").get("unfinished"), 1);
    assert_eq!(run.table().health("still_running"), 1);
}

#[test]
fn a_program_or_its_operator_can_ask_for_a_snapshot() {
    let subject = profiled!(|| {
        leaves(10);
        println!("{:?}", tickscope::snapshot());
        leaves(5);
        println!("{:?}", tickscope::snapshot());
        if case() == "wait" {
            fs::write("ready", "").unwrap();
            sleep_ms(1_000_000);
        }
    });
    assert_eq!(subject.run().stdout(), "Ok(None)\nOk(None)\n");
    let subject = subject.env("TICKSCOPE_MODE", "flight");
    let run = subject.env("TICKSCOPE_SNAPSHOT_GAP", "1h").run();
    let expected = format!(
        "Ok(Some({:?}))\nErr(no snapshot was saved: one was asked for",
        run.path("run.snapshot-1.ticks")
    );
    assert!(run.stdout().starts_with(&expected), "{}", run.stdout());
    assert_eq!(run.table_of("run.snapshot-1.ticks").counts(["leaf"]), [10]);

    // Windows has no control socket.
    if cfg!(unix) {
        let run = subject
            .case("wait")
            .env("TICKSCOPE_SNAPSHOT_GAP", "off")
            .env("TICKSCOPE_CONTROL", "on")
            .start();
        eventually("the program", || run.path("ready").exists().then_some(()));
        let ctl = |command| run.cli(&["ctl", &run.pid().to_string(), command]).stdout();
        assert_eq!(ctl("snapshot"), format!("{}\n", run.path("run.snapshot-3.ticks").display()));
        assert!(ctl("status").ends_with("over_budget=0\nsnapshots=3\n"));
        assert_eq!(trace_of(&run, "run.snapshot-3.ticks").events("X", "leaf").len(), 15);
    }

    let run = subject.start_under(&["tickscope", "record", "-o", "table-json:t", "--"]).succeeded();
    assert_eq!((snapshots(&run).len(), Table::parse(&run.read("t")).counts(["leaf"])), (1, [15]));
}

#[test]
fn a_reset_starts_the_tables_again_and_leaves_the_capture_whole() {
    let subject = profiled!(|| {
        leaves(100);
        assert_eq!(tickscope::reset_stats().rows()[0].count, 100);
        leaves(7);
        tickscope::dump().unwrap();
        fs::copy("t", "dumped").unwrap();
        leaves(1);
    });
    for mode in ["summary", "flight"] {
        let run = subject.env("TICKSCOPE_MODE", mode).outputs("run.ticks,table-json:t").run();
        let tables = [Table::parse(&run.read("dumped")), Table::parse(&run.read("t")), run.table()];
        assert_eq!(tables.map(|table| table.row("leaf").get("count")), [7, 8, 108]);
    }
}

#[test]
fn captures_of_every_mode_merge_and_compare() {
    let subject = profiled!(long_run).env("TICKSCOPE_HISTORY", "200KiB");
    let run = subject.run();
    for mode in ["summary", "flight"] {
        run.then_start(&subject.env("TICKSCOPE_MODE", mode).outputs(&format!("{mode}.ticks")))
            .succeeded();
    }
    let merged =
        run.cli(&["table", "flight.ticks", "run.ticks", "summary.ticks", "--format", "json"]);
    assert_eq!(Table::parse(&merged.stdout()).counts(["early", "leaf"]), [3, 900_000]);
    let compared = run
        .cli(&[
            "diff",
            "run.ticks",
            "--against",
            "summary.ticks",
            "flight.ticks",
            "--format",
            "json",
        ])
        .stdout();
    assert!(!compared.contains("vanished"), "{compared}");
    run.cli(&["export", "summary.ticks", "-o", "empty.json"]).said("only statistics were kept");
}

#[test]
fn a_capture_that_is_only_in_memory_stays_as_it_was_dumped() {
    let subject = profiled!(|| {
        leaves(10);
        tickscope::dump().unwrap();
        leaves(1);
        eventually("a period", || fs::read_to_string("t").unwrap().contains(":11,").then_some(()));
        get_killed();
    });
    let subject = subject
        .env("TICKSCOPE_MODE", "flight")
        .env("TICKSCOPE_DURABLE", "off")
        .env("TICKSCOPE_PERIOD", "20ms");
    let mut run = subject.outputs("run.ticks,table-json:t").start();
    run.status();
    assert_eq!(run.trace().events("X", "leaf").len(), 10);
}
