//! Named allocations on devices and in pools.

use tickscope_core::Kind;
use tickscope_core::name::{DEVICE_DOMAIN, POOL_DOMAIN};
use tickscope_core::record::Record;
use tickscope_core::value::{Number, Value};

use super::name_scope::Scoped;
use super::{Counter, Pending};
use crate::record;
use crate::record::names;
use crate::record::site::Site;
use crate::record::site::template;

/// A device or a pool, with a counter of its live bytes.
#[derive(Clone, Copy, Debug)]
pub struct Device {
    site: &'static Site,
    live: Counter,
}

impl Device {
    /// The device, or the pool, of this name.
    pub fn new(name: &str, is_pool: bool) -> Self {
        let (info, domain) = (
            template(Kind::Memory, &["bytes"]),
            Some(if is_pool { POOL_DOMAIN } else { DEVICE_DOMAIN }),
        );
        Self {
            site: names::site_named(&info, domain, name),
            live: Counter::like(&info, domain, name),
        }
    }

    /// Reports an allocation, which is live until the result is dropped.
    pub fn allocate(self, name: &str, requested: u64, actual: u64, is_reused: bool) -> Allocation {
        let actual = actual.min(i64::MAX as u64);
        self.live.adjust(Number::Unsigned(actual));
        let size = |bytes| Value::Number(Number::Unsigned(bytes));
        let values =
            [Value::Display(&Scoped(name)), size(requested), size(actual), Value::Bool(is_reused)];
        let record = || {
            record::with_fields(
                |writer| writer.add_all(&values),
                |fields| {
                    Pending::start(self.site, |site, call| Record::Allocation {
                        site,
                        call,
                        fields,
                    })
                },
            )
        };
        Allocation {
            recorded: self.site.is_enabled().then(record).flatten(),
            live: self.live,
            actual,
        }
    }
}

/// A live allocation.
#[derive(Debug)]
pub struct Allocation {
    recorded: Option<Pending>,
    live: Counter,
    actual: u64,
}

impl Drop for Allocation {
    fn drop(&mut self) {
        self.recorded
            .iter()
            .for_each(|allocation| _ = allocation.end(Record::Free { call: allocation.id }));
        self.live.adjust((-(self.actual as i64)).into());
    }
}
