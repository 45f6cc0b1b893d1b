//! What generated code calls. Nothing here is public API.

use core::marker::PhantomData;

pub use tickscope_core::value::Value;
pub use tickscope_core::{Automatic, Kind, Name, Nanos, SiteInfo};
pub use tickscope_macros::{automatic_profile, deferred_main, inherited_profile};

pub use crate::backend::hooks::*;
pub use crate::future::profiled;
use crate::sequence::{ProfiledIterator, ProfiledStream, profiled_iterator, profiled_stream};

/// Whether what is constant about a site is read from the ELF, and so need not be recorded.
pub const SITES_ARE_IN_ELF: bool = cfg!(tickscope_firmware);

/// Makes a `move` block capture the whole of a variable.
#[inline(always)]
pub const fn capture<T: ?Sized>(_: &T) {}

/// Stands for a function's return type, without naming it.
pub struct Output<T>(PhantomData<fn() -> T>);

impl<T> Output<T> {
    pub const UNKNOWN: Self = Self(PhantomData);

    /// Lets a `return` that never runs tie `T` to the type of a function or an async block.
    #[inline(always)]
    pub const fn none(&self) -> Option<T> {
        None
    }
}

/// Runs a body whose `return`s must not leave the function. The bound lets it return borrows.
#[inline(always)]
pub fn call_once<R, F: FnOnce() -> R>(body: F) -> R {
    body()
}

/// Stands for a type in method lookup, which prefers [`KnownBox`] to [`UnknownBox`].
pub struct TypeOf<T>(PhantomData<T>);

#[inline(always)]
pub const fn type_of<T>(_: &T) -> TypeOf<T> {
    TypeOf(PhantomData)
}

/// A return type that is a boxed `dyn Future`.
pub trait KnownBox<T> {
    fn tickscope_wrapper(&self) -> fn(T, Call) -> T;
}

impl<T: Rebox> KnownBox<T> for TypeOf<T> {
    #[inline(always)]
    fn tickscope_wrapper(&self) -> fn(T, Call) -> T {
        T::rebox
    }
}

/// A return type that only looked like one. Its call ends when the function returns.
pub trait UnknownBox<T> {
    fn tickscope_wrapper(&self) -> fn(T, Call) -> T;
}

impl<T> UnknownBox<T> for &TypeOf<T> {
    #[inline(always)]
    fn tickscope_wrapper(&self) -> fn(T, Call) -> T {
        |value, call| {
            call.finish();
            value
        }
    }
}

/// A return type that is the usual `Stream`. Method lookup prefers this to [`UnknownBox`].
pub trait KnownStream<T> {
    fn tickscope_wrapper(&self) -> fn(T, Call) -> ProfiledStream<T>;
}

impl<T: futures_core::Stream> KnownStream<T> for TypeOf<T> {
    #[inline(always)]
    fn tickscope_wrapper(&self) -> fn(T, Call) -> ProfiledStream<T> {
        profiled_stream
    }
}

/// The same for the standard `Iterator`.
pub trait KnownIterator<T> {
    fn tickscope_wrapper(&self) -> fn(T, Call) -> ProfiledIterator<T>;
}

impl<T: Iterator> KnownIterator<T> for TypeOf<T> {
    #[inline(always)]
    fn tickscope_wrapper(&self) -> fn(T, Call) -> ProfiledIterator<T> {
        profiled_iterator
    }
}

/// An operator's value that holds its output. Method lookup prefers this to [`PlainOutput`].
pub trait WrappedOutput<V, T> {
    fn tickscope_output<'a>(&self, value: &'a V) -> Option<&'a T>;
}

impl<T, E> WrappedOutput<Result<T, E>, T> for TypeOf<Result<T, E>> {
    #[inline(always)]
    fn tickscope_output<'a>(&self, value: &'a Result<T, E>) -> Option<&'a T> {
        value.as_ref().ok()
    }
}

impl<T> WrappedOutput<Option<T>, T> for TypeOf<Option<T>> {
    #[inline(always)]
    fn tickscope_output<'a>(&self, value: &'a Option<T>) -> Option<&'a T> {
        value.as_ref()
    }
}

/// An operator's value that is its output.
pub trait PlainOutput<T> {
    fn tickscope_output<'a>(&self, value: &'a T) -> Option<&'a T>;
}

impl<T> PlainOutput<T> for &TypeOf<T> {
    #[inline(always)]
    fn tickscope_output<'a>(&self, value: &'a T) -> Option<&'a T> {
        Some(value)
    }
}
