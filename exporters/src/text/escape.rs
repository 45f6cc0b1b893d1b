//! Keeping users' text as text in terminals, pages and commands.

use std::borrow::Cow;

/// Whether the character could control a terminal or break a line, or XML cannot hold it.
pub fn steers(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

fn spelled_out(text: &str, needs_escape: impl Fn(char) -> bool) -> Cow<'_, str> {
    if !text.contains(&needs_escape) {
        return text.into();
    }
    let spell =
        |c: char| if needs_escape(c) { c.escape_default().to_string() } else { c.to_string() };
    text.chars().map(spell).collect()
}

/// `text` with anything that could steer a terminal or break a line spelled out.
pub fn printable(text: &str) -> Cow<'_, str> {
    spelled_out(text, steers)
}

/// Spells out in a whole output what could steer a terminal. CSV has no escapes, so in a file it keeps
/// names as they are.
pub fn make_fit_for_terminal(output: &mut Vec<u8>) {
    let spelled =
        std::str::from_utf8(output).map(|text| spelled_out(text, |c| c != '\n' && steers(c)));
    if let Ok(Cow::Owned(text)) = spelled {
        *output = text.into_bytes();
    }
}

/// `text` as HTML or XML shows it, between tags or between double quotes.
pub fn markup(text: &str) -> String {
    printable(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
}

/// `path` as one argument of a shell command.
pub fn shell_word(path: &std::path::Path) -> String {
    let text = path.to_string_lossy();
    let text = if text.starts_with('-') { format!("./{text}") } else { text.into_owned() };
    let is_plain =
        |c: char| c.is_alphanumeric() || "-_./+,:=@%".contains(c) || cfg!(windows) && c == '\\';
    match text.chars().all(is_plain) {
        true => text,
        // `cmd.exe` knows only double quotes, which no path on Windows can hold.
        false if cfg!(windows) => format!("\"{text}\""),
        false => format!("'{}'", text.replace('\'', r"'\''")),
    }
}

/// `text`, cut to about `max_len` bytes.
pub fn abridged(text: &str, max_len: usize) -> String {
    let start = tickscope_core::bytes::prefix(text, max_len);
    [start, if start.len() < text.len() { "…" } else { "" }].concat()
}
