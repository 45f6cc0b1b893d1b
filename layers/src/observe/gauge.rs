//! A thread measures its own waits, where there are no switch records.
//!
//! A wait lies between two entries. So only after a long gap need the thread read its CPU clock, and what
//! that clock has missed was in that gap.

use std::sync::OnceLock;

use super::mailbox::Mailbox;
use super::system;
use crate::platform::clock;
use crate::platform::os::KeptErrno;

/// The thread reads its clock after this many thresholds at the latest. Otherwise many short waits would add
/// up, and be blamed on the next long gap.
const THRESHOLDS_PER_READING: u64 = 100;
/// A smaller difference between the two clocks may be only the time between reading them.
const NOISE: u64 = 3000;
/// After a wait this long, it pays to ask how much of it was spent in the queue for a core.
const LONG_WAIT: u64 = 500_000;

/// The time that a thread was off its core between two entries. All are nanoseconds on [`system::now`].
#[derive(Clone, Copy, Debug)]
pub(super) struct Gap {
    pub(super) thread: u32,
    pub(super) start: u64,
    pub(super) end: u64,
    pub(super) blocked: u64,
    pub(super) preempted: u64,
    /// Waits before the gap, between entries that were too close to be measured.
    pub(super) unplaced: u64,
}

static GAPS: OnceLock<Mailbox<6>> = OnceLock::new();

/// Makes room for gaps. Gives the least time between two entries that is measured, in nanoseconds and in
/// ticks. It is so long that readings cost a thread at most a sixtieth of its time.
pub(super) fn prepare() -> Option<(u64, u64)> {
    GAPS.get_or_init(|| Mailbox::new(8192)).empty(|_| ());
    let (start, first_tick) = (system::now(), clock::now());
    let cost = |_| {
        let before = system::now();
        system::cpu_time(0).map(|_| system::now() - before)
    };
    let threshold = (60 * (0..64).map(cost).min()??).max(10_000);
    let ticks = clock::now().0.wrapping_sub(first_tick.0);
    Some((threshold, ticks.saturating_mul(threshold) / (system::now() - start).max(1)))
}

/// Gives the gaps so far, in order of time, and how many were lost.
pub(super) fn take_gaps() -> (Vec<Gap>, u64) {
    let mut gaps = Vec::new();
    let lost = GAPS.get().map_or(0, |mailbox| {
        mailbox.empty(|&[thread, start, end, blocked, preempted, unplaced]| {
            gaps.push(Gap { thread: thread as u32, start, end, blocked, preempted, unplaced })
        })
    });
    gaps.sort_unstable_by_key(|gap| gap.end);
    (gaps, lost)
}

/// One thread's latest readings.
pub(crate) struct Gauge {
    /// Zero before the first reading.
    thread: u32,
    /// The tick of the latest entry.
    entry: u64,
    /// The tick and the time of the latest reading.
    reading: (u64, u64),
    /// The time less the CPU time, as far as it has been reported.
    off_core: u64,
    blockings: u64,
    /// The kernel's count of time in the queue, as far as it has been reported.
    run_delay: u64,
    /// The number and the time of the short blockings since that was read, which have a part in it.
    short_waits: (u64, u64),
}

impl Gauge {
    pub(crate) const NONE: Self = Self {
        thread: 0,
        entry: 0,
        reading: (0, 0),
        off_core: 0,
        blockings: 0,
        run_delay: 0,
        short_waits: (0, 0),
    };

    /// Call it just before each entry is timed. `threshold` is in ticks.
    #[inline]
    pub(crate) fn before_entry(&mut self, threshold: u64) {
        // The kernel often switches threads during a reading. The second finds that wait, which would otherwise be
        // counted after the entry.
        for _ in 0..2 {
            let tick = clock::now().0;
            let gap = tick.wrapping_sub(std::mem::replace(&mut self.entry, tick));
            let is_long = gap >= threshold;
            if !is_long && tick.wrapping_sub(self.reading.0) / THRESHOLDS_PER_READING < threshold {
                break;
            }
            self.read(tick, if is_long { gap } else { 0 });
        }
    }

    #[inline(never)]
    fn read(&mut self, tick: u64, gap: u64) -> Option<()> {
        let _errno = KeptErrno::new();
        // The time comes first, because the kernel often switches threads as this system call returns.
        let (end, cpu_time) = (system::now(), system::cpu_time(0)?);
        let (last_tick, last_time) = std::mem::replace(&mut self.reading, (tick, end));
        if self.thread == 0 {
            self.thread = system::own_id();
            (self.off_core, self.blockings) = (end.wrapping_sub(cpu_time), system::own_blockings());
            self.run_delay = system::run_delay(self.thread).unwrap_or(0);
            return None;
        }
        let off_core = end.wrapping_sub(cpu_time).wrapping_sub(self.off_core);
        if (off_core as i64) < NOISE as i64 {
            return None;
        }
        self.off_core = self.off_core.wrapping_add(off_core);
        let part = gap as f64 / tick.wrapping_sub(last_tick).max(1) as f64;
        let gap = (part.min(1.0) * (end - last_time) as f64) as u64;
        let (waited, blockings) = (off_core.min(gap), system::own_blockings());
        let preempted = if std::mem::replace(&mut self.blockings, blockings) == blockings {
            self.run_delay += off_core;
            waited
        } else if waited < LONG_WAIT {
            self.short_waits = (self.short_waits.0 + 1, self.short_waits.1 + off_core);
            0
        } else {
            self.time_in_queue().unwrap_or(0).min(waited)
        };
        let (blocked, unplaced) = (waited - preempted, off_core - waited);
        let letter = [self.thread.into(), end - gap, end, blocked, preempted, unplaced];
        GAPS.get().map(|mailbox| mailbox.post(|words| *words = letter))
    }

    /// The part of the latest wait in which the thread was ready to run.
    fn time_in_queue(&mut self) -> Option<u64> {
        let run_delay = system::run_delay(self.thread)?;
        let queued = run_delay.saturating_sub(std::mem::replace(&mut self.run_delay, run_delay));
        let (count, time) = std::mem::take(&mut self.short_waits);
        Some(queued - (queued / (count + 1) * count).min(time))
    }
}
