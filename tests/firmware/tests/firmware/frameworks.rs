//! Firmware of Embassy, RTIC and defmt in QEMU, against a hardware timer. `--nocapture` prints the figures.

use std::fs;

use tempfile::TempDir;
use tickscope_e2e::{Table, Trace};
use tickscope_firmware_tests::{M4, Ran, TWO_CORES};

use crate::{load_of, notes, printed, table, tickscope};

fn run(program: &str, argument: &str) -> (Ran, Table) {
    let ran = M4.run_elf(M4.build_framework(program, "one-core"), argument);
    let table = table(&ran.stream, &ran.elf);
    (ran, table)
}

fn assert_loads_agree_with_the_timer(ran: &Ran, table: &Table, names: &[&str]) {
    for name in names {
        let timed = 100.0 * ran.printed(name) as f64 / ran.printed("all") as f64;
        let reported = 100.0 * load_of(table, name)["share"].as_f64().unwrap();
        println!(
            "{:?}: {name}: {reported:.1}%, and {timed:.1}% by the timer",
            ran.elf.file_name().unwrap()
        );
        assert!(timed > 1.0 && (reported - timed).abs() <= 2.0, "{name}");
    }
    let shares =
        table.0["load"].as_array().unwrap().iter().map(|line| line["share"].as_f64().unwrap());
    assert!((shares.sum::<f64>() - 1.0).abs() < 1e-3);
    assert_eq!(["dropped", "skipped", "misnested"].map(|key| table.health(key)), [0; 3]);
}

/// The rows that are over a twentieth slower with the argument `slower`.
fn slower_rows(program: &str) -> Vec<String> {
    let (folder, [(before, _), (after, _)]) =
        (TempDir::new().unwrap(), ["", "slower"].map(|it| run(program, it)));
    fs::write(folder.path().join("after"), after.stream).unwrap();
    let output = tickscope(
        folder.path(),
        "diff",
        &before.stream,
        &before.elf,
        &["--against", "after", "--noise=5%"],
    );
    let text = String::from_utf8(output.stdout).unwrap();
    let lines = text.lines().filter(|line| line.starts_with("slower"));
    lines.map(|line| line.rsplit('/').next().unwrap().to_owned()).collect()
}

#[test]
#[ignore = "needs QEMU and the targets of tests/firmware/install"]
fn nested_interrupts_are_named_and_taken_out_of_what_they_interrupt() {
    let (ran, table) = run("nested", "");
    assert_loads_agree_with_the_timer(&ran, &table, &["main", "TIMER0", "TIMER1", "idle"]);
    let (alone, [net, gross]) = (
        ran.printed("work alone"),
        ["cpu_ns", "total_ns"].map(|key| table.row("work").get(key) / 50),
    );
    println!("work: {alone} cycles alone, {net} net and {gross} with interrupts");
    assert!(net.abs_diff(alone) < alone / 50 && gross > alone + alone / 3);
    for (name, period) in [("TIMER0", 20_000), ("TIMER1", 12_001)] {
        assert!(load_of(&table, name)["period_ns"].as_u64().unwrap().abs_diff(period) < 10);
    }
    let slower = slower_rows("nested");
    assert!(slower[0] == "filter" && !slower.contains(&"work".into()), "{slower:?}");
}

#[test]
#[ignore = "needs QEMU and the targets of tests/firmware/install"]
fn every_embassy_task_has_one_row_and_its_load() {
    let (ran, table) = run("embassy", "");
    assert_loads_agree_with_the_timer(
        &ran,
        &table,
        &["TIMER0", "sensor", "control", "jobs::job", "main", "idle"],
    );
    let mut rows = Vec::from_iter(
        table.0["rows"].as_array().unwrap().iter().map(|row| row["name"].as_str().unwrap()),
    );
    rows.sort_unstable();
    assert_eq!(
        rows,
        ["TIMER0", "control", "end", "greeting", "jobs::job", "main", "pid", "sensor"]
    );
    assert_eq!(table.counts(["jobs::job", "greeting"]), [20, 1]);
    assert_eq!(table.row("sensor").get("polls"), table.row("TIMER0").get("count") + 1);
    assert_eq!(load_of(&table, "sensor")["context"], "SWI0");
    // `sensor` runs as soon as its waker's handler returns, and `control` may have to wait for other tasks.
    let [urgent, patient] =
        ["sensor", "control"].map(|name| table.row(name).get("max_wake_delay_ns"));
    assert!((1..1000).contains(&urgent) && patient > 10_000, "{urgent} and {patient}");
    assert_eq!(slower_rows("embassy")[0], "control");
}

