//! Functions below scopes.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::{env, fs};

use serde_json::Value;
use tickscope::{profile, scope};
use tickscope_e2e::{Table, case, subject};

use super::{assert_has, finding, spin, start, why, with_each_source};

#[inline(never)]
fn unmarked_inner() {
    spin(60);
}

#[inline(never)]
fn unmarked_outer() {
    unmarked_inner();
    std::hint::black_box(());
}

#[inline(never)]
fn unmarked_other() {
    spin(15);
}

#[profile]
#[inline(never)]
fn first() {
    unmarked_outer();
}

fn workload() {
    for _ in 0..4 {
        first();
        scope!("second");
        unmarked_other();
    }
}

/// The function that a row ran most, or the one that this was inlined into.
fn hottest<'a>(table: &'a Table, row: &str) -> &'a Value {
    let function = &table.row(row).0["functions"][0];
    function.get("inlined_into").unwrap_or(&function["name"])
}

#[test]
fn each_sample_goes_to_the_scope_that_was_open() {
    let subject = subject!(|| {
        let _session = start();
        workload();
    });
    for subject in with_each_source(&subject) {
        let run = subject.run();
        let table = run.table();
        assert_has(hottest(&table, "first"), "unmarked_inner");
        assert_has(hottest(&table, "second"), "unmarked_other");
        assert!(!table.row("first").0["functions"].to_string().contains("unmarked_other"));
        let (stacks, module) = (run.stacks(), module_path!());
        let chain = format!("first;{module}::unmarked_outer;{module}::unmarked_inner");
        assert!(stacks.iter().any(|stack| stack.contains(&chain)), "{stacks:#?}");
        assert!(run.cli(&["table", "run.ticks", "--tree"]).stdout().contains("unmarked_outer"));
        let list = |side, name| run.cli(&["table", "run.ticks", side, name]).stdout().to_owned();
        for (listing, neighbour, stranger) in [
            (list("--callees", "first"), "unmarked_outer (in self)", "unmarked_inner"),
            (list("--callees", "unmarked_outer"), "unmarked_inner", "unmarked_other"),
            (list("--callers", "unmarked_inner"), "unmarked_outer", "first"),
            (list("--callers", "unmarked_outer"), "first", "second"),
        ] {
            assert!(listing.contains(neighbour) && !listing.contains(stranger), "{listing}");
        }
        assert_eq!(
            fs::metadata(run.path("run.ticks")).unwrap().permissions().mode() & 0o777,
            0o600
        );
        run.said("only you may read it");
    }
}

#[test]
fn a_capture_holds_none_of_the_data_on_a_stack() {
    const SECRET: [u8; 8] = *b"p4ssw0rd";
    let subject = subject!(|| {
        let _session = start();
        let secret = std::hint::black_box([SECRET; 100]);
        workload();
        std::hint::black_box(&secret);
    });
    for subject in with_each_source(&subject) {
        let run = subject.run();
        assert!(run.table().row("first").0["functions"].is_array());
        assert!(!fs::read(run.path("run.ticks")).unwrap().windows(8).any(|bytes| bytes == SECRET));
    }
}

#[test]
#[ignore = "needs binutils' strip"]
fn a_stripped_program_gets_its_names_later_by_build_id() {
    let run = subject!(|| {
        if case() == "stripped" {
            let _session = start();
            return workload();
        }
        let mut strip = Command::new("strip");
        assert!(
            strip
                .args(["-o", "stripped"])
                .arg(env::current_exe().unwrap())
                .status()
                .unwrap()
                .success()
        );
        let mut copy = Command::new("./stripped");
        assert!(
            copy.args(env::args().skip(1)).env("E2E_CASE", "stripped").status().unwrap().success()
        );
        fs::create_dir("symbols").unwrap();
        std::os::unix::fs::symlink(env::current_exe().unwrap(), "symbols/any name").unwrap();
        fs::copy("/bin/sh", "symbols/stripped").unwrap();
    })
    .env("TICKSCOPE_CAUSES", "on")
    .run();
    assert_eq!(hottest(&run.table(), "first"), "(in stripped)");
    assert!(why(&run, &["run.ticks"])["notes"].to_string().contains("is stripped"));
    // As on another machine.
    fs::remove_file(run.path("stripped")).unwrap();
    let table = Table::parse(
        &run.cli(&["table", "run.ticks", "--format", "json", "--symbols", "symbols"]).stdout(),
    );
    assert_has(hottest(&table, "first"), "unmarked_inner");
    assert_has(
        &finding(&why(&run, &["run.ticks", "--symbols", "symbols"]), "hot_function")["row"],
        "first",
    );
}
