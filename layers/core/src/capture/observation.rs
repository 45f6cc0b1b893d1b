//! What was observed of threads from outside their scopes: their waits, and samples of their stacks.
//!
//! The payload is a varint of the time up to which it tells of every wait that has ended. Then come
//! observations, each after a varint of its length. One is a varint tag, and its fields in order, as varints
//! and texts. Times are nanoseconds since the recording began. The block comes before the events of its round.

use crate::bytes::{Reader, Writer};
use crate::{Nanos, TrackId};

/// Defines an enum whose discriminants are stored, with the first variant for any that is not known.
macro_rules! stored {
    ($(#[$about:meta])* $name:ident { $($(#[$each:meta])* $variant:ident = $code:literal,)* }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $name { $($(#[$each])* $variant = $code,)* }

        impl $name {
            /// The variant that is stored as `code`.
            pub fn from_code(code: u64) -> Self {
                match code {
                    $($code => Self::$variant,)*
                    _ => Self::default(),
                }
            }
        }
    };
}

stored! {
    /// How waits or samples were obtained.
    Source {
        /// They were not.
        #[default]
        None = 0,
        /// From `perf_event_open`.
        Perf = 1,
        /// From each thread's CPU clock, and timers on it.
        Clocks = 2,
    }
}

stored! {
    /// What a thread was blocked in.
    Blocker {
        /// It ended before it was looked at.
        #[default]
        Unknown = 0,
        /// A mutex or a read-write lock. The detail is its address.
        Lock = 1,
        /// A condition variable, or any other futex.
        Condition = 2,
        /// `thread::park`, in which channels wait.
        Park = 3,
        /// The end of another thread.
        Join = 4,
        /// A sleep.
        Sleep = 5,
        /// A read. The detail is a [`FileKind`].
        Read = 6,
        /// A write. The detail is a [`FileKind`].
        Write = 7,
        /// `fsync` and its kin.
        Sync = 8,
        /// `epoll_wait`, `poll`, `select` or `accept`.
        Events = 9,
        /// `connect`.
        Connect = 10,
        /// The end of a child process.
        Child = 11,
        /// A lock on a file.
        FileLock = 12,
        /// A page fault.
        PageFault = 13,
        /// Opening, renaming or looking up a file.
        FileSystem = 14,
        /// Another system call. The detail is its number.
        SystemCall = 15,
    }
}

stored! {
    /// What a descriptor leads to.
    FileKind {
        /// Something else.
        #[default]
        Other = 0,
        /// A file on a disk.
        File = 1,
        /// A socket.
        Socket = 2,
        /// A pipe.
        Pipe = 3,
        /// A terminal, or another device.
        Device = 4,
    }
}

/// Why a thread was blocked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reason {
    /// What it was in.
    pub blocker: Blocker,
    /// As that says, or zero.
    pub detail: u64,
}

/// How a process was observed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sources {
    /// Of waits.
    pub waits: Source,
    /// Of samples.
    pub samples: Source,
    /// Shorter waits may not have been seen.
    pub shortest_wait: Nanos,
    /// How often blocked threads were looked at, for their reasons.
    pub look_period: Nanos,
}

/// A program or a library, as it was loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Module<'a> {
    /// Its first address.
    pub start: u64,
    /// The address after its last, statics included.
    pub end: u64,
    /// What was added to the addresses in its file.
    pub bias: u64,
    /// Empty if it has none.
    pub build_id: &'a [u8],
    /// Its file.
    pub path: &'a str,
}

/// A time in which a thread did not run. Its parts follow each other in this order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Wait {
    /// When it began.
    pub start: Nanos,
    /// The thread could not run.
    pub blocked: Nanos,
    /// It could, and had no core.
    pub preempted: Nanos,
    /// Records were lost, so it may have run after all.
    pub unknown: Nanos,
    /// Why it was blocked.
    pub reason: Reason,
}

impl Wait {
    /// When it ended.
    pub fn end(&self) -> Nanos {
        self.start + self.blocked + self.preempted + self.unknown
    }
}

