//! How long the report's tables get, and the line that says when one is cut.

/// The lines of the main table, and of each other one.
pub(super) const MAX_LINES: (usize, usize) = (1000, 100);

pub(super) fn left_out(shown: usize, all: usize) -> String {
    let hint = || {
        format!(
            r#"<p class="hint">These are {shown} of {all}; <code>tickscope table</code> has them all.</p>"#
        )
    };
    (shown < all).then(hint).unwrap_or_default()
}
