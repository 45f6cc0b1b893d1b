//! What the ring holds. It never leaves the device, so it is free to change.
//!
//! | Slot | First word | Second word |
//! |---|---|---|
//! | event | `context << 23 \| site << 2` | ticks since the event or end before |
//! | end | `position of its event << 2 \| 1` | the same |
//! | extra | the bytes of the [`super::wire`] item | |

use super::rolled::keep_rolled;
use super::{Context, Position, SiteNumber};

const END: u32 = 1;
const CONTEXT_SHIFT: u32 = 23;

/// The payload that one slot takes.
const DATA_BYTES: usize = 7;
pub(super) const EXTRA: u32 = 3;

#[derive(Clone, Copy)]
pub(super) enum Extra {
    Payload = 0,
    Silence = 1,
    Context = 2,
}

impl Extra {
    #[inline(always)]
    pub(super) const fn first_byte(self, len: usize) -> u8 {
        (self as u8) << 5 | (len as u8) << 2 | EXTRA as u8
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Slot {
    pub(super) head: u32,
    pub(super) value: u32,
}

pub(super) enum Content {
    Event(SiteNumber, Context),
    End(Position),
    Extra,
}

#[inline(always)]
pub(super) const fn site_bits(site: SiteNumber) -> u32 {
    site.0 << 2
}

#[inline(always)]
pub(super) const fn context_bits(context: Context) -> u32 {
    context.0 << CONTEXT_SHIFT
}

/// Never zero.
#[inline(always)]
pub(super) const fn end_head(slots_before_event: u32) -> u32 {
    slots_before_event << 2 | END
}

/// The slots that a payload of up to 255 bytes takes. Cortex-M0 cannot divide, so this multiplies.
#[inline(always)]
pub(super) const fn slots_for(payload: &[u8]) -> u32 {
    (((payload.len() + DATA_BYTES - 1) * (2048 / DATA_BYTES + 1)) >> 11) as u32
}

impl Slot {
    /// Takes as much from the front of `payload` as a slot holds.
    #[inline(always)]
    pub(super) fn take_payload(payload: &mut &[u8]) -> Self {
        let (bytes, rest) = payload.split_at(payload.len().min(DATA_BYTES));
        *payload = rest;
        let packed = bytes.iter().rfold(0, |packed, byte| {
            keep_rolled();
            (packed | u64::from(*byte)) << 8
        });
        let first = u32::from(Extra::Payload.first_byte(0)) | (bytes.len() as u32) << 2;
        Self { head: packed as u32 | first, value: (packed >> 32) as u32 }
    }

    /// Stands for `count << 32` ticks. Its 24 bits of count last two years at 1 GHz.
    #[inline(always)]
    pub(super) fn silence(count: u32) -> Self {
        Self { head: count << 8 | u32::from(Extra::Silence.first_byte(3)), value: 0 }
    }

    #[inline(always)]
    pub(super) fn content(self) -> Content {
        match self.head & 3 {
            END => Content::End(Position::after(self.head >> 2)),
            EXTRA => Content::Extra,
            _ => Content::Event(
                SiteNumber((self.head % (1 << CONTEXT_SHIFT)) >> 2),
                Context(self.head >> CONTEXT_SHIFT),
            ),
        }
    }

    /// The count of a silence, and zero for any other extra.
    #[inline(always)]
    pub(super) fn silence_count(self) -> u32 {
        if self.head as u8 == Extra::Silence.first_byte(3) { self.head >> 8 } else { 0 }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn multiplying_divides_every_length() {
        for len in 0..=255 {
            assert_eq!(
                super::slots_for(&[0; 255][..len]) as usize,
                len.div_ceil(super::DATA_BYTES)
            );
        }
    }
}
