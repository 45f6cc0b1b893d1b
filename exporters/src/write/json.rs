//! The pieces of JSON that our formats need. A trace has one event per scope, so this is the hot
//! path of an export.

use std::io::Write;

use tickscope_core::Nanos;
use tickscope_core::value::{Number, Stored};

use crate::quantity::Exact;

/// Appends JSON to bytes.
pub(super) trait Json {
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
}

impl Json for Vec<u8> {
    #[inline]
    fn raw(&mut self, json: &str) -> &mut Self {
        self.extend_from_slice(json.as_bytes());
        self
    }

    fn string(&mut self, text: &str) -> &mut Self {
        self.push(b'"');
        for &byte in text.as_bytes() {
            match byte {
                b'"' | b'\\' => self.extend([b'\\', byte]),
                b'\n' => self.extend(b"\\n"),
                ..0x20 | 0x7f => _ = write!(self, "\\u{byte:04x}"),
                _ => self.push(byte),
            }
        }
        self.push(b'"');
        self
    }

    #[inline]
    fn integer(&mut self, value: u64) -> &mut Self {
        self.raw(itoa::Buffer::new().format(value))
    }

    #[inline]
    fn micros(&mut self, time: Nanos) -> &mut Self {
        let fraction = (time.0 % 1000) as u32;
        let digit = |place: u32| b'0' + (fraction / place % 10) as u8;
        self.integer(time.0 / 1000).extend_from_slice(&[b'.', digit(100), digit(10), digit(1)]);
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
