//! Leaving a region of one thread out.

use std::marker::PhantomData;

use super::local::local;

/// While one lives, its thread begins nothing. What is already open still ends.
#[derive(Debug)]
pub struct Ignore(PhantomData<*const ()>);

/// The slow path accounts for what came before the change, and then arms what suits it.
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
