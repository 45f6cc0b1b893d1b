//! The stream: frames, each of which can be read alone. Other bytes may lie between them.
//!
//! | Bytes | Contents |
//! |---|---|
//! | 2 | `F7 7D`, which UTF-8 text never holds |
//! | 1 | length of the whole frame |
//! | 1 | [`VERSION`] |
//! | | varints of 32 bits: flags, position, events, the time's low and high half, dropped, build |
//! | | items |
//! | 2 | CRC-16/IBM-3740 of all the above, little-endian |
//!
//! Every version keeps the first three rows and the last. [`Header`] explains the numbers; the flags
//! are 1 for `continues_event`, 2 for `clock_is_stuck`, 4 for `may_repeat`, 8 for `clock_was_stopped`, 16 for
//! `keeps_time`, and `period` is the rest. An item starts with a
//! varint, whose low two bits give its sort. `delta` is the ticks since the event or end before, or
//! since the frame's time.
//!
//! | Varint | Then | Item |
//! |---|---|---|
//! | `site << 2` | varint `delta` | An event. The site's kind says whether it begins a scope |
//! | `distance << 2 \| 1` | varint `delta` | The end of the event that many positions back |
//! | `delta << 2 \| 2` | | The end of the event one position back |
//! | `extra << 5 \| length << 2 \| 3` | `length` bytes | See below |
//!
//! | Extra | Its bytes |
//! |---|---|
//! | 0 | More of the next event's [`super::payload`] |
//! | 1 | A little-endian number: that many times 2³² ticks pass |
//! | 2 | A little-endian number: the [`Context`] of later events. A frame starts in the main one |
//!
//! Each item but a context has the next [`Position`].
//!
//! Stored streams must stay readable. So any change to this, to payloads, to sites or to the
//! [`BuildId`] needs a new [`VERSION`], and the reader keeps the old one. Version 1 has only the first
//! three flags, one [`BuildId`] for all its frames, and no sites for tasks.

use super::rolled::{keep_rolled, of_unknown_length, opaque};
use super::scratch::Scratch;
use super::slot::{Content, Extra, Slot};
use super::{BuildId, Context, Position, SiteNumber};
use crate::Ticks;
use crate::bytes::Reader;

/// The version of the format that this crate writes.
pub const VERSION: u8 = 2;
/// The longest frame.
pub const MAX_FRAME: usize = 255;

const SYNC: [u8; 2] = [0xf7, 0x7d];
const CHECK_LEN: usize = 2;
/// A context, and an event with two whole varints.
const MAX_ITEMS_OF_SLOT: usize = 3 + 10;

const EVENT: u32 = 0;
const END: u32 = 1;
const LEAF_END: u32 = 2;

/// What a frame says before its items.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    /// From 1 to [`VERSION`].
    pub version: u8,
    /// The firmware that sent it.
    pub build: BuildId,
    /// Whether the clock was found not to count.
    pub clock_is_stuck: bool,
    /// Whether the clock has been found stopped, and was set going again.
    pub clock_was_stopped: bool,
    /// Whether the firmware calls `keep_time`, so that no wrap of the clock is missed.
    pub keeps_time: bool,
    /// The clock's period, rounded down to a multiple of 32, or zero if its width says that.
    pub period: u32,
    /// Whether it interrupted the sending of another frame with the same position. Otherwise, a
    /// position that goes back means that the firmware has started again.
    pub may_repeat: bool,
    /// Whether the frame before ended in an extra item, which belongs to this one's first event or end.
    pub continues_event: bool,
    /// That of its first item. A jump shows a gap.
    pub position: Position,
    /// Events in earlier frames, modulo 2³². So what a gap lost can be counted.
    pub events: u32,
    /// Events so far that found the ring full, modulo 2³².
    pub dropped: u32,
    /// What its first delta counts from, since the clock was first read.
    pub time: Ticks,
}

/// Needs no table, and so little flash. Only the low half of the check means anything.
#[inline(always)]
fn add_to_check(check: u32, byte: u8) -> u32 {
    let top = u32::from((check >> 8) as u8 ^ byte);
    let top = top ^ top >> 4;
    check << 8 ^ top << 12 ^ top << 5 ^ top
}

