//! Memory that the program manages itself, on devices and in pools.

use crate::backend::handles;

/// Somewhere that memory is allocated, with a counter of its live bytes.
///
/// ```
/// use tickscope::{Device, NameScope};
///
/// let gpu = Device::new("gpu/0");
/// let _layer = NameScope::enter("dense0");
/// let weight = gpu.allocated("weight", 1000, 4096); // listed as `dense0:weight`
/// drop(weight);
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Device(handles::Device);

impl Device {
    /// The device of this name.
    pub fn new(name: impl AsRef<str>) -> Self {
        Self(handles::Device::new(name.as_ref(), false))
    }

    /// The pool of this name. Pools are listed apart, since their memory is also a device's.
    pub fn pool(name: impl AsRef<str>) -> Self {
        Self(handles::Device::new(name.as_ref(), true))
    }

    /// Reports new memory: the bytes that were asked for, and those that it takes.
    pub fn allocated(&self, name: impl AsRef<str>, requested: u64, actual: u64) -> Allocation {
        Allocation { _live: self.0.allocate(name.as_ref(), requested, actual, false) }
    }

    /// Like [`Device::allocated`], for memory that has been used before.
    pub fn reused(&self, name: impl AsRef<str>, requested: u64, actual: u64) -> Allocation {
        Allocation { _live: self.0.allocate(name.as_ref(), requested, actual, true) }
    }
}

/// Reported memory, which counts as live until this is dropped, on any thread.
#[derive(Debug)]
#[must_use = "the memory counts as freed when this is dropped"]
pub struct Allocation {
    _live: handles::Allocation,
}

/// Puts a name and a `:` in front of the allocations that this thread reports while it lives. With no
/// scope, that is `<unk>:`.
#[derive(Debug)]
#[must_use = "the scope ends when this is dropped"]
pub struct NameScope {
    _open: handles::NameScope,
}

impl NameScope {
    /// Opens a scope inside the current one.
    pub fn enter(name: impl AsRef<str>) -> Self {
        Self { _open: handles::NameScope::enter(name.as_ref(), true) }
    }

    /// Opens a scope in place of the current one.
    pub fn replace(name: impl AsRef<str>) -> Self {
        Self { _open: handles::NameScope::enter(name.as_ref(), false) }
    }
}
