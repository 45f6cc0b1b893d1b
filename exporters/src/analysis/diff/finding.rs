//! What a comparison is asked, and what it finds of one measure.

/// Only rows with at least this share of the time count towards the pace and the usual variance.
pub(super) const MIN_SHARE: f64 = 0.002;
/// With unknown noise, how far past the limit a change must be to fail the gate.
pub(super) const FAR: f64 = 0.1;

/// What the user says about a comparison. Each is a fraction, where 0.1 is a tenth.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// How much two runs of one program may differ. Without it, the runs themselves must show that.
    pub noise: Option<f64>,
    /// The slowdown past which the gate fails.
    pub limit: Option<f64>,
}

/// What became of a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Slower,
    Faster,
    Appeared,
    Vanished,
    WithinNoise,
    /// The noise is not known, and might explain the change.
    Unclear,
    /// The noise is not known, and the times are equal.
    Unchanged,
}

impl Verdict {
    pub(crate) fn is_change(self) -> bool {
        matches!(self, Self::Slower | Self::Faster | Self::Appeared | Self::Vanished)
    }
}

/// Which figure of a row is compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Measure {
    /// Summed over a run.
    SelfTime,
    /// The mean duration of a call.
    Wall,
    P99,
}

impl Measure {
    pub(super) const ALL: [Self; 3] = [Self::SelfTime, Self::Wall, Self::P99];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::SelfTime => "self",
            Self::Wall => "wall",
            Self::P99 => "p99",
        }
    }
}

/// Which times a verdict rests on: as measured, with the slowest calls capped, or also corrected for pace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Basis {
    Plain,
    Steady,
    Paced,
}

impl Basis {
    pub(super) const ALL: [Self; 3] = [Self::Plain, Self::Steady, Self::Paced];
}

/// Where an interval comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Noise {
    /// The scatter of the runs.
    Measured,
    /// The user.
    Stated(f64),
    /// Too few runs to show any, but their times are counted cycles, which are taken as they are.
    Cycles,
    /// Nowhere: the interval is only the margin past which a change counts anyway.
    Unknown,
}

/// How one measure of a row changed. Every figure here is of the same times, so they agree with the verdict.
#[derive(Clone, Debug)]
pub(crate) struct Finding {
    pub(crate) measure: Measure,
    pub(crate) verdict: Verdict,
    pub(crate) basis: Basis,
    pub(crate) noise: Noise,
    /// Whether unfinished calls count, for as long as they had lasted.
    pub(crate) has_open_calls: bool,
    /// The mean over the runs, before and after.
    pub(crate) times: [f64; 2],
    /// Its change and the ends of the interval, if both sides have the row and it took time before.
    pub(crate) change: Option<[f64; 3]>,
    /// The nanoseconds that it adds to a run's calls.
    pub(crate) effect: f64,
    /// Whether it fails the gate.
    pub(crate) fails: bool,
}
