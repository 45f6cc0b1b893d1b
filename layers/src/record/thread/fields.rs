//! Encoding fields. It runs the program's `Debug` and `Display` code, which may itself record, so it
//! happens before the recorder is entered.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering;

use tickscope_core::bytes::Writer;
use tickscope_core::value::{Fields, Value};

use super::local::{CUT_FIELDS, local};

/// Counts a field value that was cut short or left out.
#[inline]
pub(crate) fn count_cut_field() {
    CUT_FIELDS.fetch_add(1, Ordering::Relaxed);
}

/// Formats a `Debug` or `Display` value. That code runs only while profiling is on, so a panic in it
/// must not reach the program.
pub(crate) struct Contained<'a>(pub(crate) Value<'a>);

impl fmt::Display for Contained<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let format = AssertUnwindSafe(|| match self.0 {
            Value::Display(value) => value.fmt(out),
            Value::Debug(value) => value.fmt(out),
            _ => Ok(()),
        });
        catch_unwind(format).unwrap_or_else(|payload| {
            // Dropping it could panic again.
            _ = catch_unwind(AssertUnwindSafe(|| drop(payload))).map_err(std::mem::forget);
            count_cut_field();
            out.write_str("(panicked)")
        })
    }
}

#[inline(never)]
fn encode_contained(key: usize, out: &mut Writer<'_>, value: Value<'_>) -> bool {
    Value::Display(&Contained(value)).encode(key, out)
}

impl fmt::Debug for Contained<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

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
        let nested = self.nested;
        let format = |key, out: &mut Writer<'_>, value: Value<'_>| {
            !nested && encode_contained(key, out, value)
        };
        if !value.encode_with(key, &mut self.out, format) {
            count_cut_field();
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
