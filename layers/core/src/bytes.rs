//! Cursors over byte slices.
//!
//! A *varint* is an unsigned LEB128 number. A *text* is a varint length and that much UTF-8.

/// The longest varint.
pub const MAX_VARINT: usize = 10;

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

    /// The same with no branch on its length, where that is nearly always one byte or two.
    #[inline(always)]
    pub fn short_varint(&mut self, value: u64) {
        match self.buffer.get_mut(self.len..).and_then(<[u8]>::first_chunk_mut) {
            Some(place) if value < 1 << 14 => {
                let is_long = u16::from(value >= 0x80);
                *place =
                    (value as u16 & 0x7f | is_long << 7 | (value as u16 >> 7) << 8).to_le_bytes();
                self.len += 1 + usize::from(is_long);
            }
            _ => self.varint(value),
        }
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
