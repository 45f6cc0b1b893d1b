//! Programs that are stopped by a signal and started again.

use std::fs;
#[cfg(target_os = "linux")]
use std::os::unix::process::ExitStatusExt;
use std::sync::atomic::{AtomicBool, Ordering};

use tickscope_e2e::{Run, Table, Trace, case, eventually, profiled, sleep_ms, subject};

use crate::{get_killed, leaves};

fn captures(run: &Run) -> Vec<String> {
    run.files().into_iter().filter(|name| name.ends_with(".ticks")).collect()
}

fn crash_after_the_case() {
    leaves(case().parse().unwrap());
    get_killed();
}

#[test]
fn a_restart_moves_an_unfinished_recording_aside_and_replaces_a_finished_one() {
    let subject = profiled!(|| if case().is_empty() { leaves(1) } else { crash_after_the_case() });
    for mode in ["timeline", "flight"] {
        let subject = subject.env("TICKSCOPE_MODE", mode).env("TICKSCOPE_HISTORY", "256KiB");
        let mut run = subject.case("300000").start();
        run.status();
        let second = run.then_start(&subject).succeeded();
        second.said("run.ticks held an unfinished recording; moved it to run.crashed-1.ticks");
        run.then_start(&subject).succeeded();
        assert_eq!(captures(&run), ["run.crashed-1.ticks", "run.ticks"]);
        let crashed = run.table_of("run.crashed-1.ticks");
        assert_eq!(
            (crashed.counts(["leaf"]), crashed.health("recovered")),
            ([300_000], 1),
            "{mode}"
        );
        assert_eq!(run.table().counts(["leaf"]), [1]);

        fs::create_dir(run.path("saved")).unwrap();
        for name in run.files().iter().filter(|name| name.starts_with("run.crashed")) {
            fs::rename(run.path(name), run.path("saved").join(name)).unwrap();
        }
        assert_eq!(
            run.table_of("saved/run.crashed-1.ticks"),
            crashed,
            "a glob misses only the hidden pool"
        );
    }
}

#[test]
fn a_crash_loop_keeps_the_latest_and_the_largest() {
    let subject = profiled!(crash_after_the_case);
    for outputs in ["run.ticks", "table.csv", "table"] {
        let mut run = subject.case("3000000").outputs(outputs).start();
        run.status();
        (1..=9).for_each(|count| {
            _ = run.then_start(&subject.case(&count.to_string()).outputs(outputs)).status()
        });
        let mut counts: Vec<_> =
            captures(&run).iter().map(|name| run.table_of(name).counts(["leaf"])[0]).collect();
        counts.sort_unstable();
        assert_eq!(counts, [5, 6, 7, 8, 9, 3_000_000], "{outputs}");
        assert_eq!(run.files().iter().filter(|name| name.ends_with(".pool")).count(), 12);
    }
}

#[test]
#[ignore = "needs user namespaces, for a pid that is 1 every time"]
#[cfg(target_os = "linux")]
fn a_crash_loop_as_pid_1_keeps_its_name() {
    let script = r#"for round in $(seq 110); do unshare -Urpf "$@"; sleep 0.03; done; true"#;
    let run = profiled!(|| {
        leaves(1);
        // SAFETY: it only ends the process. Pid 1 cannot signal itself.
        unsafe { libc::_exit(1) }
    })
    .start_under(&["sh", "-c", script, "sh"])
    .succeeded();
    assert!(
        !run.stderr().contains("cannot") && !run.stderr().contains("belongs"),
        "{}",
        run.stderr()
    );
    assert_eq!(captures(&run).len(), 6);
    assert_eq!(run.table_of("run.crashed-109.ticks").counts(["leaf"]), [1]);
}

fn serve_for_ever() {
    leaves(1000);
    fs::write("ready", "").unwrap();
    sleep_ms(1_000_000);
}

#[test]
#[cfg(target_os = "linux")]
fn tables_are_current_when_ctrl_c_comes() {
    let subject = profiled!(serve_for_ever).outputs("table-json:table.json,table.csv");
    for mode in ["timeline", "summary", "flight"] {
        let mut run = subject.env("TICKSCOPE_MODE", mode).env("TICKSCOPE_PERIOD", "20ms").start();
        let has_all = |name: &str| {
            fs::read_to_string(run.path(name)).is_ok_and(|text| {
                text.contains("leaf,scope,1000,") || text.contains(r#""count":1000,"#)
            })
        };
        eventually("the tables", || (has_all("table.json") && has_all("table.csv")).then_some(()));
        run.signal("TERM");
        assert_eq!(run.status().signal(), Some(libc::SIGTERM));
        let table = Table::parse(&run.read("table.json"));
        assert_eq!((table.counts(["leaf"]), table.health("still_running")), ([1000], 1), "{mode}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_stop_signal_can_finish_the_outputs_and_then_takes_its_course() {
    let subject = subject!(|| {
        // SAFETY: it installs no handler. A test that runs in the background inherits `SIG_IGN`.
        unsafe { libc::signal(libc::SIGINT, libc::SIG_DFL) };
        let _session = tickscope::init();
        serve_for_ever();
    })
    .outputs("trace.json,table-json:table.json")
    .env("TICKSCOPE_PERIOD", "off")
    .env("TICKSCOPE_FINISH_ON_SIGNAL", "on");
    for (mode, name, signal) in
        [("timeline", "INT", libc::SIGINT), ("flight", "TERM", libc::SIGTERM)]
    {
        let mut run = subject.env("TICKSCOPE_MODE", mode).start();
        run.wait_for("ready").signal(name);
        assert_eq!(run.status().signal(), Some(signal));
        assert_eq!(run.files(), ["ready", "table.json", "trace.json"]);
        assert_eq!(Table::parse(&run.read("table.json")).assert_healthy().counts(["leaf"]), [1000]);
        assert_eq!(Trace::open(&run.path("trace.json")).events("X", "leaf").len(), 1000);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_programs_own_handler_keeps_its_signal() {
    static HAS_COME: AtomicBool = AtomicBool::new(false);
    extern "C" fn handler(_: i32) {
        HAS_COME.store(true, Ordering::Relaxed);
    }
    let subject = subject!(|| {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap();
        let install = || match case().starts_with("tokio") {
            // Tokio's handler calls the one that it replaces.
            true => Some(
                runtime
                    .block_on(async { tokio::signal::unix::signal(libc::SIGTERM.into()).unwrap() }),
            ),
            false => {
                // SAFETY: the handler only sets a flag.
                unsafe { libc::signal(libc::SIGTERM, handler as *const () as usize) };
                None
            }
        };
        let before = case().ends_with("before").then(install);
        let _session = tickscope::init();
        let signals = before.unwrap_or_else(install);
        fs::write("ready", "").unwrap();
        match signals {
            Some(mut signals) => runtime.block_on(signals.recv()).unwrap(),
            None => eventually("the signal", || HAS_COME.load(Ordering::Relaxed).then_some(())),
        }
        sleep_ms(100);
        leaves(7);
        std::process::exit(42);
    })
    .env("TICKSCOPE_FINISH_ON_SIGNAL", "on");
    for case in ["plain before", "plain after", "tokio before", "tokio after"] {
        let mut run = subject.case(case).start();
        run.wait_for("ready").signal("TERM");
        assert_eq!(run.status().code(), Some(42), "{case}");
        assert_eq!(run.table().assert_healthy().counts(["leaf"]), [7], "{case}");
    }
}
