//! A type for each unit and identifier, so that none is taken for another.

use core::ops::{Add, AddAssign};

/// A reading of the recording clock, whose rate is known only from tick/time pairs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticks(pub u64);

/// A duration, or a time since a stated origin. Arithmetic saturates, since values come from files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Nanos(pub u64);

impl Nanos {
    /// No time.
    pub const ZERO: Self = Self(0);

    /// What is left after taking `other` away, or zero.
    #[inline]
    #[must_use]
    pub const fn minus(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl Add for Nanos {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl AddAssign for Nanos {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl core::iter::Sum for Nanos {
    fn sum<I: Iterator<Item = Self>>(times: I) -> Self {
        times.fold(Self::ZERO, Add::add)
    }
}

impl From<core::time::Duration> for Nanos {
    fn from(duration: core::time::Duration) -> Self {
        Self(u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX))
    }
}

/// An instrumented place in the program. A recording numbers them from 1 in order of first use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SiteId(pub u32);

impl SiteId {
    /// Width of a site in a chunk word.
    pub const BITS: u32 = 22;
    /// The highest site that a recording can hold.
    pub const MAX: Self = Self((1 << Self::BITS) - 1);
}

/// One thread's sequence of records. A recording numbers them from 1 and never reuses one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TrackId(pub u32);

/// One async call, task, arrow or named allocation; unique in its process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CallId(pub u64);

/// The subscriber's id of a `tracing` span. It names a span only until that span closes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SpanId(pub u64);

/// What a site records. The discriminants are stored in captures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    /// A region of one thread.
    Scope = 0,
    /// A call that runs in several polls.
    Async = 1,
    /// A numbered repetition of a main loop.
    Frame = 2,
    /// Samples of a number.
    Counter = 3,
    /// A moment.
    Marker = 4,
    /// A region that may end on any thread.
    Task = 5,
    /// A call of an API, which is also counted as it happens.
    Api = 6,
    /// Samples of live bytes.
    Memory = 7,
    /// A node of an operator graph. The site's name is the operator's type.
    Op = 8,
    /// Work on a GPU's stream.
    Gpu = 9,
    /// A second drawing of a call, which another format has and which is not counted.
    Echo = 10,
}

impl Kind {
    const ALL: [Self; 11] = [
        Self::Scope,
        Self::Async,
        Self::Frame,
        Self::Counter,
        Self::Marker,
        Self::Task,
        Self::Api,
        Self::Memory,
        Self::Op,
        Self::Gpu,
        Self::Echo,
    ];

    /// The kind that a capture stores as `code`.
    pub fn from_code(code: u64) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| *kind as u64 == code)
    }

    /// The word for this kind in outputs.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Scope => "scope",
            Self::Async => "async",
            Self::Frame => "frame",
            Self::Counter => "counter",
            Self::Marker => "marker",
            Self::Task => "task",
            Self::Api => "api",
            Self::Memory => "memory",
            Self::Op => "op",
            Self::Gpu => "gpu",
            Self::Echo => "echo",
        }
    }
}
