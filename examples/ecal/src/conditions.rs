//! What the fit knows about the calorimeter. The figures are the defaults of CMS's software.

use std::array::from_fn;
use std::sync::LazyLock;

use crate::digi::{Detector, GAINS, IN_TIME, SAMPLES, Vector};

/// The point of the template at which a pulse peaks.
const PEAK: usize = 2;
const TEMPLATE_POINTS: usize = 12;

pub type Matrix = [Vector; SAMPLES];

/// One detector's constants, laid out as in `kernels.cu`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Conditions {
    /// By sample, then by bunch crossing: the signal of a pulse whose amplitude is 1.
    pub pulses: Matrix,
    /// By bunch crossing: the covariance of that signal between samples.
    pub pulse_covariances: [Matrix; SAMPLES],
    /// By gain: the correlation of the noise between samples.
    pub noise_correlations: [Matrix; GAINS],
    /// By gain: the usual noise, in counts of that gain.
    pub rms: [f64; GAINS],
    /// The two parameters of the analytic pulse shape.
    pub alpha: f64,
    pub beta: f64,
    /// By distance between two samples: the largest ratio that the shape can give them.
    pub ratio_limits: Vector,
    /// The time of a sample after the peak, from its ratio to the next. The constant term is first.
    pub time_polynomial: [f64; 8],
    /// The least error of a time, in samples.
    pub time_resolution: f64,
}

/// The barrel's, then the endcaps'.
pub static CONDITIONS: LazyLock<[Conditions; 2]> =
    LazyLock::new(|| [BARREL.expand(), ENDCAPS.expand()]);

impl Conditions {
    pub fn of(detector: Detector) -> &'static Self {
        &CONDITIONS[detector as usize]
    }
}

