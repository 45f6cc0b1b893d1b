//! The `tickscope` program.

use std::{env, fs, process};

use tickscope::scope;
use tickscope_e2e::{Run, Table, Trace, case, eventually, profiled, sleep_ms};

use crate::{get_killed, leaves};

pub(crate) fn fails(run: &Run, arguments: &[&str], cause: &str) {
    let mut failed = run.cli_with(arguments, &[]);
    assert_eq!((failed.status().code(), failed.stdout().as_str()), (Some(2), ""), "{arguments:?}");
    failed.said(cause);
}

#[test]
fn table_sorts_by_every_key_in_both_directions() {
    let run = profiled!(|| {
        scope!("outer");
        leaves(50);
        for pause in [1, 9] {
            scope!("slow");
            sleep_ms(pause);
        }
    })
    .run();
    let keys = ["total", "self", "avg", "min", "max", "count", "p99", "name"];
    let columns = ["total_ns", "self_ns", "mean_ns", "min_ns", "max_ns", "count", "p99_ns", "name"];
    for (key, column) in keys.into_iter().zip(columns) {
        let sorted = |more: &[&str]| {
            let arguments =
                [&["table", "run.ticks", "--format", "table-json", "--sort", key], more].concat();
            let table = Table::parse(&run.cli(&arguments).stdout());
            table
                .rows()
                .iter()
                .map(|row| (row[column].as_u64(), row[column].as_str().map(str::to_owned)))
                .collect::<Vec<_>>()
        };
        let (ascending, descending) = (sorted(&["--ascending"]), sorted(&[]));
        assert!(
            ascending.len() == 3 && ascending.is_sorted() && descending.iter().rev().is_sorted(),
            "{key}"
        );
    }
}

#[test]
fn bad_input_exits_with_2_and_names_the_cause() {
    let run = profiled!(|| leaves(1)).outputs("run.ticks,trace.json").run();
    let capture = fs::read(run.path("run.ticks")).unwrap();
    fs::write(run.path("empty"), "").unwrap();
    fs::write(run.path("trace.json"), "some notes").unwrap();
    fs::write(run.path("short"), &capture[..20]).unwrap();
    fs::write(run.path("newer"), [&capture[..8], &[9], &capture[9..]].concat()).unwrap();
    for (file, cause) in [
        ("missing", "(os error 2)"),
        (".", if cfg!(windows) { "(os error 5)" } else { "Is a directory" }),
        ("empty", "is empty"),
        ("short", "first block"),
        ("newer", "format version 9"),
        ("trace.json", "not a tickscope capture, a Chrome trace"),
    ] {
        fails(&run, &["table", "run.ticks", file], cause);
    }
    fails(&run, &["table", "run.ticks", "--sort", "size"], "possible values");
    fails(&run, &["export", "run.ticks", "-o", "out.xyz"], "table-json");
    fails(&run, &["export", "run.ticks", "-o", "chrome:./run.ticks"], "also an input");
    #[cfg(target_os = "linux")]
    fails(&run, &["export", "run.ticks", "-o", "chrome:/dev/full"], "No space left");
    // qemu-user turns `vfork` into `fork`, so a failed `exec` there is only a status of 127.
    if tickscope_e2e::runner().is_none() {
        fails(&run, &["record", "--", "no-such-program"], "cannot run no-such-program");
    }
    assert_eq!(fs::read(run.path("run.ticks")).unwrap(), capture);
    assert_eq!(run.files(), ["empty", "newer", "run.ticks", "short", "trace.json"]);
}

#[test]
fn several_captures_merge_on_one_clock() {
    let subject = profiled!(|| leaves(case().parse().unwrap()));
    let run = subject.case("1").outputs("capture:first").run();
    run.then_start(&subject.case("2").outputs("capture:second")).succeeded();
    run.cli(&["export", "second", "first", "./first", "-o", "both.json", "-o", "both.ticks"])
        .said("given twice");
    let trace = Trace::open(&run.path("both.json"));
    let pids: Vec<_> =
        trace.events("X", "leaf").iter().map(|leaf| leaf["pid"] == run.pid()).collect();
    assert_eq!(pids, [true, false, false]);
    assert_eq!(run.table_of("both.ticks").assert_healthy().counts(["leaf"]), [3]);
}

#[test]
fn record_exports_however_the_command_ends_and_passes_on_its_status() {
    let subject = profiled!(|| {
        scope!("open");
        leaves(1000);
        match case().as_str() {
            "exit" => process::exit(7),
            "kill" => get_killed(),
            "wait" => fs::write("waiting", "").map(|()| sleep_ms(1_000_000)).unwrap(),
            _ => {}
        }
    });
    for (ending, code) in [
        ("return", 0),
        ("exit", 7),
        ("kill", 137),
        #[cfg(target_os = "linux")]
        ("wait", 143),
    ] {
        let mut run = subject.case(ending).start_under(&[
            "tickscope",
            "record",
            "-o",
            "out/t.json,run.ticks",
            "--",
        ]);
        #[cfg(target_os = "linux")]
        if ending == "wait" {
            eventually("the command", || fs::remove_file(run.path("waiting")).ok());
            // SAFETY: the process is our child, and has not been waited for.
            unsafe { libc::kill(run.pid() as i32, libc::SIGTERM) };
        }
        assert_eq!(run.status().code(), Some(code), "{}", run.stderr());
        assert_eq!(Trace::open(&run.path("out/t.json")).events("X", "leaf").len(), 1000);
        assert_eq!(run.table().health("unfinished"), u64::from(code != 0));
        assert_eq!((run.files().len(), fs::read_dir(run.path("out")).unwrap().count()), (2, 1));
    }
}

#[test]
fn record_merges_the_processes_of_its_command() {
    let run = profiled!(|| {
        leaves(10);
        if env::var_os("IS_CHILD").is_none() {
            let mut child = tickscope_e2e::command(env::current_exe().unwrap());
            assert!(
                child.args(env::args().skip(1)).env("IS_CHILD", "1").status().unwrap().success()
            );
        }
    })
    .start_under(&["tickscope", "record", "--"])
    .succeeded();
    run.said("2 processes");
    assert_eq!(Trace::open(&run.path("profile.json")).events("X", "leaf").len(), 20);
    let idle = if cfg!(windows) { "hostname" } else { "true" };
    run.cli(&["record", "--", idle]).said("did not call `tickscope::init()`");
    assert_eq!(run.files(), ["profile.json"]);
}
