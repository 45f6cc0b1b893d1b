//! What happened in a recording.
//!
//! What is *drawn* ([`Slice`]) is kept apart from what is *counted* ([`Call`]). A call may be drawn
//! several times, as an async one is with its polls, and is still counted once.

use tickscope_core::Nanos;
use tickscope_core::choices::MarkerScope;
use tickscope_core::value::{Fields, Number};

use super::{Arguments, CallCauses, GroupIndex, Interrupted, RowIndex, SiteIndex, TrackIndex};

/// How a call ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Ending {
    /// It returned, or unwound.
    Finished,
    /// Its future was dropped before it was ready.
    Cancelled,
    /// It was still open when the recording ended.
    Unfinished,
}

/// Where a slice is drawn, and what it stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// A scope, nested in the others of its track.
    Scope {
        /// How many are open around it.
        depth: u32,
    },
    /// One poll of an async call, nested like a scope.
    Poll {
        /// How many slices are open around it.
        depth: u32,
        /// The time since the wake that asked for it, or zero.
        wake_delay: Nanos,
    },
    /// A frame, on a lane of its row.
    Frame {
        /// Counted from 0 in each row of a process.
        number: u64,
    },
    /// An async call from start to end, on a lane of its own.
    Lifetime(Polling),
    /// A task, or something that outlasted a slice around it: it needs a lane of its own.
    Overhang,
}

/// What an async call did between its start and its end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Polling {
    /// Time inside polls.
    pub busy: Nanos,
    /// How often it was polled.
    pub polls: u64,
    /// Time from wakes to the polls that they asked for, summed.
    pub wake_delay: Nanos,
    /// The longest of those.
    pub max_wake_delay: Nanos,
    /// The part of `busy` that a firmware's interrupts took.
    pub interrupted: Nanos,
}

/// A call or a poll that has not ended, in a program that is running.
#[derive(Clone, Copy, Debug)]
pub struct InProgress<'a> {
    /// Where it is in the program.
    pub site: SiteIndex,
    /// When it began.
    pub start: Nanos,
    /// Whether it is one poll, and not a whole call.
    pub is_poll: bool,
    /// Those of its call.
    pub fields: Fields<'a>,
}

/// A moment on a track. Times count from the start of the earliest recording.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Point {
    /// Where.
    pub track: TrackIndex,
    /// When.
    pub time: Nanos,
}

/// A stretch of time to draw.
#[derive(Clone, Copy, Debug)]
pub struct Slice<'a> {
    /// Gives its name and the names of its fields.
    pub site: SiteIndex,
    /// Where and when it starts.
    pub start: Point,
    /// How long it lasts.
    pub duration: Nanos,
    /// How it is drawn.
    pub shape: Shape,
    /// How its call ended.
    pub ending: Ending,
    /// Those of its call.
    pub fields: Fields<'a>,
}

/// Where a call ran, and what for. The ids are zero unless the model numbers its calls.
#[derive(Clone, Copy, Debug, Default)]
pub struct Lineage {
    /// The track on which it began, if that is known.
    pub track: Option<TrackIndex>,
    /// Tells it from every other call that the model has read.
    pub id: u64,
    /// The id of the call that it began in, or that it works for; or zero.
    pub parent: u64,
}

/// A call to count.
#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    /// Where it is counted.
    pub row: RowIndex,
    /// When it began.
    pub start: Nanos,
    /// How long it lasted, or has lasted so far.
    pub duration: Nanos,
    /// Its time outside its children.
    pub own: Nanos,
    /// What it adds to its row's total, in which a call inside another of the row counts once.
    pub total: Nanos,
    /// How it ended.
    pub ending: Ending,
    /// Present if it was async.
    pub polling: Option<Polling>,
    /// If it was a frame, its number and its start.
    pub frame: Option<(u64, Nanos)>,
    /// Its group within its row.
    pub group: Option<GroupIndex>,
    /// What it adds to that group's total, in which a call inside another of the group counts once.
    pub group_total: Nanos,
    /// What it adds to that group's busy time, if it was async.
    pub group_busy: Nanos,
    /// How many intervals between two entries make up its self time. Each holds the cost of one entry.
    pub intervals: u64,
    /// Whether it is a span that was made and closed, and nothing else.
    pub was_never_entered: bool,
    /// Its fields.
    pub arguments: Arguments<'a>,
    /// What was observed during it, if anything.
    pub causes: Option<&'a CallCauses>,
    /// What a firmware's interrupts took of it.
    pub interrupted: Interrupted,
    /// Its track and its parent.
    pub lineage: Lineage,
}

