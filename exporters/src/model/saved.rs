//! The model's events in a checkpoint.

use tickscope_core::Nanos;

use super::{Allocation, Call, Ending, Health, Heap, Point, Polling, Shape};
use crate::checkpoint::{Loader, Saved, Saver, saved};

saved!(Point { track, time as moment });
saved!(Polling { busy, polls as count, wake_delay, max_wake_delay });
saved!(Heap { allocations, bytes });
saved!(Allocation { device, name, requested, actual, is_reused });

/// Only an operator's is saved, which has finished and is not async.
impl Saved for Call {
    fn save(&self, out: &mut Saver) {
        out.put(&(self.row, self.frame));
        out.put(&(self.duration, self.own, self.total));
    }

    fn load(input: &mut Loader<'_>) -> Option<Self> {
        let (row, frame): (_, Option<(u64, Nanos)>) = input.take()?;
        let (duration, own, total) = input.take()?;
        let frame = frame.map(|(number, start)| (number, start + input.offset));
        Some(Self { row, duration, own, total, ending: Ending::Finished, polling: None, frame })
    }
}

/// A varint of its place in the enum, then its fields.
impl Saved for Shape {
    fn save(&self, out: &mut Saver) {
        match *self {
            Self::Scope { depth } => out.put(&(0u8, depth)),
            Self::Poll { depth, wake_delay } => out.put(&(1u8, depth, wake_delay)),
            Self::Frame { number } => out.put(&(2u8, number)),
            Self::Lifetime(polling) => out.put(&(3u8, polling)),
            Self::Overhang => out.put(&4u8),
        }
    }

    fn load(input: &mut Loader<'_>) -> Option<Self> {
        Some(match input.take()? {
            0u8 => Self::Scope { depth: input.take()? },
            1 => Self::Poll { depth: input.take()?, wake_delay: input.take()? },
            2 => Self::Frame { number: input.take()? },
            3 => Self::Lifetime(input.take()?),
            _ => Self::Overhang,
        })
    }
}

impl Health {
    /// What reading a process's events adds to.
    fn findings(&mut self) -> [&mut u64; 7] {
        [
            &mut self.unfinished,
            &mut self.misnested,
            &mut self.bad_samples,
            &mut self.unreadable_bytes,
            &mut self.gaps,
            &mut self.untimed,
            &mut self.unread_counters,
        ]
    }

    pub(crate) fn save(&self, out: &mut Saver) {
        self.clone().findings().into_iter().for_each(|count| out.put(count));
    }

    pub(crate) fn add_saved(&mut self, input: &mut Loader<'_>) -> Option<()> {
        for count in self.findings() {
            *count = count.saturating_add(input.take_count()?);
        }
        Some(())
    }
}
