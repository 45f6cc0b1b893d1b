//! What fields and counters accept.

use core::num::NonZero;
use core::time::Duration;

use tickscope_core::value::{Number, Value};

/// A type that a field can record as it is: numbers, `bool`, text, and `Option`s and pointers to
/// those. Anything else needs `%` for its `Display` form or `?` for its `Debug` form.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be recorded as a field",
    label = "not a number, a `bool` or text",
    note = "write `%value` to record its `Display` form, or `?value` for its `Debug` form"
)]
pub trait FieldValue {
    #[doc(hidden)]
    fn to_value(&self) -> Value<'_>;
}

/// A number that a counter can be set to.
#[diagnostic::on_unimplemented(
    message = "a counter cannot be set to `{Self}`",
    label = "not an integer of up to 64 bits, or a float"
)]
pub trait CounterValue {
    #[doc(hidden)]
    fn to_number(&self) -> Number;
}

macro_rules! numbers {
    ($make:expr, $wide:ty: $($narrow:ty),*) => {$(
        impl CounterValue for $narrow {
            #[inline]
            fn to_number(&self) -> Number {
                $make(*self as $wide)
            }
        }

        impl FieldValue for $narrow {
            #[inline]
            fn to_value(&self) -> Value<'_> {
                Value::Number(self.to_number())
            }
        }
    )*};
}

numbers!(Number::Unsigned, u64: u8, u16, u32, u64, usize);
numbers!(Number::from, i64: i8, i16, i32, i64, isize);
numbers!(Number::Float, f64: f32, f64);

impl<T: CounterValue + ?Sized> CounterValue for &T {
    #[inline]
    fn to_number(&self) -> Number {
        (**self).to_number()
    }
}

/// Implements [`FieldValue`] for types with a value of their own.
macro_rules! values {
    (|$value:ident| $convert:expr; $($ty:ty),*) => {$(
        impl FieldValue for $ty {
            #[inline]
            fn to_value(&self) -> Value<'_> {
                let $value = self;
                $convert
            }
        }
    )*};
}

values!(|truth| Value::Bool(*truth); bool);
values!(|text| Value::Text(text); str);
values!(|value| Value::Display(value); char, core::fmt::Arguments<'_>);
values!(|value| Value::Debug(value); Duration);
values!(|wide| i64::try_from(*wide).map_or(Value::Display(wide), |number| Value::Number(number.into())); i128, u128);
values!(
    |number| Value::Number(number.get().to_number());
    NonZero<u8>, NonZero<u16>, NonZero<u32>, NonZero<u64>, NonZero<usize>,
    NonZero<i8>, NonZero<i16>, NonZero<i32>, NonZero<i64>, NonZero<isize>
);

/// Implements [`FieldValue`] for pointers to a `T` that has it.
macro_rules! pointers {
    ($($ty:ty),*) => {$(
        impl<T: FieldValue + ?Sized> FieldValue for $ty {
            #[inline]
            fn to_value(&self) -> Value<'_> {
                (**self).to_value()
            }
        }
    )*};
}

pointers!(&T, &mut T);

impl<T: FieldValue> FieldValue for Option<T> {
    #[inline]
    fn to_value(&self) -> Value<'_> {
        self.as_ref().map_or(Value::Absent, T::to_value)
    }
}

#[cfg(not(target_os = "none"))]
mod owned {
    extern crate alloc;

    use super::{FieldValue, Value};

    values!(|text| Value::Text(text); alloc::string::String, alloc::borrow::Cow<'_, str>);
    pointers!(alloc::boxed::Box<T>, alloc::rc::Rc<T>, alloc::sync::Arc<T>);
}
