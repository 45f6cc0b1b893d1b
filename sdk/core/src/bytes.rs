//! Cursors over byte slices.
//!
//! A *varint* is an unsigned LEB128 number. A *text* is a varint length and that much UTF-8.

/// The longest varint.
pub const MAX_VARINT: usize = 10;

/// How many bytes `value` takes as a varint.
#[inline]
pub fn varint_len(value: u64) -> usize {
    (value | 1).ilog2() as usize / 7 + 1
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
    #[inline]
    pub fn bytes(&mut self, bytes: &[u8]) {
        match self.buffer.get_mut(self.len..self.len + bytes.len()) {
            Some(place) => {
                place.copy_from_slice(bytes);
                self.len += bytes.len();
            }
            None => self.overflowed = true,
        }
    }

    /// Replaces bytes that were written at `position`, such as a length that is known only later.
    #[inline]
    pub fn patch(&mut self, position: usize, bytes: &[u8]) {
        if let Some(place) = self.buffer[..self.len].get_mut(position..position + bytes.len()) {
            place.copy_from_slice(bytes);
        }
    }

    /// Appends a varint.
    #[inline]
    pub fn varint(&mut self, value: u64) {
        // The lengths of time deltas are unpredictable, so up to four bytes take no branch on them.
        let place = self.buffer.get_mut(self.len..).and_then(|rest| rest.first_chunk_mut::<4>());
        match place {
            Some(place) if value < 1 << 28 => {
                let value = value as u32;
                let halves = (value & 0x3fff) | (value & 0x0fff_c000) << 2;
                let groups = (halves & 0x007f_007f) | (halves & 0x3f80_3f80) << 1;
                let extra_bytes = (groups | 1).ilog2() / 8;
                let continuations = 0x0080_8080 & ((1 << (8 * extra_bytes)) - 1);
                *place = (groups | continuations).to_le_bytes();
                self.len += extra_bytes as usize + 1;
            }
            _ => self.long_varint(value),
        }
    }

    #[inline]
    fn long_varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.bytes(&[value as u8 | 0x80]);
            value >>= 7;
        }
        self.bytes(&[value as u8]);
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
    #[inline]
    pub fn varint(&mut self) -> Option<u64> {
        if let Some(front) = self.0.first_chunk::<4>() {
            let front = u32::from_le_bytes(*front);
            let stops = !front & 0x8080_8080;
            if stops != 0 {
                let groups = front & (stops ^ (stops - 1));
                let halves = (groups & 0x007f_007f) | (groups & 0x7f00_7f00) >> 1;
                self.0 = &self.0[stops.trailing_zeros() as usize / 8 + 1..];
                return Some(u64::from((halves & 0x3fff) | (halves & 0x3fff_0000) >> 2));
            }
        }
        self.long_varint()
    }

    #[inline]
    fn long_varint(&mut self) -> Option<u64> {
        let mut value = 0;
        for (index, byte) in self.0.iter().take(MAX_VARINT).enumerate() {
            value |= u64::from(byte & 0x7f) << (7 * index);
            if byte & 0x80 == 0 {
                self.0 = &self.0[index + 1..];
                return Some(value);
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
