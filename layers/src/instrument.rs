//! What the instrumentation macros call. Each function inlines only its check for being off.

use std::marker::PhantomData;

use tickscope_core::choices::MarkerScope;
use tickscope_core::record::Record;
use tickscope_core::value::{Fields, Number, Value};

use crate::mirror;
use crate::pool::Need;
use crate::site::{Site, State};
use crate::thread::{self, FieldWriter, Token};

/// An open scope, which ends when this is dropped. `guard!` makes one.
///
/// It belongs to the thread that made it. Guards may be dropped in any order.
#[must_use = "the scope ends when its guard is dropped"]
#[derive(Debug)]
pub struct Guard {
    token: Token,
    not_send: PhantomData<*const ()>,
}

impl Guard {
    #[inline(always)]
    pub(crate) fn new(token: Token) -> Self {
        Self { token, not_send: PhantomData }
    }

    /// Adds a last record and ends the scope, if that can be done at once. False if nothing was done.
    #[inline(always)]
    pub(crate) fn end_after(&mut self, record: Record<'_>) -> bool {
        let has_ended = self.is_recorded() && thread::end_after(self.token, record);
        if has_ended {
            self.token = Token::NONE;
        }
        has_ended
    }

    #[inline(always)]
    pub(crate) fn is_recorded(&self) -> bool {
        self.token.is_recorded()
    }
}

impl Drop for Guard {
    #[inline(always)]
    fn drop(&mut self) {
        #[inline(never)]
        fn end(token: Token) {
            thread::end(token);
        }
        if !self.token.is_none() {
            lay_out_for_off();
            end(self.token);
        }
    }
}

/// Moves the calling branch out of line. Off, a taken jump doubles the cost; on, it is lost in it.
#[cold]
#[inline(always)]
fn lay_out_for_off() {}

/// The guard of a site that is off.
#[inline(always)]
pub fn no_scope() -> Guard {
    Guard::new(Token::NONE)
}

/// Begins a scope.
#[inline(always)]
pub fn scope(site: &'static Site) -> Guard {
    #[inline(never)]
    fn begin(site: &'static Site) -> Token {
        thread::begin(site, &[])
    }
    if site.is_off() {
        return no_scope();
    }
    lay_out_for_off();
    Guard::new(begin(site))
}

/// Begins a scope of an enabled site. Formatting the fields is not part of its time.
#[inline(never)]
pub fn scope_with(site: &'static Site, values: &[Value<'_>]) -> Guard {
    thread::with_fields(
        |writer| writer.add_all(values),
        |fields| {
            if let Some(token) = thread::begin_before(site, |site| Record::Fields { site, fields })
            {
                return Guard::new(token);
            }
            let token = thread::begin(site, values);
            if let (true, State::On(site)) = (token.is_recorded(), site.state()) {
                thread::amend(Record::Fields { site, fields }, Need::Closing);
            }
            Guard::new(token)
        },
    )
}

/// Gives fields to the call of `site` that this thread is polling.
#[inline(never)]
pub fn call_fields(site: &'static Site, values: &[Value<'_>]) {
    thread::with_fields(
        |writer| writer.add_all(values),
        |fields| {
            if let (State::On(site), false) = (site.state(), thread::is_ignoring()) {
                thread::amend_or_count(Record::Fields { site, fields });
            }
        },
    );
    crate::emit::record_on_current(site, values);
}

/// Records a marker of an enabled site.
#[inline]
pub fn marker(site: &'static Site, values: &[Value<'_>]) {
    scoped_marker(site, values, MarkerScope::Thread);
}

#[inline(never)]
pub(crate) fn scoped_marker(site: &'static Site, values: &[Value<'_>], scope: MarkerScope) {
    mark(site, |writer| writer.add_all(values), scope);
}

#[inline]
pub(crate) fn mark(
    site: &'static Site,
    fill: impl FnOnce(&mut FieldWriter<'_>),
    scope: MarkerScope,
) {
    if thread::with_fields(fill, |fields| {
        thread::note(site, |site| Record::Marker { site, fields })
    }) {
        mirror::marker(site, scope);
    }
}

/// Sets the counter of an enabled site.
#[inline]
pub fn counter(site: &'static Site, value: Number) {
    sample(site, Value::Number(value));
}

/// Records any value for a counter. The reader counts those that are not numbers.
#[inline(never)]
pub(crate) fn sample(site: &'static Site, value: Value<'_>) {
    let record = |fields: Fields<'_>| thread::note(site, |site| Record::Counter { site, fields });
    if let (true, Value::Number(value)) =
        (thread::with_fields(|writer| writer.add(0, value), record), value)
    {
        mirror::sample(site, value);
    }
}
