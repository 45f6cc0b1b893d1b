//! The prefix that a thread gives to the names of its allocations.
//!
//! It is kept in a fixed buffer, so that a signal handler or an allocator may open a scope.

use std::cell::RefCell;
use std::fmt;
use std::marker::PhantomData;

use tickscope_core::bytes::prefix;

use crate::record;

/// Stands in front of a name that is in no scope.
const NO_SCOPE: &str = "<unk>:";
const MAX_OPEN: usize = 64;
/// The most that a field can hold.
const MAX_TEXT: usize = tickscope_core::value::MAX_TEXT;

#[derive(Clone, Copy)]
struct Open {
    number: u32,
    /// Where its part of the text ends. It starts where that of the scope before it ends.
    end: u16,
    /// Whether it adds to the prefix of the scope before it.
    nests: bool,
}

struct Scopes {
    opened: u32,
    len: usize,
    open: [Open; MAX_OPEN],
    text: [u8; MAX_TEXT],
}

thread_local! {
    static SCOPES: RefCell<Scopes> = const {
        let open = [Open { number: 0, end: 0, nests: false }; MAX_OPEN];
        RefCell::new(Scopes { opened: 0, len: 0, open, text: [0; MAX_TEXT] })
    };
}

impl Scopes {
    fn start_of(&self, index: usize) -> usize {
        index.checked_sub(1).map_or(0, |before| self.open[before].end.into())
    }

    /// Gives the new scope's number; `None` if there is no room for it.
    fn push(&mut self, name: &str, nests: bool) -> Option<u32> {
        let start = self.start_of(self.len);
        let room = (MAX_TEXT - start).checked_sub(1).filter(|_| self.len < MAX_OPEN)?;
        let kept = prefix(name, room);
        if kept.len() < name.len() {
            record::count_cut_field();
        }
        let colon = start + kept.len();
        self.text[start..colon].copy_from_slice(kept.as_bytes());
        self.text[colon] = b':';
        self.opened = self.opened.wrapping_add(1);
        self.open[self.len] = Open { number: self.opened, end: colon as u16 + 1, nests };
        self.len += 1;
        Some(self.opened)
    }

    fn remove(&mut self, number: u32) {
        let open = &self.open[..self.len];
        let Some(index) = open.iter().rposition(|open| open.number == number) else { return };
        let (removed, start) = (open[index], self.start_of(index));
        let later = &mut self.open[index + 1..self.len];
        match later.first_mut() {
            // The inner scope must keep its whole prefix, so it takes over the removed scope's text.
            Some(inner) if inner.nests => inner.nests = removed.nests,
            _ => {
                self.text.copy_within(usize::from(removed.end).., start);
                later.iter_mut().for_each(|open| open.end -= removed.end - start as u16);
            }
        }
        self.open.copy_within(index + 1..self.len, index);
        self.len -= 1;
    }

    fn prefix(&self) -> Option<&str> {
        let outermost = self.open[..self.len].iter().rposition(|open| !open.nests).unwrap_or(0);
        let text = &self.text[self.start_of(outermost)..self.start_of(self.len)];
        str::from_utf8(text).ok().filter(|text| !text.is_empty())
    }
}

/// `None` in a signal handler that interrupted another use.
fn with_scopes<R>(action: impl FnOnce(&mut Scopes) -> Option<R>) -> Option<R> {
    SCOPES.with(|scopes| action(&mut *scopes.try_borrow_mut().ok()?))
}

/// Prefixes the names of this thread's allocations until it is dropped.
#[derive(Debug)]
pub struct NameScope(Option<u32>, PhantomData<*const ()>);

impl NameScope {
    /// Opens one: inside the current one if `nests`, and otherwise in its place.
    pub fn enter(name: &str, nests: bool) -> Self {
        let number =
            with_scopes(|scopes| scopes.push(name.strip_suffix(':').unwrap_or(name), nests));
        if number.is_none() {
            record::count_cut_field();
        }
        Self(number, PhantomData)
    }
}

impl Drop for NameScope {
    fn drop(&mut self) {
        with_scopes(|scopes| self.0.map(|number| scopes.remove(number)));
    }
}

/// A name after the prefix of the current scope.
pub(super) struct Scoped<'a>(pub(super) &'a str);

impl fmt::Display for Scoped<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        with_scopes(|scopes| Some(out.write_str(scopes.prefix()?)))
            .unwrap_or_else(|| out.write_str(NO_SCOPE))?;
        out.write_str(self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scope_keeps_its_prefix_in_any_order_of_drops() {
        let named = || Scoped("x").to_string();
        let [a, b] = ["a", "b:"].map(|name| NameScope::enter(name, true));
        let (c, d) = (NameScope::enter("c", false), NameScope::enter("d", true));
        assert_eq!(named(), "c:d:x");
        drop((a, c));
        assert_eq!(named(), "c:d:x");
        drop(d);
        assert_eq!(named(), "a:b:x");
        let mut last = b;
        for round in 0..1000 {
            last = NameScope::enter(&format!("round {round}"), false);
        }
        assert_eq!(named(), "round 999:x");
        drop(last);
        assert_eq!(named(), "<unk>:x");
    }
}
