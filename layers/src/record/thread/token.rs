//! What ties a scope's end to its begin.
//!
//! A thread counts its begins, and keeps a *depth* that each begin raises. A scope whose token still has the
//! thread's depth is the innermost, so its end needs only a time, and lowers the depth. Any other end names its
//! scope by count, and leaves the depth alone: no scope around it is then ever taken for the innermost.

use std::cell::Cell;
use std::num::NonZero;

/// In the place of a depth, these mark a scope that was not recorded.
const SKIPPED: u32 = 1 << 31;
const MUTING: u32 = SKIPPED + 1;
/// Every guard that ends out of order leaves the depth one higher. At this depth it is halved, which could
/// confuse only a guard that has outlived half a billion of those.
const MAX_DEPTH: u32 = 1 << 30;

/// What a scope's guard remembers: the thread's count of begins in the high half, and its depth in the low half.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Token(NonZero<u64>);

impl Token {
    /// For a scope that was not recorded. `key` finds the `tracing` span that was emitted for it.
    pub(crate) fn unrecorded(is_muting: bool, key: u32) -> Self {
        Self::new(u64::from(key) << 32 | u64::from(if is_muting { MUTING } else { SKIPPED }))
    }

    #[inline(always)]
    #[allow(unsafe_code)]
    fn new(word: u64) -> Self {
        // SAFETY: the low half is a mark, or a depth that a begin has just raised. Depths stay far below 2³¹, since
        // the slow path runs for each chunk and keeps them in range.
        Self(unsafe { NonZero::new_unchecked(word) })
    }

    #[inline(always)]
    fn depth(self) -> u32 {
        self.0.get() as u32
    }

    #[inline(always)]
    pub(crate) fn is_recorded(self) -> bool {
        self.depth() < SKIPPED
    }

    /// Whether its begin was dropped, so that the thread drops everything until its end.
    pub(crate) fn is_muting(self) -> bool {
        self.depth() == MUTING
    }
}

/// The depth inside a poll.
pub(crate) struct Outer(u32);

/// A thread's count of begins, and its depth.
pub(crate) struct Nesting {
    /// Laid out as a token.
    now: Cell<u64>,
    /// Tokens up to this depth belong to earlier sessions.
    stale_depth: Cell<u32>,
}

impl Nesting {
    pub(super) const fn new() -> Self {
        Self { now: Cell::new(0), stale_depth: Cell::new(0) }
    }

    #[inline(always)]
    fn depth(&self) -> u32 {
        self.now.get() as u32
    }

    #[inline(always)]
    fn add(&self, amount: i64) {
        self.now.set(self.now.get().wrapping_add_signed(amount));
    }

    /// Writes only that half, since a signal handler may be changing the count.
    #[inline(always)]
    #[allow(unsafe_code)]
    fn set_depth(&self, depth: u32) {
        let low_half = usize::from(cfg!(target_endian = "big"));
        // SAFETY: the place is half of the cell, which no other thread has.
        unsafe { self.now.as_ptr().cast::<u32>().add(low_half).write(depth) };
    }

    #[inline(always)]
    pub(crate) fn begin(&self) -> Token {
        self.add(1 << 32 | 1);
        Token::new(self.now.get())
    }

    #[inline(always)]
    pub(crate) fn is_innermost(&self, token: Token) -> bool {
        self.depth() == token.depth()
    }

    #[inline(always)]
    pub(crate) fn end_innermost(&self) {
        self.add(-1);
    }

    /// How many scopes began after that of `token`, modulo 2³².
    pub(crate) fn begins_since(&self, token: Token) -> u32 {
        ((self.now.get() >> 32) as u32).wrapping_sub((token.0.get() >> 32) as u32)
    }

    /// Whether the scope of `token` was recorded on the track that the thread has now.
    pub(crate) fn is_on_this_track(&self, token: Token) -> bool {
        token.is_recorded() && token.depth() > self.stale_depth.get()
    }

    pub(super) fn start_track(&self) {
        self.stale_depth.set(self.depth());
        self.add(1);
    }

    /// Starts a poll with no innermost scope. A guard that an earlier poll left open then ends by its count.
    #[inline(always)]
    pub(crate) fn enter_poll(&self) -> Outer {
        let depth = self.depth() + 1;
        self.set_depth(depth);
        Outer(depth)
    }

    /// Ends a poll. The guards that it leaves open are suspended, and must never look innermost again.
    #[inline(always)]
    pub(crate) fn leave_poll(&self, outer: &Outer) {
        let depth = self.depth();
        self.set_depth(if depth == outer.0 { depth - 1 } else { depth + 1 });
    }

    pub(super) fn keep_in_range(&self) {
        if self.depth() >= MAX_DEPTH {
            self.add(-i64::from(MAX_DEPTH / 2));
            self.stale_depth.set(self.stale_depth.get().saturating_sub(MAX_DEPTH / 2));
        }
    }

    /// Runs `work`, and forgets the scopes that it began.
    pub(super) fn without_a_trace(&self, work: impl FnOnce()) {
        let before = self.now.get();
        work();
        self.now.set(before);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_scope_whose_inner_scopes_ended_in_order_is_innermost() {
        let nesting = Nesting::new();
        let [outer, early, late] = [(); 3].map(|()| nesting.begin());
        assert!(!nesting.is_innermost(early) && nesting.is_innermost(late));
        nesting.end_innermost();
        assert!(!nesting.is_innermost(outer), "`early` ended by its count");
        assert_eq!(nesting.begins_since(outer), 2);
    }

    #[test]
    fn a_guard_that_a_poll_left_open_is_never_innermost() {
        let nesting = Nesting::new();
        let poll = nesting.enter_poll();
        let suspended = nesting.begin();
        nesting.leave_poll(&poll);
        for _ in 0..3 {
            assert!(!nesting.is_innermost(suspended));
            let poll = nesting.enter_poll();
            assert!(!nesting.is_innermost(suspended));
            nesting.begin();
            assert!(!nesting.is_innermost(suspended));
            nesting.end_innermost();
            nesting.leave_poll(&poll);
        }
    }

    #[test]
    fn the_count_wraps_and_the_depth_stays_in_range() {
        let nesting = Nesting::new();
        let stale = nesting.begin();
        nesting.start_track();
        nesting.add(i64::from(MAX_DEPTH) - (2 << 32));
        let first = nesting.begin();
        assert!(nesting.is_on_this_track(first) && !nesting.is_on_this_track(stale));
        nesting.keep_in_range();
        let second = nesting.begin();
        assert!(nesting.depth() < MAX_DEPTH && nesting.is_innermost(second));
        assert_eq!(nesting.begins_since(first), 1);
    }
}
