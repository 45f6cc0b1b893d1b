//! Debug annotations as the `args` of a Chrome event.

use tickscope_core::value::Number;

use super::schema::{annotation, interned, nested};
use super::sequence::State;
use super::wire::{Message, Value};
use crate::write::json::Json;

/// Deeper values, and those past this much JSON, become `null`. A field keeps far less.
const MAX_DEPTH: usize = 16;
pub(super) const MAX_JSON: usize = 64 << 10;

fn has_room(depth: usize, out: &[u8]) -> bool {
    depth <= MAX_DEPTH && out.len() <= MAX_JSON
}

fn push_nested(value: Message<'_>, depth: usize, out: &mut Vec<u8>) {
    let is_scalar = { value }.any(|field| {
        match field {
            (nested::SIGNED, Value::Number(it)) => out.number((it as i64).into()),
            (nested::DOUBLE, Value::Number(it)) => out.number(Number::Float(f64::from_bits(it))),
            (nested::BOOL, Value::Number(it)) => out.raw(if it == 0 { "false" } else { "true" }),
            (nested::TEXT, Value::Bytes(it)) => out.string(&Message(it).as_text()),
            _ => return false,
        };
        true
    });
    if is_scalar {
        return;
    }
    if !has_room(depth, out) {
        out.raw("null");
    } else if value.number(nested::TYPE) == Some(nested::ARRAY) {
        out.raw("[");
        value
            .messages(nested::ITEMS)
            .for_each(|item| push_nested(item, depth + 1, out.next_item()));
        out.raw("]");
    } else {
        out.raw("{");
        for (key, member) in value.messages(nested::KEYS).zip(value.messages(nested::VALUES)) {
            push_nested(member, depth + 1, out.key(&key.as_text()));
        }
        out.raw("}");
    }
}

/// Appends the value of an annotation that has no members or items; false if it is none of those.
fn push_scalar(
    field: (u32, Value<'_>),
    state: &State<'_>,
    depth: usize,
    out: &mut Vec<u8>,
) -> bool {
    match field {
        (annotation::BOOL, Value::Number(it)) => {
            _ = out.raw(if it == 0 { "false" } else { "true" })
        }
        (annotation::UNSIGNED, Value::Number(it)) => _ = out.integer(it),
        (annotation::SIGNED, Value::Number(it)) => _ = out.number((it as i64).into()),
        (annotation::DOUBLE, Value::Number(it)) => {
            _ = out.number(Number::Float(f64::from_bits(it)))
        }
        (annotation::POINTER, Value::Number(it)) => _ = out.string(&format!("{it:#x}")),
        (annotation::INLINE_TEXT, Value::Bytes(it)) => _ = out.string(&Message(it).as_text()),
        (annotation::TEXT, Value::Number(id)) => {
            out.string(&state.text(interned::TEXTS, id).unwrap_or_default());
        }
        (annotation::NESTED, Value::Bytes(it)) => push_nested(Message(it), depth, out),
        (annotation::JSON, Value::Bytes(it)) => {
            let text = Message(it).as_text();
            match serde_json::from_str::<serde_json::Value>(&text) {
                Ok(_) => out.raw(&text),
                Err(_) => out.string(&text),
            };
        }
        _ => return false,
    }
    true
}

fn push_value(value: Message<'_>, state: &State<'_>, depth: usize, out: &mut Vec<u8>) {
    if !has_room(depth, out) {
        out.raw("null");
    } else if value.has(annotation::MEMBERS) {
        push_object(value.messages(annotation::MEMBERS), state, depth + 1, out);
    } else if value.has(annotation::ITEMS) {
        out.raw("[");
        for item in value.messages(annotation::ITEMS) {
            push_value(item, state, depth + 1, out.next_item());
        }
        out.raw("]");
    } else if !{ value }.any(|field| push_scalar(field, state, depth, out)) {
        out.raw("null");
    }
}

pub(super) fn push_object<'a>(
    annotations: impl Iterator<Item = Message<'a>>,
    state: &State<'a>,
    depth: usize,
    out: &mut Vec<u8>,
) {
    out.raw("{");
    for annotation in annotations {
        if out.len() > MAX_JSON {
            break;
        }
        let known = || state.text(interned::KEYS, annotation.number(annotation::NAME)?);
        let key = annotation.text(annotation::INLINE_NAME).or_else(known).unwrap_or_default();
        push_value(annotation, state, depth, out.key(&key));
    }
    out.raw("}");
}
