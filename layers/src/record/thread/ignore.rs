//! Leaving a region of one thread out.

use std::marker::PhantomData;

use super::local::local;

/// While this guard lives, its thread records nothing new. Scopes that are already open still end.
#[derive(Debug)]
pub struct Ignore(PhantomData<*const ()>);

/// Goes through the slow path, which first settles the pending allocations, and afterwards disarms or
/// rearms the thread's chunk to match the new depth.
fn change_depth(step: i32) {
    let change = || local().ignoring.set(local().ignoring.get().saturating_add_signed(step));
    local().slowly(|_| change()).unwrap_or_else(change);
}

impl Ignore {
    /// Starts ignoring.
    pub fn start() -> Self {
        change_depth(1);
        Self(PhantomData)
    }
}

impl Drop for Ignore {
    fn drop(&mut self) {
        change_depth(-1);
    }
}

pub(crate) fn is_ignoring() -> bool {
    local().ignoring.get() > 0
}
