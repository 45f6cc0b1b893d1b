//! Bad settings and failing disks: one line each, and everything else goes on.

use std::fs;

use tickscope::Config;
use tickscope_e2e::{Table, Trace, case, profiled, subject};

use crate::leaves;

#[test]
fn a_bad_setting_names_its_accepted_forms_and_keeps_its_default() {
    let subject = profiled!(|| leaves(2));
    for (name, value, forms) in [
        ("TICKSCOPE_PERIOD", "soon", "250ms"),
        ("TICKSCOPE_MAX_JSON", "-1", "8MiB"),
        ("TICKSCOPE_BUFFER", "0", "8MiB"),
        ("TICKSCOPE_WHEN_FULL", "line\nbreak", "wait or drop"),
        ("TICKSCOPE_DURABLE", "maybe", "on or off"),
        ("TICKSCOPE_FILTER", "io/", "domain/name"),
    ] {
        let run = subject.env(name, value).run();
        assert!(run.said(name).contains(forms));
        assert_eq!((run.stderr().lines().count(), run.table().counts(["leaf"])), (3, [2]));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_bad_output_leaves_the_others_and_the_capture() {
    let subject = profiled!(|| leaves(2));
    for (bad, cause) in [
        ("out.xyz", ".ticks .json .json.gz .pftrace"),
        ("/dev/null/out.json", "Not a directory"),
        ("chrome:.", "Is a directory"),
        ("chrome:/dev/full", "No space left"),
        ("table-csv:/dev/full", "No space left"),
        ("capture:/dev/full", "No space left"),
    ] {
        let run = subject.outputs(&format!("{bad},good.json")).run();
        run.said(cause);
        assert_eq!(Trace::open(&run.path("good.json")).events("X", "leaf").len(), 2);
        run.said("kept the capture");
        assert_eq!(run.table_of(&format!("good.json.{}.ticks", run.pid())).counts(["leaf"]), [2]);
    }
    let run = subject.outputs("out.xyz").run();
    assert_eq!(run.table_of(&format!("tickscope-{}.ticks", run.pid())).counts(["leaf"]), [2]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_pipe_that_nobody_reads_is_an_error_and_not_a_hang() {
    let run = subject!(|| {
        // SAFETY: the path is a C string.
        assert_eq!(unsafe { libc::mkfifo(c"pipe.json".as_ptr(), 0o600) }, 0);
        let _session = tickscope::init();
        leaves(1);
    })
    .outputs("pipe.json,run.ticks")
    .run();
    run.said("cannot write pipe.json");
    assert_eq!(run.table().counts(["leaf"]), [1]);
}

#[test]
#[cfg(target_os = "linux")]
fn strict_calls_return_the_errors_and_change_no_file() {
    let run = subject!(|| {
        fs::write("old.json", "old").unwrap();
        let error = |config: Config| config.start().unwrap_err().to_string();
        assert!(
            error(Config::new().output("old.json,new.csv,/dev/null/a.md"))
                .contains("/dev/null/a.md")
        );
        assert!(error(Config::new().output("old.json,a.xyz")).contains("a.xyz"));
        assert!(error(Config::new().output("old.json").filter("-")).contains("Config::filter"));

        let session =
            Config::new().output("run.ticks,chrome:/dev/full").quiet(true).start().unwrap();
        leaves(1);
        assert!(session.finish().unwrap_err().to_string().contains("No space left"));
    })
    .outputs("")
    .run();
    assert_eq!((run.read("old.json").as_str(), run.files().len()), ("old", 2));
    assert!(!run.stderr().contains("No space"));
}

/// Fills the disk for the capture, the pool and the trace alike. Passing the limit would also raise
/// `SIGXFSZ`.
#[cfg(target_os = "linux")]
fn limit_files_to(bytes: u64) {
    // SAFETY: the limit is only read.
    unsafe {
        libc::setrlimit(libc::RLIMIT_FSIZE, &libc::rlimit { rlim_cur: bytes, rlim_max: bytes })
    };
}

#[test]
#[cfg(target_os = "linux")]
fn a_flight_capture_that_does_not_fit_keeps_its_statistics_and_its_end() {
    let subject = subject!(|| {
        limit_files_to(case().parse().unwrap());
        let _session = tickscope::init();
        leaves(1_000_000);
        tickscope::scope!("last");
    })
    .env("TICKSCOPE_MODE", "flight")
    .env("TICKSCOPE_HISTORY", "1MiB")
    .outputs("run.ticks");
    let run = subject.case("400000").run();
    run.said("it has the exact statistics, and only the end of the recent past");
    assert_eq!(run.table().assert_healthy().counts(["leaf", "last"]), [1_000_000, 1]);
    run.cli(&["export", "run.ticks", "-o", "end.json"]);
    Trace::open(&run.path("end.json")).only("X", "last");

    // The latest part may be short enough for this too.
    let run = subject.case("20000").run();
    run.said("it has the exact statistics, and ");
    assert_eq!(run.table().assert_healthy().counts(["leaf", "last"]), [1_000_000, 1]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_summary_that_outgrows_the_disk_stays_as_it_was() {
    let run = profiled!(|| {
        leaves(10);
        tickscope::dump().unwrap();
        limit_files_to(5000);
        for number in 0..1000 {
            drop(tickscope::Event::new(format!("event {number}")).start());
        }
    })
    .env("TICKSCOPE_MODE", "summary")
    .env("TICKSCOPE_PERIOD", "off")
    .outputs("run.ticks")
    .run();
    run.said("cannot write run.ticks: File too large");
    let table = run.table();
    assert_eq!((table.names(), table.counts(["leaf"])), (vec!["leaf"], [10]));
    assert_eq!(table.health("unreadable_bytes"), 0);
}

#[test]
#[cfg(target_os = "linux")]
fn a_disk_that_fills_leaves_an_exact_table_and_a_valid_trace() {
    let subject = subject!(|| {
        limit_files_to(case().parse().unwrap());
        let _session = tickscope::init();
        leaves(1_000_000);
    })
    .outputs("run.ticks,trace.json,table-json:table.json");
    for limit in [10_000, 400_000] {
        let run = subject.case(&limit.to_string()).run();
        run.said("cannot write run.ticks: File too large");
        run.said("cannot write trace.json: File too large");
        assert_eq!(
            Table::parse(&run.read("table.json")).assert_healthy().counts(["leaf"]),
            [1_000_000]
        );
        assert!(!Trace::open(&run.path("trace.json")).0.is_empty());
        assert_eq!(run.table().health("cut_short"), 1);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn with_no_output_left_every_lost_scope_is_counted() {
    let run = subject!(|| {
        limit_files_to(1000);
        let _session = tickscope::init();
        leaves(100_000);
    })
    .run();
    let line = run.said("events dropped");
    let dropped: u64 = line.split(' ').find_map(|word| word.parse().ok()).unwrap();
    let table = run.table();
    let kept = if table.rows().is_empty() {
        0
    } else {
        table.counts(["leaf"])[0] + table.health("unfinished")
    };
    assert_eq!(kept + dropped, 100_000);
}