#[inline(always)]
fn check(bytes: &[u8]) -> u32 {
    bytes.iter().inspect(|_| keep_rolled()).fold(u32::MAX, |check, byte| add_to_check(check, *byte))
}

/// Places among the numbers that follow a frame's version.
pub(super) mod number {
    pub(in crate::firmware) const FLAGS: usize = 0;
    pub(in crate::firmware) const POSITION: usize = 1;
    pub(in crate::firmware) const DROPPED: usize = 5;
    pub(in crate::firmware) const BUILD: usize = 6;
    pub(in crate::firmware) const COUNT: usize = 7;
}

pub(super) const CONTINUES_EVENT: u32 = 1;
pub(super) const CLOCK_IS_STUCK: u32 = 2;
pub(super) const MAY_REPEAT: u32 = 4;
pub(super) const CLOCK_WAS_STOPPED: u32 = 8;
pub(super) const KEEPS_TIME: u32 = 16;
pub(super) const PERIOD: u32 = !31;

#[repr(C)]
pub(super) struct FrameWriter {
    /// The numbers of this frame's header. Each slot that is added advances them towards the next frame's.
    pub(super) numbers: [u32; number::COUNT],
    context: Context,
    out: Scratch,
}

impl FrameWriter {
    #[inline(always)]
    pub(super) fn new() -> Self {
        // A run of known zeros would link `memset`.
        let zero = opaque(0) as u32;
        Self {
            numbers: [0, zero, 0, zero, 0, zero, zero],
            context: Context::MAIN,
            out: Scratch::new(),
        }
    }

    /// Writes the header. Were this part of `new`, the whole frame would be copied on return.
    #[inline(always)]
    pub(super) fn start<T>(&mut self, numbers: &[T; number::COUNT], read: impl Fn(&T) -> u32) {
        self.out.low_bytes(u32::from_le_bytes([SYNC[0], SYNC[1], 0, VERSION]).into(), 4);
        for (own, number) in self.numbers.iter_mut().zip(of_unknown_length(numbers)) {
            *own = read(number);
            self.out.varint(*own);
        }
    }

    #[inline(always)]
    pub(super) fn has_room(&self) -> bool {
        usize::from(self.out.len()) <= MAX_FRAME - CHECK_LEN - MAX_ITEMS_OF_SLOT
    }

    /// Adds the slot at the frame's next position.
    #[inline(always)]
    pub(super) fn slot(&mut self, slot: Slot) {
        let [flags, position, events, low, high, ..] = &mut self.numbers;
        let here = Position::after(*position);
        *position = position.wrapping_add(1);
        *flags &= !CONTINUES_EVENT;
        let first = match slot.content() {
            Content::Event(site, context) => {
                if context != self.context {
                    self.context = context;
                    let item = context.0 << 8 | u32::from(Extra::Context.first_byte(2));
                    self.out.low_bytes(item.into(), 3);
                }
                *events = events.wrapping_add(1);
                site.0 << 2 | EVENT
            }
            Content::End(event) => here.since(event) << 2 | END,
            Content::Extra => {
                *flags |= CONTINUES_EVENT;
                *high = high.wrapping_add(slot.silence_count());
                let item = u64::from(slot.value) << 32 | u64::from(slot.head);
                return self.out.low_bytes(item, 1 + (slot.head >> 2 & 7));
            }
        };
        *low = low.wrapping_add(slot.value);
        *high = high.wrapping_add((*low < slot.value).into());
        let mut last = slot.value;
        if first == 1 << 2 | END && last >> 30 == 0 {
            last = last << 2 | LEAF_END;
        } else {
            self.out.varint(first);
        }
        self.out.varint(last);
    }

    #[inline(always)]
    pub(super) fn finish(&mut self) -> &[u8] {
        let len = self.out.len().wrapping_add(CHECK_LEN as u8);
        self.out.replace(SYNC.len() as u8, len);
        let sum = check(self.out.written());
        self.out.low_bytes(sum.into(), CHECK_LEN as u32);
        self.out.written()
    }
}

/// What some bytes start with.
#[derive(Debug)]
pub enum Scanned<'a> {
    /// A whole frame of this length.
    Frame(usize, Header, Items<'a>),
    /// A whole frame of this other version.
    OtherVersion(u8),
    /// This many bytes, at least one, that are no frame.
    Other(usize),
}

