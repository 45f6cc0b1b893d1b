//! The pool's header: the loss counts, and a ring of definitions on their way to the capture.

use std::sync::atomic::{AtomicU64, Ordering};

use tickscope_core::capture::Losses;
use tickscope_core::pool::{HEADER_AND_RING_WORDS, HEADER_WORDS, MAGIC, RING_WORDS, header};
use tickscope_core::{Nanos, Ticks};

use crate::buffer::as_words;
use crate::platform::os::Memory;

pub(crate) struct PoolHeader(&'static [AtomicU64]);

impl PoolHeader {
    /// Takes the first words of `memory`, which must last as long as the header is used.
    pub(crate) fn new(memory: &mut Memory, nonce: u64) -> Option<Self> {
        let words = memory.extend(HEADER_AND_RING_WORDS)?;
        words[header::NONCE].store(nonce, Ordering::Relaxed);
        words[header::MAGIC].store(MAGIC, Ordering::Release);
        Some(Self(words))
    }

    fn load(&self, index: usize) -> u64 {
        self.0[index].load(Ordering::Acquire)
    }

    fn ring(&self, position: u64) -> &AtomicU64 {
        &self.0[HEADER_WORDS + (position % RING_WORDS as u64) as usize]
    }

    /// Words of the ring that hold definitions.
    pub(crate) fn ring_used(&self) -> usize {
        (self.load(header::RING_HEAD) - self.load(header::RING_TAIL)) as usize
    }

    pub(crate) fn has_room_for(&self, definition: &[u8]) -> bool {
        self.ring_used() + definition.len().div_ceil(8) < RING_WORDS
    }

    /// Adds a definition. Only one thread at a time may call this, after `has_room_for`.
    pub(crate) fn define(&self, definition: &[u8]) {
        let mut head = self.load(header::RING_HEAD);
        let (whole, last) = as_words(definition);
        let words = whole.iter().copied().map(u64::from_le_bytes).chain(last);
        for word in std::iter::once(definition.len() as u64).chain(words) {
            self.ring(head).store(word, Ordering::Relaxed);
            head += 1;
        }
        self.0[header::RING_HEAD].store(head, Ordering::Release);
    }

    /// Shows `visit` the waiting definitions, and gives the mark to pass to `definitions_stored`.
    pub(crate) fn read_definitions(&self, mut visit: impl FnMut(&[u8])) -> u64 {
        let (mut position, head) = (self.load(header::RING_TAIL), self.load(header::RING_HEAD));
        let mut bytes = Vec::new();
        while position < head {
            let len = self.ring(position).load(Ordering::Relaxed).min(8 * RING_WORDS as u64);
            let words = position + 1..position + 1 + len.div_ceil(8);
            position = words.end;
            bytes.clear();
            bytes.extend(words.flat_map(|at| self.ring(at).load(Ordering::Relaxed).to_le_bytes()));
            visit(&bytes[..len as usize]);
        }
        head
    }

    pub(crate) fn definitions_stored(&self, mark: u64) {
        self.0[header::RING_TAIL].store(mark, Ordering::Release);
    }

    pub(crate) fn note_alive(&self, now: Ticks) {
        self.0[header::ALIVE].store(now.0, Ordering::Relaxed);
    }

    /// Called in a forked child, which still shares the mapping.
    pub(crate) fn note_unrecorded_child(&self) {
        self.0[header::UNRECORDED_CHILDREN].fetch_add(1, Ordering::Relaxed);
    }

    pub(crate) fn add(&self, losses: Losses) {
        let Losses { dropped, waited, cut_fields } = losses;
        for (index, amount) in [
            (header::DROPPED, dropped),
            (header::WAITED, waited.0),
            (header::CUT_FIELDS, cut_fields),
        ] {
            if amount > 0 {
                self.0[index].fetch_add(amount, Ordering::Relaxed);
            }
        }
    }

    pub(crate) fn losses(&self) -> Losses {
        Losses {
            dropped: self.load(header::DROPPED),
            waited: Nanos(self.load(header::WAITED)),
            cut_fields: self.load(header::CUT_FIELDS),
        }
    }
}
