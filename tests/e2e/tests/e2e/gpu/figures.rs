//! Figures that can be worked out on paper.

use serde_json::{Value, json};
use tickscope_e2e::subject;

use super::machine::Machine;
use super::{findings, list, micros, report};

const ALL_REDUCE: &str = "ncclDevKernel_AllReduce_Sum_f32";
const USAGE: [&str; 7] = ["span", "busy", "idle", "compute", "communication", "memory", "overlap"];

/// Two steps of 27,046 µs. Each loads for 20 ms, computes for 5, reduces for 3, and copies for 1.
fn training() -> Machine {
    let mut machine = Machine::default();
    for number in [7, 8] {
        machine.step(number, |machine| {
            machine.compute("load", 20_000);
            machine.scope("linear", |machine| {
                machine.scope("mm", |machine| machine.launch("gemm", 7, 3000))
            });
            machine.order(9, 7);
            machine.scope("reduce", |machine| machine.launch(ALL_REDUCE, 9, 3000));
            machine.scope("compiled", |machine| machine.launch_graph("fused", 7, &[1500, 500]));
            machine.order(7, 9);
            machine.scope("item", |machine| machine.copy_to_pageable(7, 1000));
        });
    }
    machine
}

#[test]
fn time_is_divided_by_kind_by_cause_by_launcher_and_by_step() {
    let run = subject!(|| ()).run();
    training().save(&run, "trace.json", 3);
    let whole = report(&run, &["trace.json"]);
    let device = &whole["devices"][0];
    assert!(
        device["device"] == 1
            && device["rank"] == 3
            && device["hardware"] == "Simulated, 4 multiprocessors"
    );
    // The second step's first kernel starts 10 + 20,000 + 10 + 2 after the copy ends; four gaps are latency.
    assert_eq!(micros(device, USAGE), [34_030, 14_000, 20_030, 10_000, 6000, 2000, 4000]);
    assert_eq!(micros(&device["idle_causes"], ["host", "latency", "wait"]), [20_022, 8, 0]);
    let (stream, gap) = (&device["streams"][0], &device["longest_gaps"][0]);
    // The copy waits for the other stream.
    assert_eq!(micros(&stream["idle_causes"], ["host", "latency", "wait"]), [20_022, 8, 2000]);
    assert!(
        stream["stream"] == 7 && stream["count"] == 8 && stream["max_queue_depth"] == 3,
        "{stream}"
    );
    assert_eq!(micros(&device["streams"][1], ["communication", "overlap"]), [6000, 4000]);
    assert!(
        gap["host"] == "load" && gap["next_launcher"] == "mm" && gap["cause"] == "host",
        "{gap}"
    );

    let launchers = list(&whole, "launchers")
        .iter()
        .map(|it| json!([it["name"], micros(it, ["gpu"])[0], it["launches"], it["count"]]));
    let expected = json!([
        ["mm", 6000, 2, 2],
        ["reduce", 6000, 2, 2],
        ["compiled", 4000, 2, 4],
        ["item", 2000, 2, 2]
    ]);
    assert_eq!(Value::from_iter(launchers), expected);
    let calls =
        list(&whole, "launch_calls").iter().find(|it| it["name"] == "cudaLaunchKernel").unwrap();
    assert_eq!(
        (micros(calls, ["delay_p50", "delay_max"]), &calls["delayed"]),
        ([2, 2974], &json!(2))
    );
    let (wait, copy) = (&whole["host_waits"][0], &whole["pageable_copies"][0]);
    assert!(
        wait["name"] == "cudaMemcpyAsync" && wait["inside"] == "item" && wait["calls"] == 2,
        "{wait}"
    );
    assert_eq!(
        (micros(wait, ["call", "waited"]), &copy["bytes"]),
        ([13_912, 13_892], &json!(2000))
    );

    let steps = Vec::from_iter(
        list(&whole, "steps").iter().map(|it| micros(&it["devices"][0], ["idle", "compute"])),
    );
    assert_eq!(steps, [[4, 5000], [20_026, 5000]]);
    assert_eq!(
        report(&run, &["trace.json", "--step", "8"])["devices"],
        whole["steps"][1]["devices"]
    );
    assert_eq!(
        micros(&report(&run, &["trace.json", "--from", "30ms"])["devices"][0], ["span", "compute"]),
        [7004, 5000]
    );
    assert_eq!(
        findings(&run, &["trace.json"])[..3],
        ["gpu_idle cpu_op/load", "communication ", "pageable_copy cpu_op/item"]
    );

    for file in ["copy.ticks", "copy.json"] {
        run.cli(&["export", "trace.json", "-o", file]);
        assert_eq!(report(&run, &[file]), whole, "{file}");
    }
}

