//! However the process ends, every scope that had ended is there.

use std::fs;
use std::io::{Seek, Write};
#[cfg(target_os = "linux")]
use std::os::unix::process::ExitStatusExt;
use std::sync::{Barrier, mpsc};
use std::{panic, process, thread};

use tickscope::{counter, scope};
use tickscope_e2e::{Run, Table, Trace, case, eventually, profiled, sleep_ms, subject};

#[cfg(target_os = "linux")]
use crate::die_of;
use crate::{get_killed, leaves};

fn work_then_end() {
    let (ready, is_ready) = mpsc::channel();
    thread::spawn(move || {
        scope!("waiting");
        leaves(1000);
        ready.send(()).unwrap();
        loop {
            thread::park();
        }
    });
    is_ready.recv().unwrap();
    scope!("outer");
    leaves(100_000);
    counter!("level", 7);
    drop(tickscope::guard!("first used at the last moment"));
    match case().as_str() {
        "exit" => process::exit(3),
        "unwind" => panic!("on purpose"),
        #[cfg(target_os = "linux")]
        "abort" => {
            panic::set_hook(Box::new(|_| die_of(libc::SIGABRT)));
            panic!("on purpose");
        }
        #[cfg(target_os = "linux")]
        signal => die_of(signal.parse().unwrap()),
        #[cfg(windows)]
        "abort" => process::abort(),
        #[cfg(windows)]
        _ => get_killed(),
    }
}

fn assert_whole(table: &Table, outer_finished: u64) {
    assert_eq!(
        table.counts(["leaf", "first used at the last moment", "outer"]),
        [101_000, 1, outer_finished]
    );
    assert_eq!(table.row("waiting").get("unfinished"), 1);
    assert_eq!(table.0["counters"][0]["last"], 7);
    let health = ["unfinished", "dropped", "gaps", "cut_short"].map(|key| table.health(key));
    assert_eq!(health, [2 - outer_finished, 0, 0, 0]);
}

/// Checks the capture that `work_then_end` has left, with `trace.json` as its output.
fn assert_recovered(run: &Run) {
    let capture = format!("trace.json.{}.ticks", run.pid());
    run.said(&format!("read it with `tickscope table {capture}`"));
    let table = run.table_of(&capture);
    assert_whole(&table, 0);
    assert_eq!(table.health("recovered"), 1);

    run.cli(&["export", &capture, "-o", "whole.json,whole.ticks"]);
    let trace = Trace::open(&run.path("whole.json"));
    assert_eq!(trace.only("X", "outer")["args"]["unfinished"], true);
    assert_eq!(run.table_of("whole.ticks"), table, "an exported capture needs no pool");
}

#[test]
#[cfg(target_os = "linux")]
fn a_fatal_signal_loses_nothing() {
    let subject = profiled!(work_then_end).outputs("trace.json");
    let signals = [libc::SIGINT, libc::SIGTERM, libc::SIGSEGV, libc::SIGKILL]
        .map(|signal| (signal.to_string(), signal));
    for (ending, signal) in signals.into_iter().chain([("abort".to_owned(), libc::SIGABRT)]) {
        let mut run = subject.case(&ending).start();
        assert_eq!(run.status().signal(), Some(signal));
        assert_recovered(&run);
    }
}

#[test]
#[cfg(windows)]
fn on_windows_a_kill_an_abort_and_exit_lose_nothing() {
    const FAST_FAIL: i32 = 0xc000_0409_u32.cast_signed();
    let subject = profiled!(work_then_end).outputs("trace.json");
    for (ending, code) in [("kill", 137), ("abort", FAST_FAIL), ("exit", 3)] {
        let mut run = subject.case(ending).start();
        assert_eq!(run.status().code(), Some(code), "{ending}");
        assert_recovered(&run);
    }
}

#[test]
fn a_pool_that_idle_threads_hold_makes_way_for_one_that_grows_and_survives_a_kill() {
    const THREADS: usize = 150;
    static RECORDED: Barrier = Barrier::new(THREADS + 1);
    let mut run = subject!(|| {
        for is_last in [false, true] {
            let _session = tickscope::init();
            for _ in 0..THREADS {
                thread::spawn(|| (leaves(10), RECORDED.wait(), sleep_ms(1_000_000)));
            }
            RECORDED.wait();
            if is_last {
                get_killed();
            }
        }
    })
    .start();
    assert!(!run.status().success());
    let table = run.table();
    assert_eq!((table.counts(["leaf"]), table.health("recovered")), ([10 * THREADS as u64], 1));
    assert!(run.path(".run.ticks.pool").metadata().unwrap().len() > THREADS as u64 * (8 << 10));
    let expected = [".run.ticks.pool", "run.ticks", "run.ticks.pool"];
    eventually("the first pool to go", || (run.files() == expected).then_some(()));
}