/// Any observation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Observation<'a> {
    /// Comes first, with why any source is not the best one.
    Sources(Sources, &'a str),
    /// Comes before the first sample in it.
    Module(Module<'a>),
    /// A wait that has ended.
    Wait(TrackId, Wait),
    /// A thread has been blocked since this time, and still is. With an unknown reason, it no longer is.
    Blocked(TrackId, Nanos, Reason),
    /// Where a thread was running.
    Sample {
        /// Zero for a thread that has recorded nothing.
        track: TrackId,
        /// When.
        time: Nanos,
        /// The CPU time that it stands for.
        weight: Nanos,
        /// As [`super::stack`] specifies.
        stack: &'a [u8],
    },
    /// What has been lost since the last of these.
    Lost {
        /// Switch records, or readings of a thread's clock.
        waits: u64,
        /// Samples.
        samples: u64,
        /// Time in waits that were too short to tell which scope they were in.
        unplaced: Nanos,
    },
}

impl<'a> Observation<'a> {
    /// Enough room for it.
    pub fn max_len(&self) -> usize {
        80 + match self {
            Self::Sources(_, remark) => remark.len(),
            Self::Module(module) => module.build_id.len() + module.path.len(),
            Self::Sample { stack, .. } => stack.len(),
            Self::Wait(..) | Self::Blocked(..) | Self::Lost { .. } => 0,
        }
    }

    /// Appends it, without its length.
    pub fn encode(&self, out: &mut Writer<'_>) {
        let mut numbers = |numbers: &[u64]| numbers.iter().for_each(|number| out.varint(*number));
        match *self {
            Self::Sources(Sources { waits, samples, shortest_wait, look_period }, remark) => {
                numbers(&[1, waits as u64, samples as u64, shortest_wait.0, look_period.0]);
                out.text(remark);
            }
            Self::Module(Module { start, end, bias, build_id, path }) => {
                numbers(&[2, start, end, bias, build_id.len() as u64]);
                out.bytes(build_id);
                out.text(path);
            }
            Self::Wait(track, Wait { start, blocked, preempted, unknown, reason }) => {
                numbers(&[3, track.0.into(), start.0, blocked.0, preempted.0, unknown.0]);
                numbers(&[reason.blocker as u64, reason.detail]);
            }
            Self::Blocked(track, since, reason) => {
                numbers(&[4, track.0.into(), since.0, reason.blocker as u64, reason.detail])
            }
            Self::Sample { track, time, weight, stack } => {
                numbers(&[5, track.0.into(), time.0, weight.0, stack.len() as u64]);
                out.bytes(stack);
            }
            Self::Lost { waits, samples, unplaced } => numbers(&[6, waits, samples, unplaced.0]),
        }
    }

    /// `None` if it is malformed or of an unknown sort.
    pub fn decode(bytes: &'a [u8]) -> Option<Self> {
        let input = &mut Reader(bytes);
        let time = |input: &mut Reader<'_>| input.varint().map(Nanos);
        let track = |input: &mut Reader<'_>| input.varint32().map(TrackId);
        let source = |input: &mut Reader<'_>| input.varint().map(Source::from_code);
        let reason = |input: &mut Reader<'_>| {
            Some(Reason { blocker: Blocker::from_code(input.varint()?), detail: input.varint()? })
        };
        Some(match input.varint()? {
            1 => Self::Sources(
                Sources {
                    waits: source(input)?,
                    samples: source(input)?,
                    shortest_wait: time(input)?,
                    look_period: time(input)?,
                },
                input.text()?,
            ),
            2 => Self::Module(Module {
                start: input.varint()?,
                end: input.varint()?,
                bias: input.varint()?,
                build_id: input.sized()?,
                path: input.text()?,
            }),
            3 => Self::Wait(
                track(input)?,
                Wait {
                    start: time(input)?,
                    blocked: time(input)?,
                    preempted: time(input)?,
                    unknown: time(input)?,
                    reason: reason(input)?,
                },
            ),
            4 => Self::Blocked(track(input)?, time(input)?, reason(input)?),
            5 => Self::Sample {
                track: track(input)?,
                time: time(input)?,
                weight: time(input)?,
                stack: input.sized()?,
            },
            6 => Self::Lost {
                waits: input.varint()?,
                samples: input.varint()?,
                unplaced: time(input)?,
            },
            _ => return None,
        })
    }
}
