//! The critical path, and what-ifs against a second run of the simulation.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::Value;
use tickscope_e2e::subject;

use super::machine::Machine;
use super::{list, micros, report};

const PARTS: [&str; 6] = ["host", "compute", "communication", "memory", "latency", "unexplained"];

#[test]
fn the_path_crosses_streams_and_threads_and_a_what_if_stops_at_the_next_longest() {
    let run = subject!(|| ()).run();
    for records_waits in [false, true] {
        let mut machine = Machine::default();
        machine.records_waits = records_waits;
        machine.step(4, |machine| {
            machine.scope("forward", |machine| machine.launch("gemm", 7, 8000));
            machine.launch("side", 8, 5000);
            machine.order(8, 7);
            machine.launch("ncclKernel_AllReduce", 8, 1000);
            machine.wait_for(8);
            machine.scope("backward", |machine| {
                machine.thread = 1;
                machine.now += 20;
                machine.scope("gradient", |machine| {
                    machine.now += 3000;
                    machine.launch("tail", 7, 10);
                });
                machine.now += 30;
                machine.thread = 0;
            });
        });
        machine.save(&run, "trace.json", 0);
        let path = &report(&run, &["trace.json"])["critical_path"];
        assert_eq!(
            (micros(path, ["critical_path"]), micros(path, PARTS)),
            ([12_084], [3080, 8000, 1000, 0, 4, 0])
        );

        // `side` is ready at 5,022, so a faster `gemm` gains only 2,990.
        for (change, expected) in [
            ("gemm=4", 9094),
            ("forward=4", 9086),
            ("gradient=2", 10_579),
            ("side=9", 12_084),
            ("communication=0.5", 13_084),
            ("nccl=2", 11_584),
        ] {
            let graph = run.graph(&["trace.json", "--what-if", change]);
            assert_eq!(micros(&graph.0["what_if"], ["critical_path"]), [expected], "{change}");
        }
    }
    let graph = run.graph(&["trace.json"]);
    assert!(
        graph.names().contains(&"gemm")
            && graph.names().contains(&"gradient")
            && !graph.names().contains(&"side")
    );
    assert!(graph.0["call_graph"]["nodes"].is_array());
    assert!(
        run.cli(&["dag", "trace.json", "--what-if", "gemm=4"])
            .stdout()
            .contains("critical path 9.09ms (-24.7%)")
    );
    for (arguments, cause) in [
        (["--what-if", "conv=2"], "no kernel, operator or scope has \"conv\""),
        (["--frame", "0"], "the first is 4"),
    ] {
        let mut refused = run.cli_with(&[&["gpu", "trace.json"], &arguments[..]].concat(), &[]);
        assert!(
            refused.status().code() == Some(2) && refused.stderr().contains(cause),
            "{}",
            refused.stderr()
        );
    }
}

#[test]
fn the_steps_of_a_host_that_runs_ahead_take_as_long_as_their_work() {
    let run = subject!(|| ()).run();
    let mut machine = Machine::default();
    (0..4).for_each(|number| machine.step(number, |machine| machine.launch("gemm", 7, 9998)));
    machine.save(&run, "trace.json", 0);
    let report = report(&run, &["trace.json", "--what-if", "gemm=2"]);
    let lengths = list(&report, "steps")
        .iter()
        .map(|step| micros(&step["critical_paths"][0], ["critical_path"])[0]);
    assert_eq!(Vec::from_iter(lengths), [10_010, 10_000, 10_000, 10_000]);
    assert_eq!(
        micros(&report["critical_path"]["what_if"], ["critical_path", "all_steps"]),
        [5001, 20_014]
    );
    assert_eq!(super::findings(&run, &["trace.json"]), ["gpu_bound cpu_op/ProfilerStep"]);
}

#[derive(Clone, Debug)]
enum Action {
    Compute(u64),
    Launch { is_faster: bool, stream: u64, duration: u64 },
    Order(u64, u64),
    WaitFor(u64),
    WaitForAll,
    Copy(u64),
}

/// The kernel `faster` runs `factor` times as fast.
fn play(actions: &[Action], factor: u64) -> Machine {
    let mut machine = Machine::default();
    machine.records_waits = true;
    machine.launch("faster", 0, 4 / factor);
    for action in actions {
        match *action {
            Action::Compute(duration) => machine.compute("think", duration),
            Action::Launch { is_faster: true, stream, duration } => {
                machine.launch("faster", stream, 4 * duration / factor)
            }
            Action::Launch { stream, duration, .. } => machine.launch("same", stream, duration),
            Action::Order(stream, other) => {
                machine.order(stream, other);
                machine.launch("same", stream, 1);
            }
            Action::WaitFor(stream) => machine.wait_for(stream),
            Action::WaitForAll => machine.wait_for_all(),
            Action::Copy(stream) => machine.copy_to_pageable(stream, 40),
        }
    }
    machine.wait_for_all();
    machine
}

#[test]
fn a_what_if_is_what_the_changed_program_takes() {
    let run = subject!(|| ()).run();
    let stream = || 0..3_u64;
    let launch = (any::<bool>(), stream(), 1..500_u64);
    let action = prop_oneof![
        2 => (1..300_u64).prop_map(Action::Compute),
        8 => launch.prop_map(|(is_faster, stream, duration)| Action::Launch { is_faster, stream, duration }),
        2 => (stream(), stream()).prop_map(|(stream, other)| Action::Order(stream, other)),
        1 => stream().prop_map(Action::WaitFor),
        1 => stream().prop_map(Action::Copy),
        1 => Just(Action::WaitForAll),
    ];
    let config = Config {
        cases: 100,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    let check = |actions: Vec<Action>| {
        let machine = play(&actions, 1);
        machine.save(&run, "trace.json", 0);
        let report: Value = report(&run, &["trace.json", "--what-if", "faster=4"]);
        let path = &report["critical_path"];
        prop_assert_eq!(micros(path, ["critical_path", "unexplained"]), [machine.now, 0]);
        prop_assert_eq!(micros(path, PARTS).iter().sum::<u64>(), machine.now);
        prop_assert_eq!(micros(&path["what_if"], ["critical_path"]), [play(&actions, 4).now]);
        Ok(())
    };
    TestRunner::new(config).run(&prop::collection::vec(action, 1..40), check).unwrap();
}
