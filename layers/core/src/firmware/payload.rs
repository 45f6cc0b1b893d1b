//! What an event says beyond its site and its time.
//!
//! A counter's payload is the number's eight bytes, little-endian, and its type as below, less any
//! zeros at the end. Any other payload starts with the byte `cuts << 3 | step`, where `cuts` counts the
//! values that were cut short or left out. An event with no payload is [`Step::Own`].
//!
//! | [`Step`] | Then |
//! |---|---|
//! | 0, 1, 2 | For an operator, its operands and a zero byte. Then fields |
//! | 3 to 6 | The position of the call's first event in four bytes, unless this is the first |
//!
//! An operand is varints: its rank plus one, its identity, its extent, and each dimension. A field is
//! the byte `key << 3 | type`, and a value:
//!
//! | Type | Value |
//! |---|---|
//! | 0, 1, 2 | varint: an unsigned integer, the complement of a negative one, the bits of a double |
//! | 3 | varint: 0 for false, 1 for true |
//! | 4, 5 | a byte of length, then UTF-8: a whole text, or one that was cut at any byte |

use core::fmt::{self, Write};

use super::Position;
use super::rolled::{keep_rolled, of_unknown_length};
use super::scratch::Scratch;
use crate::bytes::{MAX_VARINT, Reader};
use crate::operator::Operand;
use crate::value::{Number, Value};

const UNSIGNED: u8 = 0;
const NEGATIVE: u8 = 1;
const FLOAT: u8 = 2;
const BOOL: u8 = 3;
const TEXT: u8 = 4;
const CUT_TEXT: u8 = 5;

const MAX_KEYS: usize = 32;
const MAX_TEXT: usize = 64;
/// Up to this length there is room for an operand of the highest rank, and the end of the operands.
const LAST_START_OF_OPERAND: u8 = 255 - (1 + 2 * MAX_VARINT as u8 + 8 * 5) - 1;
/// Likewise for any field.
const LAST_START_OF_FIELD: u8 = 255 - (2 + MAX_TEXT as u8);

/// What an event is to its site.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// What the site's kind says: a begin, or a marker.
    Own = 0,
    /// Fields of the call that is running.
    Fields = 1,
    /// The output of the operator that has just ended.
    Output = 2,
    /// A poll begins.
    Poll = 3,
    /// A function begins to build its future.
    SetUp = 4,
    /// An async call is done.
    Finish = 5,
    /// It is dropped before that.
    Cancel = 6,
}

/// A number's type and bits.
#[inline(always)]
pub fn number_parts(number: Number) -> (u8, u64) {
    match number {
        Number::Unsigned(value) => (UNSIGNED, value),
        Number::Negative(value) => (NEGATIVE, !value.cast_unsigned()),
        Number::Float(value) => (FLOAT, value.to_bits()),
    }
}

fn number_of(sort: u8, bits: u64) -> Option<Number> {
    match sort {
        UNSIGNED => Some(Number::Unsigned(bits)),
        NEGATIVE => Some(Number::from(!bits.cast_signed())),
        FLOAT => Some(Number::Float(f64::from_bits(bits))),
        _ => None,
    }
}

/// Shows `send` the payload of a counter's sample, from its [`number_parts`].
#[inline(always)]
pub fn with_sample<R>((sort, bits): (u8, u64), send: impl FnOnce(&[u8]) -> R) -> R {
    let bytes = (u128::from(sort) << 64 | u128::from(bits)).to_le_bytes();
    let mut payload = of_unknown_length(&bytes[..9]);
    while let [shorter @ .., 0] = payload {
        keep_rolled();
        payload = shorter;
    }
    send(payload)
}

/// The inverse of [`with_sample`].
pub fn decode_sample(payload: &[u8]) -> Option<Number> {
    let both = payload.iter().rfold(0, |both, byte| both << 8 | u128::from(*byte));
    number_of((both >> 64) as u8, both as u64)
}

/// Shows `send` the payload of a step of the async call that began at `first`.
#[inline(always)]
pub fn with_step<R>(step: Step, first: Option<Position>, send: impl FnOnce(&[u8]) -> R) -> R {
    let [a, b, c, d] = first.unwrap_or_default().0.to_le_bytes();
    let payload = [step as u8, a, b, c, d];
    send(if first.is_some() { &payload } else { &payload[..1] })
}

/// Builds a payload of operands and fields.
pub struct Payload(Scratch);

