//! The begin and end of a scope.
//!
//! An end that closes the innermost scope needs no more than its time. Any other names its scope by
//! serial number, so guards that are dropped out of order or forgotten disturb no other scope.

use tickscope_core::SiteId;
use tickscope_core::pool::Entry;
use tickscope_core::record::Record;
use tickscope_core::value::Value;

use super::entries::Opened;
use crate::buffer::{Admission, UntimedEntry};
use crate::record::mirror::spans;
use crate::record::mirror::vtune;
use crate::record::registry;
use crate::record::site::{Site, State};
use crate::record::thread::local::{Local, local, may_hold_locks};
use crate::record::thread::token::Token;

impl Local {
    #[inline(always)]
    fn next_token(&self) -> Token {
        let serial = self.begun.get() + 1;
        self.begun.set(serial);
        Token { serial, outer: self.innermost.replace(serial) }
    }
}

/// `values` are only for the span that may be emitted; recording them is up to the caller.
#[inline(always)]
pub(crate) fn begin(site: &'static Site, values: &[Value<'_>]) -> Token {
    if let State::On(id) = site.state() {
        let entry = UntimedEntry::plain(Entry::Begin(id));
        if let Some(token) = local().write_quickly(entry, || local().next_token()) {
            return token;
        }
    }
    begin_after_heap(site, values)
}

/// Begins a scope and adds a record of it, if that can be done with one read of the clock.
#[inline(always)]
pub(crate) fn begin_before<'a>(
    site: &'static Site,
    record: impl FnOnce(SiteId) -> Record<'a>,
) -> Option<Token> {
    let State::On(id) = site.state() else { return None };
    let parts = record(id).parts();
    local()
        .write_both([UntimedEntry::plain(Entry::Begin(id)), UntimedEntry::record(&parts)], || {
            local().next_token()
        })
}

/// Adds a last record and ends the scope, with one read of the clock. False if nothing was done.
#[inline(always)]
pub(crate) fn end_after(token: Token, record: Record<'_>) -> bool {
    let (parts, restore) = (record.parts(), || local().innermost.set(token.outer));
    local().innermost.get() == token.serial
        && local()
            .write_both([UntimedEntry::record(&parts), UntimedEntry::plain(Entry::End)], restore)
            .is_some()
}

#[inline(never)]
fn begin_after_heap(site: &'static Site, values: &[Value<'_>]) -> Token {
    let State::On(id) = site.state() else { return begin_slowly(site, values) };
    let token =
        local().write_after_heap(UntimedEntry::plain(Entry::Begin(id)), || local().next_token());
    token.unwrap_or_else(|| begin_slowly(site, values))
}

#[cold]
#[inline(never)]
fn begin_slowly(site: &'static Site, values: &[Value<'_>]) -> Token {
    let may_emit = registry::emits_spans() && !may_hold_locks() && site.is_enabled();
    let span = if may_emit { spans::enter(site, values) } else { None };
    let mut token = Token::NONE;
    let opened = local().open_slowly(site, true, |attachment, id| {
        let written = attachment.write(UntimedEntry::plain(Entry::Begin(id)), Admission::Opening);
        if written {
            token = local().next_token();
        }
        written
    });
    if opened == Opened::Muting {
        token.serial = Token::MUTING;
    }
    if let Some(span) = span {
        if opened != Opened::Recorded {
            token = Token { serial: token.serial.max(Token::ONLY_EMITTED), outer: span.number() };
        }
        span.keep_until_end_of(token);
    }
    token
}

#[inline(always)]
pub(crate) fn end(token: Token) {
    let restore = || local().innermost.set(token.outer);
    if local().innermost.get() != token.serial
        || local().write_quickly(UntimedEntry::plain(Entry::End), restore).is_none()
    {
        end_after_heap(token);
    }
}

#[inline(never)]
fn end_after_heap(token: Token) {
    let restore = || local().innermost.set(token.outer);
    if local().innermost.get() != token.serial
        || local().write_after_heap(UntimedEntry::plain(Entry::End), restore).is_none()
    {
        end_slowly(token);
    }
}

#[cold]
#[inline(never)]
fn end_slowly(token: Token) {
    local().slowly(|attachment| {
        if token.serial == Token::MUTING {
            attachment.unmute();
        }
        if !token.is_recorded() || !attachment.owns(token.serial) {
            return;
        }
        // If a dropped scope is still open inside this one, its guard was forgotten.
        attachment.unmute();
        local().attach(attachment);
        vtune::end();
        if local().innermost.get() != token.serial {
            let record = Record::EndOf { later_begins: local().begun.get() - token.serial };
            attachment.write(UntimedEntry::record(&record.parts()), Admission::Closing);
        } else if attachment.write(UntimedEntry::plain(Entry::End), Admission::Closing) {
            local().innermost.set(token.outer);
        }
    });
    spans::exit(token);
}

/// The scope that was innermost when a poll began.
pub(crate) struct Outer(u64);

/// Starts a poll with no innermost scope. A guard that an earlier poll left open then ends by serial number.
#[inline(always)]
pub(crate) fn set_scopes_aside() -> Outer {
    Outer(local().innermost.replace(0))
}

/// Ends a poll. The guards that it leaves open are suspended, and no longer innermost.
#[inline(always)]
pub(crate) fn restore_scopes(outer: &Outer) {
    local().innermost.set(outer.0);
}
