//! A counter's value.

use portable_atomic::{AtomicU128, Ordering};
use tickscope_core::value::Number;

/// A value, and the number of the change that made it. Threads record their changes in any order, so
/// the reader needs that number to know which is the last.
///
/// Both are in one atomic, because a lock would hang a signal handler that interrupted its holder.
#[derive(Debug, Default)]
pub(crate) struct Level(AtomicU128);

impl Level {
    pub(crate) const fn zero() -> Self {
        Self(AtomicU128::new(0))
    }

    /// The number of the change, then two bits for the sort of value, then its 64 bits.
    fn pack(value: Number, change: u64) -> u128 {
        let (sort, bits) = match value {
            Number::Unsigned(value) => (0, value),
            Number::Negative(value) => (1, value as u64),
            Number::Float(value) => (2, value.to_bits()),
        };
        u128::from(change << 2 | sort) << 64 | u128::from(bits)
    }

    fn unpack(packed: u128) -> (Number, u64) {
        let (high, bits) = ((packed >> 64) as u64, packed as u64);
        let value = match high & 3 {
            0 => Number::Unsigned(bits),
            1 => Number::Negative(bits as i64),
            _ => Number::Float(f64::from_bits(bits)),
        };
        (value, high >> 2)
    }

    pub(crate) fn change(&self, change: impl Fn(Number) -> Number) -> (Number, u64) {
        let mut changed = (Number::Unsigned(0), 0);
        _ = self.0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |packed| {
            let (value, changes) = Self::unpack(packed);
            changed = (change(value), changes + 1);
            Some(Self::pack(changed.0, changed.1))
        });
        changed
    }
}
