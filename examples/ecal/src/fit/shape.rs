//! The analytic pulse, `(1 + x)^α exp(-α x)` where `x = (sample - time) / αβ`.
//!
//! The ratio method asks for it at up to 45 times in a channel, and a logarithm and an exponential
//! for each sample were a third of the whole fit. So it is tabulated, and a series takes it from the
//! nearest entry to within rounding.

use std::array::from_fn;
use std::sync::LazyLock;

use crate::conditions::{CONDITIONS, Conditions};
use crate::digi::{Detector, SAMPLES, Vector};

/// Entries to a sample.
const STEPS: usize = 64;
/// The table runs from this many samples before the pulse's start.
const LEAD: usize = SAMPLES;
const LENGTH: usize = LEAD + SAMPLES + 3;
const TERMS: usize = 6;

pub struct Shape {
    alpha: f64,
    beta: f64,
    /// The series of `(1 + δ)^α`, and that of `exp(-δ / β)`.
    power_terms: [f64; TERMS],
    decay_terms: [f64; TERMS],
    /// By fraction of a sample.
    table: [Row; STEPS],
}

/// By whole samples. Up to one sample after the start, where the series is slow, both are zero.
struct Row {
    heights: [f64; LENGTH],
    inverse_ages: [f64; LENGTH],
}

impl Shape {
    pub fn of(detector: Detector) -> &'static Self {
        static SHAPES: LazyLock<[Shape; 2]> =
            LazyLock::new(|| CONDITIONS.each_ref().map(Shape::new));
        &SHAPES[detector as usize]
    }

    fn new(&Conditions { alpha, beta, .. }: &Conditions) -> Self {
        let terms = |factor: &dyn Fn(f64) -> f64| {
            from_fn(|term| (0..term).map(|k| factor(k as f64) / (k + 1) as f64).product())
        };
        let row = |step| {
            let ages: [_; LENGTH] =
                from_fn(|at| (at > LEAD).then(|| (at - LEAD) as f64 + middle(step)));
            Row {
                heights: ages.map(|age| age.map_or(0.0, |age| exact(alpha, beta, age))),
                inverse_ages: ages.map(|age| age.map_or(0.0, f64::recip)),
            }
        };
        Self {
            alpha,
            beta,
            power_terms: terms(&|k| alpha - k),
            decay_terms: terms(&|_| -1.0 / beta),
            table: from_fn(row),
        }
    }

    /// Each sample of the pulse whose peak is 1, at `time`.
    pub fn at(&self, time: f64) -> Vector {
        // The age of sample 0: how long after the start of the pulse it is taken.
        let first_age = self.alpha * self.beta - time;
        let first = (first_age + LEAD as f64) as usize;
        let fraction = first_age - (first as f64 - LEAD as f64);
        if !(0.0..1.0).contains(&fraction) || first + SAMPLES > LENGTH {
            return from_fn(|sample| exact(self.alpha, self.beta, first_age + sample as f64));
        }

        let step = (fraction * STEPS as f64) as usize;
        let (row, offset) = (&self.table[step], fraction - middle(step));
        let (heights, inverse_ages) =
            (&row.heights[first..][..SAMPLES], &row.inverse_ages[first..][..SAMPLES]);
        let decay = series(&self.decay_terms, offset);
        let mut pulse = from_fn(|sample| {
            heights[sample] * decay * series(&self.power_terms, offset * inverse_ages[sample])
        });
        if let Some(youngest) = LEAD.checked_sub(first).filter(|sample| *sample < SAMPLES) {
            pulse[youngest] = exact(self.alpha, self.beta, fraction);
        }
        pulse
    }
}

#[inline(always)]
fn series([rest @ .., last]: &[f64; TERMS], at: f64) -> f64 {
    rest.iter().rfold(*last, |sum, term| sum * at + term)
}

fn middle(step: usize) -> f64 {
    (step as f64 + 0.5) / STEPS as f64
}

/// The pulse, `age` samples after its start.
fn exact(alpha: f64, beta: f64, age: f64) -> f64 {
    let rise = age / (alpha * beta);
    if rise > 1e-6 { (alpha * (rise.ln() + 1.0 - rise)).exp() } else { 0.0 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_gives_the_formula_at_every_time() {
        for detector in Detector::ALL {
            let Conditions { alpha, beta, .. } = *Conditions::of(detector);
            for time in (-6000..16_000).map(|step| f64::from(step) / 997.0) {
                for (sample, height) in Shape::of(detector).at(time).into_iter().enumerate() {
                    let x = (sample as f64 - time) / (alpha * beta);
                    let expected = if 1.0 + x > 1e-6 {
                        (1.0 + x).powf(alpha) * (-alpha * x).exp()
                    } else {
                        0.0
                    };
                    assert!((height - expected).abs() < 1e-14, "sample {sample} at {time}");
                }
            }
        }
    }
}
