//! Daemons, plugins, log rotation and other things that a program or its operator may do.

use std::ffi::CString;
use std::fs::{self, File, Permissions};
use std::io::Write;
#[cfg(target_os = "linux")]
use std::os::unix::fs::PermissionsExt;
use std::{env, fmt, thread};

use tickscope::{marker, scope};
use tickscope_e2e::{Run, Table, Trace, case, eventually, profiled, sleep_ms, subject};

use crate::{get_killed, leaves};

const MODES: [&str; 3] = ["timeline", "summary", "flight"];

#[cfg(target_os = "linux")]
fn close_from(lowest: i32) {
    // SAFETY: the program uses none of them again.
    (lowest..1024).for_each(|descriptor| _ = unsafe { libc::close(descriptor) });
}

#[test]
#[cfg(target_os = "linux")]
fn a_daemon_that_closes_our_descriptors_keeps_its_files_and_is_recorded() {
    let subject = subject!(|| {
        let session = tickscope::init();
        leaves(1000);
        close_from(2);
        // Enough of them to take every number that was ours, stderr's included.
        let files: Vec<_> =
            (0..1000).map(|number| File::create(format!("own-{number}")).unwrap()).collect();
        // Open threads make the pool grow.
        let barrier = std::sync::Barrier::new(100);
        thread::scope(|threads| {
            (0..100).for_each(|_| _ = threads.spawn(|| (leaves(1000), barrier.wait())))
        });
        drop(session);
        files.iter().for_each(|mut file| file.write_all(b"mine").unwrap());
    });
    for mode in MODES {
        let subject =
            subject.outputs("run.ticks,table-json:table.json").env("TICKSCOPE_MODE", mode);
        let run = subject
            .env("TICKSCOPE_CONTROL", "on")
            .start_under(&["prlimit", "--nofile=1024:"])
            .succeeded();
        assert!((0..1000).all(|number| run.read(&format!("own-{number}")) == "mine"), "{mode}");
        for table in [run.table(), Table::parse(&run.read("table.json"))] {
            assert_eq!(table.assert_healthy().counts(["leaf"]), [101_000], "{mode}");
        }
    }
}

#[test]
#[cfg(target_os = "linux")]
fn the_control_socket_outlives_its_descriptor() {
    let run = profiled!(|| {
        close_from(3);
        fs::write("ready", "").unwrap();
        sleep_ms(1_000_000);
    })
    .env("TICKSCOPE_CONTROL", "on")
    .start();
    let pid = run.wait_for("ready").pid().to_string();
    for _ in 0..3 {
        eventually("an answer", || {
            run.cli_with(&["ctl", &pid, "status"], &[]).status().success().then_some(())
        });
    }
}

#[test]
#[cfg(target_os = "linux")]
fn after_daemon_it_is_said_once_that_nothing_is_recorded() {
    let subject = profiled!(|| {
        leaves(10);
        // SAFETY: the child only records and writes a file.
        assert_eq!(unsafe { libc::daemon(1, (case() == "keeps stderr").into()) }, 0);
        leaves(10);
        scope!("another site");
        fs::write("done", "").unwrap();
    });
    let run = subject.case("keeps stderr").run();
    run.wait_for("done").said("a forked child is not recorded; call tickscope::init() in it");
    let run = subject.run();
    let table = run.wait_for("done").table();
    assert_eq!((table.counts(["leaf"]), table.health("skipped")), ([10], 1));
    assert!(table.0["health"]["notes"].to_string().contains("forked children"));
}

#[test]
#[cfg(target_os = "linux")]
fn a_thread_that_used_a_plugin_exits_after_it_is_unloaded() {
    let subject = subject!(|| {
        let path = env::current_exe().unwrap().with_file_name("../examples/libplugin.so");
        let [path, name] =
            [path.to_str().unwrap(), &case()].map(|text| CString::new(text).unwrap());
        // SAFETY: the plugin's functions take and give nothing, and are not used after `dlclose`.
        let user = move || unsafe {
            let plugin = libc::dlopen(path.as_ptr(), libc::RTLD_NOW);
            assert!(!plugin.is_null(), "`cargo test` builds {path:?}");
            std::mem::transmute::<*mut libc::c_void, extern "C" fn()>(libc::dlsym(
                plugin,
                name.as_ptr(),
            ))();
            assert_eq!(libc::dlclose(plugin), 0);
            println!(
                "{}",
                libc::dlopen(path.as_ptr(), libc::RTLD_NOW | libc::RTLD_NOLOAD).is_null()
            );
        };
        thread::spawn(user).join().unwrap();
    });
    assert_eq!(subject.case("work").run().table().counts(["in the plugin"]), [1]);
    assert_eq!(subject.case("allocate").run().stdout(), "true\n", "with no session it is unloaded");
}

