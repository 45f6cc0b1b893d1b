//! What our own Chrome traces state beside their slices, so that they read back exactly.
//!
//! The writer and the reader both guess each call's figures from how slices nest, with one [`Nesting`].
//! The writer states a [`Fact`] wherever the guess is wrong. So a poor guess costs bytes, and never
//! accuracy; but a change to the guess is a change of [`FORMAT`].

use tickscope_core::Nanos;

use super::Health;

/// The version of what a trace states.
pub(crate) const FORMAT: u64 = 1;

macro_rules! facts {
    ($($(#[$doc:meta])* $name:ident $key:literal,)*) => {
        /// A number, or a flag. Captures store the discriminants, so add only at the end.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Fact {
            $($(#[$doc])* $name,)*
        }

        impl Fact {
            pub(crate) const COUNT: usize = [$($key),*].len();

            /// Its key in JSON.
            #[inline]
            pub(crate) fn key(self) -> &'static str {
                match self {
                    $(Self::$name => $key,)*
                }
            }

            #[cfg(feature = "inputs")]
            pub(crate) fn of_key(key: &[u8]) -> Option<Self> {
                $(if key == $key.as_bytes() {
                    return Some(Self::$name);
                })*
                None
            }
        }
    };
}

facts! {
    Site "site",
    Track "track",
    /// When a slice begins, or the frame of a call that has no slice.
    Time "time_ns",
    /// How long a slice is drawn.
    Length "length_ns",
    SelfTime "self_ns",
    Intervals "intervals",
    Total "total_ns",
    /// It is only drawn.
    Uncounted "uncounted",
    /// When its call began, where that differs from `Time`.
    Start "start_ns",
    /// How long its call lasted, where that differs from `Length`.
    Duration "duration_ns",
    GroupTotal "group_total_ns",
    /// Its group is that of other values.
    Other "other",
    Frame "frame",
    Busy "busy_ns",
    /// The part of `Busy` that is not inside another call of its row.
    CountedBusy "counted_busy_ns",
    Polls "polls",
    WakeDelay "wake_delay_ns",
    MaxWakeDelay "max_wake_delay_ns",
    Cancelled "cancelled",
    Unfinished "unfinished",
    NeverEntered "never_entered",
    /// The start of the future or the span of its row that it ran inside.
    Inside "inside_ns",
    Allocations "allocations",
    Bytes "bytes",
    /// It is written before a slice that it holds, and is counted after that.
    Outer "outer",
    Count "count",
    /// The place of a path's caller among the paths.
    Parent "parent",
    Adopted "adopted",
    Title "title",
    Overlap "overlap_ns",
    ListedElsewhere "listed_elsewhere_ns",
    LeftBehind "left_behind_ns",
    Requested "requested",
    Reused "reused",
    /// What it adds to its group's busy time, where that differs from `CountedBusy`.
    GroupBusy "group_busy_ns",
    /// It is a poll of a call that had no group yet.
    Ungrouped "ungrouped",
}

/// Threads share this many stacks, so that memory is bounded.
const STACKS: usize = 64;
/// Past this many slices that wait for a parent, the older half become one.
const MAX_WAITING: usize = 256;

/// Slices or moments that have ended, and whose parent has not.
#[derive(Clone, Copy, Debug)]
struct Waiting {
    start: Nanos,
    duration: Nanos,
    count: u32,
    row: u32,
}

#[derive(Debug, Default)]
struct Stack {
    track: usize,
    waiting: Vec<Waiting>,
}

/// The figures of a call, if it is no more than its slice shows.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Guess {
    pub(crate) own: Nanos,
    pub(crate) total: Nanos,
    pub(crate) intervals: u64,
}

impl Guess {
    /// With nothing inside.
    #[inline(always)]
    pub(crate) fn alone(duration: Nanos) -> Self {
        Self { own: duration, total: duration, intervals: 1 }
    }
}

/// Finds the children of each slice among those that ended before it.
#[derive(Debug)]
pub(crate) struct Nesting(Box<[Stack; STACKS]>);

impl Default for Nesting {
    fn default() -> Self {
        Self(Box::new(std::array::from_fn(|_| Stack::default())))
    }
}

impl Nesting {
    /// Takes the next nested slice or moment. `track` and `row` are positions in the writer's catalog.
    #[inline(always)]
    pub(crate) fn add(&mut self, track: usize, row: usize, start: Nanos, duration: Nanos) -> Guess {
        let (stack, row) = (&mut self.0[track % STACKS], row as u32);
        if stack.track != track || stack.waiting.len() == MAX_WAITING {
            stack.make_room(track);
        }
        let mut guess = Guess::alone(duration);
        while let Some(child) = stack.waiting.pop_if(|child| child.start >= start) {
            guess.own = guess.own.minus(child.duration);
            guess.intervals += u64::from(child.count);
            if child.row == row {
                guess.total = guess.total.minus(child.duration);
            }
        }
        stack.waiting.push(Waiting { start, duration, count: 1, row });
        guess
    }
}

impl Stack {
    #[cold]
    fn make_room(&mut self, track: usize) {
        if std::mem::replace(&mut self.track, track) != track {
            return self.waiting.clear();
        }
        let mut first = self.waiting[0];
        for later in self.waiting.drain(1..MAX_WAITING / 2) {
            first.duration += later.duration;
            first.count = first.count.saturating_add(later.count);
            first.row = if first.row == later.row { first.row } else { u32::MAX };
        }
        self.waiting[0] = first;
    }
}

impl Health {
    /// The counts that cannot be found again from calls, each after its key in a trace.
    pub(crate) fn stated_counts(&mut self) -> [(&'static str, &mut u64); 15] {
        [
            ("dropped", &mut self.dropped),
            ("waited_ns", &mut self.waited.0),
            ("cut_fields", &mut self.cut_fields),
            ("misnested", &mut self.misnested),
            ("bad_samples", &mut self.bad_samples),
            ("unreadable_bytes", &mut self.unreadable_bytes),
            ("gaps", &mut self.gaps),
            ("recovered", &mut self.recovered),
            ("cut_short", &mut self.cut_short),
            ("still_running", &mut self.still_running),
            ("misplaced", &mut self.misplaced),
            ("repeated", &mut self.repeated),
            ("abandoned", &mut self.abandoned),
            ("untimed", &mut self.untimed),
            ("unread_counters", &mut self.unread_counters),
        ]
    }
}
