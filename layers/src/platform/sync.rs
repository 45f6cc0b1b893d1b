//! The primitives that the pool is built from, which loom replaces when it models the hand-off.

#[cfg(tickscope_loom)]
use loom::sync as chosen;
#[cfg(not(tickscope_loom))]
use std::sync as chosen;

pub(crate) use chosen::atomic::{AtomicU64, AtomicUsize, Ordering};
pub(crate) use chosen::{Condvar, Mutex, MutexGuard};
