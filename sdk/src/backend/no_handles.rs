//! Each item mirrors that of its name in `tickscope_layers`.

use core::marker::PhantomData;

use tickscope_core::Kind;
use tickscope_core::value::Number;

use super::api::Guard;
use crate::MarkerScope;

/// Any handle.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Handle;

pub(crate) type Domain = Handle;
pub(crate) type Counter = Handle;
pub(crate) type Parent = Handle;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Device;

/// Anything that ends on drop. `T` says whether it is `Send`.
#[derive(Debug)]
pub(crate) struct Open<T>(PhantomData<T>);

// So that `drop(it)` means the same in both builds.
impl<T> Drop for Open<T> {
    #[inline(always)]
    fn drop(&mut self) {}
}

pub(crate) type Started = Open<()>;
pub(crate) type InFlight = Open<()>;
pub(crate) type Allocation = Open<()>;
pub(crate) type Ignore = Open<*const ()>;
pub(crate) type NameScope = Open<*const ()>;

impl<T> Open<T> {
    pub(crate) fn start() -> Self {
        Self(PhantomData)
    }

    pub(crate) fn enter(_: &str, _: bool) -> Self {
        Self::start()
    }
}

impl Handle {
    pub(crate) fn new(_: &str) -> Self {
        Self
    }

    pub(crate) fn current() -> Self {
        Self
    }

    pub(crate) fn adopt(self) -> Open<()> {
        Open::start()
    }

    pub(crate) fn handle(self, _: Kind, _: &str) -> Self {
        Self
    }

    pub(crate) fn counter(self, _: &str) -> Self {
        Self
    }

    pub(crate) fn scope(self) -> Guard {
        super::hooks::no_scope()
    }

    pub(crate) fn start(self) -> Started {
        Open::start()
    }

    pub(crate) fn send(self) -> InFlight {
        Open::start()
    }

    pub(crate) fn mark(self, _: MarkerScope) {}

    pub(crate) fn set_unit(self, _: &str) {}

    pub(crate) fn set(self, _: Number) {}

    pub(crate) fn adjust(self, _: Number) {}
}

#[cfg(all(feature = "tokio", any(unix, windows)))]
pub(crate) fn site_at(
    like: &'static crate::Site,
    _: &core::panic::Location<'_>,
) -> &'static crate::Site {
    like
}

#[cfg(all(feature = "tokio", any(unix, windows)))]
pub(crate) fn has_session() -> bool {
    false
}

impl Device {
    pub(crate) fn new(_: &str, _: bool) -> Self {
        Self
    }

    pub(crate) fn allocate(self, _: &str, _: u64, _: u64, _: bool) -> Allocation {
        Open::start()
    }
}

#[cfg(any(unix, windows))]
#[inline(always)]
pub(crate) fn count_heap(_: usize, _: usize) {}

#[cfg(any(unix, windows))]
#[inline(always)]
pub(crate) fn before_free(_: usize, _: usize, _: bool) -> bool {
    false
}

#[cfg(any(unix, windows))]
#[inline(always)]
pub(crate) fn after_move(_: usize, _: usize) {}
