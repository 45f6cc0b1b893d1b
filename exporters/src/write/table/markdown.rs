//! `table-md`.

use super::sections::{heading, sections};
use crate::analysis::Summary;
use crate::text::escape::printable;

/// `text`, such that Markdown shows it as it is.
pub(crate) fn escaped(text: &str) -> String {
    let text = printable(text);
    let mut out = String::new();
    for (at, character) in text.char_indices() {
        let is_in_word = || {
            let around = [text[..at].chars().next_back(), text[at + 1..].chars().next()];
            around.iter().all(|neighbour| neighbour.is_some_and(char::is_alphanumeric))
        };
        match character {
            '&' => out += "&amp;",
            '<' => out += "&lt;",
            '>' => out += "&gt;",
            '_' if is_in_word() => out.push('_'),
            // A colon before a slash would start a link.
            ':' if text[at..].starts_with(":/") => out += "\\:",
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' | '@' | '#' => {
                out.extend(['\\', character])
            }
            _ => out.push(character),
        }
    }
    out
}

pub(crate) fn render(summary: &Summary) -> String {
    let mut out = format!("Profile of {}\n", escaped(&heading(summary)));
    for section in sections(summary) {
        out += &format!("\n| domain | {} | {} |\n", section.title, section.columns.join(" | "));
        out += &format!("|---|---|{}\n", "--:|".repeat(section.columns.len()));
        for line in &section.lines {
            let (domain, name) = (escaped(line.domain), escaped(&line.full_name()));
            out += &format!(
                "| {domain} | {name}{} | {} |\n",
                escaped(&line.remarks),
                line.cells().map(escaped).collect::<Vec<_>>().join(" | ")
            );
        }
    }
    for note in super::notes::notes(summary) {
        out += &format!("\n**Note:** {note}.\n");
    }
    out
}