impl Call<'_> {
    /// A finished call with no fields and nothing inside.
    #[inline(always)]
    pub fn plain(row: RowIndex, start: Nanos, duration: Nanos) -> Self {
        Self {
            row,
            start,
            duration,
            own: duration,
            total: duration,
            ending: Ending::Finished,
            polling: None,
            frame: None,
            group: None,
            group_total: duration,
            group_busy: Nanos::ZERO,
            intervals: 1,
            was_never_entered: false,
            arguments: Arguments::default(),
            causes: None,
            interrupted: Interrupted::default(),
            lineage: Lineage::default(),
        }
    }

    /// A call that is still open at `now`.
    pub fn open(row: RowIndex, start: Nanos, now: Nanos) -> Self {
        let (duration, ending) = (now.minus(start), Ending::Unfinished);
        Self { duration, ending, ..Self::plain(row, start, Nanos::ZERO) }
    }
}

/// A finished scope that has no fields, is no frame and nests properly, as most do. It stands for both a
/// [`Slice`] and a [`Call`].
#[derive(Clone, Copy, Debug, Default)]
pub struct PlainScope {
    /// Where it is in the program.
    pub site: SiteIndex,
    /// Where it is counted.
    pub row: RowIndex,
    /// How many are open around it.
    pub depth: u32,
    /// How many scopes are directly inside it.
    pub children: u32,
    /// When it began.
    pub start: Nanos,
    /// How long it lasted.
    pub duration: Nanos,
    /// Its time outside its children.
    pub own: Nanos,
    /// What it adds to its row's total.
    pub total: Nanos,
}

impl PlainScope {
    /// What is drawn of it.
    #[inline(always)]
    pub fn slice(&self, track: TrackIndex) -> Slice<'static> {
        let Self { site, depth, start: time, duration, .. } = *self;
        let (start, shape) = (Point { track, time }, Shape::Scope { depth });
        Slice { site, start, duration, shape, ending: Ending::Finished, fields: Fields(&[]) }
    }

    /// What is counted of it.
    #[inline(always)]
    pub fn call(&self) -> Call<'static> {
        let Self { row, start, duration, own, total, .. } = *self;
        let intervals = self.intervals();
        Call { own, total, group_total: total, intervals, ..Call::plain(row, start, duration) }
    }

    /// As [`Call::intervals`].
    #[inline(always)]
    pub fn intervals(&self) -> u64 {
        u64::from(self.children) + 1
    }
}

/// Work of the global allocator.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Heap {
    /// How many allocations and reallocations.
    pub allocations: u64,
    /// Their summed size.
    pub bytes: u64,
}

/// A named allocation on a device or in a pool.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Allocation {
    /// The counter of where it is.
    pub device: RowIndex,
    /// Its name, after those of its scopes.
    pub name: String,
    /// The bytes that were asked for.
    pub requested: u64,
    /// The bytes that it takes.
    pub actual: u64,
    /// Whether its memory had been used before.
    pub is_reused: bool,
}

/// A named moment.
#[derive(Clone, Copy, Debug)]
pub struct Marker<'a> {
    /// Gives its row and the names of its fields.
    pub site: SiteIndex,
    /// Where and when.
    pub at: Point,
    /// What to call it, where its site has no name of its own.
    pub message: Option<&'a str>,
    /// How much of the timeline it is drawn across.
    pub scope: MarkerScope,
    /// False for the far end of an arrow.
    pub is_counted: bool,
    /// Its group within its row.
    pub group: Option<GroupIndex>,
    /// Its fields.
    pub fields: Fields<'a>,
}

/// A counter's new value, which is finite.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    /// The counter.
    pub row: RowIndex,
    /// Where and when it changed.
    pub at: Point,
    /// The value.
    pub value: Number,
}
