//! A rayon program to check `tickscope dag --cores` against: uneven branches, and then a serial step.
//!
//! Run it with `RAYON_NUM_THREADS=1` and `2`, and compare the row `step` with the graph's prediction.

use std::hint::black_box;

use rayon::prelude::*;
use tickscope::{frame, op};

/// A fixed amount of arithmetic, so that it takes longer if it shares its core.
fn iterate(values: &[f32], rounds: usize) -> Vec<f32> {
    values.iter().map(|value| (0..rounds).fold(*value, |x, _| black_box(x * 0.5 + 1.0))).collect()
}

fn main() {
    let _session = tickscope::init();
    let items: Vec<_> = (0..8).map(|item| vec![item as f32; 1000]).collect();
    for _ in 0..21 {
        frame!("step");
        let branch = |(index, item): (usize, &Vec<f32>)| {
            let rounds = 100 * (1 + index * 3 % 8);
            let spectrum = op!(
                "FFT",
                name = format_args!("fft-{index}"),
                inputs = [item],
                iterate(item, rounds)
            );
            op!("MAG", inputs = [&spectrum], iterate(&spectrum, 100))
        };
        let parts: Vec<_> = items.par_iter().enumerate().map(branch).collect();
        black_box(op!("SUM", inputs = &parts, iterate(&parts.concat(), 100)));
    }
}
