//! Version 1 of the checkpoint, which is frozen.
//!
//! It has no tags: each value is known by its position. The tables here give those positions, and the
//! tag that each value has in version 2. Tags never change, so neither does this file.

use tickscope_core::bytes::Reader;

use super::wire::{push_bytes, push_number, push_varint};
use Part::*;

/// One value of version 1. The number in it is its tag in version 2.
enum Part {
    /// A varint.
    Number(u64),
    /// A varint length, and that many bytes.
    Bytes(u64),
    /// A varint length, and a varint for each byte.
    VarintBytes(u64),
    /// A varint count, and that many varints.
    Numbers(u64),
    /// A varint count, and that many pairs of varints.
    Pairs(u64),
    /// No bytes: a tag, and the value that version 2 has there.
    Implied(u64, u64),
    /// Parts that become one message.
    Message(u64, &'static [Part]),
    /// A varint count, and the parts of that many messages.
    List(u64, &'static [Part]),
    /// A flag, and the parts if it is set.
    Maybe(&'static [Part]),
    /// A varint that says which parts follow.
    Choice(u64, &'static [&'static [Part]]),
}

/// The tag of a value that version 2 does without.
const UNUSED: u64 = 0;

const KEY: &[Part] = &[Number(1), Number(2)];
const POINT: &[Part] = &[Number(1), Number(2)];
const NUMBER: &[Part] = &[Number(1), Number(2)];
const FRAME: &[Part] = &[Number(1), Number(2)];
const TIMES: &[Part] = &[Number(1), Number(2), Number(3)];
const POLLING: &[Part] = &[Number(1), Number(2), Number(3), Number(4)];
const INPUTS: Part = List(4, &[Number(1), Numbers(3)]);
const OUTPUT: Part = Maybe(&[Message(5, &[Number(1), Number(2), Numbers(3)])]);
const EVENTS: Part = List(8, &[Bytes(1), Number(2), Maybe(&[Number(3)]), Number(4)]);

#[rustfmt::skip]
const ROW: &[Part] = &[
    Number(1), Number(2), Number(3), Number(4), Number(5), Number(6), Number(7), Number(8),
    Choice(UNUSED, &[&[Numbers(9)], &[Pairs(10), Implied(11, 8)], &[Pairs(10), Implied(11, 7)]]),
    Maybe(&[
        Maybe(&[Message(12, &[Message(1, POLLING), Number(2), Number(3)])]),
        Number(13), Maybe(&[Message(14, &[Number(1), Number(2)])]), Pairs(15), Number(16), Number(17),
    ]),
];

#[rustfmt::skip]
const STATISTICS: &[Part] = &[
    Maybe(&[Number(1)]),
    List(2, ROW),
    List(3, &[Number(1), Number(2), Maybe(&[Bytes(3)])]),
    List(4, &[Number(1), Number(2), Number(3), Message(4, NUMBER), Message(5, NUMBER), Message(6, NUMBER), Number(7)]),
    List(5, &[Number(UNUSED), Number(1), Number(2), Bytes(3), Number(4), Number(5), Number(6)]),
];

#[rustfmt::skip]
const OPEN_OPERATOR: &[Part] = &[
    Maybe(&[Message(1, FRAME)]), Number(2), Bytes(3), INPUTS, OUTPUT, Maybe(&[Number(6)]), Maybe(&[Number(7)]),
    EVENTS, Number(9),
];

/// The key of a map, and then its value, which repeats the key.
#[rustfmt::skip]
const KEYED_OPEN: &[Part] = &[
    Message(UNUSED, KEY), Message(1, KEY),
    Number(2), Number(3), Number(4), Number(5), Number(6), Number(7), Number(8), Number(9), Number(10),
    Maybe(&[
        VarintBytes(11), Maybe(&[Number(12)]), Maybe(&[Message(13, OPEN_OPERATOR)]), Number(14), Number(15),
        Message(16, TIMES), Number(17),
    ]),
];

#[rustfmt::skip]
const THREAD: &[Part] = &[
    Number(1), Number(2), Number(3), Number(4), Number(5), Number(6), Number(7), Number(8),
    Maybe(&[
        List(9, KEYED_OPEN.split_at(1).1), List(10, KEYED_OPEN), Pairs(11), List(12, KEYED_OPEN),
        List(13, &[Number(1), List(2, KEY)]),
    ]),
    Maybe(&[Number(14), List(15, &[Number(1), Number(2), Number(3), Bytes(4)])]),
];

#[rustfmt::skip]
const CALL: &[Part] = &[
    Message(1, KEY), Number(2), Number(3), Message(4, POINT), Maybe(&[Message(5, POINT)]), Maybe(&[Message(6, POINT)]),
    Number(7), Number(8), Message(9, POLLING), Number(10), Maybe(&[Implied(11, 1), Maybe(&[Message(12, KEY)])]),
    Number(13), Number(14), Number(15), VarintBytes(16),
    Maybe(&[Message(17, &[
        Message(1, POINT), Number(2),
        Choice(3, &[&[Number(4)], &[Number(4), Number(UNUSED)], &[Number(4)], &[Message(UNUSED, POLLING)], &[]]),
    ])]),
    Maybe(&[Number(18)]), Maybe(&[Message(19, POINT)]), Numbers(20),
];

#[rustfmt::skip]
const ENDED_OPERATOR: &[Part] = &[
    Number(10), Bytes(3), Maybe(&[Message(1, FRAME)]), Number(11), Number(12), Numbers(13), INPUTS, OUTPUT,
    Maybe(&[Number(6)]), Maybe(&[Number(7)]), EVENTS,
    Number(UNUSED), Maybe(&[Message(15, &[Number(2), Number(3)])]), Message(14, TIMES),
];

#[rustfmt::skip]
const CHECKPOINT: &[Part] = &[
    List(1, &[Bytes(1)]),
    List(2, &[Number(1), Bytes(2)]),
    Number(3), Number(4), Pairs(5),
    Message(6, &[
        Number(1), Number(2), Number(3), Number(4), Number(5), Number(6), Number(7), Number(8), Number(9), Number(10),
    ]),
    Number(7), List(8, &[Number(1), Number(2), Number(3), Number(4)]),
    Message(9, STATISTICS),
    List(10, THREAD),
    List(11, CALL),
    List(12, &[Number(1), Message(2, POINT)]),
    List(13, &[Message(1, POINT), Number(2), Maybe(&[Number(3)]), Number(4), Number(5)]),
    List(14, &[Number(1), Pairs(2)]),
    List(15, &[Number(1), Number(2), Number(3)]),
    List(16, FRAME),
    List(17, &[Number(1), Number(2), Number(4), Number(3)]),
    Message(18, &[Number(1), Number(2), Number(3), Number(4)]),
    List(19, ENDED_OPERATOR),
    List(20, &[Number(1), Number(2), Number(3)]),
];

fn convert(parts: &[Part], input: &mut Reader<'_>, out: &mut Vec<u8>) -> Option<()> {
    for part in parts {
        let mut bytes = Vec::new();
        match *part {
            Number(tag) => push_number(out, tag, input.varint()?),
            Bytes(tag) => push_bytes(out, tag, input.sized()?),
            VarintBytes(tag) => {
                for _ in 0..input.varint()? {
                    bytes.push(input.varint()?.try_into().ok()?);
                }
                push_bytes(out, tag, &bytes);
            }
            Numbers(tag) | Pairs(tag) => {
                for _ in 0..input.varint()?.checked_mul(1 + u64::from(matches!(part, Pairs(_))))? {
                    push_varint(&mut bytes, input.varint()?);
                }
                push_bytes(out, tag, &bytes);
            }
            Implied(tag, value) => push_number(out, tag, value),
            Message(tag, parts) | List(tag, parts) => {
                // Every message takes a byte at least, so a false count costs no more than the input's length.
                for _ in 0..if matches!(part, List(..)) { input.varint()? } else { 1 } {
                    bytes.clear();
                    convert(parts, input, &mut bytes)?;
                    push_bytes(out, tag, &bytes);
                }
            }
            Maybe(parts) => convert(if input.varint()? == 0 { &[] } else { parts }, input, out)?,
            Choice(tag, choices) => {
                let choice = input.varint()?;
                push_number(out, tag, choice);
                convert(choices.get(usize::try_from(choice).ok()?)?, input, out)?;
            }
        }
    }
    Some(())
}

/// The same content in version 2; `None` if it is malformed.
pub(super) fn to_version_2(mut content: Reader<'_>) -> Option<Vec<u8>> {
    let mut out = Vec::new();
    convert(CHECKPOINT, &mut content, &mut out)?;
    content.is_empty().then_some(out)
}
