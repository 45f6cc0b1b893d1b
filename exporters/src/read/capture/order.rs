//! Puts the records that threads share into order of time.
//!
//! A capture holds each thread's entries in order, but threads in any order. A thread is read
//! straight through until it reaches a shared record. There it waits until the capture is settled
//! past that time, and every earlier shared record has had its turn.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use rustc_hash::FxHashMap;
use tickscope_core::bytes::Reader;
use tickscope_core::capture::run::Entries;
use tickscope_core::{SiteId, Ticks};

use crate::checkpoint::{Loader, Saved, Saver};
use crate::model::ThreadIndex;

/// Takes entries from the front of a run.
pub(super) trait Consumer {
    /// Takes entries up to the first shared one that is later than `limit`, and gives that one's
    /// time; `None` if the run was used up. With no limit, no shared entry is taken.
    fn consume(
        &mut self,
        thread: ThreadIndex,
        entries: &mut Entries<'_>,
        limit: Option<Ticks>,
    ) -> Option<Ticks>;

    /// Entries of `thread` are missing here.
    fn gap(&mut self, thread: ThreadIndex);
}

#[derive(Debug)]
struct HeldRun {
    after_gap: bool,
    bytes: Vec<u8>,
    consumed: usize,
    latest: Ticks,
    site_bits: u32,
}

impl HeldRun {
    fn new(entries: Entries<'_>, after_gap: bool) -> Self {
        let Entries { rest, latest, site_bits } = entries;
        Self { after_gap, bytes: rest.0.to_vec(), consumed: 0, latest, site_bits }
    }

    fn resume(
        &mut self,
        thread: ThreadIndex,
        limit: Ticks,
        consumer: &mut impl Consumer,
    ) -> Option<Ticks> {
        if std::mem::take(&mut self.after_gap) {
            consumer.gap(thread);
        }
        let rest = Reader(&self.bytes[self.consumed..]);
        let mut entries = Entries { rest, latest: self.latest, site_bits: self.site_bits };
        let waits_at = consumer.consume(thread, &mut entries, Some(limit));
        (self.consumed, self.latest) = (self.bytes.len() - entries.rest.0.len(), entries.latest);
        waits_at
    }
}

/// The flag, the time and the width of sites, and then the bytes that are left.
impl Saved for HeldRun {
    fn save(&self, out: &mut Saver) {
        out.put(&(self.after_gap, self.latest, self.site_bits));
        out.put_bytes(&self.bytes[self.consumed..]);
    }

    fn load(input: &mut Loader<'_>) -> Option<Self> {
        let (after_gap, latest, site_bits) = input.take()?;
        let entries = Entries { rest: Reader(input.input.sized()?), latest, site_bits };
        (site_bits <= SiteId::BITS).then(|| Self::new(entries, after_gap))
    }
}

#[derive(Debug, Default)]
pub(super) struct Order {
    held: FxHashMap<ThreadIndex, VecDeque<HeldRun>>,
    /// Each thread in `held`, by the time of the entry that it waits at.
    waiting: BinaryHeap<Reverse<(Ticks, ThreadIndex)>>,
}

impl Order {
    pub(super) fn add(
        &mut self,
        thread: ThreadIndex,
        mut entries: Entries<'_>,
        after_gap: bool,
        consumer: &mut impl Consumer,
    ) {
        if let Some(held) = self.held.get_mut(&thread) {
            return held.push_back(HeldRun::new(entries, after_gap));
        }
        if after_gap {
            consumer.gap(thread);
        }
        if let Some(time) = consumer.consume(thread, &mut entries, None) {
            self.held.insert(thread, VecDeque::from([HeldRun::new(entries, false)]));
            self.waiting.push(Reverse((time, thread)));
        }
    }

    /// The time that each thread waits at, if it waits.
    pub(super) fn waiting(&self) -> FxHashMap<ThreadIndex, Ticks> {
        self.waiting.iter().map(|Reverse((time, thread))| (*thread, *time)).collect()
    }

    /// The runs of a thread that waits.
    pub(super) fn save_runs(&self, thread: ThreadIndex, out: &mut Saver) {
        out.put(self.held.get(&thread).unwrap_or(&VecDeque::new()));
    }

    pub(super) fn load_runs(
        &mut self,
        thread: ThreadIndex,
        waits_at: Ticks,
        input: &mut Loader<'_>,
    ) -> Option<()> {
        self.held.insert(thread, input.take()?);
        self.waiting.push(Reverse((waits_at, thread)));
        Some(())
    }

    /// Lets through every shared entry up to `settled`.
    pub(super) fn release(&mut self, settled: Ticks, consumer: &mut impl Consumer) {
        while let Some(&Reverse((_, thread))) =
            self.waiting.peek().filter(|next| next.0.0 <= settled)
        {
            self.waiting.pop();
            let limit = self.waiting.peek().map_or(settled, |next| next.0.0.min(settled));
            let Some(held) = self.held.get_mut(&thread) else { continue };
            while let Some(run) = held.front_mut() {
                if let Some(time) = run.resume(thread, limit, consumer) {
                    self.waiting.push(Reverse((time, thread)));
                    break;
                }
                held.pop_front();
            }
            if held.is_empty() {
                self.held.remove(&thread);
            }
        }
    }
}
