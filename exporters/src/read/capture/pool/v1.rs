//! Pools of version 1, which differ only in the first word of an entry:
//!
//! | Bits | Begin | End | Record |
//! |---|---|---|---|
//! | 0, 1 | 1 | 0 | 2 |
//! | 2 to 23 | site | 0 | code (6 bits), count of numbers (2), bytes of fields (14) |
//! | 24 to 63 | ticks since the chunk's base | the same | the same |

use tickscope_core::pool::{Entry, Window};
use tickscope_core::{SiteId, Ticks};

pub(super) const MAGIC: u64 = u64::from_le_bytes(*b"TICKPL\x00\x01");

/// The same entries as today's words, starting in the window of `base`.
pub(super) fn convert(old: &[u64], base: Ticks) -> Vec<u64> {
    let (mut old, mut window, mut words) = (old.iter().copied(), Window::of(base), Vec::new());
    while let Some(word) = old.next() {
        let entry = match word & 3 {
            0 => Entry::End,
            1 => Entry::Begin(SiteId((word >> 2) as u32 & SiteId::MAX.0)),
            _ => Entry::Record {
                code: word as u8 >> 2,
                numbers: (word >> 8) as usize & 3,
                field_len: (word >> 10) as usize & 0x3fff,
            },
        };
        words.extend(window.words_for(entry, Ticks(base.0.wrapping_add(word >> 24))));
        words.extend(old.by_ref().take(entry.words() - 1));
    }
    words
}
