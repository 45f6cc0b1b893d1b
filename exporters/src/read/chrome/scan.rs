//! Just enough of a JSON parser to take events apart, without copying and in bounded memory.
//!
//! It is the hot path of reading a trace. It also differs from a general one in what real files need:
//! numbers stay text, so that times stay exact, and a file may stop anywhere.

use std::borrow::Cow;
use std::io::{self, Read};

use super::escapes::unescaped;
use crate::read::ReadError;

const READ_SIZE: usize = 256 << 10;
pub(super) const MAX_EVENT: usize = 16 << 20;
const TOO_LONG: &str = "an event, or a string in it, is longer than the limit of 16 MiB";
const MAX_DEPTH: usize = 256;
const TOO_DEEP: &str = "arrays and objects are nested past the limit of 256";

/// Why a cursor did not get what it was asked for.
#[derive(Clone, Copy, Debug)]
pub(super) enum Stop {
    /// The bytes end too soon.
    Short,
    Wrong(&'static str),
}

#[derive(Clone)]
pub(super) struct Cursor<'a> {
    bytes: &'a [u8],
    at: usize,
}

/// Sets the high bit of the first byte of `word` that equals `byte`, and of none before it.
#[inline(always)]
fn matches(word: u64, byte: u8) -> u64 {
    const ONES: u64 = u64::MAX / 255;
    let different = word ^ (ONES * u64::from(byte));
    different.wrapping_sub(ONES) & !different & (ONES << 7)
}

impl<'a> Cursor<'a> {
    pub(super) fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, at: 0 }
    }

    /// The bytes that it has not passed.
    #[inline(always)]
    pub(super) fn rest(&self) -> &'a [u8] {
        self.bytes.get(self.at..).unwrap_or_default()
    }

    /// The next byte that is no white space, which it stops before.
    #[inline(always)]
    pub(super) fn peek(&mut self) -> Result<u8, Stop> {
        loop {
            match *self.bytes.get(self.at).ok_or(Stop::Short)? {
                b' ' | b'\n' | b'\r' | b'\t' => self.at += 1,
                byte => return Ok(byte),
            }
        }
    }

    #[inline(always)]
    pub(super) fn advance(&mut self) {
        self.at += 1;
    }

    /// A string's contents, still escaped. The cursor is at its opening quote.
    #[inline(always)]
    fn string(&mut self) -> Result<&'a [u8], Stop> {
        let (start, mut at) = (self.at + 1, self.at + 1);
        loop {
            while let Some(word) = self.bytes.get(at..).and_then(<[u8]>::first_chunk) {
                let word = u64::from_le_bytes(*word);
                let found = matches(word, b'"') | matches(word, b'\\');
                at += found.trailing_zeros() as usize / 8;
                if found != 0 {
                    break;
                }
            }
            match self.bytes.get(at).ok_or(Stop::Short)? {
                b'"' => break,
                b'\\' => at += 2,
                _ => at += 1,
            }
        }
        self.at = at + 1;
        Ok(&self.bytes[start..at])
    }

    /// Steps over an array or an object. Inside, only strings and brackets are checked.
    #[inline(always)]
    fn nested(&mut self) -> Result<(), Stop> {
        /// The cursor goes by value, so that it can stay in registers both here and in the caller.
        #[inline(never)]
        fn apart(bytes: &[u8], at: usize) -> (usize, Result<(), Stop>) {
            let mut cursor = Cursor { bytes, at };
            let result = cursor.pass_brackets();
            (cursor.at, result)
        }
        let result;
        (self.at, result) = apart(self.bytes, self.at);
        result
    }

    #[inline(always)]
    fn pass_brackets(&mut self) -> Result<(), Stop> {
        // A bit for each of the innermost levels, which is set in an object.
        let (mut depth, mut objects) = (0, 0u64);
        loop {
            match *self.bytes.get(self.at).ok_or(Stop::Short)? {
                b'"' => {
                    self.string()?;
                    // A quote that nothing proper follows is one that the writer did not escape.
                    while !matches!(self.peek()?, b',' | b':' | b'}' | b']') {
                        self.at -= 1;
                        self.string()?;
                    }
                    continue;
                }
                b'{' | b'[' if depth == MAX_DEPTH => return Err(Stop::Wrong(TOO_DEEP)),
                // The next event starts in the middle of this one.
                b'{' if objects & 1 == 1
                    && !self.bytes[..self.at].trim_ascii_end().ends_with(b":") =>
                {
                    return Err(Stop::Wrong("expected a key in quotes, or `}`"));
                }
                bracket @ (b'{' | b'[') => {
                    (depth, objects) = (depth + 1, objects << 1 | u64::from(bracket == b'{'))
                }
                b'}' | b']' if depth == 1 => break,
                b'}' | b']' => (depth, objects) = (depth - 1, objects >> 1),
                _ => {}
            }
            self.at += 1;
        }
        self.at += 1;
        Ok(())
    }

    /// The text of any value.
    #[inline(always)]
    pub(super) fn value(&mut self) -> Result<Value<'a>, Stop> {
        let (first, start) = (self.peek()?, self.at);
        match first {
            b'"' => _ = self.string()?,
            b'{' | b'[' => self.nested()?,
            // Python writes NaN and Infinity.
            b'0'..=b'9' | b'-' | b't' | b'f' | b'n' | b'N' | b'I' | b'i' => {
                let is_end = |byte: &u8| matches!(byte, b',' | b'}' | b']' | b'"' | ..=b' ');
                self.at += self.bytes[start..].iter().position(is_end).ok_or(Stop::Short)?;
            }
            _ => return Err(Stop::Wrong("expected a value")),
        }
        Ok(Value(&self.bytes[start..self.at]))
    }

    /// The next key of an object whose `{` has been passed, and its colon; `None` after its `}`.
    #[inline(always)]
    pub(super) fn key(&mut self) -> Result<Option<&'a [u8]>, Stop> {
        let mut next = self.peek()?;
        if next == b',' {
            self.advance();
            next = self.peek()?;
        }
        match next {
            b'}' => {
                self.advance();
                Ok(None)
            }
            b'"' => {
                let key = self.string()?;
                if self.peek()? != b':' {
                    return Err(Stop::Wrong("expected `:`"));
                }
                self.advance();
                Ok(Some(key))
            }
            _ => Err(Stop::Wrong("expected a key in quotes, or `}`")),
        }
    }

    /// The next key and its value; `None` after the object's `}`.
    #[inline(always)]
    pub(super) fn member(&mut self) -> Result<Option<(&'a [u8], Value<'a>)>, Stop> {
        let Some(key) = self.key()? else { return Ok(None) };
        Ok(Some((key, self.value()?)))
    }
}

