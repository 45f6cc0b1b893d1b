//! Named allocations on devices and in pools.

use std::cell::{Cell, RefCell};
use std::marker::PhantomData;

use tickscope_core::Kind;
use tickscope_core::name::{DEVICE_DOMAIN, POOL_DOMAIN};
use tickscope_core::record::Record;
use tickscope_core::value::{Number, Value};

use super::{Counter, Pending, template};
use crate::site::Site;
use crate::{names, thread};

/// Stands in front of a name that is in no scope.
const NO_SCOPE: &str = "<unk>:";

thread_local! {
    /// The open name scopes, each with its number and its whole prefix.
    static SCOPES: RefCell<Vec<(u64, String)>> = const { RefCell::new(Vec::new()) };
    static SCOPES_OPENED: Cell<u64> = const { Cell::new(0) };
}

/// Prefixes the names of this thread's allocations until it is dropped.
#[derive(Debug)]
pub struct NameScope(u64, PhantomData<*const ()>);

impl NameScope {
    /// Opens one: inside the current one if `nests`, and otherwise in its place.
    pub fn enter(name: &str, nests: bool) -> Self {
        let number = SCOPES_OPENED.replace(SCOPES_OPENED.get() + 1);
        let push = |scopes: &RefCell<Vec<(u64, String)>>| {
            let Ok(mut scopes) = scopes.try_borrow_mut() else { return };
            let outer = scopes.last().filter(|_| nests).map_or("", |(_, prefix)| prefix);
            let prefix = format!("{outer}{}:", name.strip_suffix(':').unwrap_or(name));
            scopes.push((number, prefix));
        };
        thread::own_work(|| _ = SCOPES.try_with(push));
        Self(number, PhantomData)
    }
}

impl Drop for NameScope {
    fn drop(&mut self) {
        let remove = |scopes: &RefCell<Vec<(u64, String)>>| {
            _ = scopes
                .try_borrow_mut()
                .map(|mut scopes| scopes.retain(|(number, _)| *number != self.0));
        };
        thread::own_work(|| _ = SCOPES.try_with(remove));
    }
}

/// A name after the prefix of the current scope.
struct Scoped<'a>(&'a str);

impl std::fmt::Display for Scoped<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let write_prefix = |scopes: &RefCell<Vec<(u64, String)>>| {
            Some(out.write_str(&scopes.try_borrow().ok()?.last()?.1))
        };
        SCOPES.try_with(write_prefix).ok().flatten().unwrap_or_else(|| out.write_str(NO_SCOPE))?;
        out.write_str(self.0)
    }
}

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
            thread::with_fields(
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