#[test]
#[ignore = "needs QEMU and the targets of tests/firmware/install"]
fn rtic_s_tasks_preempt_each_other_and_its_monotonic_keeps_time() {
    let (ran, table) = run("rtic", "");
    assert_loads_agree_with_the_timer(
        &ran,
        &table,
        &["TIMER0", "app::control", "app::report", "idle"],
    );
    assert_eq!(ran.printed("monotonic"), ran.printed("by the timer"));
    assert_eq!(load_of(&table, "TIMER0")["row"], "app::sample");
    for (name, period) in [("app::control", 4_000_000), ("TIMER0", 40_007 * 40)] {
        assert!(
            load_of(&table, name)["period_ns"].as_u64().unwrap().abs_diff(period) < period / 500
        );
    }
    let preempted = ["app::sample", "app::control", "app::report"]
        .map(|name| table.row(name).0["preempted_ns"].as_u64().unwrap_or(0));
    assert!(preempted[0] == 0 && 0 < preempted[1] && preempted[1] < preempted[2], "{preempted:?}");
}

#[test]
#[ignore = "needs QEMU and the targets of tests/firmware/install"]
fn a_full_rtt_channel_beside_defmt_loses_nothing() {
    let (ran, table) = run("rtt", "");
    assert!(ran.printed("times full") >= 10 && ran.printed("log bytes") > 10_000);
    assert_eq!((table.counts(["step", "burst"]), table.health("dropped")), ([2400, 10], 0));
    // In this mode `rtt-target` counts as written the bytes that it then gives up.
    let (_, table) = run("rtt", "skip");
    assert!(table.health("dropped") > 0 && table.row("step").get("max_ns") < 30_000);
}

#[test]
#[ignore = "needs QEMU and the targets of tests/firmware/install"]
fn neither_texts_nor_a_first_drain_hold_an_interrupt_up() {
    let (ran, _) = run("latency", "");
    let [latency, drain] =
        ["latency", "first drain"].map(|name| ran.printed(name) as f64 / M4.cycles_per_instruction);
    println!(
        "an interrupt waits {latency:.0} instructions longer, and the first drain takes {drain:.0}"
    );
    assert!((20.0..200.0).contains(&latency) && drain < 3000.0);
}

#[test]
#[ignore = "needs QEMU and the targets of tests/firmware/install"]
fn a_long_sleep_is_whole_with_a_paired_clock_and_noted_without() {
    let ((_, alone), (_, paired)) = (run("sleep", ""), run("paired", ""));
    assert!(
        alone.row("idle").get("total_ns") < 40_000_000 && notes(&alone).contains("PairedClock")
    );
    assert!(paired.assert_healthy().row("idle").get("total_ns").abs_diff(55_000_000) < 5000);
    assert!(paired.row("short").get("total_ns").abs_diff(alone.row("short").get("total_ns")) < 100);
}

#[test]
#[ignore = "needs QEMU and the targets of tests/firmware/install"]
fn two_cores_share_a_buffer_through_a_critical_section() {
    let ran = TWO_CORES.run_elf(TWO_CORES.build_framework("two_cores", "two-cores"), "");
    let counts = table(&ran.stream, &ran.elf).assert_healthy().counts([
        "on_first",
        "first",
        "on_second",
        "second",
    ]);
    assert_eq!(counts, [2000; 4]);
    let trace = printed("export", &ran.stream, &ran.elf, &["-o", "chrome:-"]);
    let trace = Trace(serde_json::from_str(&trace).unwrap());
    let [first, second] =
        [("first", "the first core's text"), ("second", "and that of the second core")].map(
            |(name, text)| {
                let markers = trace.events("i", name);
                assert!(
                    markers.iter().all(|marker| marker["args"]["text"] == text
                        && marker["tid"] == markers[0]["tid"])
                );
                trace.lane_of(markers[0])
            },
        );
    assert_ne!(first, second);
}

#[test]
#[ignore = "needs QEMU and the targets of tests/firmware/install"]
fn the_starter_runs_as_it_stands() {
    let starter = tickscope_e2e::tools::repository().join("examples/starter");
    for (program, features, late, busy) in
        [("plain", "", "control_step", "TIMER0"), ("embassy", "embassy", "filter", "sensor")]
    {
        let mut cargo = M4.cargo("run");
        cargo.args(["--locked", "--bin", program, "--features", features]);
        // Its programs' names are also those of others.
        let built = starter.join("../firmware/target/starter");
        assert!(
            cargo.env("CARGO_TARGET_DIR", &built).current_dir(&starter).status().unwrap().success()
        );
        let table = table(
            &fs::read(starter.join("run.stream")).unwrap(),
            &built.join(M4.triple).join("release").join(program),
        );
        assert_eq!(["dropped", "skipped"].map(|key| table.health(key)), [0; 2]);
        assert!((3..10).contains(&table.row(late).get("over_budget")), "{:?}", table.row(late).0);
        assert!(
            [busy, "idle"]
                .iter()
                .all(|name| load_of(&table, name)["cpu_ns"].as_u64().unwrap() > 100_000_000)
        );
    }
}
