//! The part of a recording that figures cover.

use tickscope_core::Nanos;

/// A call is counted, whole, if it starts in the window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    /// Its first moment, since the start of the recording.
    pub from: Nanos,
    /// Its last moment.
    pub to: Nanos,
}

impl Default for Window {
    fn default() -> Self {
        Self { from: Nanos::ZERO, to: Nanos(u64::MAX) }
    }
}

impl Window {
    /// Whether `time` is in it.
    #[inline(always)]
    pub fn contains(self, time: Nanos) -> bool {
        self.from <= time && time <= self.to
    }

    /// Whether it leaves nothing out.
    #[inline]
    pub fn is_whole(self) -> bool {
        self == Self::default()
    }

    /// The moment in it that is nearest to `time`.
    pub fn nearest(self, time: Nanos) -> Nanos {
        time.min(self.to).max(self.from)
    }
}
