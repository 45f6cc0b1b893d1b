//! Encoding fields. It runs the program's `Debug` and `Display` code, which may itself record, so it
//! happens before the recorder is entered.

use std::sync::atomic::Ordering;

use tickscope_core::bytes::Writer;
use tickscope_core::value::{Fields, Value};

use super::{CUT_FIELDS, local};

pub(crate) struct FieldWriter<'a> {
    out: Writer<'a>,
    /// Another field of this thread is being formatted. Formatting ours might never end: a `Debug`
    /// impl can call a method that has `fields(?self)`.
    nested: bool,
}

impl<'a> FieldWriter<'a> {
    /// For what goes before the fields.
    #[inline]
    pub(crate) fn bytes(&mut self) -> &mut Writer<'a> {
        &mut self.out
    }

    #[inline(always)]
    pub(crate) fn add(&mut self, key: usize, value: Value<'_>) {
        if matches!(value, Value::Absent) {
            return;
        }
        let would_recurse = self.nested && matches!(value, Value::Debug(_) | Value::Display(_));
        if would_recurse || !value.encode(key, &mut self.out) {
            CUT_FIELDS.fetch_add(1, Ordering::Relaxed);
        }
    }

    #[inline]
    pub(crate) fn add_all(&mut self, values: &[Value<'_>]) {
        for (key, value) in values.iter().enumerate() {
            self.add(key, *value);
        }
    }
}

/// Gives `record` the fields that `fill` adds.
#[inline(always)]
pub(crate) fn with_fields<R>(
    fill: impl FnOnce(&mut FieldWriter<'_>),
    record: impl FnOnce(Fields<'_>) -> R,
) -> R {
    let mut shared = local().field_buffer.try_borrow_mut().ok();
    let mut small;
    let nested = shared.is_none();
    let buffer = match shared.as_deref_mut() {
        Some(buffer) => &mut buffer[..],
        None => {
            small = [0; 256];
            &mut small[..]
        }
    };
    let mut writer = FieldWriter { out: Writer::new(buffer), nested };
    fill(&mut writer);
    record(Fields(writer.out.into_written()))
}
