//! The pieces of JSON that our formats need. A trace has one event per scope, so this is the hot
//! path of an export.

use std::io::Write;

use tickscope_core::Nanos;
use tickscope_core::value::{Number, Stored};

use crate::text::quantity::Exact;

/// The digits of each number below 1000, with leading zeros, as little-endian text.
const THREE_DIGITS: &[u32; 1000] = &{
    let (mut table, mut number) = ([0; 1000], 0);
    while number < 1000 {
        table[number as usize] =
            0x0030_3030 + number / 100 + ((number / 10 % 10) << 8) + ((number % 10) << 16);
        number += 1;
    }
    table
};

/// Room for a short text at the end of a vector. Its copies have fixed sizes and need no check for room,
/// which those to the vector do.
pub(super) struct Digits<'a> {
    bytes: &'a mut [u8; 80],
    len: usize,
}

impl Digits<'_> {
    /// Appends to `out` what `write` gives. It is written in place, because a copy of bytes that were
    /// just stored in small pieces stalls the processor.
    #[inline(always)]
    pub(super) fn append(out: &mut Vec<u8>, write: impl FnOnce(&mut Digits<'_>)) {
        let start = out.len();
        out.extend_from_slice(&[0; 80]);
        let Some(bytes) = out.last_chunk_mut() else { return };
        let mut digits = Digits { bytes, len: 0 };
        write(&mut digits);
        let end = start + digits.len;
        out.truncate(end);
    }

    /// Appends the first `len` bytes of `text`. There is room for two times and a few bytes more.
    #[inline(always)]
    pub(super) fn push<const N: usize>(&mut self, text: [u8; N], len: usize) -> &mut Self {
        self.bytes[self.len % 64..][..N].copy_from_slice(&text);
        self.len += len;
        self
    }

    /// Appends the last three digits of `number`.
    #[inline(always)]
    fn group(&mut self, number: u64) -> &mut Self {
        self.push(THREE_DIGITS[(number % 1000) as usize].to_le_bytes(), 3)
    }

    /// Appends `number`, which is below 1000.
    #[inline(always)]
    fn leading(&mut self, number: u64) -> &mut Self {
        let zeros = usize::from(number < 100) + usize::from(number < 10);
        self.push((THREE_DIGITS[number as usize] >> (8 * zeros)).to_le_bytes(), 3 - zeros)
    }

    /// Microseconds with three decimals.
    #[inline(always)]
    pub(super) fn micros(&mut self, time: Nanos) -> &mut Self {
        let (whole, fraction) = (time.0 / 1000, THREE_DIGITS[(time.0 % 1000) as usize]);
        match whole {
            ..1000 => _ = self.leading(whole),
            1000..1_000_000 => _ = self.leading(whole / 1000).group(whole),
            1_000_000..1_000_000_000 => {
                _ = self.leading(whole / 1_000_000).group(whole / 1000).group(whole)
            }
            _ => itoa::Buffer::new()
                .format(whole)
                .bytes()
                .for_each(|digit| _ = self.push([digit], 1)),
        }
        self.push((fraction << 8 | u32::from(b'.')).to_le_bytes(), 4)
    }
}

/// Appends JSON to bytes.
pub(crate) trait Json {
    /// Text that is already JSON.
    fn raw(&mut self, json: &str) -> &mut Self;
    fn string(&mut self, text: &str) -> &mut Self;
    fn integer(&mut self, value: u64) -> &mut Self;
    /// Microseconds with three decimals.
    fn micros(&mut self, time: Nanos) -> &mut Self;
    fn number(&mut self, value: Number) -> &mut Self;
    fn value(&mut self, value: Stored<'_>) -> &mut Self;
    /// A comma, unless an object or array has just begun.
    fn next_item(&mut self) -> &mut Self;
    /// Starts the next member of an object.
    fn key(&mut self, key: &str) -> &mut Self {
        self.next_item().string(key).raw(":")
    }

    /// Adds the member `key`: an array with one item on each line.
    fn lines<T>(
        &mut self,
        key: &str,
        items: impl IntoIterator<Item = T>,
        mut write: impl FnMut(&mut Self, T),
    ) -> &mut Self {
        self.next_item().raw("\n").string(key).raw(":[");
        items.into_iter().for_each(|item| write(self.next_item().raw("\n  "), item));
        self.raw("]")
    }
}

impl Json for Vec<u8> {
    #[inline]
    fn raw(&mut self, json: &str) -> &mut Self {
        self.extend_from_slice(json.as_bytes());
        self
    }

    fn string(&mut self, text: &str) -> &mut Self {
        self.push(b'"');
        let is_plain = |byte| matches!(byte, b' '..=b'~') && !matches!(byte, b'"' | b'\\');
        if text.bytes().all(is_plain) {
            return self.raw(text).raw("\"");
        }
        for character in text.chars() {
            match character {
                '"' | '\\' => self.extend([b'\\', character as u8]),
                ' '..='~' => self.push(character as u8),
                '\n' => self.extend(b"\\n"),
                _ if crate::text::escape::steers(character) => {
                    _ = write!(self, "\\u{:04x}", character as u32)
                }
                _ => _ = self.raw(character.encode_utf8(&mut [0; 4])),
            }
        }
        self.push(b'"');
        self
    }

    #[inline]
    fn integer(&mut self, value: u64) -> &mut Self {
        self.raw(itoa::Buffer::new().format(value))
    }

    fn micros(&mut self, time: Nanos) -> &mut Self {
        Digits::append(self, |digits| _ = digits.micros(time));
        self
    }

    fn number(&mut self, value: Number) -> &mut Self {
        match value {
            Number::Unsigned(value) => self.integer(value),
            Number::Float(value) if !value.is_finite() => self.string(&value.to_string()),
            _ => {
                _ = write!(self, "{}", Exact(value));
                self
            }
        }
    }

    fn value(&mut self, value: Stored<'_>) -> &mut Self {
        match value {
            Stored::Number(number) => self.number(number),
            Stored::Bool(truth) => self.raw(if truth { "true" } else { "false" }),
            Stored::Text(text) => self.string(text),
        }
    }

    fn next_item(&mut self) -> &mut Self {
        if matches!(self.last(), Some(b'{' | b'[')) { self } else { self.raw(",") }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn micros_are_exact(bits: u64, shift in 0..64) {
            let (nanos, mut out) = (bits >> shift, Vec::new());
            out.micros(Nanos(nanos));
            prop_assert_eq!(String::from_utf8(out)?, format!("{}.{:03}", nanos / 1000, nanos % 1000));
        }

        #[test]
        fn strings_read_back_unchanged(text in any::<String>(), controls in "[\\x00-\\x7f]{0,20}") {
            let (text, mut out) = (text + &controls, Vec::new());
            out.string(&text);
            prop_assert_eq!(serde_json::from_slice::<String>(&out)?, text);
        }
    }
}
