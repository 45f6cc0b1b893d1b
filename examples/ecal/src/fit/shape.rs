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
/// The table holds the pulse from 1 to this many samples after its start.
const REACH: usize = 13;
const TERMS: usize = 6;

pub struct Shape {
    alpha: f64,
    beta: f64,
    /// Of the series of `(1 + δ)^α`.
    binomials: [f64; TERMS],
    /// By fraction of a sample, then by whole samples since the start.
    table: [[Entry; REACH + 1]; STEPS],
}

#[derive(Clone, Copy)]
struct Entry {
    height: f64,
    inverse_age: f64,
}

impl Shape {
    pub fn of(detector: Detector) -> &'static Self {
        static SHAPES: LazyLock<[Shape; 2]> =
            LazyLock::new(|| CONDITIONS.each_ref().map(Shape::new));
        &SHAPES[detector as usize]
    }

    fn new(&Conditions { alpha, beta, .. }: &Conditions) -> Self {
        let binomial = |term| (0..term).map(|k| (alpha - k as f64) / (k + 1) as f64).product();
        let entry = |age: f64| Entry { height: exact(alpha, beta, age), inverse_age: age.recip() };
        let table = from_fn(|step| from_fn(|whole| entry(whole as f64 + middle(step))));
        Self { alpha, beta, binomials: from_fn(binomial), table }
    }

    /// Each sample of the pulse whose peak is 1, at `time`.
    pub fn at(&self, time: f64) -> Vector {
        // The age of sample 0: how long after the start of the pulse it is taken.
        let first_age = self.alpha * self.beta - time;
        let whole = (first_age + SAMPLES as f64) as isize - SAMPLES as isize;
        let fraction = first_age - whole as f64;
        if !(0.0..1.0).contains(&fraction) || whole > (REACH + 1 - SAMPLES) as isize {
            return from_fn(|sample| exact(self.alpha, self.beta, first_age + sample as f64));
        }

        let step = (fraction * STEPS as f64) as usize;
        let offset = fraction - middle(step);
        let decay = (-offset / self.beta).exp();
        from_fn(|sample| match sample as isize + whole {
            ..0 => 0.0,
            // The series is slow so near to the start.
            0 => exact(self.alpha, self.beta, fraction),
            age => {
                let Entry { height, inverse_age } = self.table[step][age as usize];
                let series = self
                    .binomials
                    .iter()
                    .rfold(0.0, |sum, term| sum * (offset * inverse_age) + term);
                height * series * decay
            }
        })
    }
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