/// A value as the file has it; empty if it is absent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Value<'a>(pub(super) &'a [u8]);

impl<'a> Value<'a> {
    pub(super) fn is_string(self) -> bool {
        self.0.first() == Some(&b'"')
    }

    pub(super) fn is_object(self) -> bool {
        self.0.first() == Some(&b'{')
    }

    /// Without any quotes, so that `"7"` and `7` are the same.
    #[inline(always)]
    pub(super) fn bare(self) -> &'a [u8] {
        match self.0 {
            [b'"', contents @ .., b'"'] => contents,
            b"null" => b"",
            other => other,
        }
    }

    pub(super) fn text(self) -> Cow<'a, str> {
        if self.is_string() { unescaped(self.bare()) } else { String::from_utf8_lossy(self.bare()) }
    }

    /// An object's members, up to any that is malformed.
    pub(super) fn members(self) -> impl Iterator<Item = (&'a [u8], Self)> {
        let mut cursor = Cursor::new(self.0.strip_prefix(b"{").unwrap_or_default());
        std::iter::from_fn(move || cursor.member().ok()?)
    }

    /// An array's items, up to any that is malformed.
    pub(super) fn items(self) -> impl Iterator<Item = Self> {
        let mut cursor = Cursor::new(self.0.strip_prefix(b"[").unwrap_or_default());
        std::iter::from_fn(move || {
            if cursor.peek().ok()? == b',' {
                cursor.advance();
            }
            cursor.value().ok()
        })
    }

    #[inline]
    pub(super) fn get(self, wanted: &str) -> Self {
        if self.is_object() { self.search(wanted) } else { Self::default() }
    }

    fn search(self, wanted: &str) -> Self {
        self.members().find(|(key, _)| *key == wanted.as_bytes()).unwrap_or_default().1
    }

    /// This number times `10^scale`, to the nearest integer, with no floating point on the way.
    #[inline(always)]
    pub(super) fn scaled(self, scale: i32) -> Option<i64> {
        // Most are short, and whole or with just that many decimals.
        let append = |number: u64, digits: &[u8]| {
            digits.iter().try_fold(number, |number, byte| {
                byte.is_ascii_digit().then(|| 10 * number + u64::from(byte - b'0'))
            })
        };
        let usual = match self.0 {
            [whole @ .., b'.', a, b, c] if scale == 3 && (1..=16).contains(&whole.len()) => {
                append(0, whole).and_then(|whole| append(whole, &[*a, *b, *c]))
            }
            whole if scale == 3 && (1..=16).contains(&whole.len()) => {
                append(0, whole).map(|whole| 1000 * whole)
            }
            _ => None,
        };
        usual.map_or_else(|| self.scaled_in_any_notation(scale), |usual| usual.try_into().ok())
    }

    fn scaled_in_any_notation(self, scale: i32) -> Option<i64> {
        let (sign, text) =
            self.bare().strip_prefix(b"-").map_or((1, self.bare()), |text| (-1, text));
        let (mut digits, mut exponent, mut is_fraction, mut rounding) = (0u64, scale, false, None);
        text.first().filter(|first| first.is_ascii_digit())?;
        for (at, byte) in text.iter().enumerate() {
            match byte {
                b'0'..=b'9' if digits < u64::MAX / 10 - 1 => {
                    digits = 10 * digits + u64::from(byte - b'0');
                    exponent -= i32::from(is_fraction);
                }
                b'0'..=b'9' => {
                    rounding.get_or_insert(*byte >= b'5');
                    exponent += i32::from(!is_fraction);
                }
                b'.' if !is_fraction => is_fraction = true,
                b'e' | b'E' => {
                    exponent +=
                        i32::from(std::str::from_utf8(&text[at + 1..]).ok()?.parse::<i16>().ok()?);
                    break;
                }
                _ => return None,
            }
        }
        let whole = match (exponent, 10u64.checked_pow(exponent.unsigned_abs())) {
            (0, _) => digits + u64::from(rounding == Some(true)),
            (1.., power) => digits.checked_mul(power?)?,
            (_, power) => {
                power.map_or(0, |power| digits / power + u64::from(digits % power >= power / 2))
            }
        };
        Some(sign * i64::try_from(whole).ok()?)
    }
}

