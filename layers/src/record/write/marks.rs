//! The addresses at which operators' outputs start, in a table that an allocator can ask cheaply.
//!
//! It takes no lock and never allocates. It may report a mark that is not there, which costs a needless
//! record, but it never misses one.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// One bit stands for this many bytes.
const GRANULE: u64 = 8;
/// One slot stands for this many bytes.
const LINE: u64 = 32 * GRANULE;
/// A larger block is taken to have a mark, since searching it would cost more than a record.
const MAX_SEARCHED: u64 = 16 << 10;
/// Two lines have needed the slot at once. From then on, all its lines count as marked.
const SHARED: u64 = u64::MAX;

/// Each slot has its line's tag in the upper half, and a bit for each granule in the lower.
pub(super) struct Marks<const SLOTS: usize>([AtomicU64; SLOTS]);

/// The bits of the granules from `first` up to `end`, which count from the start of their line.
fn bits(first: u64, end: u64) -> u64 {
    let below = |granule: u64| (1 << granule.min(LINE / GRANULE)) - 1;
    below(end) & !below(first)
}

impl<const SLOTS: usize> Marks<SLOTS> {
    pub(super) const fn new() -> Self {
        // Lines with one tag must not meet in a slot.
        assert!(SLOTS >= 256);
        Self([const { AtomicU64::new(0) }; SLOTS])
    }

    /// A line's slot and tag. Neighbours get neighbouring slots, so a search stays in the cache.
    #[inline]
    fn slot(&self, line: u64) -> (&AtomicU64, u64) {
        let tag = (line >> 8) as u32;
        let offset = u64::from(tag.wrapping_mul(0x9e37_79b9) >> 16);
        (&self.0[(offset + (line & 0xff)) as usize % SLOTS], tag.into())
    }

    #[inline]
    pub(super) fn mark(&self, address: u64) {
        let (slot, tag) = self.slot(address / LINE);
        let bit = 1 << (address % LINE / GRANULE);
        _ = slot.fetch_update(Relaxed, Relaxed, |old| {
            let new = match old {
                _ if old as u32 == 0 => tag << 32 | bit,
                _ if old >> 32 == tag => old | bit,
                _ => SHARED,
            };
            (new != old).then_some(new)
        });
    }

    /// Clears the marks in a block, and says whether it may have had any.
    #[inline]
    pub(super) fn take(&self, address: u64, size: u64) -> bool {
        let end = address.saturating_add(size.min(MAX_SEARCHED));
        let mut is_marked = size > MAX_SEARCHED;
        for line in address / LINE..end.div_ceil(LINE) {
            let (slot, tag) = self.slot(line);
            let seen = slot.load(Relaxed);
            if seen as u32 == 0 {
                continue;
            }
            let (from, to) = (address.saturating_sub(line * LINE), end - line * LINE);
            if seen == SHARED {
                is_marked = true;
            } else if seen >> 32 == tag && seen & bits(from / GRANULE, to.div_ceil(GRANULE)) != 0 {
                is_marked = true;
                // A granule that is partly outside the block may have a neighbour's mark.
                let inside = bits(from.div_ceil(GRANULE), to / GRANULE);
                _ = slot.fetch_update(Relaxed, Relaxed, |old| {
                    (old != SHARED && old >> 32 == tag).then_some(old & !inside)
                });
            }
        }
        is_marked
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_block_with_the_mark_has_it_and_only_once() {
        let (marks, base) = (Marks::<256>::new(), 0x7f12_3456_7000);
        marks.mark(base + 1000);
        assert!(!marks.take(base, 1000) && !marks.take(base + 1008, 5000));
        assert!(!marks.take(base + (1 << 16), MAX_SEARCHED), "another tag");
        assert!(marks.take(base + 16, 2000));
        assert!(!marks.take(base + 16, 2000));
    }

    #[test]
    fn no_mark_is_missed_in_a_crowded_table_or_in_unaligned_blocks() {
        for (count, longest) in [(3000, 5), (3000, 700), (100, 3 * MAX_SEARCHED)] {
            let (marks, mut seed, mut next) = (Marks::<256>::new(), 1u64, 0x5555_0000_0001);
            let mut random = |below: u64| {
                seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
                (seed >> 33) % below
            };
            let mut blocks = Vec::new();
            for _ in 0..count {
                let (size, is_marked) = (1 + random(longest), random(3) == 0);
                if is_marked {
                    marks.mark(next + random(size));
                }
                blocks.push((next, size, is_marked));
                next += size;
            }
            while !blocks.is_empty() {
                let (address, size, is_marked) =
                    blocks.swap_remove(random(blocks.len() as u64) as usize);
                assert!(marks.take(address, size) || !is_marked, "{size} bytes at {address:#x}");
            }
        }
    }
}
