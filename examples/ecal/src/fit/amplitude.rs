//! The multifit: an amplitude for each of ten bunch crossings.

use std::array::from_fn;

use tickscope::profile;

use super::linear::{Singular, add_scaled, cholesky, dot, solve_lower, transposed_times};
use super::nnls::Nnls;
use crate::conditions::{Conditions, Matrix};
use crate::digi::{Detector, Digi, Gain, Hit, IN_TIME, MAX_COUNT, SAMPLES, Signal, Vector};

const MAX_PASSES: usize = 50;
const CHI2_SETTLED: f64 = 1e-3;

/// Everything in a hit but its time.
#[profile(name = "fit channel", domain = "channel")]
pub fn fit(digi: &Digi, signal: &Signal) -> Hit {
    let conditions = Conditions::of(digi.detector);
    let peak = signal.values[IN_TIME];
    let in_time_only = |amplitude, flags| Hit {
        amplitudes: from_fn(|crossing| if crossing == IN_TIME { amplitude } else { 0.0 }),
        flags,
        ..Hit::default()
    };
    let flags = if signal.switches_gain { Hit::GAIN_SWITCH } else { 0 };
    match signal.first_saturated.map(usize::from) {
        Some(IN_TIME) => in_time_only(f64::from(MAX_COUNT) * Gain::One.factor(), Hit::SATURATED),
        Some(_) => in_time_only(peak, Hit::SATURATED),
        // The barrel's amplifier slews, which bends the pulse away from the template.
        None if signal.switches_gain && digi.detector == Detector::Barrel => {
            in_time_only(peak / conditions.pulses[IN_TIME][IN_TIME], flags)
        }
        None => match iterate(conditions, digi, &signal.values) {
            Ok((amplitudes, chi2)) => Hit { amplitudes, chi2, flags, ..Hit::default() },
            Err(Singular) => Hit {
                amplitudes: [f64::NAN; SAMPLES],
                chi2: f64::NAN,
                flags: flags | Hit::FAILED,
                ..Hit::default()
            },
        },
    }
}

/// The covariance depends on the amplitudes, so the two are found in turn until chi2 settles.
fn iterate(
    conditions: &Conditions,
    digi: &Digi,
    signal: &Vector,
) -> Result<(Vector, f64), Singular> {
    let variance = digi.noise(IN_TIME).powi(2);
    let correlation = &conditions.noise_correlations[digi.samples[IN_TIME].gain().index()];
    let noise = correlation.map(|row| row.map(|element| element * variance));

    let (mut solver, mut chi2) = (Nnls::default(), 0.0);
    for _ in 0..MAX_PASSES {
        let covariance = covariance(conditions, noise, &solver.amplitudes);
        let (pulses, signal) = whiten(&covariance, &conditions.pulses, signal)?;
        let (gram, projection) = normal_equations(&pulses, &signal);
        solver.solve(&gram, &projection)?;

        let residuals: Vector =
            from_fn(|sample| dot(&pulses[sample], &solver.amplitudes) - signal[sample]);
        let previous = std::mem::replace(&mut chi2, dot(&residuals, &residuals));
        if (chi2 - previous).abs() < CHI2_SETTLED {
            break;
        }
    }
    Ok((solver.amplitudes, chi2))
}

#[profile(name = "covariance", domain = "step")]
fn covariance(conditions: &Conditions, noise: Matrix, amplitudes: &Vector) -> Matrix {
    let mut sum = noise;
    for (amplitude, pulse) in amplitudes.iter().zip(&conditions.pulse_covariances) {
        if *amplitude != 0.0 {
            add_scaled(sum.as_flattened_mut(), amplitude * amplitude, pulse.as_flattened());
        }
    }
    sum
}

/// The pulses and the signal in a basis where the covariance is the identity.
#[profile(name = "whiten", domain = "step")]
fn whiten(
    covariance: &Matrix,
    pulses: &Matrix,
    signal: &Vector,
) -> Result<(Matrix, Vector), Singular> {
    Ok(solve_lower(&cholesky(covariance)?, *pulses, *signal))
}

#[profile(name = "normal equations", domain = "step")]
fn normal_equations(pulses: &Matrix, signal: &Vector) -> (Matrix, Vector) {
    let gram =
        from_fn(|crossing| transposed_times(pulses, &from_fn(|sample| pulses[sample][crossing])));
    (gram, transposed_times(pulses, signal))
}
