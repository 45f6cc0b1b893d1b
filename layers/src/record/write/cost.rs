//! What a scope costs on this machine.

use std::hint::black_box;
use std::sync::atomic::AtomicU64;

use tickscope_core::pool::{CHUNK_WORDS, Entry, Window};
use tickscope_core::{Kind, Nanos, SiteId};

use super::scope::{begin, end};
use crate::buffer::{Chunk, UntimedEntry};
use crate::platform::clock;
use crate::record::site::{Site, State, template};
use crate::record::thread::local::local;
use crate::record::thread::token::Token;

const SCOPES: u64 = 128;

/// The calls that a guard makes, which are not inlined into the program.
#[inline(never)]
fn begin_as_guard(site: &'static Site) -> Token {
    begin(site)
}

#[inline(never)]
fn end_as_guard(token: Token) {
    end(token);
}

/// Times scopes that take the hot path into a scratch chunk. No session may be running.
pub(crate) fn measure_scope_cost() -> Nanos {
    static SCRATCH: [AtomicU64; CHUNK_WORDS] = [const { AtomicU64::new(0) }; CHUNK_WORDS];
    static SITE: Site = Site::new(template(Kind::Scope, &[]));
    let chunk = Chunk(&SCRATCH);
    let hot_path = || (0..SCOPES).for_each(|_| end_as_guard(begin_as_guard(black_box(&SITE))));
    // Without the counter, every entry takes the slow path, of which the clock is the greater part.
    let clock_only = || {
        for _ in 0..SCOPES {
            chunk.push(UntimedEntry::plain(Entry::Begin(SiteId(1))), clock::now());
            chunk.push(UntimedEntry::plain(Entry::End), clock::now());
        }
    };
    let mut samples = [(); 9].map(|()| {
        chunk.restart_in(Window::of(clock::now()));
        SITE.set(State::On(SiteId(1)));
        let started = clock::monotonic();
        if clock::counter_is_trusted() {
            local().rehearse(chunk, hot_path)
        } else {
            clock_only()
        }
        clock::monotonic().minus(started)
    });
    samples.sort_unstable();
    Nanos(samples[samples.len() / 2].0 / SCOPES)
}
