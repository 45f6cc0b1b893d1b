//! Users' text in the report.

use crate::text::escape::{abridged, markup};

pub(super) const MAX_NAME: usize = 160;
const MAX_SENTENCE: usize = 1000;

/// Prose or a path that holds users' text.
pub(super) fn sentence(text: &str) -> String {
    markup(&abridged(text, MAX_SENTENCE))
}

/// A user's text, short enough for a cell.
pub(super) fn name(text: &str) -> String {
    let short = tickscope_core::bytes::prefix(text, MAX_NAME);
    let (mut escaped, mut is_cut) = (markup(short), short.len() < text.len());
    // Escapes are up to eight times as long as what they stand for.
    if escaped.len() > 2 * MAX_NAME {
        (escaped, is_cut) = (markup(tickscope_core::bytes::prefix(text, MAX_NAME / 4)), true);
    }
    escaped + if is_cut { "…" } else { "" }
}
