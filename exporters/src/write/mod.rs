//! Output formats.

mod appender;

mod clock;
#[cfg(feature = "diff")]
pub mod diff;
pub mod graph;
#[cfg_attr(not(feature = "html"), path = "no_html.rs")]
pub(crate) mod html;
mod json;
mod plain;
pub mod streams;
pub mod table;
pub mod timeline;
pub mod tree;

pub(crate) use appender::Appender;
pub(crate) use clock::Clock;
pub(crate) use plain::{columns, wrap};

use std::borrow::Cow;

/// `text` with anything that could steer a terminal or break a line spelled out.
pub fn printable(text: &str) -> Cow<'_, str> {
    let steers =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(steers) {
        return text.into();
    }
    let spell = |c: char| if steers(c) { c.escape_default().to_string() } else { c.to_string() };
    text.chars().map(spell).collect()
}

/// `text` as HTML or XML shows it, between tags or between double quotes.
pub(crate) fn markup(text: &str) -> String {
    let escaped = printable(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;");
    // XML cannot hold these two at all.
    escaped.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

/// `path` as one argument of a shell command.
pub fn shell_word(path: &std::path::Path) -> String {
    let text = path.to_string_lossy();
    let text = if text.starts_with('-') { format!("./{text}") } else { text.into_owned() };
    let is_plain = text.chars().all(|c| c.is_alphanumeric() || "-_./+,:=@%".contains(c));
    if is_plain { text } else { format!("'{}'", text.replace('\'', r"'\''")) }
}
