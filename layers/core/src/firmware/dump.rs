//! A ring in a copy of the firmware's memory, as the frames that a drain would have sent.
//!
//! In format 2 the ring is little-endian words:
//!
//! | Words | Contents |
//! |---|---|
//! | 1 | Flags of no use here |
//! | 1 | The position after the last slot that is filled |
//! | 1 | How many slots are filled, or are kept for ends |
//! | 4 | Readings of the clock |
//! | 7 | The numbers of the next frame's header, as in [`super::wire`] |
//! | 2 each | The slots, as `slot.rs` specifies them. A slot's place is its position modulo their number |

use super::BuildId;
use super::slot::Slot;
use super::wire::{CONTINUES_EVENT, FrameWriter, MAY_REPEAT, number};

const WRITTEN: usize = 1;
const TAKEN: usize = 2;
const NUMBERS: usize = 7;
const SLOTS: usize = NUMBERS + number::COUNT;

/// A ring that was found.
#[derive(Clone, Copy, Debug)]
pub struct Dump<'a>(&'a [[u8; 4]]);

impl<'a> Dump<'a> {
    /// The bytes that a ring of so many slots takes.
    pub const fn size(slots: u32) -> u64 {
        4 * (SLOTS as u64 + 2 * slots as u64)
    }

    /// Looks for a ring of `slots` anywhere in `memory`, so the address that the copy starts at does not matter.
    pub fn find(memory: &'a [u8], slots: u32, is_ours: impl Fn(BuildId) -> bool) -> Option<Self> {
        let size = usize::try_from(Self::size(slots)).ok().filter(|_| slots.is_power_of_two())?;
        memory.windows(size).map(|ring| Self(ring.as_chunks().0)).find(|ring| {
            let filled = ring.word(WRITTEN).wrapping_sub(ring.word(NUMBERS + number::POSITION));
            ring.word(TAKEN) <= slots
                && filled <= ring.word(TAKEN)
                && is_ours(BuildId(ring.word(NUMBERS + number::BUILD)))
        })
    }

    fn word(&self, index: usize) -> u32 {
        u32::from_le_bytes(self.0[index])
    }

    fn slot(&self, position: u32) -> Slot {
        let at = SLOTS + 2 * (position as usize % ((self.0.len() - SLOTS) / 2));
        Slot { head: self.word(at), value: self.word(at + 1) }
    }

    /// Gives `sink` at least one frame.
    pub fn drain(&self, mut sink: impl FnMut(&[u8])) {
        let mut numbers = core::array::from_fn(|index| self.word(NUMBERS + index));
        numbers[number::FLAGS] &= !MAY_REPEAT;
        let left = |numbers: &[u32]| self.word(WRITTEN).wrapping_sub(numbers[number::POSITION]);
        loop {
            let mut frame = FrameWriter::new();
            frame.start(&numbers, |number| *number);
            while left(&frame.numbers) > 0 && frame.has_room() {
                let slot = self.slot(frame.numbers[number::POSITION]);
                if let Some(unfilled) = slot.hole() {
                    // The gap makes the reader count the event that these slots were for as dropped.
                    let skipped = unfilled.clamp(1, left(&frame.numbers));
                    let [flags, position, ..] = &mut frame.numbers;
                    (*flags, *position) =
                        (*flags | CONTINUES_EVENT, position.wrapping_add(skipped));
                    break;
                }
                frame.slot(slot);
            }
            numbers = frame.numbers;
            sink(frame.finish());
            if left(&numbers) == 0 {
                return;
            }
        }
    }
}