/// Why nothing was taken from a [`Source`].
#[derive(Clone, Copy, Debug)]
pub(super) enum Refusal {
    FileEnds,
    /// The cause lies this many bytes ahead.
    Wrong(usize, &'static str),
}

/// A file, a piece at a time.
pub(super) struct Source<R> {
    reader: R,
    buffer: Vec<u8>,
    /// How much of the buffer has been taken.
    taken: usize,
    /// The bytes, the lines, and the bytes of the last line, that came before the buffer.
    before: (u64, u64, u64),
    /// The buffer holds the end of the file.
    is_exhausted: bool,
}

impl<R: Read> Source<R> {
    pub(super) fn new(reader: R) -> Self {
        Self { reader, buffer: Vec::new(), taken: 0, before: (0, 0, 0), is_exhausted: false }
    }

    fn place(&self, at: usize) -> (u64, u64, u64) {
        let ((bytes, lines, column), passed) = (self.before, &self.buffer[..at]);
        // In small sums, which the compiler does many at a time.
        let breaks = passed
            .chunks(255)
            .map(|part| u64::from(part.iter().map(|byte| u8::from(*byte == b'\n')).sum::<u8>()))
            .sum::<u64>();
        let last =
            (breaks > 0).then(|| passed.iter().rev().position(|byte| *byte == b'\n')).flatten();
        (bytes + at as u64, lines + breaks, last.map_or(column + at as u64, |last| last as u64))
    }

    /// The line and the column of the next byte.
    pub(super) fn line_and_column(&self) -> (u64, u64) {
        let (_, lines, column) = self.place(self.taken);
        (lines + 1, column + 1)
    }

    /// An error at `ahead` bytes past what has been taken.
    pub(super) fn error(&self, ahead: usize, cause: &str) -> ReadError {
        let (bytes, lines, column) = self.place((self.taken + ahead).min(self.buffer.len()));
        ReadError::Invalid(format!(
            "line {}, column {} (byte {bytes}): {cause}",
            lines + 1,
            column + 1
        ))
    }

    /// Reads more, and at least doubles what is waiting, so that trying again takes linear time.
    fn refill(&mut self) -> Result<bool, ReadError> {
        if self.is_exhausted {
            return Ok(false);
        }
        self.before = self.place(self.taken);
        self.buffer.drain(..std::mem::take(&mut self.taken));
        let waiting = self.buffer.len();
        match (&mut self.reader).take(waiting.max(READ_SIZE) as u64).read_to_end(&mut self.buffer) {
            // A compressed file that is cut off.
            Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => Err(error.into()),
            _ => {
                self.is_exhausted = self.buffer.len() == waiting;
                Ok(!self.is_exhausted)
            }
        }
    }

