//! The ratio method: the time of a pulse from the ratios of its samples. Times are in samples.

use std::array::from_fn;

use tickscope::profile;

use super::shape::Shape;
use crate::conditions::Conditions;
use crate::digi::{Detector, Digi, Gain, Hit, IN_TIME, SAMPLES, Signal, Vector};

const MIN_RATIO: f64 = 0.001;
/// The spread that rounding to whole counts adds.
const ROUNDING: f64 = 0.289;
const PAIRS: usize = SAMPLES * (SAMPLES - 1) / 2;
const NO_TIME: Estimate = Estimate { time: IN_TIME as f64, error: -999.0 };

#[derive(Clone, Copy, Default)]
struct Estimate {
    time: f64,
    error: f64,
}

/// A mean that is weighted by inverse variance.
#[derive(Default)]
struct Mean {
    weighted_times: f64,
    weights: f64,
}

impl Mean {
    fn add(&mut self, estimate: Estimate) {
        let weight = estimate.error.powi(-2);
        self.weighted_times += weight * estimate.time;
        self.weights += weight;
    }

    fn get(&self) -> Option<Estimate> {
        (self.weights > 0.0).then(|| Estimate {
            time: self.weighted_times / self.weights,
            error: self.weights.sqrt().recip(),
        })
    }
}

struct Ratio {
    first: usize,
    distance: usize,
    value: f64,
    error: f64,
}

/// A channel's samples above the pedestal that the channel itself shows.
struct Pulse {
    conditions: &'static Conditions,
    shape: &'static Shape,
    values: Vector,
    errors: Vector,
    weights: Vector,
    /// The weighted sum of squares of the values.
    power: f64,
    pedestal_samples: f64,
}

/// Gives `hit` its jitter and the error of that.
pub fn fit(digi: &Digi, signal: &Signal, hit: &mut Hit) {
    if signal.first_saturated.is_none() {
        let pulse = Pulse::new(digi, signal);
        let estimate = pulse.peak_time().unwrap_or(NO_TIME);
        hit.jitter = estimate.time - IN_TIME as f64;
        hit.jitter_error = estimate.error.hypot(pulse.conditions.time_resolution);
    }
}

impl Pulse {
    fn new(digi: &Digi, signal: &Signal) -> Self {
        let gain = |sample: usize| digi.samples[sample].gain();
        let count = |sample: usize| f64::from(digi.samples[sample].count());
        let (pedestal, pedestal_samples) = match (gain(0), gain(1)) {
            (Gain::Twelve, Gain::Twelve) if (count(1) - count(0)).abs() < 3.0 * digi.noise(0) => {
                ((count(0) + count(1)) / 2.0, 2.0)
            }
            (Gain::Twelve, _) => (count(0), 1.0),
            _ => (digi.pedestals[Gain::Twelve.index()], 1.0),
        };
        let mut values: Vector = from_fn(|sample| match gain(sample) {
            Gain::Twelve => count(sample) - pedestal,
            _ => signal.values[sample],
        });
        let mut errors: Vector = from_fn(|sample| digi.noise(sample));
        for sample in 1..SAMPLES {
            // The barrel's amplifier lags on the sample before it switches to a lower gain.
            if digi.detector == Detector::Barrel && gain(sample).index() > gain(sample - 1).index()
            {
                (values[sample - 1], errors[sample - 1]) = (1e-9, 1e9);
            }
        }
        let weights = errors.map(|error| error.powi(-2));
        let power = values.iter().zip(weights).map(|(value, weight)| value * value * weight).sum();
        Self {
            conditions: Conditions::of(digi.detector),
            shape: Shape::of(digi.detector),
            values,
            errors,
            weights,
            power,
            pedestal_samples,
        }
    }

    fn peak_time(&self) -> Option<Estimate> {
        let mut candidates = [(Estimate::default(), 0.0); PAIRS];
        let (found, fine) = self.estimate_from_ratios(&mut candidates);
        let candidates = &mut candidates[..found];
        let best = self.score_candidates(candidates);

        let mut coarse = Mean::default();
        candidates
            .iter()
            .filter(|(_, score)| *score < best + 1.0)
            .for_each(|(estimate, _)| coarse.add(*estimate));
        let coarse = coarse.get()?;
        let (amplitude, score) = self.fit_shape(coarse.time)?;
        if score > self.fit_amplitude(&[1.0; SAMPLES])?.1 {
            return None;
        }

        let Some(fine) = fine else { return Some(coarse) };
        let largest = (1..SAMPLES)
            .fold(0, |best, at| if self.values[at] > self.values[best] { at } else { best });
        let trust = ((amplitude / self.errors[largest] - 5.0) / 5.0).clamp(0.0, 1.0);
        let blend = |coarse: f64, fine: f64| (1.0 - trust) * coarse + trust * fine;
        Some(Estimate {
            time: blend(coarse.time, fine.time),
            error: blend(coarse.error, fine.error),
        })
    }

