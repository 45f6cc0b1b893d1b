//! Simulated events. The pulse shapes and the noise are the detector's, but the spectra are invented.

use std::array::from_fn;

use rand::Rng;
use rand_distr::{Exp1, StandardNormal};
use rand_pcg::Pcg64;

use crate::arguments::Events;
use crate::conditions::{Conditions, Matrix};
use crate::digi::{
    BARREL_CHANNELS, CHANNELS, Detector, Digi, Gain, IN_TIME, MAX_COUNT, SAMPLES, Sample,
    USUAL_PEDESTAL, Vector,
};
use crate::fit::linear::{cholesky, dot};

const MEAN_PILE_UP_COUNTS: f64 = 10.0;

/// The channels that one collision read out.
#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    /// In rising order. The barrel's come first.
    pub channels: Vec<u32>,
    pub digis: Vec<Digi>,
}

pub struct Generator {
    settings: Events,
    /// Every channel's calibration, with no samples.
    calibrations: Vec<Digi>,
    /// By detector: turns independent noise into correlated noise.
    noise_mixers: [Matrix; 2],
}

impl Generator {
    pub fn new(settings: Events) -> Self {
        let mut random = Pcg64::new(settings.seed.into(), 0);
        let calibrate = |channel| {
            let detector =
                if channel < BARREL_CHANNELS { Detector::Barrel } else { Detector::Endcaps };
            let pedestals =
                from_fn(|_| USUAL_PEDESTAL + 3.0 * random.sample::<f64, _>(StandardNormal));
            let rms = Conditions::of(detector).rms.map(|rms| rms * random.random_range(0.9..1.3));
            let rounded = |value: f64| (value * 1000.0).round() / 1000.0;
            Digi {
                pedestals: pedestals.map(rounded),
                rms: rms.map(rounded),
                samples: Default::default(),
                detector,
            }
        };
        let mixer = |detector| {
            let correlation = &Conditions::of(detector).noise_correlations[Gain::Twelve.index()];
            cholesky(correlation).expect("a correlation matrix is positive definite")
        };
        Self {
            settings,
            calibrations: (0..CHANNELS).map(calibrate).collect(),
            noise_mixers: Detector::ALL.map(mixer),
        }
    }

    /// An event depends only on the settings and its number, so any thread may make it.
    pub fn event(&self, number: u64) -> Event {
        let mut random = Pcg64::new(self.settings.seed.into(), u128::from(number) + 1);
        let mut wanted = self.settings.channels;
        let is_read_out = |channel: &u32| {
            let is_chosen = random.random_range(0..CHANNELS - channel) < wanted;
            wanted -= u32::from(is_chosen);
            is_chosen
        };
        let channels: Vec<u32> = (0..CHANNELS).filter(is_read_out).collect();
        let digis = channels.iter().map(|channel| self.digi(*channel, &mut random)).collect();
        Event { channels, digis }
    }

    fn digi(&self, channel: u32, random: &mut Pcg64) -> Digi {
        let mut digi = self.calibrations[channel as usize];
        let amplitudes = self.amplitudes(random);
        let independent: Vector = from_fn(|_| random.sample(StandardNormal));
        for sample in 0..SAMPLES {
            let signal = dot(&Conditions::of(digi.detector).pulses[sample], &amplitudes);
            let noise = dot(&self.noise_mixers[digi.detector as usize][sample], &independent);
            let through = |gain: Gain| {
                let level = digi.pedestals[gain.index()] + noise * digi.rms[gain.index()];
                let count = (level + signal / gain.factor()).round();
                (count <= f64::from(MAX_COUNT)).then(|| Sample::new(count as u16, gain))
            };
            // The electronics keep the highest gain that is in range.
            let in_range = [Gain::Twelve, Gain::Six, Gain::One].into_iter().find_map(through);
            digi.samples[sample] = in_range.unwrap_or(Sample::new(MAX_COUNT, Gain::Saturated));
        }
        digi
    }

    fn amplitudes(&self, random: &mut Pcg64) -> Vector {
        let mut amplitudes: Vector = from_fn(|_| match random.random_bool(self.settings.pile_up) {
            true => MEAN_PILE_UP_COUNTS * random.sample::<f64, _>(Exp1),
            false => 0.0,
        });
        let (kind, position): (f64, f64) = (random.random(), random.random());
        let logarithmic = |low: f64, high: f64| low * (high / low).powf(position);
        amplitudes[IN_TIME] = match kind {
            ..0.15 => 0.0,
            ..0.995 => logarithmic(1.0, 3500.0),
            // These switch gain or saturate.
            _ => logarithmic(3500.0, 70_000.0),
        };
        amplitudes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn generator(seed: u64, channels: u32, pile_up: f64) -> Generator {
        Generator::new(Events { seed, channels, pile_up })
    }

    #[test]
    fn an_event_depends_on_its_seed_and_number() {
        let event = |seed, number| generator(seed, 50, 0.3).event(number);
        assert_eq!(event(1, 7), event(1, 7));
        assert_ne!(event(1, 7).channels, event(1, 8).channels);
        assert_ne!(event(1, 7).channels, event(2, 7).channels);
    }

    #[test]
    fn a_full_event_has_every_channel_and_the_detectors_noise() {
        let event = generator(1, CHANNELS, 0.0).event(0);
        assert!(event.channels.iter().copied().eq(0..75_848));
        let (barrel, endcaps) = event.digis.split_at(61_200);
        assert!(barrel.iter().all(|digi| digi.detector == Detector::Barrel));

        // Without pile-up, the first three samples hold only noise.
        let covariance = |distance: usize| {
            let product = |digi: &Digi| {
                digi.unpack().values[0] * digi.unpack().values[distance] / digi.rms[0].powi(2)
            };
            endcaps.iter().map(product).sum::<f64>() / 14_648.0
        };
        for (distance, expected) in [1.0, 0.71373, 0.44825].into_iter().enumerate() {
            assert!((covariance(distance) - expected).abs() < 0.05, "{}", covariance(distance));
        }
    }
}
