//! `run`, with scripts that behave as firmware does, well and badly.

use std::fs;
use std::process::Stdio;

use mcu_runner::{Runner, Settings, Value, target};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;
use tickscope_e2e::{Trace, eventually};

use crate::{Ran, command, metrics, runner};

const WHOLE: &str = "echo Program start.; echo '# Total Cycles: 10'; echo Program finish.;";

fn run(script: &str, more: &[&str]) -> Ran {
    let arguments = ["run", "input", "-o", "out", "-t", "command", "--command", "sh {elf} {args}"];
    runner(script, &[&arguments, more].concat())
}

/// Waits until the process whose id is in `text` has ended.
fn assert_ends(text: &str) {
    let stat = format!("/proc/{}/stat", text.trim().parse::<u32>().unwrap());
    eventually("its end", || {
        fs::read_to_string(&stat).map_or(true, |stat| stat.contains(") Z ")).then_some(())
    });
}

#[test]
fn repeats_have_their_own_folders_and_only_the_run_phase_is_divided() {
    let script = r##"
        [ -e seen ] && exit 9; touch seen; n=$(cat number)
        echo Program start.; echo "$@" >&2
        echo "# Setup Cycles: 8"; echo "# Run Cycles: $((400 + n * n * 100))"; echo "# Score: $n"
        echo Program finish."##;
    let before =
        ["--before", "echo $LAUNCH > number", "--after", "wc -l < run_metrics.csv > lines"];
    let ran = run(
        script,
        &[&before[..], &["--repeat", "2", "--num-runs", "4", "--total", "--", "a b"]].concat(),
    )
    .passed();
    let found = metrics(&ran.read("out/run_metrics.csv"));
    let names = [
        "Min Run Cycles",
        "Average Run Cycles",
        "Max Run Cycles",
        "Total Run Cycles",
        "Average Setup Cycles",
        "_Score_",
    ];
    assert_eq!(names.map(|name| &found[name]), ["125", "162.5", "200", "800", "8", "2"]);
    assert!(
        found.contains_key("Max End-to-End Runtime [s]")
            && found.contains_key("_Run Stage Time [s]_")
    );
    assert!(ran.read("out/command_out.log").starts_with("Program start.\na b\n"));
    assert_eq!([ran.read("out/number"), ran.read("out/lines")], ["2\n", "2\n"]);
    assert_eq!(
        Trace::open(&ran.folder.path().join("out/trace.json")).events("X", "launch").len(),
        3
    );
}

#[test]
fn every_file_of_the_firmware_is_kept() {
    let script =
        format!("{WHOLE} mkdir -p a/b; echo deep > a/b/c; echo mine > trace.json; ln -s . d");
    let ran = run(&script, &[]).passed();
    assert_eq!([ran.read("out/a/b/c"), ran.read("out/firmware-trace.json")], ["deep\n", "mine\n"]);
    assert!(ran.stderr.contains("trace.json is kept as firmware-trace.json") && !ran.has("out/d"));
}

#[test]
fn an_earlier_run_with_other_targets_leaves_no_results_beside_this_one_s() {
    let ran = run(WHOLE, &[]).passed();
    let again = |targets| {
        let arguments = ["run", "input", "-o", "out", "--command", "sh {elf}", "-t", targets];
        assert!(command(ran.folder.path(), &arguments).output().unwrap().status.success());
        ["out/run_metrics.csv", "out/command_out.log", "out/comparison.csv"]
            .map(|name| ran.has(name))
    };
    assert_eq!(again("command,command:fclk=1e6"), [false, false, true]);
    assert_eq!(again("command"), [true, true, false]);
}

#[test]
fn no_aggregate_keeps_the_measurements() {
    let found = metrics(
        &run(WHOLE, &["--repeat", "2", "--aggregate", "none", "--total"])
            .passed()
            .read("out/run_metrics.csv"),
    );
    assert_eq!(found["Total Cycles"], "10");
    assert!(!found.contains_key("Total Total Cycles"));
}

#[test]
fn the_exit_line_overrides_the_process_status() {
    run(&format!("{WHOLE} echo MLONMCU EXIT: 0; exit 3"), &[]).passed();
    run(&format!("{WHOLE} echo MLONMCU EXIT: 17"), &[]).failed(17, "an invalid size");
    run(&format!("{WHOLE} exit 3"), &[]).failed(3, "exited with code 3");
    let mismatch = format!("{WHOLE} echo MLONMCU EXIT: 18");
    for ran in [
        run(&mismatch, &[]).failed(18, "not the expected"),
        run(&mismatch, &["-c", "fail_on_error=false"]).passed(),
    ] {
        assert_eq!(metrics(&ran.read("out/run_metrics.csv"))["Validation"], "False");
    }
}

