//! Starting and ending sessions, and sharing files with other processes.

use std::sync::mpsc;
use std::{env, fs, process, thread};

use tickscope::{Config, guard, profile, scope};
use tickscope_e2e::{Table, Trace, case, eventually, profiled, sleep_ms, subject};

use crate::leaves;

/// The number of this process's threads or descriptors, where `/proc` tells.
fn own_entries(folder: &str) -> Option<usize> {
    cfg!(target_os = "linux").then(|| fs::read_dir(format!("/proc/self/{folder}")).unwrap().count())
}

#[test]
fn off_starts_no_thread_touches_no_file_and_evaluates_no_field() {
    let subject = subject!(|| {
        let threads = || own_entries("task");
        let before = threads();
        let _session = Config::new().output(case()).start().unwrap();
        let must_not_run = || -> u8 { panic!("evaluated") };
        scope!("off", field = must_not_run());
        tickscope::counter!("off", must_not_run());
        tickscope::marker!("off", field = must_not_run());
        assert_eq!(threads(), before);
    });
    for (variable, config) in
        [("", ""), (" ", ""), ("0", "a.json"), ("OFF", "a.json"), ("b.json,false", "")]
    {
        let run = subject.outputs(variable).case(config).env("TICKSCOPE_BUFFER", "bad").run();
        assert_eq!((run.files(), run.stderr()), (vec![], String::new()));
    }
}

#[test]
fn on_says_one_line_at_each_end_around_the_table() {
    let run = profiled!(|| leaves(3)).outputs("1").run();
    let stderr = run.stderr();
    let lines: Vec<_> = stderr.lines().collect();
    assert!(
        lines[0].starts_with(&format!("tickscope: recording to profile.json.{}.ticks", run.pid()))
    );
    assert!(lines[lines.len() - 1].starts_with("tickscope: wrote profile.json"));
    assert_eq!(stderr.matches("tickscope: ").count(), 2);
    assert!(run.said("leaf").contains(" 3 "));
    assert_eq!(run.files(), ["profile.json"]);
}

#[test]
fn the_environment_overrides_the_config_setting_by_setting() {
    let subject = subject!(|| {
        let _session =
            Config::new().output("config.ticks").filter("-*/leaf").quiet(true).start().unwrap();
        leaves(1);
        scope!("other");
    });
    let run = subject.outputs("").run();
    assert_eq!((run.table_of("config.ticks").names(), run.stderr().as_str()), (vec!["other"], ""));
    let run = subject.run();
    assert_eq!((run.table().names(), run.files()), (vec!["other"], vec!["run.ticks".to_owned()]));
    let run = subject.outputs("").env("TICKSCOPE_FILTER", "e2e/l*").run();
    assert_eq!(run.table_of("config.ticks").names(), ["leaf"]);
}

#[test]
fn dropping_the_session_at_once_gets_a_warning_with_the_cause() {
    let run = subject!(|| {
        let _ = tickscope::init();
        leaves(1);
    })
    .run();
    run.said("write `let _session = tickscope::init()`");
    assert!(run.table().rows().is_empty());
}

#[test]
fn a_filter_that_leaves_nothing_is_named_as_the_cause() {
    profiled!(|| leaves(1)).env("TICKSCOPE_FILTER", "nothing").run().said("TICKSCOPE_FILTER");
}

#[test]
fn the_main_attribute_goes_around_the_others_in_any_order() {
    #[tickscope::main]
    #[profile]
    fn above() {}

    #[profile]
    #[tickscope::main]
    fn below() {}

    #[tickscope::main]
    #[tokio::main]
    #[profile]
    async fn with_runtime() -> Result<(), u8> {
        Err(7)
    }

    let run = subject!(|| {
        above();
        below();
        assert_eq!(with_runtime(), Err(7));
    })
    .outputs("{session}.ticks")
    .run();
    for (capture, name) in [("1.ticks", "above"), ("2.ticks", "below"), ("3.ticks", "with_runtime")]
    {
        assert_eq!(run.table_of(capture).assert_healthy().counts([name]), [1]);
    }
}

