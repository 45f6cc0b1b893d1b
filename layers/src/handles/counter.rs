//! Counters that keep their value, whether or not anything is recording.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::*};

use tickscope_core::record::Record;
use tickscope_core::value::{Number, Value};
use tickscope_core::{Kind, SiteInfo};

use super::{Domain, template};
use crate::site::Site;
use crate::{mirror, names, os, thread};

/// The `module` of the counters that `#[profile(api)]` keeps, which `TICKSCOPE_KINDS=api` selects.
pub(crate) const API_MODULE: &str = "tickscope::api";

/// A value, and the number of the change that made it. Threads record their changes in any order, so
/// the reader needs that number to know which is the last.
#[derive(Debug, Default)]
pub(crate) struct Level {
    /// One more than the fork depth of the thread that holds it. A `Mutex` that a fork left locked
    /// would hang the child.
    lock: AtomicUsize,
    bits: AtomicU64,
    is_float: AtomicBool,
    is_negative: AtomicBool,
    changes: AtomicU64,
    pub(crate) unit: OnceLock<&'static str>,
}

impl Level {
    fn change(&self, change: impl FnOnce(Number) -> Number) -> (Number, u64) {
        let held = os::fork_depth() + 1;
        while self.lock.swap(held, Acquire) == held {
            std::thread::yield_now();
        }
        let value = change(
            match (
                self.is_float.load(Relaxed),
                self.is_negative.load(Relaxed),
                self.bits.load(Relaxed),
            ) {
                (true, _, bits) => Number::Float(f64::from_bits(bits)),
                (_, true, bits) => Number::Negative(bits as i64),
                (_, _, bits) => Number::Unsigned(bits),
            },
        );
        let bits = match value {
            Number::Unsigned(value) => value,
            Number::Negative(value) => value as u64,
            Number::Float(value) => value.to_bits(),
        };
        self.bits.store(bits, Relaxed);
        self.is_float.store(matches!(value, Number::Float(_)), Relaxed);
        self.is_negative.store(matches!(value, Number::Negative(_)), Relaxed);
        let changes = self.changes.load(Relaxed) + 1;
        self.changes.store(changes, Relaxed);
        self.lock.store(0, Release);
        (value, changes)
    }
}

/// Exact while both are integers and the result fits 64 bits; it never wraps.
fn sum(left: Number, right: Number) -> Number {
    let exact = left.to_integer().zip(right.to_integer()).map(|(left, right)| left + right);
    let fitting = |sum: i128| {
        sum.try_into().map(Number::Unsigned).or(sum.try_into().map(Number::Negative)).ok()
    };
    exact.and_then(fitting).unwrap_or(Number::Float(left.to_f64() + right.to_f64()))
}

/// Every handle to a name shares one value.
#[derive(Clone, Copy, Debug)]
pub struct Counter(&'static Site, &'static Level);

impl Domain {
    /// The counter of this name.
    pub fn counter(self, name: &str) -> Counter {
        Counter::like(&template(Kind::Counter, &[]), self.0, name)
    }
}

impl Counter {
    pub(super) fn like(info: &SiteInfo, domain: Option<&str>, name: &str) -> Self {
        let site = names::site_named(info, domain, name);
        Self(site, &site.extras().level)
    }

    /// Gives it a unit, if it has none. That shows only if it has not yet been recorded.
    pub fn set_unit(self, unit: &str) {
        _ = names::shared_text(unit).map(|unit| self.1.unit.set(unit));
    }

    /// Replaces the value.
    pub fn set(self, value: Number) {
        self.change(|_| value);
    }

    /// Adds to the value.
    pub fn adjust(self, amount: Number) {
        self.change(|value| sum(value, amount));
    }

    fn change(self, change: impl FnOnce(Number) -> Number) {
        let (value, change) = self.1.change(change);
        if self.0.is_enabled() {
            let record = |fields: tickscope_core::value::Fields<'_>| {
                thread::note(self.0, |site| Record::Level { site, change, fields })
            };
            if thread::with_fields(|writer| writer.add(0, Value::Number(value)), record) {
                mirror::sample(self.0, value);
            }
        }
    }
}

/// One call of an API, which counts towards its domain's concurrency until it is dropped.
#[derive(Debug)]
pub struct ApiCall(Option<Counter>);

/// Counts a call of `site`, if that is recording.
pub fn api_call(site: &'static Site) -> ApiCall {
    if !site.is_enabled() || thread::is_ignoring() {
        return ApiCall(None);
    }
    let info = SiteInfo { module: API_MODULE, ..template(Kind::Counter, &[]) };
    let named = |name| Counter::like(&info, Some(site.info.domain()), name);
    let [calls, concurrency] =
        *site.extras().api.get_or_init(|| ["API calls", "API concurrency"].map(named));
    calls.adjust(Number::Unsigned(1));
    concurrency.adjust(Number::Unsigned(1));
    ApiCall(Some(concurrency))
}

impl Drop for ApiCall {
    fn drop(&mut self) {
        self.0.iter().for_each(|concurrency| concurrency.adjust(Number::Negative(-1)));
    }
}
