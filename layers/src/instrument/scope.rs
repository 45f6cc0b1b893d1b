//! What the instrumentation macros call. Each function inlines only its check for being off.

use std::marker::PhantomData;

use tickscope_core::choices::MarkerScope;
use tickscope_core::record::Record;
use tickscope_core::value::Value;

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
    token: Option<Token>,
    not_send: PhantomData<*const ()>,
}

impl Guard {
    #[inline(always)]
    pub(crate) fn new(token: Token) -> Self {
        Self { token: Some(token), not_send: PhantomData }
    }

    /// Lets `end` end the scope in its own way, and says whether it did.
    #[inline(always)]
    pub(crate) fn end_by(&mut self, end: impl FnOnce(Token) -> bool) -> bool {
        self.token.take_if(|token| end(*token)).is_some()
    }

    #[inline(always)]
    pub(crate) fn is_recorded(&self) -> bool {
        self.token.is_some_and(Token::is_recorded)
    }
}

impl Drop for Guard {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(token) = self.token {
            lay_out_for_off();
            END(token);
        }
    }
}

// These two are compiled with the program, where a thread-local takes one instruction to find; in this crate
// it takes a call. They must not be copied into every site, though. LLVM does not inline them into a cold branch,
// and calling them through constants stops rustc from doing so.
const BEGIN: fn(&'static Site) -> Token = begin;
const END: fn(Token) = end;

#[cfg_attr(debug_assertions, inline(never))]
#[cfg_attr(not(debug_assertions), inline)]
fn begin(site: &'static Site) -> Token {
    record::begin(site)
}

#[cfg_attr(debug_assertions, inline(never))]
#[cfg_attr(not(debug_assertions), inline)]
fn end(token: Token) {
    record::end(token);
}

/// Moves the calling branch out of line, so that a disabled scope takes no jump. A jump would double
/// its cost, and is negligible in an enabled scope.
#[cold]
#[inline(always)]
fn lay_out_for_off() {}

/// The guard of a site that is off.
#[inline(always)]
pub fn no_scope() -> Guard {
    Guard { token: None, not_send: PhantomData }
}

/// Begins a scope.
#[inline(always)]
pub fn scope(site: &'static Site) -> Guard {
    if site.is_off() {
        return no_scope();
    }
    lay_out_for_off();
    Guard::new(BEGIN(site))
}

/// Begins a scope of an enabled site. Formatting the fields is not part of its time.
#[inline(always)]
pub fn scope_with<const N: usize>(site: &'static Site, values: &[Value<'_>; N]) -> Guard {
    Guard::new(record::begin_with(site, values))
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
