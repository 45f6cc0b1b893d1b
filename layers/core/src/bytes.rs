//! Cursors over byte slices.
//!
//! A *varint* is an unsigned LEB128 number. A *text* is a varint length and that much UTF-8.

/// The longest varint.
pub const MAX_VARINT: usize = 10;

/// The varint of a `value` below 2²⁸, as a little-endian word, and its length. It has no branch, so that
/// mixed lengths cost nothing and a loop of them can use vector instructions.
#[inline(always)]
pub fn small_varint(value: u32) -> (u32, u32) {
    let mut spread = value.wrapping_add(value & !0x7f);
    spread = spread.wrapping_add(spread & !0x7fff);
    spread = spread.wrapping_add(spread & !0x7f_ffff);
    // Signed, because SSE2 has no other comparison.
    let passes = |limit: i32| if value as i32 >= limit { u32::MAX } else { 0 };
    let [two, three, four] = [passes(1 << 7), passes(1 << 14), passes(1 << 21)];
    let len = 1u32.wrapping_sub(two).wrapping_sub(three).wrapping_sub(four);
    (spread | two & 0x80 | three & 0x8000 | four & 0x80_0000, len)
}

/// The room of a [`ShortWriter`]: any index of one byte, and a word after it.
pub type ShortRoom = [u8; 256 + 8];

/// Writes fewer than 256 bytes, with no check for room. If it is given more, it starts again at the front.
#[derive(Debug)]
pub struct ShortWriter<'a> {
    room: &'a mut ShortRoom,
    len: u8,
}

impl<'a> ShortWriter<'a> {
    /// Starts at the front of `room`.
    #[inline(always)]
    pub fn new(room: &'a mut ShortRoom) -> Self {
        Self { room, len: 0 }
    }

    /// How many bytes have been written.
    #[inline(always)]
    pub fn position(&self) -> usize {
        self.len.into()
    }

    /// Appends the first `len` of at most eight `bytes`.
    #[inline(always)]
    pub fn first_of<const N: usize>(&mut self, bytes: [u8; N], len: u8) {
        self.room[self.len.into()..][..N].copy_from_slice(&bytes);
        self.len = self.len.wrapping_add(len);
    }

    /// Appends at most eight bytes.
    #[inline(always)]
    pub fn bytes<const N: usize>(&mut self, bytes: [u8; N]) {
        self.first_of(bytes, N as u8);
    }

    /// Appends a varint.
    #[inline(always)]
    pub fn varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.bytes([value as u8 | 0x80]);
            value >>= 7;
        }
        self.bytes([value as u8]);
    }

    /// Replaces a byte that has been written.
    #[inline(always)]
    pub fn patch(&mut self, position: usize, byte: u8) {
        self.room[position % 256] = byte;
    }

    /// Forgets what was written past `position`.
    #[inline(always)]
    pub fn truncate(&mut self, position: usize) {
        self.len = position as u8;
    }
}

/// Fills a fixed buffer. What does not fit is left out, and [`Writer::overflowed`] says so.
#[derive(Debug)]
pub struct Writer<'a> {
    buffer: &'a mut [u8],
    len: usize,
    overflowed: bool,
}

impl<'a> Writer<'a> {
    /// Starts at the front of `buffer`.
    #[inline]
    pub fn new(buffer: &'a mut [u8]) -> Self {
        Self { buffer, len: 0, overflowed: false }
    }

    /// How many bytes have been written.
    #[inline]
    pub fn position(&self) -> usize {
        self.len
    }

    /// How many more bytes fit.
    #[inline]
    pub fn room(&self) -> usize {
        self.buffer.len() - self.len
    }

    /// Whether anything was left out.
    #[inline]
    pub fn overflowed(&self) -> bool {
        self.overflowed
    }

    /// The bytes written.
    #[inline]
    pub fn into_written(self) -> &'a [u8] {
        &self.buffer[..self.len]
    }

    /// Appends `bytes`, all or none.
    #[inline(always)]
    pub fn bytes(&mut self, bytes: &[u8]) {
        match self.buffer.get_mut(self.len..self.len + bytes.len()) {
            Some(place) => {
                place.copy_from_slice(bytes);
                self.len += bytes.len();
            }
            None => self.overflowed = true,
        }
    }

    /// Forgets what was written past `position`.
    #[inline]
    pub fn truncate(&mut self, position: usize) {
        self.len = self.len.min(position);
    }

    /// Runs `write` on a copy of this cursor that can stay in registers, for a long loop.
    #[inline(always)]
    pub fn locally(&mut self, write: impl FnOnce(&mut Writer<'_>)) {
        let mut copy = Writer { buffer: self.buffer, len: self.len, overflowed: self.overflowed };
        write(&mut copy);
        (self.len, self.overflowed) = (copy.len, copy.overflowed);
    }

    /// Replaces bytes that were written at `position`, such as a length that is known only later.
    #[inline]
    pub fn patch(&mut self, position: usize, bytes: &[u8]) {
        if let Some(place) = self.buffer[..self.len].get_mut(position..position + bytes.len()) {
            place.copy_from_slice(bytes);
        }
    }

    /// Appends a varint.
    #[inline(always)]
    pub fn varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.byte(value as u8 | 0x80);
            value >>= 7;
        }
        self.byte(value as u8);
    }

    /// Lets `write` append fewer than 256 bytes. Nothing is written unless there is room for that many.
    #[inline(always)]
    pub fn short<R>(&mut self, write: impl FnOnce(&mut ShortWriter<'_>) -> R) -> Option<R> {
        let Some(room) = self.buffer.get_mut(self.len..).and_then(<[u8]>::first_chunk_mut) else {
            self.overflowed = true;
            return None;
        };
        let mut out = ShortWriter::new(room);
        let result = write(&mut out);
        self.len += out.position();
        Some(result)
    }

    #[inline(always)]
    fn byte(&mut self, byte: u8) {
        match self.buffer.get_mut(self.len) {
            Some(place) => (*place, self.len) = (byte, self.len + 1),
            None => self.overflowed = true,
        }
    }

    /// Appends a text.
    pub fn text(&mut self, text: &str) {
        self.varint(text.len() as u64);
        self.bytes(text.as_bytes());
    }
}