#[test]
fn sessions_in_turn_share_nothing() {
    let run = subject!(|| {
        let (orders, worker_orders) = mpsc::channel();
        let (done, is_done) = mpsc::channel();
        thread::spawn(move || worker_orders.iter().map(leaves).try_for_each(|()| done.send(())));
        let on_worker = |count| orders.send(count).map(|()| is_done.recv().unwrap()).unwrap();

        leaves(1000);
        let first = tickscope::init();
        on_worker(1);
        let stale = guard!("begun in the first");
        drop(first);
        on_worker(1000);
        let _second = tickscope::init();
        let outer = guard!("outer");
        drop(stale);
        on_worker(20);
        leaves(300);
        drop(outer);
    })
    .outputs("{session}.ticks")
    .run();
    let (first, second) = (run.table_of("1.ticks"), run.table_of("2.ticks"));
    assert_eq!(
        (first.counts(["leaf"]), first.row("begun in the first").get("unfinished")),
        ([1], 1)
    );
    assert_eq!(second.assert_healthy().counts(["leaf", "outer"]), [320, 1]);
    assert_eq!(second.rows().len(), 2);
    assert!(second.row("outer").get("self_ns") < second.row("outer").get("total_ns"));
}

#[test]
fn sessions_come_and_go_under_recording_threads_without_leaking() {
    let run = subject!(|| {
        for _ in 0..2 {
            thread::spawn(|| {
                loop {
                    scope!("outer");
                    leaves(5);
                    thread::yield_now();
                }
            });
        }
        let descriptors = || own_entries("fd");
        let before = descriptors();
        for _ in 0..40 {
            let _session = tickscope::init();
            leaves(7);
        }
        // A thread that is describing itself has a file open for a moment.
        assert!(descriptors() <= before.map(|before| before + 2));
    })
    .outputs("table-json:{session}.json")
    .run();
    for session in 1..=40 {
        let table = Table::parse(&run.read(&format!("{session}.json")));
        assert!(
            table.names().iter().all(|name| ["outer", "leaf"].contains(name)),
            "{:?}",
            table.names()
        );
        assert!(table.counts(["leaf"])[0] >= 7);
        assert_eq!(["gaps", "misnested", "unreadable_bytes"].map(|key| table.health(key)), [0; 3]);
    }
}

#[test]
#[cfg(windows)]
fn a_test_starts_a_session_by_itself_only_as_a_child_of_cargo() {
    let subject = subject!(|| leaves(3)).env("CARGO_MANIFEST_DIR", ".");
    let folder = tempfile::tempdir().unwrap();
    let cargo = folder.path().join("cargo.exe");
    fs::copy(env!("CARGO_BIN_EXE_tickscope-under-test"), &cargo).unwrap();
    let under =
        |parent| subject.start_under(&[parent, "record", "-o", "run.ticks", "--"]).succeeded();
    assert_eq!(under(cargo.to_str().unwrap()).table().counts(["leaf"]), [3]);
    under("tickscope").said("nothing was recorded");
}

