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

/// A limit on file sizes fills the disk for the capture, the pool and the trace alike. Passing it
/// would also raise `SIGXFSZ`.
#[test]
fn a_disk_that_fills_leaves_an_exact_table_and_a_valid_trace() {
    let subject = subject!(|| {
        let bytes = case().parse().unwrap();
        // SAFETY: the limit is only read.
        unsafe {
            libc::setrlimit(libc::RLIMIT_FSIZE, &libc::rlimit { rlim_cur: bytes, rlim_max: bytes })
        };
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
fn with_no_output_left_every_lost_scope_is_counted() {
    let run = subject!(|| {
        // SAFETY: the limit is only read.
        unsafe {
            libc::setrlimit(libc::RLIMIT_FSIZE, &libc::rlimit { rlim_cur: 1000, rlim_max: 1000 })
        };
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
