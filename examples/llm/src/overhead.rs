//! What recording the whole graph costs. That is far less than one step differs from the next, so it
//! takes about a thousand pairs of steps to tell 0.5% from nothing.

use std::fs;
use std::hint::black_box;
use std::time::Instant;

use anyhow::{Result, ensure};
use candle_core::{DType, Device, Tensor};
use tickscope::{frame, op};

use crate::estimate::Estimate;
use crate::model::{Model, describe};

/// The share of pairs to leave out at each end, where something else held up one of the two steps.
const TRIMMED: f64 = 0.2;

/// Nanoseconds for one operator with two inputs, a name and figures, in a tight loop. It costs
/// more in the model, whose weights push the recorder out of the caches between operators.
fn operator_cost() -> Result<f64> {
    const OPERATORS: u32 = 20_000;
    let (weight, x) = (
        Tensor::zeros((8, 8), DType::F32, &Device::Cpu)?,
        Tensor::zeros((1, 8), DType::F32, &Device::Cpu)?,
    );
    let round = |_| {
        let started = Instant::now();
        for _ in 0..OPERATORS {
            op!(
                "EMPTY",
                name = black_box("gate-12"),
                with = describe,
                inputs = [&weight, &x],
                bytes = 256,
                flops = 128,
                black_box(&x)
            );
        }
        started.elapsed().as_secs_f64() * 1e9 / f64::from(OPERATORS)
    };
    let mut rounds: Vec<_> = (0..9).map(round).collect();
    rounds.sort_by(f64::total_cmp);
    Ok(rounds[rounds.len() / 2])
}

/// The CPU seconds of the profiler's own threads so far, or `None` if the system does not say.
fn background_seconds() -> Option<f64> {
    let mut nanos = 0.0;
    for thread in fs::read_dir("/proc/self/task").ok()? {
        let thread = thread.ok()?.path();
        if fs::read_to_string(thread.join("comm")).is_ok_and(|name| name.starts_with("tickscope")) {
            let times = fs::read_to_string(thread.join("schedstat")).ok()?;
            nanos += times.split_whitespace().next()?.parse::<f64>().ok()?;
        }
    }
    Some(nanos / 1e9)
}

/// Times `pairs` of decode steps, one recorded and one paused, each after the same prompt.
pub fn measure(model: &Model, prompt: &[u32], pairs: u32) -> Result<()> {
    ensure!(
        tickscope::command("status")?.starts_with("running"),
        "--overhead needs a session; set TICKSCOPE=run.ticks"
    );
    tickscope::pause();
    let mut caches = model.empty_caches();
    let token = model.next_token(prompt, 0, &mut caches)?;
    let step = |is_recorded: bool| {
        let mut caches = caches.clone();
        if is_recorded {
            tickscope::resume()
        } else {
            tickscope::pause()
        }
        let started = Instant::now();
        {
            frame!("token");
            model.next_token(&[token], prompt.len(), &mut caches)?;
        }
        anyhow::Ok(started.elapsed().as_secs_f64())
    };
    let (mut differences, mut paused) = (Vec::new(), Vec::new());
    let background_before = background_seconds();
    for pair in 0..pairs {
        // The Thue–Morse order: each goes first as often, and nothing periodic can keep in step with it.
        let is_on_first = pair.count_ones() % 2 == 0;
        let (first, second) = (step(is_on_first)?, step(!is_on_first)?);
        let (on, off) = if is_on_first { (first, second) } else { (second, first) };
        differences.push(on - off);
        paused.push(off);
    }
    let background = background_seconds().zip(background_before).map(|(now, before)| now - before);
    let stats = tickscope::stats();
    let operators =
        stats.rows().iter().filter(|row| row.kind == "op").map(|row| row.count).sum::<u64>()
            / u64::from(pairs);
    tickscope::resume();
    let cost = operator_cost()?;

    let step = Estimate::trimmed_mean(&paused, TRIMMED).value;
    let percent = |seconds: f64| 100.0 * seconds / step;
    println!("a decode step takes {:.1} ms, and has {operators} operators", step * 1e3);
    println!(
        "operators × cost in a tight loop: {operators} × {cost:.0} ns, or {:.2}%",
        percent(operators as f64 * cost / 1e9)
    );
    for (name, trimmed) in [("trimmed mean", TRIMMED), ("mean", 0.0)] {
        let Estimate { value, margin } = Estimate::trimmed_mean(&differences, trimmed);
        let [value, margin] = [value, margin].map(percent);
        println!("on against off, {name} of {pairs} pairs: {value:+.2}% ± {margin:.2}% (95%)");
    }
    // Pairs cannot show this, since a recorded step may be collected during the paused one.
    if let Some(seconds) = background {
        let share = percent(seconds / f64::from(pairs));
        println!("CPU of the profiler's own threads: {share:.2}% of a step");
    }
    Ok(())
}
