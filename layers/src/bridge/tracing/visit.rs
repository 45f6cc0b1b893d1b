//! `tracing`'s fields as our values.

use std::fmt;

use tickscope_core::value::{Fields, Number, Stored, Value};
use tracing_core::field::{Field, Visit};

use crate::record::{self, FieldWriter};

/// Gives a function each field's index and value.
pub(super) struct EachField<F>(F);

impl<F: FnMut(usize, Value<'_>)> EachField<F> {
    pub(super) fn new(visit: F) -> Self {
        Self(visit)
    }

    fn wide<T: Copy + fmt::Display + TryInto<u64> + TryInto<i64>>(
        &mut self,
        field: &Field,
        value: T,
    ) {
        let unsigned = TryInto::<u64>::try_into(value).ok().map(Number::Unsigned);
        let number = unsigned.or_else(|| TryInto::<i64>::try_into(value).ok().map(Number::from));
        self.0(field.index(), number.map_or(Value::Display(&value), Value::Number));
    }
}

impl<F: FnMut(usize, Value<'_>)> Visit for EachField<F> {
    fn record_u64(&mut self, field: &Field, value: u64) {
        self.0(field.index(), Value::Number(Number::Unsigned(value)));
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.0(field.index(), Value::Number(value.into()));
    }

    fn record_u128(&mut self, field: &Field, value: u128) {
        self.wide(field, value);
    }

    fn record_i128(&mut self, field: &Field, value: i128) {
        self.wide(field, value);
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.0(field.index(), Value::Number(Number::Float(value)));
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.0(field.index(), Value::Bool(value));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.0(field.index(), Value::Text(value));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.0(field.index(), Value::Debug(value));
    }
}

/// Adds every field that `record` visits.
#[inline]
pub(super) fn add_fields(writer: &mut FieldWriter<'_>, record: impl FnOnce(&mut dyn Visit)) {
    record(&mut EachField::new(|key, value| writer.add(key, value)));
}

/// The value of field `wanted` among those that `record` visits, if that is an unsigned integer.
pub(super) fn unsigned(wanted: usize, record: impl FnOnce(&mut dyn Visit)) -> Option<u64> {
    let mut result = None;
    record(&mut EachField::new(|index, value| match value {
        Value::Number(Number::Unsigned(value)) if index == wanted => result = Some(value),
        _ => {}
    }));
    result
}

/// Shows `use_text` the text of field `wanted` among those that `record` visits, without allocating.
pub(super) fn with_text<R>(
    wanted: Option<usize>,
    record: impl FnOnce(&mut dyn Visit),
    use_text: impl Fn(&str) -> R,
) -> Option<R> {
    let (wanted, mut result) = (wanted?, None);
    let use_formatted = |mut fields: Fields<'_>| match fields.next() {
        Some((_, Stored::Text(text))) => Some(use_text(text)),
        _ => None,
    };
    record(&mut EachField::new(|index, value| match value {
        Value::Text(text) if index == wanted => result = Some(use_text(text)),
        Value::Debug(_) if index == wanted => {
            result = record::with_fields(|writer| writer.add(0, value), use_formatted);
        }
        _ => {}
    }));
    result
}