#[test]
fn a_field_that_panics_is_counted_and_the_program_goes_on() {
    struct Bomb;
    impl fmt::Debug for Bomb {
        fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
            out.write_str("so far ")?;
            panic!("on purpose")
        }
    }
    let run = profiled!(|| {
        crate::layer::install();
        scope!("scope", bomb = ?Bomb, after = 1);
        marker!("marker", bomb = ?Bomb);
        tracing::debug_span!("span", bomb = ?Bomb).in_scope(|| ());
    })
    .run();
    let table = run.table();
    assert_eq!(
        (table.counts(["scope", "marker", "span"]), table.health("cut_fields")),
        ([1; 3], 3)
    );
    assert_eq!(
        run.trace().only("X", "scope")["args"],
        serde_json::json!({"bomb": "so far (panicked)", "after": 1})
    );
}

#[test]
fn emptying_every_visible_file_does_not_kill_the_program() {
    let subject = profiled!(|| {
        leaves(1000);
        tickscope::dump().unwrap();
        for entry in fs::read_dir(".").unwrap().map(Result::unwrap) {
            if !entry.file_name().to_string_lossy().starts_with('.') {
                File::create(entry.path()).unwrap();
            }
        }
        leaves(1_000_000);
    });
    let run = subject.outputs("run.ticks,table-json:table.json").run();
    run.said("cannot write run.ticks: something else has emptied or shortened it");
    assert_eq!(Table::parse(&run.read("table.json")).counts(["leaf"]), [1_001_000]);
    let run = subject.env("TICKSCOPE_MODE", "flight").run();
    assert_eq!(run.table().assert_healthy().counts(["leaf"]), [1_001_000]);
}

#[test]
fn what_is_cut_from_a_capture_before_it_is_read_is_counted_and_the_rest_is_kept() {
    let run = profiled!(|| {
        leaves(10);
        tickscope::dump().unwrap();
        let len = || fs::metadata("run.ticks").unwrap().len();
        let before = len();
        (0..100_000).for_each(|_| drop(tickscope::guard!("cut")));
        eventually("the collector", || (len() > before + 100_000).then_some(()));
        File::create("run.ticks").unwrap();
        leaves(5);
    })
    .outputs("run.ticks,table-json:table.json")
    .env("TICKSCOPE_PERIOD", "off")
    .run();
    let table = Table::parse(&run.read("table.json"));
    assert_eq!(table.counts(["leaf"]), [15]);
    assert!(table.health("unreadable_bytes") > 100_000 && table.health("gaps") == 1);
}

#[test]
fn an_output_that_is_moved_or_deleted_comes_back_whole() {
    let subject = profiled!(|| {
        leaves(10);
        tickscope::dump().unwrap();
        match case().as_str() {
            "deleted" => _ = fs::remove_dir_all("out"),
            "moved" => fs::rename("out", "old").unwrap(),
            _ => {
                for name in ["out/run.ticks", "out/trace.json.gz", "out/table.json"] {
                    fs::rename(name, format!("{name}.1")).unwrap();
                    File::create(name).unwrap();
                }
            }
        }
        leaves(5);
    })
    .outputs("out/run.ticks,out/trace.json.gz,table-json:out/table.json");
    for (mode, how) in
        MODES.into_iter().flat_map(|mode| ["deleted", "moved", "rotated"].map(|how| (mode, how)))
    {
        // Windows may refuse to move or delete a folder that has open files.
        if (mode, how) == ("summary", "rotated") || cfg!(windows) && how != "rotated" {
            continue;
        }
        let run = subject.case(how).env("TICKSCOPE_MODE", mode).run();
        for table in [run.table_of("out/run.ticks"), Table::parse(&run.read("out/table.json"))] {
            assert_eq!(table.assert_healthy().counts(["leaf"]), [15], "{mode}, {how}");
        }
        if mode != "summary" {
            assert_eq!(Trace::open(&run.path("out/trace.json.gz")).events("X", "leaf").len(), 15);
        }
    }
}

#[test]
fn the_last_line_names_only_files_that_are_there() {
    let run = profiled!(|| {
        leaves(1);
        fs::rename("out", "old").unwrap();
        fs::write("out", "a file in place of the folder").unwrap();
    })
    .outputs("kept.txt,out/table.csv")
    .env("TICKSCOPE_PERIOD", "off")
    .run();
    run.said("cannot write out/table.csv: it was moved or deleted");
    assert!(run.said("wrote").contains("wrote kept.txt; kept the capture"));
}

