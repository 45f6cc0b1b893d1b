//! Reads handwritten digits, checks every score, and prints MLonMCU's protocol.

#![cfg_attr(target_os = "none", no_std, no_main)]

mod kernels;
mod model;
mod network;

use core::hint::black_box;

use board::{METRICS, println};
use kernels::Sample;
use network::Network;
use tickscope::{counter, frame, marker, profile};

tickscope::firmware::install!(clock = board::Clock, buffer = 1024);
board::entry!(run);

/// MLonMCU's exit code for outputs that are not the expected ones.
const MISMATCH: i32 = 18;

/// How often the `Run` phase invokes the network. It is set when the firmware is built.
const NUM_RUNS: usize = match option_env!("NUM_RUNS") {
    None => 1,
    Some(text) => match usize::from_str_radix(text, 10) {
        Ok(count) => count,
        Err(_) => panic!("NUM_RUNS must be a number"),
    },
};

/// What the machine counted during some work.
#[derive(Default)]
struct Phase([u64; METRICS.len()]);

impl Phase {
    fn measure<R>(&mut self, work: impl FnOnce() -> R) -> R {
        let before = board::counters();
        let result = work();
        for ((sum, after), before) in self.0.iter_mut().zip(board::counters()).zip(before) {
            *sum += after - before;
        }
        result
    }
}

fn invoke(network: &mut Network, sample: &Sample) -> [i8; 10] {
    frame!("inference");
    black_box(network.infer(black_box(&sample.image)))
}

/// Whether every sample gets exactly the scores that the training script worked out.
#[profile]
fn check(network: &mut Network) -> bool {
    let mut all_match = true;
    for (number, sample) in model::SAMPLES.iter().enumerate() {
        let scores = invoke(network, sample);
        counter!("best score", scores.into_iter().fold(i8::MIN, i8::max));
        if scores != sample.scores {
            marker!("mismatch");
            println!("Sample {number} has the wrong scores");
            all_match = false;
        }
        board::drain();
    }
    all_match
}

fn run() -> i32 {
    println!("Program start.");
    let [mut setup, mut runs, mut checks, mut deinit] = [(); 4].map(|()| Phase::default());
    let mut network = setup.measure(Network::new);
    for sample in model::SAMPLES.iter().cycle().take(NUM_RUNS) {
        runs.measure(|| invoke(&mut network, sample));
        board::drain();
    }
    let all_match = checks.measure(|| check(&mut network));
    deinit.measure(|| _ = black_box(network));
    // The self-check invokes the network ten times more, and is no part of the workload.
    let total = Phase(core::array::from_fn(|at| setup.0[at] + runs.0[at] + deinit.0[at]));
    for (phase, counts) in
        [("Setup", setup), ("Run", runs), ("Deinit", deinit), ("Total", total), ("Check", checks)]
    {
        for (metric, count) in METRICS.iter().zip(counts.0) {
            println!("# {phase} {metric}: {count}");
        }
    }
    println!("Program finish.");
    if all_match { 0 } else { MISMATCH }
}
