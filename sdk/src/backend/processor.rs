//! How the firmware's recorder keeps others out, and tells who is running.

use core::marker::PhantomData;

use tickscope_core::firmware::site::Installation;
use tickscope_core::firmware::{BuildId, Clock, Context, Processor};

use super::{link, machine};

/// The cores that record.
pub trait Cores {
    /// Whether `install!` was given `core`.
    const ARE_TWO: bool = false;

    /// Whether the second one is running this.
    #[inline(always)]
    fn is_second() -> bool {
        false
    }
}

impl Cores for () {}

/// The processor that this is built for.
#[derive(Debug)]
pub struct ThisProcessor<C = ()>(PhantomData<C>);

impl<C: Cores> Processor for ThisProcessor<C> {
    #[cfg(not(feature = "critical-section"))]
    #[inline(always)]
    fn masked<R>(work: impl FnOnce(Context) -> R) -> R {
        machine::masked(work)
    }

    #[cfg(feature = "critical-section")]
    #[inline(always)]
    fn masked<R>(work: impl FnOnce(Context) -> R) -> R {
        let Context(mut context) = machine::context();
        if C::ARE_TWO {
            context =
                context % Context::SECOND_CORE + u32::from(C::is_second()) * Context::SECOND_CORE;
        }
        critical_section::with(|_| work(Context(context)))
    }

    #[cfg(feature = "critical-section")]
    #[inline(always)]
    fn fence() {
        core::sync::atomic::fence(core::sync::atomic::Ordering::SeqCst);
    }

    #[inline(always)]
    fn first_build() -> BuildId {
        link::first_build()
    }

    #[inline(always)]
    fn next_build(build: BuildId) -> BuildId {
        link::next_build(build)
    }
}

/// What `install!` tells the reader.
pub const fn installation<T: Clock, C: Cores>(
    slots: usize,
    rate: u32,
    overwrites: bool,
) -> Installation {
    assert!(
        !C::ARE_TWO || cfg!(feature = "critical-section"),
        "`core` needs tickscope's feature `critical-section`, since masking interrupts keeps no other core out"
    );
    Installation {
        slots: slots as u32,
        rate,
        bits: T::BITS,
        may_stop_in_sleep: T::MAY_STOP_IN_SLEEP,
        overwrites,
        has_two_cores: C::ARE_TWO,
    }
}