/// Looks at the start of `bytes`, which are the rest of the stream or at least [`MAX_FRAME`] of it.
pub fn parse(bytes: &[u8]) -> Scanned<'_> {
    let frame = || {
        let len = (*bytes.strip_prefix(&SYNC)?.first()?).into();
        let (checked, sum) = bytes.get(..len)?.split_last_chunk()?;
        (check(checked) as u16 == u16::from_le_bytes(*sum)).then_some(())?;
        let mut rest = Reader(checked.get(SYNC.len() + 1..)?);
        let [version] = rest.array()?;
        if !(1..=VERSION).contains(&version) {
            return Some(Scanned::OtherVersion(version));
        }
        let mut numbers = [0; number::COUNT];
        for number in &mut numbers {
            *number = rest.varint32()?;
        }
        let [flags, position, events, low, high, dropped, build] = numbers;
        let header = Header {
            version,
            build: BuildId(build),
            clock_is_stuck: flags & CLOCK_IS_STUCK != 0,
            clock_was_stopped: flags & CLOCK_WAS_STOPPED != 0,
            keeps_time: flags & KEEPS_TIME != 0,
            period: flags & PERIOD,
            may_repeat: flags & MAY_REPEAT != 0,
            continues_event: flags & CONTINUES_EVENT != 0,
            position: Position::after(position),
            events,
            dropped,
            time: Ticks(u64::from(high) << 32 | u64::from(low)),
        };
        Some(Scanned::Frame(len, header, Items::new(&header, rest.0)))
    };
    frame().unwrap_or_else(|| {
        let others = bytes.iter().skip(1).take_while(|byte| **byte != SYNC[0]);
        Scanned::Other(1 + others.count())
    })
}

/// Whether `bytes` may be the start of a frame whose end has not arrived.
pub fn is_unfinished(bytes: &[u8]) -> bool {
    match bytes.strip_prefix(&SYNC) {
        Some(rest) => rest.first().is_none_or(|len| usize::from(*len) > bytes.len()),
        None => SYNC.starts_with(bytes),
    }
}

/// What one slot held.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Item<'a> {
    /// Something happened at a site.
    Event(SiteNumber, Context),
    /// The scope that began at this position ends.
    End(Position),
    /// More of the next event's payload.
    Payload(&'a [u8]),
    /// Only time passed.
    Silence,
}

/// The items of a frame, each with its position and time. A malformed one ends it, leaving `rest`.
#[derive(Clone, Copy, Debug)]
pub struct Items<'a> {
    /// The bytes not yet read.
    pub rest: Reader<'a>,
    position: Position,
    time: Ticks,
    context: Context,
}

impl<'a> Items<'a> {
    /// The items in `bytes`, which followed `header`.
    pub fn new(&Header { position, time, .. }: &Header, bytes: &'a [u8]) -> Self {
        Self { rest: Reader(bytes), position, time, context: Context::MAIN }
    }
}

impl<'a> Iterator for Items<'a> {
    type Item = (Position, Ticks, Item<'a>);

    fn next(&mut self) -> Option<Self::Item> {
        let (mut input, position) = (self.rest, self.position);
        let (delta, item) = loop {
            let first = input.varint32()?;
            let number = first >> 2;
            break match first & 3 {
                EVENT => (input.varint()?, Item::Event(SiteNumber(number), self.context)),
                END => (input.varint()?, Item::End(position.minus(number))),
                LEAF_END => (number.into(), Item::End(position.minus(1))),
                _ => {
                    let bytes = input.bytes(number as usize & 7)?;
                    let value = bytes.iter().rfold(0, |value, byte| value << 8 | u32::from(*byte));
                    match number >> 3 {
                        0 => (0, Item::Payload(bytes)),
                        1 => (u64::from(value) << 32, Item::Silence),
                        2 => {
                            self.context = Context(value);
                            continue;
                        }
                        _ => return None,
                    }
                }
            };
        };
        self.rest = input;
        self.position = position.plus(1);
        self.time = Ticks(self.time.0.saturating_add(delta));
        Some((position, self.time, item))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_check_is_the_standard_one() {
        assert_eq!(super::check(b"123456789") as u16, 0x29b1);
    }
}
