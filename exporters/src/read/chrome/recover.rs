//! Finding where the events go on after one that is malformed.
//!
//! A stray quote turns the rest of a file inside out, so strings mean nothing here. Each `{` is tried as
//! the start of an event. A try fails at the limit of nesting, which bounds how often a byte is read.

use super::scan::MAX_EVENT;

/// What follows damaged bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Next {
    /// A whole event, after this many bytes.
    Event(usize),
    /// The `]` that ends the events, after this many bytes.
    End(usize),
    Nothing,
}

/// `bytes` start with something that is no event. The search goes as far as the longest event.
pub(super) fn next(bytes: &[u8], starts_event: fn(&[u8]) -> bool) -> Next {
    let (mut depth, mut end, mut previous) = (0usize, None, 0);
    for (at, &byte) in bytes.iter().enumerate().take(MAX_EVENT) {
        match byte {
            b'{' if at > 0 && starts_event(&bytes[at + 1..]) => return Next::Event(at),
            b'[' => depth += 1,
            b']' if depth == 0 && matches!(previous, b'}' | b',') => end = end.or(Some(at)),
            b']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if !byte.is_ascii_whitespace() {
            previous = byte;
        }
    }
    end.map_or(Next::Nothing, Next::End)
}

/// How many events damaged bytes held, going by their phases; at least one.
pub(super) fn events_in(damaged: &[u8]) -> u64 {
    damaged.windows(4).filter(|window| window == br#""ph""#).count().max(1) as u64
}