#[test]
fn a_second_session_at_once_is_refused_and_the_first_goes_on() {
    let run = profiled!(|| {
        assert!(tickscope::try_init().unwrap_err().to_string().contains("already running"));
        drop(tickscope::init());
        leaves(4);
    })
    .run();
    run.said("already running");
    assert_eq!(run.table().counts(["leaf"]), [4]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_forked_child_leaves_the_recording_alone_and_may_start_its_own() {
    let run = subject!(|| {
        let session = tickscope::init();
        let across = guard!("across the fork");
        leaves(10);
        // SAFETY: glibc keeps its allocator usable in the child, which needs no other lock.
        let child = unsafe { libc::fork() };
        if child == 0 {
            leaves(100_000);
            drop((across, session));
            let _own = tickscope::init();
            leaves(3);
            process::exit(0);
        }
        let mut status = 0;
        // SAFETY: `status` is writable.
        unsafe { libc::waitpid(child, &mut status, 0) };
        assert_eq!(status, 0);
        leaves(10);
        println!("{child}");
    })
    .run();
    assert_eq!(run.table().assert_healthy().counts(["leaf", "across the fork"]), [20, 1]);
    let own = format!("run.{}.ticks", run.stdout().trim());
    assert_eq!(run.table_of(&own).assert_healthy().counts(["leaf"]), [3]);
}

#[test]
fn a_child_that_inherits_the_variable_takes_names_with_its_pid() {
    let run = profiled!(|| {
        leaves(if env::var_os("IS_CHILD").is_some() { 2 } else { 5 });
        if env::var_os("IS_CHILD").is_none() {
            let mut child = tickscope_e2e::command(env::current_exe().unwrap());
            let mut child = child.args(env::args().skip(1)).env("IS_CHILD", "1").spawn().unwrap();
            assert!(child.wait().unwrap().success());
            fs::write("child", child.id().to_string()).unwrap();
        }
    })
    .outputs("run.ticks,trace.json.gz")
    .run();
    let child = run.read("child");
    run.said(&format!("trace.json.gz belongs to another recording; using trace.{child}.json.gz"));
    assert_eq!(run.table().counts(["leaf"]), [5]);
    assert_eq!(run.table_of(&format!("run.{child}.ticks")).counts(["leaf"]), [2]);
    assert_eq!(Trace::open(&run.path("trace.json.gz")).events("X", "leaf").len(), 5);
}

#[test]
#[cfg(target_os = "linux")]
fn a_forked_child_that_outlives_a_crash_does_not_hide_the_pool() {
    let mut run = profiled!(|| {
        leaves(10);
        // SAFETY: the child only writes a file, sleeps and exits.
        if unsafe { libc::fork() } == 0 {
            fs::write("forked", "").unwrap();
            eventually("the test's end", || (!fs::exists("forked").unwrap_or(false)).then_some(()));
            process::exit(0);
        }
        sleep_ms(1_000_000);
    })
    .start();
    eventually("the fork", || run.path("forked").exists().then_some(()));
    run.kill();
    assert_eq!((run.table().health("recovered"), run.table().counts(["leaf"])), (1, [10]));
}

#[test]
fn paths_are_filled_in_made_and_kept_through_a_change_of_folder() {
    let run = profiled!(|| {
        leaves(1);
        env::set_current_dir("/").unwrap();
    })
    .outputs("new/{rank}/{pid}.JSON")
    .env("PMI_RANK", "3")
    .run();
    Trace::open(&run.path(&format!("new/3/{}.JSON", run.pid()))).only("X", "leaf");
    assert_eq!(fs::read_dir(run.path("new/3")).unwrap().count(), 1);
}

#[test]
fn ending_while_the_standard_streams_are_locked_does_not_hang() {
    let run = subject!(|| {
        let _locks = (std::io::stdout().lock(), std::io::stderr().lock());
        let _session = tickscope::init();
        leaves(1);
    })
    .outputs("table,table-json:-")
    .run();
    assert_eq!(Table::parse(&run.stdout()).counts(["leaf"]), [1]);
}

#[test]
#[cfg(target_os = "linux")]
fn exec_keeps_what_the_first_program_recorded() {
    let subject = profiled!(|| {
        leaves(1);
        if env::var_os("IS_SECOND").is_none() {
            let mut again = tickscope_e2e::command(env::current_exe().unwrap());
            panic!(
                "{}",
                std::os::unix::process::CommandExt::exec(
                    again.args(env::args().skip(1)).env("IS_SECOND", "1")
                )
            );
        }
    });
    let run = subject.run();
    assert_eq!(
        [run.table(), run.table_of(&format!("run.{}.ticks", run.pid()))]
            .map(|table| table.counts(["leaf"])),
        [[1]; 2]
    );
    let recorded =
        subject.start_under(&["tickscope", "record", "-o", "run.ticks", "--"]).succeeded();
    assert_eq!(recorded.table().counts(["leaf"]), [2]);
}