#[test]
fn a_failure_is_named_and_keeps_its_log() {
    for (script, cause) in [
        (
            "echo Program start.; echo EXCEPTION: bad at 00000004; echo MLONMCU EXIT: -1",
            "trapped: bad at 00000004",
        ),
        ("echo Program start.; echo MLONMCU EXIT: 0", "`Program finish.` is missing"),
        ("echo Program start.; echo no such board; exit 1", "it last printed: no such board"),
        ("echo Program start.; kill -9 $$", "SIGKILL"),
        ("echo Program start.; yes", "more than 64 MiB"),
    ] {
        let ran = run(script, &[]).failed(1, cause);
        assert!(ran.read("out/command_out.log").starts_with("Program start.\n"));
        assert!(!ran.has("out/run_metrics.csv") && ran.has("out/trace.json"));
    }
    run(WHOLE, &["--before", "exit 4"]).failed(1, "the callback `exit 4`");
}

#[test]
fn a_timeout_ends_all_that_the_simulator_started() {
    let ran = run("sleep 600 & echo $!; wait", &["--timeout", "2"]).failed(1, "timed out");
    assert_ends(&ran.read("out/command_out.log"));
}

#[test]
fn a_probe_that_stays_after_the_exit_line_has_passed() {
    let ran =
        run(&format!("{WHOLE} echo MLONMCU EXIT: 0; sleep 600"), &["--print-outputs"]).passed();
    assert!(ran.stderr.contains("# Total Cycles: 10\n"));
}

#[test]
fn output_is_live_and_a_signal_ends_the_simulator() {
    let folder = TempDir::new().unwrap();
    let path = |name| folder.path().join(name);
    fs::write(path("input"), "echo $$; sleep 600").unwrap();
    let mut runner = command(
        folder.path(),
        &["run", "input", "-o", "out", "-t", "command", "--command", "sh {elf}", "--print-outputs"],
    );
    let mut child = runner
        .stdout(Stdio::null())
        .stderr(fs::File::create(path("live")).unwrap())
        .spawn()
        .unwrap();
    let pid = eventually("output", || {
        fs::read_to_string(path("live")).ok().filter(|text| text.ends_with('\n'))
    });
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(1));
    assert_eq!(fs::read_to_string(path("out/command_out.log")).unwrap(), pid);
    assert_ends(&pid);
}

#[test]
fn several_targets_give_one_table_even_if_one_fails() {
    let targets =
        ["-t", "host:fclk=10,host:fclk=20,qemu-riscv32", "-c", "qemu-riscv32.qemu=./none"];
    let ran = runner(
        format!("#!/bin/sh\n{WHOLE}"),
        &[&["run", "input", "-o", "out"], &targets[..]].concat(),
    )
    .failed(1, "not found");
    let lines: Vec<Vec<_>> =
        ran.stdout.lines().map(|line| line.split_whitespace().collect()).collect();
    assert_eq!(lines[1], ["Result", "passed", "passed", "failed"]);
    assert_eq!(lines[3], ["Total", "Runtime", "[s]", "1.0", "0.5", "-"]);
    assert_eq!(ran.read("out/comparison.csv").lines().count(), 4);
    assert!(ran.has("out/host-20/host_out.log"));
}

#[test]
fn callbacks_may_change_arguments_codes_and_metrics() {
    let script = tempfile::NamedTempFile::new().unwrap();
    fs::write(&script, format!("{WHOLE} echo MLONMCU EXIT: $1")).unwrap();
    let mut settings = Settings::default();
    settings.set("command", "sh {elf} {args}");
    let target = target::find("command").unwrap().create(&mut settings).unwrap();
    let mut runner = Runner::new(target.as_ref(), &settings).unwrap();
    runner.before(|launch| {
        launch.arguments.push("5".into());
        Ok(())
    });
    runner.remap_exit(|code| code - 5);
    runner.after(|run| {
        run.metrics.set("Log bytes", Value::Integer(run.log.len() as i128));
        Ok(())
    });
    let run = runner.run(script.path(), &[]);
    assert_eq!(
        (run.error.is_none(), run.metrics.get("Log bytes")),
        (true, Some(Value::Integer(66)))
    );
}

#[test]
fn a_target_s_environment_reaches_what_it_launches() {
    let script = format!("{WHOLE} echo \"[$FIRST][$SECOND]\"");
    let ran = run(&script, &["--config", "command.env=FIRST=a=1 SECOND='x y'"]).passed();
    assert!(ran.read("out/command_out.log").contains("[a=1][x y]"));
    run(&script, &["--config", "env=FIRST"]).failed(2, "FIRST");
}

#[test]
fn a_profiled_build_adds_its_cost_and_changes_no_headline() {
    let (folder, slower) = (TempDir::new().unwrap(), WHOLE.replace("10", "14"));
    let profiled = folder.path().join("profiled");
    let with = |script: &str| {
        fs::write(&profiled, script).unwrap();
        run(WHOLE, &["--profiled", profiled.to_str().unwrap()])
    };
    let ran = with(&slower).passed();
    let found = metrics(&ran.read("out/run_metrics.csv"));
    assert_eq!([&found["Total Cycles"], &found["Profiler Cycles"]], ["10", "4"]);
    assert!(
        ran.read("out/profiled_out.log").contains("14")
            && ran.read("out/command_out.log").contains("10")
    );
    let ran = with("echo Program start.").failed(1, "the build with the profiler failed");
    assert_eq!(metrics(&ran.read("out/run_metrics.csv"))["Total Cycles"], "10");
}
