//! What the ring holds. It is stored in copies of RAM, so a change needs a new [`super::wire::VERSION`].
//!
//! | Slot | First word | Second word |
//! |---|---|---|
//! | event | `context << 23 \| site << 2` | ticks since the event or end before |
//! | end | `position of its event << 2 \| 1` | the same |
//! | extra | the bytes of the [`super::wire`] item | |
//! | hole | 0 | how many slots from here on are kept for a payload that is still being copied |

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
    /// Stands for `slots` that are not filled yet.
    #[inline(always)]
    pub(super) const fn hole_of(slots: u32) -> Self {
        Self { head: 0, value: slots }
    }

    /// The inverse of [`Slot::hole_of`].
    #[inline(always)]
    pub(super) fn hole(self) -> Option<u32> {
        (self.head == 0).then_some(self.value)
    }

    /// Shows `store` the slots of `payload`, from the last to the first.
    #[inline(always)]
    pub(super) fn of_payload(mut payload: &[u8], mut store: impl FnMut(Self)) {
        const EMPTY: u32 = Extra::Payload.first_byte(0) as u32;
        let (mut packed, mut first) = (0u64, EMPTY);
        while let [earlier @ .., byte] = payload {
            keep_rolled();
            (payload, packed, first) =
                (earlier, (packed | u64::from(*byte)) << 8, first + (1 << 2));
            if first == Extra::Payload.first_byte(DATA_BYTES).into() || payload.is_empty() {
                store(Self { head: packed as u32 | first, value: (packed >> 32) as u32 });
                // The slot's length hides the bytes that stay in `packed`.
                first = EMPTY;
            }
        }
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