#[test]
fn work_is_under_its_launcher_in_the_tree_and_takes_none_of_its_self_time() {
    let run = subject!(|| ()).run();
    let mut machine = training();
    machine.orphan("stray", 7, 50);
    machine.save(&run, "trace.json", 0);
    let stacks = run.cli(&["export", "trace.json", "-o", "folded:-"]).stdout();
    for line in [
        "ProfilerStep;linear;mm;gemm 6000000",
        "ProfilerStep;linear;mm;cudaLaunchKernel 20000",
        "stray 50000",
    ] {
        assert!(stacks.lines().any(|found| found == line), "{line} in {stacks}");
    }
    assert_eq!(stacks.matches("gemm").count(), 1);
    let words = |arguments: &[&str], name: &str| {
        let text = run.cli(&[&["table", "trace.json"], arguments].concat()).stdout();
        text.lines()
            .find(|line| line.ends_with(name))
            .unwrap()
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(words(&["--callers", "fused"], "compiled"), "4 4.00ms 100.0% 4.00ms compiled");
    assert_eq!(words(&["--callers", "mm"], "linear"), "2 20.0µs 100.0% 6.00ms linear");
    assert_eq!(words(&["--callees", "mm"], "gemm"), "2 - - 6.00ms gemm");
    assert!(words(&["--tree"], "ProfilerStep").ends_with(" 18.0ms ProfilerStep"));
    assert_eq!(list(&report(&run, &["trace.json"]), "launchers").last().unwrap()["name"], "(none)");
}

#[test]
fn a_host_that_launches_too_slowly_has_runs_of_short_kernels() {
    let run = subject!(|| ()).run();
    let mut machine = Machine::default();
    machine.scope("optimiser", |machine| {
        (0..500).for_each(|_| machine.scope("add", |it| it.launch("tiny", 7, 3)))
    });
    machine.launch("long", 7, 100);
    machine.save(&run, "trace.json", 0);
    let report = report(&run, &["trace.json"]);
    let short = &report["short_runs"][0];
    assert!(
        short["count"] == 500
            && short["inside"] == "optimiser"
            && report["launch_calls"][0]["short"] == 500
    );
    assert_eq!(micros(short, ["gpu", "call"]), [1500, 5000]);
    assert!(
        run.cli(&["why", "trace.json"])
            .stdout()
            .contains("500 of 501 launches took longer than their work")
    );
}

#[test]
fn the_rank_that_comes_last_is_named_whatever_the_clocks_say() {
    let run = subject!(|| ()).run();
    for (rank, compute, clock) in [(0, 10_000, 0), (1, 30_000, 5_000_000), (2, 12_000, 700)] {
        let mut machine = Machine::default();
        machine.now = clock;
        for number in 0..3 {
            machine.step(number, |machine| {
                machine.launch("gemm", 7, compute);
                machine.launch(ALL_REDUCE, 7, 31_000 - compute);
                machine.wait_for_all();
            });
        }
        machine.save(&run, &format!("{rank}.json"), rank);
    }
    let files = ["2.json", "0.json", "1.json"];
    let all = report(&run, &files);
    assert_eq!(
        Value::from_iter(list(&all, "devices").iter().map(|it| it["rank"].clone())),
        json!([0, 1, 2])
    );
    assert!(
        all["straggler"]["rank"] == 1
            && all["steps"][2]["straggler"]["rank"] == 1
            && all["critical_path"]["rank"] == 1
    );
    let waits = list(&all["collectives"], "devices")
        .iter()
        .map(|it| micros(it, ["others_waited", "waited"]));
    assert_eq!(Vec::from_iter(waits), [[0, 60_000], [114_000, 0], [0, 54_000]]);
    assert!(findings(&run, &files).contains(&"straggler ".to_owned()));
    assert!(
        run.cli(&[&["gpu"], &files[..]].concat())
            .stdout()
            .contains("The others wait for rank 1 GPU 1: it came last to 3 of 3")
    );
    assert!(report(&run, &["0.json"])["straggler"].is_null());
}

#[test]
fn no_gpu_work_is_one_line_and_names_stay_text() {
    let run = tickscope_e2e::profiled!(|| crate::leaves(3)).outputs("run.ticks,gpu").run();
    run.said("The recording has no GPU work.");
    assert_eq!(run.cli(&["gpu", "run.ticks"]).stdout(), "The recording has no GPU work.\n");
    assert_eq!(report(&run, &["run.ticks"])["devices"], json!([]));

    let (name, mut machine) = ("<b>|x\u{1b}[2J", Machine::default());
    machine.scope(name, |machine| (0..2).for_each(|_| machine.launch(name, 7, 5)));
    machine.save(&run, "trace.json", 0);
    run.cli(&["export", "trace.json", "-o", "gpu:gpu.txt,gpu-md:gpu.md,report.html,path.svg"]);
    assert!(run.read("gpu.txt").contains("<b>|x") && !run.read("gpu.txt").contains('\u{1b}'));
    assert!(
        run.read("gpu.md").contains(r"&lt;b&gt;\|x")
            && run.read("report.html").contains("GPU time by launcher")
    );
    assert!(
        ["gpu.md", "report.html", "path.svg"].iter().all(|file| !run.read(file).contains("<b>|x"))
    );
    assert_eq!(report(&run, &["trace.json"])["launchers"][0]["name"], name);
}