    /// Fills the start of `candidates`, and gives their number and the fine time.
    #[profile(name = "ratios", domain = "step")]
    fn estimate_from_ratios(
        &self,
        candidates: &mut [(Estimate, f64); PAIRS],
    ) -> (usize, Option<Estimate>) {
        let (mut found, mut fine) = (0, Mean::default());
        for first in 0..SAMPLES {
            for ratio in (first + 1..SAMPLES).filter_map(|second| self.ratio(first, second)) {
                let estimate = self.time_by_shape(&ratio);
                if estimate.time > 0.0 && estimate.error > 0.0 {
                    candidates[found].0 = estimate;
                    found += 1;
                }
                if let Some(estimate) = self.time_by_polynomial(&ratio) {
                    fine.add(estimate);
                }
            }
        }
        (found, fine.get())
    }

    fn ratio(&self, first: usize, second: usize) -> Option<Ratio> {
        let (above, below) = (self.values[first], self.values[second]);
        if above <= 1.0 || below <= 1.0 {
            return None;
        }
        let (value, distance) = (above / below, second - first);
        let noise = self.errors[first].powi(2) + (value * self.errors[second]).powi(2);
        let pedestal = (self.errors[second] * (value - 1.0)).powi(2) / self.pedestal_samples;
        let error = (noise + pedestal + ROUNDING * ROUNDING).sqrt() / below;
        let is_usable =
            error < 1.0 && MIN_RATIO < value && value < self.conditions.ratio_limits[distance];
        is_usable.then_some(Ratio { first, distance, value, error })
    }

    fn time_by_shape(&self, ratio: &Ratio) -> Estimate {
        let Conditions { alpha, beta, ref ratio_limits, .. } = *self.conditions;
        let distance = ratio.distance as f64;
        let time = |value: f64| {
            let value = value.clamp(MIN_RATIO, ratio_limits[ratio.distance]);
            let growth = ((distance / beta - value.ln()) / alpha).exp();
            ratio.first as f64 + alpha * beta - distance / (growth - 1.0)
        };
        let (late, early) = (time(ratio.value - ratio.error), time(ratio.value + ratio.error));
        Estimate { time: (late + early) / 2.0, error: (late - early).abs() / 2.0 }
    }

    fn time_by_polynomial(&self, ratio: &Ratio) -> Option<Estimate> {
        if ratio.distance != 1 || !(0.2..=1.4).contains(&ratio.value) {
            return None;
        }
        let horner =
            |(value, slope), term: &f64| (value * ratio.value + term, slope * ratio.value + value);
        let (after_peak, slope): (f64, f64) =
            self.conditions.time_polynomial.iter().rfold((0.0, 0.0), horner);
        (slope != 0.0).then(|| Estimate {
            time: ratio.first as f64 - after_peak,
            error: ratio.error * slope.abs(),
        })
    }

    /// Gives each candidate its score, or infinity if it has none, and returns the best.
    #[profile(name = "score times", domain = "step")]
    fn score_candidates(&self, candidates: &mut [(Estimate, f64)]) -> f64 {
        let mut best = f64::INFINITY;
        for (estimate, score) in candidates {
            let found = self
                .fit_shape(estimate.time)
                .map_or(self.power / SAMPLES as f64, |(_, score)| score);
            *score = if found > 0.0 { found } else { f64::INFINITY };
            best = best.min(*score);
        }
        best
    }

    /// The amplitude and the score of the analytic pulse that peaks at `time`.
    fn fit_shape(&self, time: f64) -> Option<(f64, f64)> {
        self.fit_amplitude(&self.shape.at(time))
    }

    /// The multiple of `shape` that fits best, and its chi-square per sample.
    fn fit_amplitude(&self, shape: &Vector) -> Option<(f64, f64)> {
        let (mut overlap, mut norm) = (0.0, 0.0);
        for ((shape, value), weight) in shape.iter().zip(&self.values).zip(&self.weights) {
            overlap += shape * weight * value;
            norm += shape * weight * shape;
        }
        let amplitude = overlap / norm;
        (norm > 0.0).then(|| (amplitude, (self.power - amplitude * overlap) / SAMPLES as f64))
    }
}
