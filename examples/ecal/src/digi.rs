//! A channel as the electronics read it out, and what is made of it.

use std::array::from_fn;

/// Samples of a channel, and bunch crossings in the fit.
pub const SAMPLES: usize = 10;
/// The sample on which the triggering collision peaks, and the index of its amplitude.
pub const IN_TIME: usize = 5;
pub const GAINS: usize = 3;
pub const MAX_COUNT: u16 = 4095;
pub const USUAL_PEDESTAL: f64 = 200.0;
pub const BARREL_CHANNELS: u32 = 61_200;
pub const CHANNELS: u32 = BARREL_CHANNELS + 14_648;

pub type Vector = [f64; SAMPLES];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u32)]
pub enum Detector {
    Barrel,
    Endcaps,
}

impl Detector {
    pub const ALL: [Self; 2] = [Self::Barrel, Self::Endcaps];

    pub fn name(self) -> &'static str {
        match self {
            Self::Barrel => "EB",
            Self::Endcaps => "EE",
        }
    }
}

/// The amplifier that a sample came through, numbered by its gain id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gain {
    Saturated,
    Twelve,
    Six,
    One,
}

impl Gain {
    pub const ALL: [Self; 4] = [Self::Saturated, Self::Twelve, Self::Six, Self::One];

    /// Where its pedestal and noise are kept. A saturated sample came through gain 1.
    pub fn index(self) -> usize {
        [2, 0, 1, 2][self as usize]
    }

    /// One of its counts, in counts of gain 12.
    pub fn factor(self) -> f64 {
        [1.0, 2.0, 12.0][self.index()]
    }

    /// How files write it.
    pub fn label(self) -> &'static str {
        ["0", "12", "6", "1"][self as usize]
    }
}

/// A count in bits 0 to 11, and a gain id in bits 12 and 13.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(transparent)]
pub struct Sample(u16);

impl Sample {
    pub fn new(count: u16, gain: Gain) -> Self {
        Self(count.min(MAX_COUNT) | (gain as u16) << 12)
    }

    pub fn count(self) -> u16 {
        self.0 & MAX_COUNT
    }

    pub fn gain(self) -> Gain {
        Gain::ALL[usize::from(self.0 >> 12 & 3)]
    }
}

/// A channel's samples with its calibration, laid out as in `kernels.cu`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
pub struct Digi {
    pub pedestals: [f64; GAINS],
    pub rms: [f64; GAINS],
    pub samples: [Sample; SAMPLES],
    pub detector: Detector,
}

/// A channel's samples, in counts of gain 12 above the pedestal.
#[derive(Clone, Copy, Default)]
pub struct Signal {
    pub values: Vector,
    pub first_saturated: Option<u8>,
    pub switches_gain: bool,
}

impl Digi {
    pub fn unpack(&self) -> Signal {
        let gains = self.samples.map(Sample::gain);
        let value = |at: usize| {
            (f64::from(self.samples[at].count()) - self.pedestals[gains[at].index()])
                * gains[at].factor()
        };
        Signal {
            values: from_fn(value),
            first_saturated: gains
                .iter()
                .position(|gain| *gain == Gain::Saturated)
                .map(|at| at as u8),
            switches_gain: gains.iter().any(|gain| *gain != Gain::Twelve),
        }
    }

    /// The noise of a sample, in counts of gain 12.
    pub fn noise(&self, sample: usize) -> f64 {
        let gain = self.samples[sample].gain();
        self.rms[gain.index()] * gain.factor()
    }
}

/// What the fit makes of a channel, laid out as in `kernels.cu`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
pub struct Hit {
    /// By bunch crossing, in counts of gain 12.
    pub amplitudes: Vector,
    pub chi2: f64,
    /// The peak's delay, in samples.
    pub jitter: f64,
    pub jitter_error: f64,
    pub flags: u64,
}

impl Hit {
    pub const SATURATED: u64 = 1;
    pub const GAIN_SWITCH: u64 = 2;
    /// A matrix could not be factored, so the amplitudes and chi2 are not numbers.
    pub const FAILED: u64 = 4;

    /// The names of [`Self::values`].
    pub const COLUMNS: [&str; 13] = [
        "amp_m5",
        "amp_m4",
        "amp_m3",
        "amp_m2",
        "amp_m1",
        "amp_0",
        "amp_p1",
        "amp_p2",
        "amp_p3",
        "amp_p4",
        "chi2",
        "jitter",
        "jitter_error",
    ];

    pub fn values(&self) -> [f64; 13] {
        let rest = [self.chi2, self.jitter, self.jitter_error];
        from_fn(|at| if at < SAMPLES { self.amplitudes[at] } else { rest[at - SAMPLES] })
    }

    pub fn has(&self, flag: u64) -> bool {
        self.flags & flag != 0
    }

    /// The flag that says most, as files write it.
    pub fn flag_name(&self) -> &'static str {
        let names = [
            (Self::FAILED, "failed"),
            (Self::SATURATED, "saturated"),
            (Self::GAIN_SWITCH, "gain_switch"),
        ];
        names.into_iter().find(|(flag, _)| self.has(*flag)).map_or("", |(_, name)| name)
    }
}
