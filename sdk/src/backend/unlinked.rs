//! In place of `link.rs`, in a build that does not record as firmware.

#[inline(always)]
pub(crate) fn drain(_: &mut dyn FnMut(&[u8])) {}

#[inline(always)]
pub(crate) fn try_drain(_: &mut dyn FnMut(&[u8]) -> usize) -> bool {
    true
}

#[inline(always)]
pub(crate) fn keep_time() {}

#[doc(hidden)]
#[macro_export]
macro_rules! __link_ring {
    ($clock:ty, $bytes:expr, $rate:expr, $overwrites:expr, [$($core:expr)?]) => {
        const _: (::core::primitive::u32, ::core::primitive::bool) = ($rate, $overwrites);
        $(const _: () = _ = || ($core)() != 0;)?
        const _: ::core::marker::PhantomData<$clock> = ::core::marker::PhantomData;
        $crate::__refuse_unknown_core!();
    };
}

/// Asking for the feature where it cannot work is an error, and not an empty stream.
#[cfg(all(feature = "firmware", target_os = "none"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __refuse_unknown_core {
    () => {
        ::core::compile_error!("tickscope's `firmware` feature is for Cortex-M and 32-bit RISC-V");
    };
}

#[cfg(not(all(feature = "firmware", target_os = "none")))]
#[doc(hidden)]
#[macro_export]
macro_rules! __refuse_unknown_core {
    () => {};
}