#[test]
#[cfg(target_os = "linux")]
fn warnings_print_when_descriptors_have_run_out() {
    let run = subject!(|| {
        let _all: Vec<_> = std::iter::from_fn(|| File::open("/dev/null").ok()).collect();
        let _session = tickscope::init();
    })
    .start_under(&["prlimit", "--nofile=64"])
    .succeeded();
    run.said("cannot write run.ticks: Too many open files");
}

#[cfg(target_os = "linux")]
fn modes_in(run: &Run, folder: &str) -> Vec<(String, u32)> {
    let mode = |entry: fs::DirEntry| {
        (
            entry.file_name().into_string().unwrap(),
            entry.metadata().unwrap().permissions().mode() & 0o777,
        )
    };
    fs::read_dir(run.path(folder)).unwrap().flatten().map(mode).collect()
}

#[test]
#[cfg(target_os = "linux")]
fn no_file_is_more_readable_than_its_capture_or_than_its_owner_in_a_shared_folder() {
    let subject = subject!(|| {
        // SAFETY: it takes no pointer.
        unsafe { libc::umask(0o022) };
        fs::create_dir_all("out").unwrap();
        match case().as_str() {
            "shared" => fs::set_permissions("out", Permissions::from_mode(0o1777)).unwrap(),
            "usual" | "restart" => {}
            name => {
                File::create(name).unwrap().set_permissions(Permissions::from_mode(0o600)).unwrap()
            }
        }
        let _session = tickscope::init();
        leaves(10);
        tickscope::snapshot().unwrap();
        get_killed();
    })
    .env("TICKSCOPE_MODE", "flight");
    for (case, outputs) in [
        ("out/run.ticks", "out/run.ticks"),
        ("out/table.csv", "out/table.csv"),
        ("shared", "out/run.ticks,out/table.csv"),
    ] {
        let mut run = subject.case(case).outputs(outputs).start();
        run.status();
        run.then_start(&subject.case("restart").outputs(outputs)).status();
        let modes = modes_in(&run, "out");
        assert!(
            modes.len() >= 10 && modes.iter().all(|(_, mode)| *mode == 0o600),
            "{case}: {modes:?}"
        );
    }
    let mut run = subject.case("usual").outputs("out/run.ticks").start();
    run.status();
    assert!(modes_in(&run, "out").contains(&("run.snapshot-1.ticks".to_owned(), 0o644)));
}

#[test]
fn a_setting_that_will_do_nothing_is_named() {
    let subject = subject!(|| {
        let _session = tickscope::try_init().unwrap();
        leaves(1);
    });
    let run = subject.outputs("").env("TICKSCOPE_MODE", "flight").run();
    run.said("TICKSCOPE_MODE=flight records nothing without an output");
    assert_eq!((run.stderr().lines().count(), run.files().len()), (1, 0));
    assert_eq!(subject.outputs("off").env("TICKSCOPE_MODE", "flight").run().stderr(), "");
    subject
        .outputs("")
        .env("TICKSCOPE_OUTPUT", "a.json")
        .run()
        .said("outputs go in TICKSCOPE itself");

    let subject = subject
        .env("TICKSCOPE_MODE", "flight")
        .env("TICKSCOPE_FITLER", "x")
        .env("TICKSCOPE_BUGDET", "1s");
    let run = subject
        .env("TICKSCOPE_FILTER", "e2e,*/leaf,-hyepr")
        .env("TICKSCOPE_BUDGET", "e2e/leaf=1s,leaf=1s")
        .run();
    run.said("TICKSCOPE_FITLER is no setting, and is ignored; did you mean TICKSCOPE_FILTER?");
    run.said("did you mean TICKSCOPE_BUDGET?");
    run.said(r#"TICKSCOPE_FILTER: "-hyepr" matched nothing"#);
    run.said(r#"TICKSCOPE_BUDGET: "leaf" matched nothing"#);
}

#[test]
fn names_past_the_memory_limit_share_a_row_and_every_use_is_counted() {
    let subject = profiled!(|| {
        (0..40_000)
            .for_each(|number| drop(tickscope::Event::new(format!("host {number}")).start()));
    });
    for mode in ["timeline", "summary", "flight"] {
        let run = subject
            .outputs("table-json:t.json")
            .env("TICKSCOPE_MODE", mode)
            .env("TICKSCOPE_MEMORY", "32MB")
            .run();
        let table = tickscope_e2e::Table::parse(&run.read("t.json"));
        let own_rows = table.names().iter().filter(|name| name.starts_with("host ")).count() as u64;
        assert!((2800..35_000).contains(&own_rows), "{mode}: {own_rows}");
        assert_eq!(own_rows + table.health("folded"), 40_000, "{mode}");
    }
}
