//! What recording the whole graph costs, in two ways: the difference is far below a machine's noise.

use std::hint::black_box;
use std::time::Instant;

use anyhow::{Result, ensure};
use candle_core::{DType, Device, Tensor};
use tickscope::{frame, op};

use crate::model::{Model, describe};

/// Nanoseconds for one operator as the model records it: two inputs, a formatted name and figures.
fn operator_cost() -> Result<f64> {
    const OPERATORS: u32 = 20_000;
    let (weight, x) = (
        Tensor::zeros((8, 8), DType::F32, &Device::Cpu)?,
        Tensor::zeros((1, 8), DType::F32, &Device::Cpu)?,
    );
    let round = |_| {
        let started = Instant::now();
        for layer in 0..OPERATORS {
            let name = format_args!("{}-{}", black_box("gate"), layer % 30);
            op!(
                "EMPTY",
                name = name,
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
        frame!("token");
        model
            .next_token(&[token], prompt.len(), &mut caches)
            .map(|_| started.elapsed().as_secs_f64())
    };
    let (mut differences, mut paused) = (Vec::new(), 0.0);
    for pair in 0..pairs {
        // In turn first, so that neither always has the warmer caches.
        let is_on_first = pair % 2 == 0;
        let (first, second) = (step(is_on_first)?, step(!is_on_first)?);
        let (on, off) = if is_on_first { (first, second) } else { (second, first) };
        differences.push(on - off);
        paused += off / f64::from(pairs);
    }
    let count = f64::from(pairs);
    let mean = differences.iter().sum::<f64>() / count;
    let variance = differences.iter().map(|difference| (difference - mean).powi(2)).sum::<f64>()
        / (count - 1.0);
    let stats = tickscope::stats();
    let operators =
        stats.rows().iter().filter(|row| row.kind == "op").map(|row| row.count).sum::<u64>()
            / u64::from(pairs);
    tickscope::resume();
    let cost = operator_cost()?;

    let percent = |seconds: f64| 100.0 * seconds / paused;
    println!("a decode step takes {:.1} ms, and has {operators} operators", paused * 1e3);
    println!(
        "operators × cost: {operators} × {cost:.0} ns, or {:.3}%",
        percent(operators as f64 * cost / 1e9)
    );
    println!(
        "on against off, over {pairs} pairs: {:+.2}% ± {:.2}% (95%)",
        percent(mean),
        percent(1.96 * (variance / count).sqrt())
    );
    Ok(())
}
