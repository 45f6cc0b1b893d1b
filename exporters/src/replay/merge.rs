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

use super::decoder::{Decoder, Replay};
use super::pairing::ThreadIndex;
use crate::checkpoint::schema;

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
        decoder: &mut Decoder,
        target: &mut dyn Replay,
    ) -> Option<Ticks> {
        if std::mem::take(&mut self.after_gap) {
            decoder.gap(thread, target.model());
        }
        let rest = Reader(&self.bytes[self.consumed..]);
        let mut entries = Entries { rest, latest: self.latest, site_bits: self.site_bits };
        let waits_at = target.replay(decoder, thread, &mut entries, Some(limit));
        // `entries` moves on only if the thread has to wait.
        let consumed = self.bytes.len() - waits_at.map_or(0, |_| entries.rest.0.len());
        decoder.pairing.keep_within_limit(consumed - self.consumed, target.model());
        (self.consumed, self.latest) = (consumed, entries.latest);
        waits_at
    }
}

#[derive(Debug, Default)]
pub(crate) struct Merge {
    held: FxHashMap<ThreadIndex, VecDeque<HeldRun>>,
    /// Each thread in `held`, by the time of the entry that it waits at.
    waiting: BinaryHeap<Reverse<(Ticks, ThreadIndex)>>,
}

impl Merge {
    pub(crate) fn add(
        &mut self,
        thread: ThreadIndex,
        mut entries: Entries<'_>,
        after_gap: bool,
        decoder: &mut Decoder,
        target: &mut dyn Replay,
    ) {
        if let Some(held) = self.held.get_mut(&thread) {
            return held.push_back(HeldRun::new(entries, after_gap));
        }
        if after_gap {
            decoder.gap(thread, target.model());
        }
        if let Some(time) = target.replay(decoder, thread, &mut entries, None) {
            self.held.insert(thread, VecDeque::from([HeldRun::new(entries, false)]));
            self.waiting.push(Reverse((time, thread)));
        }
    }

    pub(crate) fn holds(&self, thread: ThreadIndex) -> bool {
        self.held.contains_key(&thread)
    }

    /// The time that each thread waits at, if it waits.
    pub(crate) fn waiting(&self) -> FxHashMap<ThreadIndex, Ticks> {
        self.waiting.iter().map(|Reverse((time, thread))| (*thread, *time)).collect()
    }

    /// Saves the runs of a thread that waits.
    pub(crate) fn save_runs(&self, thread: ThreadIndex, out: &mut schema::Thread) {
        for HeldRun { after_gap, bytes, consumed, latest, site_bits } in
            self.held.get(&thread).into_iter().flatten()
        {
            let (entries, site_bits) = (bytes[*consumed..].to_vec(), (*site_bits).into());
            out.runs.push(schema::Run {
                after_gap: *after_gap,
                latest_tick: latest.0,
                site_bits,
                entries,
            });
        }
    }

    pub(crate) fn restore_runs(
        &mut self,
        thread: ThreadIndex,
        saved: &schema::Thread,
    ) -> Option<()> {
        let Some(waits_at) = saved.waits_at else { return Some(()) };
        self.waiting.push(Reverse((Ticks(waits_at), thread)));
        for run in saved.runs.items() {
            let schema::Run { after_gap, latest_tick, site_bits, entries: bytes } = run?;
            let site_bits = site_bits.try_into().ok().filter(|bits| *bits <= SiteId::BITS)?;
            let run =
                HeldRun { after_gap, bytes, consumed: 0, latest: Ticks(latest_tick), site_bits };
            self.held.entry(thread).or_default().push_back(run);
        }
        Some(())
    }

    /// Lets through every shared entry up to `settled`.
    pub(crate) fn release(
        &mut self,
        settled: Ticks,
        decoder: &mut Decoder,
        target: &mut dyn Replay,
    ) {
        while let Some(&Reverse((_, thread))) =
            self.waiting.peek().filter(|next| next.0.0 <= settled)
        {
            self.waiting.pop();
            let limit = self.waiting.peek().map_or(settled, |next| next.0.0.min(settled));
            let Some(held) = self.held.get_mut(&thread) else { continue };
            while let Some(run) = held.front_mut() {
                if let Some(time) = run.resume(thread, limit, decoder, target) {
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
