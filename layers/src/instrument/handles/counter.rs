//! Counters that keep their value, whether or not anything is recording.

use tickscope_core::record::Record;
use tickscope_core::value::{Number, Value};
use tickscope_core::{Kind, SiteInfo};

use super::Domain;
use crate::record;
use crate::record::level::Level;
use crate::record::mirror::vtune;
use crate::record::names;
use crate::record::site::API_MODULE;
use crate::record::site::Site;
use crate::record::site::template;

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
        Self::of(names::site_named(info, domain, name))
    }

    fn of(site: &'static Site) -> Self {
        static OUT_OF_MEMORY: Level = Level::zero();
        Self(site, site.extras().map_or(&OUT_OF_MEMORY, |extras| &extras.level))
    }

    /// Sets the counter's unit, if it has none. Outputs show it only if it is set before the first sample.
    pub fn set_unit(self, unit: &str) {
        _ = self
            .0
            .extras()
            .zip(names::shared_text(unit))
            .map(|(extras, unit)| extras.unit.set(unit));
    }

    /// Replaces the value.
    pub fn set(self, value: Number) {
        self.change(|_| value);
    }

    /// Adds to the value.
    pub fn adjust(self, amount: Number) {
        self.change(|value| sum(value, amount));
    }

    fn change(self, change: impl Fn(Number) -> Number) {
        let (value, change) = self.1.change(change);
        if self.0.is_enabled() {
            let record = |fields: tickscope_core::value::Fields<'_>| {
                record::note(self.0, |site| Record::Level { site, change, fields })
            };
            if record::with_fields(|writer| writer.add(0, Value::Number(value)), record) {
                vtune::sample(self.0, value);
            }
        }
    }
}

/// One call of an API, which counts towards its domain's concurrency until it is dropped.
#[derive(Debug)]
pub struct ApiCall(Option<Counter>);

/// Counts a call of `site`, if that is recording.
pub fn api_call(site: &'static Site) -> ApiCall {
    let is_counted = site.is_enabled() && !record::is_ignoring() && !record::is_doing_own_work();
    let Some(extras) = is_counted.then(|| site.extras()).flatten() else { return ApiCall(None) };
    let info = SiteInfo { module: API_MODULE, ..template(Kind::Counter, &[]) };
    let named = |name| names::site_named(&info, Some(site.info.domain()), name);
    let [calls, concurrency] = [(0, "API calls"), (1, "API concurrency")]
        .map(|(index, name)| Counter::of(extras.api[index].get_or_init(|| named(name))));
    calls.adjust(Number::Unsigned(1));
    concurrency.adjust(Number::Unsigned(1));
    ApiCall(Some(concurrency))
}

impl Drop for ApiCall {
    fn drop(&mut self) {
        self.0.iter().for_each(|concurrency| concurrency.adjust(Number::Negative(-1)));
    }
}
