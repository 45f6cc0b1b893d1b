//! The begin and end of a scope.
//!
//! An end that closes the innermost scope needs no more than its time. Any other names its scope by
//! serial number, so guards that are dropped out of order or forgotten disturb no other scope.

use tickscope_core::SiteId;
use tickscope_core::pool::{Entry, MAX_NUMBERS};
use tickscope_core::record::Record;
use tickscope_core::value::{self, Fields, Value};

use super::entries::{Opened, amend};
use super::hot_path::Payload;
use crate::buffer::{Admission, UntimedEntry, as_bytes};
use crate::record::mirror::spans;
use crate::record::mirror::vtune;
use crate::record::registry;
use crate::record::site::{Site, State};
use crate::record::thread::fields::with_fields;
use crate::record::thread::local::{local, may_hold_locks};
use crate::record::thread::token::{Outer, Token};

const FIELDS: Record<'_> = Record::Fields { site: SiteId(0), fields: Fields(&[]) };

#[inline(always)]
pub(crate) fn begin(site: &'static Site) -> Token {
    local().write_begin(site.ticket()).unwrap_or_else(|| begin_at_closed_gate(site))
}

#[inline(never)]
fn begin_at_closed_gate(site: &'static Site) -> Token {
    let token = local().reopen().then(|| local().write_begin(site.ticket())).flatten();
    token.unwrap_or_else(|| begin_slowly(site, &[]))
}

/// Begins a scope with fields. Encoding them is not part of its time.
#[inline(never)]
pub(crate) fn begin_with<const N: usize>(site: &'static Site, values: &[Value<'_>; N]) -> Token {
    let integers = |room: &mut [u64]| {
        Some(Payload {
            numbers: value::as_varints(values, room.get_mut(..MAX_NUMBERS - 1)?)?,
            field_len: 0,
        })
    };
    begin_in_place(site, FIELDS, integers).unwrap_or_else(|| begin_with_plain(site, values))
}

#[inline(never)]
fn begin_with_plain(site: &'static Site, values: &[Value<'_>]) -> Token {
    let plain = |room: &mut [u64]| {
        Some(Payload { numbers: 0, field_len: value::encode_plain(values, as_bytes(room)?, 0)? })
    };
    begin_in_place(site, FIELDS, plain).unwrap_or_else(|| begin_with_any(site, values))
}

#[inline(never)]
fn begin_with_any(site: &'static Site, values: &[Value<'_>]) -> Token {
    with_fields(
        |writer| writer.add_all(values),
        |fields| {
            begin_before(site, |site| Record::Fields { site, fields }).unwrap_or_else(|| {
                let token = begin_slowly(site, values);
                if let (true, State::On(site)) = (token.is_recorded(), site.state()) {
                    amend(Record::Fields { site, fields }, Admission::Closing);
                }
                token
            })
        },
    )
}

/// Begins a scope, and adds a record like `like` whose payload `describe` writes after the site. That must run
/// none of the program's code. `None` if nothing was done.
#[inline(always)]
pub(crate) fn begin_in_place(
    site: &'static Site,
    like: Record<'_>,
    describe: impl FnOnce(&mut [u64]) -> Option<Payload>,
) -> Option<Token> {
    let local = local();
    local.write_begin_before((site.id()?, like.parts().code), describe)
}

/// The same for a last record, and the end of the scope.
#[inline(always)]
pub(crate) fn end_in_place(
    (site, token): (&'static Site, Token),
    like: Record<'_>,
    describe: impl FnOnce(&mut [u64]) -> Option<Payload>,
) -> Option<()> {
    let local = local();
    local.write_end_after(token, (site.id()?, like.parts().code), describe)
}

/// Begins a scope and adds a record of it, if that can be done with one read of the clock.
#[inline(always)]
pub(crate) fn begin_before<'a>(
    site: &'static Site,
    record: impl FnOnce(SiteId) -> Record<'a>,
) -> Option<Token> {
    let id = site.id()?;
    let (local, parts) = (local(), record(id).parts());
    let entries = [UntimedEntry::plain(Entry::Begin(id)), UntimedEntry::record(&parts)];
    local.write_all(entries, || local.nesting.begin())
}

/// Adds a last record and ends the scope, with one read of the clock. False if nothing was done.
#[inline(always)]
pub(crate) fn end_after(token: Token, record: Record<'_>) -> bool {
    let (local, parts) = (local(), record.parts());
    let entries = [UntimedEntry::record(&parts), UntimedEntry::plain(Entry::End)];
    local.nesting.is_innermost(token)
        && local.write_all(entries, || local.nesting.end_innermost()).is_some()
}

/// `values` are only for the span that may be emitted; recording them is up to the caller.
#[cold]
#[inline(never)]
fn begin_slowly(site: &'static Site, values: &[Value<'_>]) -> Token {
    let may_emit = registry::emits_spans() && !may_hold_locks() && site.is_enabled();
    let span = if may_emit { spans::enter(site, values) } else { None };
    let mut recorded = None;
    let opened = local().open_slowly(site, true, |attachment, id| {
        let written = attachment.write(UntimedEntry::plain(Entry::Begin(id)), Admission::Opening);
        recorded = written.then(|| local().nesting.begin());
        written
    });
    let token = recorded.unwrap_or_else(|| {
        Token::unrecorded(opened == Opened::Muting, span.as_ref().map_or(0, |span| span.number()))
    });
    if let Some(span) = span {
        span.keep_until_end_of(token);
    }
    token
}

#[inline(always)]
pub(crate) fn end(token: Token) {
    if !local().write_end(token) {
        end_at_closed_gate(token);
    }
}

#[inline(never)]
fn end_at_closed_gate(token: Token) {
    let is_done =
        token == Token::unrecorded(false, 0) || (local().reopen() && local().write_end(token));
    if !is_done {
        end_slowly(token);
    }
}

#[cold]
#[inline(never)]
fn end_slowly(token: Token) {
    let nesting = &local().nesting;
    local().slowly(|attachment| {
        if token.is_muting() {
            attachment.unmute();
        }
        if !nesting.is_on_this_track(token) || !attachment.has_current_track() {
            return;
        }
        // If a dropped scope is still open inside this one, its guard was forgotten.
        attachment.unmute();
        local().attach(attachment);
        vtune::end();
        if !nesting.is_innermost(token) {
            let record = Record::EndOf { later_begins: nesting.begins_since(token).into() };
            attachment.write(UntimedEntry::record(&record.parts()), Admission::Closing);
        } else if attachment.write(UntimedEntry::plain(Entry::End), Admission::Closing) {
            nesting.end_innermost();
        }
    });
    spans::exit(token);
}

/// Starts a poll with no innermost scope.
#[inline(always)]
pub(crate) fn set_scopes_aside() -> Outer {
    local().nesting.enter_poll()
}

/// Ends a poll.
#[inline(always)]
pub(crate) fn restore_scopes(outer: &Outer) {
    local().nesting.leave_poll(outer);
}