/// [`Payload::add_formatted`], which brings `core::fmt` into the firmware wherever it is named.
pub type AddFormatted = fn(&mut Payload, &Value<'_>);

impl Payload {
    /// Shows `send` the payload that `fill` makes.
    #[inline(always)]
    pub fn with<R>(step: Step, fill: impl FnOnce(&mut Self), send: impl FnOnce(&[u8]) -> R) -> R {
        let mut payload = Self(Scratch::new());
        payload.0.byte(step as u8);
        fill(&mut payload);
        send(payload.0.written())
    }

    #[inline(never)]
    fn count_cut(&mut self) {
        if let Some(first) = self.0.written().first_mut() {
            *first = first.checked_add(1 << 3).unwrap_or(*first);
        }
    }

    /// Adds an operand, before any field.
    #[inline(never)]
    pub fn add_operand(&mut self, operand: &Operand) {
        if self.0.len() > LAST_START_OF_OPERAND {
            return self.count_cut();
        }
        let (id, extent) = operand.identities();
        self.0.byte(operand.shape().len() as u8 + 1);
        self.0.wide_varint(id);
        self.0.wide_varint(extent);
        // A firmware's `usize` has 32 bits.
        operand.shape().iter().for_each(|size| self.0.varint(*size as u32));
    }

    /// Follows the last operand.
    #[inline(always)]
    pub fn end_operands(&mut self) {
        self.0.byte(0);
    }

    /// Adds `values` as the fields with keys 0, 1 and so on.
    #[inline(never)]
    pub fn add_fields(&mut self, values: &[Value<'_>], add_formatted: Option<AddFormatted>) {
        for (key, value) in values.iter().enumerate() {
            let (sort, bits) = match *value {
                Value::Absent => continue,
                Value::Number(number) => number_parts(number),
                Value::Bool(truth) => (BOOL, truth.into()),
                Value::Text(_) | Value::Display(_) | Value::Debug(_) => (TEXT, 0),
            };
            if key >= MAX_KEYS || self.0.len() > LAST_START_OF_FIELD {
                self.count_cut();
                continue;
            }
            let start = self.0.len();
            self.0.byte((key as u8) << 3 | sort);
            // For a text, this zero is its length so far.
            self.0.wide_varint(bits);
            match (value, add_formatted) {
                (Value::Text(text), _) => self.add_text(start, text),
                (Value::Display(_) | Value::Debug(_), Some(add)) => add(self, value),
                _ => {}
            }
        }
    }

    /// Adds to the text of the last field, which begins at `start`.
    #[inline(never)]
    fn add_text(&mut self, start: u8, text: &str) {
        for byte in text.bytes() {
            let Some([head, len, ..]) = self.0.written().get_mut(start.into()..) else { return };
            if usize::from(*len) == MAX_TEXT {
                if *head & 7 == TEXT {
                    *head ^= TEXT ^ CUT_TEXT;
                    self.count_cut();
                }
                return;
            }
            *len = len.wrapping_add(1);
            self.0.byte(byte);
        }
    }

    /// Fills the empty text that was added last.
    pub fn add_formatted(&mut self, value: &Value<'_>) {
        struct Text<'a>(&'a mut Payload, u8);

        impl Write for Text<'_> {
            fn write_str(&mut self, text: &str) -> fmt::Result {
                self.0.add_text(self.1, text);
                Ok(())
            }
        }

        let start = self.0.len().wrapping_sub(2);
        let mut text = Text(self, start);
        let written = match value {
            Value::Display(value) => write!(text, "{value}"),
            Value::Debug(value) => write!(text, "{value:?}"),
            _ => Ok(()),
        };
        if written.is_err() {
            self.count_cut();
        }
    }
}

/// A field's value, as the stream holds it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sent<'a> {
    /// A number.
    Number(Number),
    /// A truth value.
    Bool(bool),
    /// A whole text.
    Text(&'a [u8]),
    /// The start of one, which may end inside a character.
    CutText(&'a [u8]),
}

/// Takes a payload apart, in the order of its parts.
#[derive(Clone, Copy, Debug)]
pub struct PayloadReader<'a> {
    /// What the event is.
    pub step: Step,
    /// How many values were cut short or left out.
    pub cuts: u8,
    rest: Reader<'a>,
}

impl<'a> PayloadReader<'a> {
    /// `None` for an unknown step.
    pub fn new(payload: &'a [u8]) -> Option<Self> {
        use Step::{Cancel, Fields, Finish, Output, Own, Poll, SetUp};
        let (first, rest) = payload.split_first().unwrap_or((&(Own as u8), &[]));
        let steps = [Own, Fields, Output, Poll, SetUp, Finish, Cancel];
        let step = steps.into_iter().find(|step| *step as u8 == first & 7)?;
        Some(Self { step, cuts: first >> 3, rest: Reader(rest) })
    }

    /// Where an async call began, unless that is here.
    pub fn first_of_call(&mut self) -> Option<Position> {
        self.rest.array().map(u32::from_le_bytes).map(Position::after)
    }

    /// The next operand, or `None` after the last.
    pub fn operand(&mut self) -> Option<Operand> {
        let rank = self.rest.varint32()?.checked_sub(1)?;
        let (id, extent) = (self.rest.varint()?, self.rest.varint()?);
        let mut dimensions = [0; 8];
        let shape = dimensions.get_mut(..rank as usize)?;
        for size in &mut *shape {
            *size = self.rest.varint32()? as usize;
        }
        Some(Operand::covering(id, extent, shape))
    }

    /// The next field's key and value, or `None` after the last.
    pub fn field(&mut self) -> Option<(usize, Sent<'a>)> {
        let [head] = self.rest.array()?;
        let value = match head & 7 {
            BOOL => Sent::Bool(self.rest.varint()? != 0),
            TEXT => Sent::Text(self.rest.sized()?),
            CUT_TEXT => Sent::CutText(self.rest.sized()?),
            sort => Sent::Number(number_of(sort, self.rest.varint()?)?),
        };
        Some((usize::from(head >> 3), value))
    }
}