    /// What comes next: more bytes than the longest event has, or else the rest of the file.
    pub(super) fn ahead(&mut self) -> Result<&[u8], ReadError> {
        while self.buffer.len() - self.taken <= MAX_EVENT && self.refill()? {}
        Ok(&self.buffer[self.taken..])
    }

    /// Steps over `len` of the bytes that [`Source::ahead`] gave.
    pub(super) fn pass(&mut self, len: usize) {
        self.taken += len;
    }

    /// Runs `parse` on what comes next, with more bytes until it has enough; `None` if the file ends.
    pub(super) fn take<T>(
        &mut self,
        parse: impl FnMut(&mut Cursor<'_>) -> Result<T, Stop>,
    ) -> Result<Option<T>, ReadError> {
        match self.try_take(parse)? {
            Ok(parsed) => Ok(Some(parsed)),
            Err(Refusal::FileEnds) => Ok(None),
            Err(Refusal::Wrong(ahead, cause)) => Err(self.error(ahead, cause)),
        }
    }

    /// The same, for a caller that can go on after a refusal, which takes only white space.
    #[inline(always)]
    pub(super) fn try_take<T>(
        &mut self,
        mut parse: impl FnMut(&mut Cursor<'_>) -> Result<T, Stop>,
    ) -> Result<Result<T, Refusal>, ReadError> {
        loop {
            let mut cursor = Cursor::new(&self.buffer[self.taken..]);
            let starts = cursor.peek().is_ok();
            let (blank, result) = (cursor.at, parse(&mut cursor));
            let len = cursor.at - blank;
            self.taken += blank;
            match result {
                Ok(parsed) if len <= MAX_EVENT => {
                    self.taken += len;
                    return Ok(Ok(parsed));
                }
                Err(Stop::Wrong(cause)) => return Ok(Err(Refusal::Wrong(len, cause))),
                _ if starts && self.buffer.len() - self.taken > MAX_EVENT => {
                    return Ok(Err(Refusal::Wrong(0, TOO_LONG)));
                }
                _ => {}
            }
            if !self.refill()? {
                return Ok(Err(Refusal::FileEnds));
            }
        }
    }

    /// Steps over a value of any size; false if the file ends.
    pub(super) fn skip_value(&mut self) -> Result<bool, ReadError> {
        let (mut depth, mut is_in_string, mut is_escaped) = (0, false, false);
        loop {
            while let Some(&byte) = self.buffer.get(self.taken) {
                match byte {
                    _ if std::mem::take(&mut is_escaped) => {}
                    b'"' => is_in_string = !is_in_string,
                    _ if is_in_string => is_escaped = byte == b'\\',
                    b'{' | b'[' if depth == MAX_DEPTH => return Err(self.error(0, TOO_DEEP)),
                    b'{' | b'[' => depth += 1,
                    b',' | b'}' | b']' if depth == 0 => return Ok(true),
                    b'}' | b']' => depth -= 1,
                    _ => {}
                }
                self.taken += 1;
            }
            if !self.refill()? {
                return Ok(false);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn times_are_exact_in_every_notation() {
        for (text, nanos) in [
            ("1712195495519689.047", Some(1_712_195_495_519_689_047)),
            ("1712195495519689.04751234567890", Some(1_712_195_495_519_689_048)),
            ("1.7121954955196890e+15", Some(1_712_195_495_519_689_000)),
            ("\"-2.5\"", Some(-2500)),
            ("0.0004", Some(0)),
            ("5E-4", Some(1)),
            ("1e-400", Some(0)),
            ("1e16", None),
            ("NaN", None),
            ("1.2.3", None),
            ("", None),
        ] {
            assert_eq!(Value(text.as_bytes()).scaled(3), nanos, "{text}");
        }
    }

    proptest! {
        #[test]
        fn the_short_way_to_a_time_agrees_with_the_long(text in "[-e0-9]?[0-9]{0,17}(\\.[0-9e]{2,4})?") {
            let value = Value(text.as_bytes());
            prop_assert_eq!(value.scaled(3), value.scaled_in_any_notation(3));
        }

        #[test]
        fn strings_read_as_a_general_parser_wrote_them(key in "[a-z]{0,9}", text in "[\\x00-\\x7fé😀]{0,40}") {
            let json = serde_json::json!({"first": [{"]": text}], &key: text}).to_string();
            prop_assert_eq!(Value(json.as_bytes()).get(&key).text(), text);
        }
    }
}