struct Published {
    template: [f64; TEMPLATE_POINTS],
    /// The lower triangle, in millionths.
    template_covariance: [&'static [f64]; TEMPLATE_POINTS],
    /// By gain, then by distance between samples.
    noise_correlations: [Vector; GAINS],
    rms: [f64; GAINS],
    alpha: f64,
    beta: f64,
    time_polynomial: [f64; 8],
    time_resolution_ns: f64,
}

impl Published {
    fn expand(&self) -> Conditions {
        const SAMPLE_NS: f64 = 25.0;
        let point = |sample: usize, crossing| (sample + PEAK).checked_sub(crossing);
        let pulse = |sample, crossing| point(sample, crossing).map_or(0.0, |at| self.template[at]);
        let covariance =
            |crossing, row, column| match (point(row, crossing), point(column, crossing)) {
                (Some(a), Some(b)) => self.template_covariance[a.max(b)][a.min(b)] * 1e-6,
                _ => 0.0,
            };
        debug_assert_eq!(pulse(IN_TIME, IN_TIME), 1.0);
        Conditions {
            pulses: matrix(pulse),
            pulse_covariances: from_fn(|crossing| {
                matrix(|row, column| covariance(crossing, row, column))
            }),
            noise_correlations: self
                .noise_correlations
                .map(|by_distance| matrix(|row, column| by_distance[row.abs_diff(column)])),
            rms: self.rms,
            alpha: self.alpha,
            beta: self.beta,
            ratio_limits: from_fn(|distance| (distance as f64 / self.beta).exp() - 0.001),
            time_polynomial: self.time_polynomial,
            time_resolution: self.time_resolution_ns / SAMPLE_NS,
        }
    }
}

fn matrix(element: impl Fn(usize, usize) -> f64) -> Matrix {
    from_fn(|row| from_fn(|column| element(row, column)))
}

#[rustfmt::skip]
const BARREL: Published = Published {
    template: [
        0.0113979, 0.758151, 1.0, 0.887744, 0.673548, 0.474332,
        0.319561, 0.215144, 0.147464, 0.101087, 0.0693181, 0.0475044,
    ],
    template_covariance: [
        &[3.001],
        &[12.33, 61.54],
        &[0.0, 0.0, 0.0],
        &[-4.416, -22.0, 0.0, 8.319],
        &[-4.571, -23.09, 0.0, 8.545, 9.182],
        &[-3.614, -18.38, 0.0, 6.792, 7.219, 6.016],
        &[-2.636, -13.73, 0.0, 5.059, 5.388, 4.437, 3.602],
        &[-1.286, -7.334, 0.0, 2.678, 2.853, 2.385, 1.917, 1.375],
        &[-0.841, -5.088, 0.0, 1.816, 1.944, 1.636, 1.322, 0.91, 0.9115],
        &[-0.5296, -3.745, 0.0, 1.223, 1.324, 1.118, 0.9079, 0.6455, 0.6062, 0.7217],
        &[0.0, -2.428, 0.0, 0.8245, 0.9083, 0.7754, 0.6529, 0.4693, 0.4436, 0.4862, 0.6509],
        &[0.0, 0.0, 0.0, 0.5589, 0.6335, 0.5556, 0.4752, 0.3657, 0.3422, 0.3768, 0.4418, 0.6142],
    ],
    noise_correlations: [
        [1.0, 0.71073, 0.55721, 0.46089, 0.40449, 0.35931, 0.33924, 0.32439, 0.31581, 0.30481],
        [1.0, 0.70946, 0.58021, 0.49846, 0.45006, 0.41366, 0.39699, 0.38478, 0.37847, 0.37055],
        [1.0, 0.73354, 0.64442, 0.58851, 0.55425, 0.53082, 0.51916, 0.51097, 0.50732, 0.50409],
    ],
    rms: [1.1, 0.9, 0.62],
    alpha: 1.138,
    beta: 1.652,
    time_polynomial: [
        -2.015452, 3.130702, -12.3473, 41.88921, -82.83944, 91.01147, -50.35761, 11.05621,
    ],
    time_resolution_ns: 0.6,
};

#[rustfmt::skip]
const ENDCAPS: Published = Published {
    template: [
        0.116442, 0.756246, 1.0, 0.897182, 0.686831, 0.491506,
        0.344111, 0.245731, 0.174115, 0.123361, 0.0874288, 0.061957,
    ],
    template_covariance: [
        &[39.41],
        &[33.33, 28.62],
        &[0.0, 0.0, 0.0],
        &[-14.49, -12.44, 0.0, 5.84],
        &[-16.61, -14.31, 0.0, 6.649, 7.966],
        &[-14.24, -12.33, 0.0, 5.72, 6.898, 6.341],
        &[-11.83, -10.32, 0.0, 4.812, 5.794, 5.347, 4.854],
        &[-6.842, -5.883, 0.0, 2.708, 3.157, 2.859, 2.628, 1.863],
        &[-4.915, -4.154, 0.0, 1.869, 2.184, 1.991, 1.809, 1.296, 1.217],
        &[-3.411, -2.902, 0.0, 1.33, 1.567, 1.431, 1.289, 0.8882, 0.8669, 0.9522],
        &[0.0, -2.128, 0.0, 0.9186, 1.084, 0.9839, 0.902, 0.6108, 0.5751, 0.6717, 0.7911],
        &[0.0, 0.0, 0.0, 0.6446, 0.7575, 0.6886, 0.6146, 0.4283, 0.3882, 0.4293, 0.5493, 0.7027],
    ],
    noise_correlations: [
        [1.0, 0.71373, 0.44825, 0.30152, 0.21609, 0.14786, 0.11772, 0.10165, 0.09465, 0.08098],
        [1.0, 0.71217, 0.47464, 0.34056, 0.26282, 0.20287, 0.17734, 0.16256, 0.15618, 0.14443],
        [1.0, 0.72698, 0.62048, 0.55691, 0.51848, 0.49147, 0.47813, 0.47007, 0.46621, 0.46265],
    ],
    rms: [2.5, 2.0, 1.4],
    alpha: 1.89,
    beta: 1.4,
    time_polynomial: [
        -2.390548, 3.553628, -17.62341, 67.67538, -133.213, 140.7432, -75.41106, 16.20277,
    ],
    time_resolution_ns: 1.0,
};
