//! What the instrumentation macros call. Each function inlines only its check for being off.

use std::marker::PhantomData;

use tickscope_core::choices::MarkerScope;
use tickscope_core::record::Record;
use tickscope_core::value::Value;

use crate::buffer::Admission;
pub use crate::record::counter;
use crate::record::mirror::vtune;
use crate::record::site::{Site, State};
use crate::record::{self, FieldWriter, Token};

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
        let has_ended = self.is_recorded() && record::end_after(self.token, record);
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
            record::end(token);
        }
        if !self.token.is_none() {
            lay_out_for_off();
            end(self.token);
        }
    }
}

/// Moves the calling branch out of line, so that a disabled scope takes no jump. A jump would double
/// its cost, and is negligible in an enabled scope.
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
        record::begin(site, &[])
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
    record::with_fields(
        |writer| writer.add_all(values),
        |fields| {
            if let Some(token) = record::begin_before(site, |site| Record::Fields { site, fields })
            {
                return Guard::new(token);
            }
            let token = record::begin(site, values);
            if let (true, State::On(site)) = (token.is_recorded(), site.state()) {
                record::amend(Record::Fields { site, fields }, Admission::Closing);
            }
            Guard::new(token)
        },
    )
}

/// Gives fields to the call of `site` that this thread is polling.
#[inline(never)]
pub fn call_fields(site: &'static Site, values: &[Value<'_>]) {
    record::with_fields(
        |writer| writer.add_all(values),
        |fields| {
            if let (State::On(site), false) = (site.state(), record::is_ignoring()) {
                record::amend_or_count(Record::Fields { site, fields });
            }
        },
    );
    crate::record::mirror::spans::record_on_current(site, values);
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
    if record::with_fields(fill, |fields| {
        record::note(site, |site| Record::Marker { site, fields })
    }) {
        vtune::marker(site, scope);
    }
}