#[test]
fn exit_and_unwinding_still_write_the_outputs() {
    let subject = profiled!(work_then_end).outputs("trace.json,table-json:table.json");
    for (ending, code, outer_finished) in [("exit", 3, 0), ("unwind", 101, 1)] {
        // Windows ends every other thread first, so there `exit` is a crash.
        if cfg!(windows) && ending == "exit" {
            continue;
        }
        let mut run = subject.case(ending).start();
        assert_eq!(run.status().code(), Some(code));
        assert_eq!(run.files(), ["table.json", "trace.json"]);
        assert_whole(&Table::parse(&run.read("table.json")), outer_finished);
        assert_eq!(Trace::open(&run.path("trace.json")).events("X", "leaf").len(), 101_000);
    }
}

#[test]
fn a_kill_at_any_moment_keeps_every_scope_that_had_ended() {
    let subject = profiled!(|| {
        let mut progress = fs::File::create("progress").unwrap();
        for batch in 1u64.. {
            leaves(100);
            progress.rewind().unwrap();
            progress.write_all(&(100 * batch).to_le_bytes()).unwrap();
        }
    });
    for delay in [0, 1, 2, 3, 5, 8, 13, 21, 34, 55, 89] {
        let mut run = subject.env("TICKSCOPE_BUFFER", "128KiB").start();
        let ended = |run: &Run| {
            Some(u64::from_le_bytes(fs::read(run.path("progress")).ok()?.try_into().ok()?))
        };
        eventually("the first batch", || ended(&run));
        sleep_ms(delay);
        run.kill();
        let (known, table) = (ended(&run).unwrap(), run.table());
        let [found] = table.counts(["leaf"]);
        assert!(
            (known..=known + 100).contains(&found),
            "{found} scopes, of {known} known to have ended"
        );
        assert_eq!(["gaps", "unreadable_bytes", "dropped"].map(|key| table.health(key)), [0; 3]);
    }
}

#[test]
fn the_session_ends_cleanly_under_threads_that_go_on_recording() {
    let run = subject!(|| {
        let session = tickscope::init();
        let (started, has_started) = mpsc::channel();
        for _ in 0..3 {
            let started = started.clone();
            thread::spawn(move || {
                leaves(1);
                started.send(()).unwrap();
                loop {
                    scope!("outer");
                    leaves(10);
                    thread::yield_now();
                }
            });
        }
        has_started.iter().take(3).count();
        session.finish().unwrap();
        sleep_ms(20);
    })
    .outputs("run.ticks,trace.json")
    .run();
    let table = run.table();
    assert_eq!(Trace::open(&run.path("trace.json")).0, run.trace().0);
    assert!(table.counts(["leaf"])[0] >= 3 && table.health("unfinished") <= 6);
    assert_eq!(["dropped", "gaps", "misnested"].map(|key| table.health(key)), [0; 3]);
}

#[test]
fn a_running_program_has_valid_traces_and_a_readable_capture() {
    let mut run = profiled!(|| {
        scope!("open");
        leaves(50);
        tickscope::marker!("last");
        sleep_ms(1_000_000);
    })
    .outputs("run.ticks,trace.json,trace.json.gz")
    .env("TICKSCOPE_PERIOD", "10ms")
    .start();
    for name in ["trace.json", "trace.json.gz"] {
        let has_all = |trace: &Trace| trace.events("i", "last").len() == 1;
        let trace = eventually("the marker", || Trace::try_open(&run.path(name)).filter(has_all));
        assert_eq!(trace.events("X", "leaf").len(), 50);
    }
    let table = run.table();
    assert_eq!((table.health("still_running"), table.row("open").get("unfinished")), (1, 1));
    run.kill();
    assert_eq!(Trace::open(&run.path("trace.json.gz")).events("X", "leaf").len(), 50);
}

#[test]
fn a_crash_without_its_own_pool_says_that_the_end_is_missing() {
    let subject = profiled!(|| {
        leaves(10);
        get_killed()
    });
    let (mut first, mut second) =
        (subject.start(), subject.env("TICKSCOPE_DURABLE", "off").start());
    assert!(!first.status().success() && first.status() == second.status());
    second.said("a crash loses the last moments");
    assert_eq!(second.files(), ["run.ticks"]);
    fs::copy(first.path(".run.ticks.pool"), second.path("run.ticks.pool")).unwrap();
    let table = second.table();
    assert_eq!((table.health("cut_short"), table.health("recovered")), (1, 0));
}