/// Formatted text is cut at the last character that fits.
impl core::fmt::Write for Writer<'_> {
    fn write_str(&mut self, text: &str) -> core::fmt::Result {
        if self.overflowed {
            return Err(core::fmt::Error);
        }
        let fitting = prefix(text, self.room());
        self.bytes(fitting.as_bytes());
        self.overflowed = fitting.len() < text.len();
        if self.overflowed { Err(core::fmt::Error) } else { Ok(()) }
    }
}

/// The longest start of `text` that is at most `max_bytes` long.
pub fn prefix(text: &str, max_bytes: usize) -> &str {
    (0..=max_bytes.min(text.len())).rev().find_map(|end| text.get(..end)).unwrap_or("")
}

/// Takes values from the front of a slice. Every method gives `None` on malformed or short input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    /// Whether everything has been taken.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Takes `len` bytes.
    #[inline]
    pub fn bytes(&mut self, len: usize) -> Option<&'a [u8]> {
        let (taken, rest) = self.0.split_at_checked(len)?;
        self.0 = rest;
        Some(taken)
    }

    /// Takes `N` bytes.
    #[inline]
    pub fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.bytes(N)?.try_into().ok()
    }

    /// Takes a varint.
    #[inline(always)]
    pub fn varint(&mut self) -> Option<u64> {
        let (value, len) = match *self.0 {
            [low @ ..0x80, ..] => (low.into(), 1),
            [low, high @ ..0x80, ..] => (u64::from(low & 0x7f) | u64::from(high) << 7, 2),
            _ => Self::long_varint(self.0)?,
        };
        self.0 = &self.0[len..];
        Some(value)
    }

    /// The same with no branch between one byte and two, for where those come in no pattern.
    #[inline(always)]
    pub fn short_varint(&mut self) -> Option<u64> {
        match *self.0 {
            [low, high, ..] if low & high < 0x80 => {
                let (value, len) = Self::one_or_two(low, high);
                self.0 = &self.0[len..];
                Some(value)
            }
            _ => self.varint(),
        }
    }

    /// The same with no branch between two bytes and three.
    #[inline(always)]
    pub fn medium_varint(&mut self) -> Option<u64> {
        match *self.0 {
            [first @ 0x80..=0xff, low, high, ..] if low & high < 0x80 => {
                let (value, len) = Self::one_or_two(low, high);
                self.0 = &self.0[1 + len..];
                Some(u64::from(first & 0x7f) | value << 7)
            }
            _ => self.varint(),
        }
    }

    /// A varint that ends at one of these two bytes, and its length.
    #[inline(always)]
    fn one_or_two(low: u8, high: u8) -> (u64, usize) {
        let (low, high) = (u64::from(low), u64::from(high));
        (low & 0x7f | (high * (low & 0x80)), 1 + (low >> 7) as usize)
    }

    /// A varint and its length. It takes no cursor, so that the caller's can stay in registers.
    #[inline]
    fn long_varint(bytes: &[u8]) -> Option<(u64, usize)> {
        let mut value = 0;
        for (index, byte) in bytes.iter().take(MAX_VARINT).enumerate() {
            value |= u64::from(byte & 0x7f) << (7 * index);
            if byte & 0x80 == 0 {
                return Some((value, index + 1));
            }
        }
        None
    }

    /// Takes a varint that must fit 32 bits.
    #[inline]
    pub fn varint32(&mut self) -> Option<u32> {
        self.varint()?.try_into().ok()
    }

    /// Takes a varint length and that many bytes.
    #[inline]
    pub fn sized(&mut self) -> Option<&'a [u8]> {
        let len = self.varint()?.try_into().ok()?;
        self.bytes(len)
    }

    /// Takes a text.
    pub fn text(&mut self) -> Option<&'a str> {
        core::str::from_utf8(self.sized()?).ok()
    }
}
