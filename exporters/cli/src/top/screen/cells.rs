//! Text for the screen. Whatever a program has recorded goes through [`plain`] or [`fitted`], which spell out
//! what could steer a terminal.

use std::sync::LazyLock;

use ratatui_core::style::{Color, Style};
use ratatui_core::text::{Line, Span};
use tickscope_exporters::text::escape::{abridged, printable};
use tickscope_exporters::write::short_count;

/// No terminal is wide enough for more of one name or one list of fields.
const MAX_LEN: usize = 2000;

pub(super) const BOLD: Style = Style::new().bold();
pub(super) const FAINT: Style = Style::new().dim();
pub(super) const SELECTED: Style = Style::new().reversed();

/// Colour only ever repeats what the words say.
pub(super) fn coloured(colour: Color) -> Style {
    static IS_REFUSED: LazyLock<bool> =
        LazyLock::new(|| std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty()));
    if *IS_REFUSED { Style::new() } else { Style::new().fg(colour) }
}

pub(super) fn width_of(text: &str) -> usize {
    Span::raw(text).width()
}

pub(super) fn plain(text: &str) -> String {
    printable(&abridged(text, MAX_LEN)).into_owned()
}

/// The first of `characters` that fit in `width` columns.
fn fitting(characters: impl Iterator<Item = char>, width: usize) -> Vec<char> {
    let mut used = 0;
    let fits = |character: &char| {
        used += width_of(character.encode_utf8(&mut [0; 4]));
        used <= width
    };
    characters.take_while(fits).collect()
}

/// `text` in exactly `width` columns. A long one loses its middle, since paths differ most at their ends.
pub(super) fn fitted(text: &str, width: usize) -> String {
    let mut text = plain(text);
    if width_of(&text) > width {
        let start = fitting(text.chars(), width.saturating_sub(1) / 3);
        let end =
            fitting(text.chars().rev(), width.saturating_sub(1) - width.saturating_sub(1) / 3);
        let dots = (width > 0).then_some('…');
        text = start.into_iter().chain(dots).chain(end.into_iter().rev()).collect();
    }
    let padding = width.saturating_sub(width_of(&text));
    text + &" ".repeat(padding)
}

/// `text` in lines of `width` columns, the first after `lead` and the others as far in.
pub(super) fn wrapped(lead: &str, text: &str, width: usize) -> Vec<Line<'static>> {
    let (indent, mut lines) = (width_of(lead), vec![lead.to_owned()]);
    for word in plain(text).split_inclusive(' ') {
        let used = lines.last().map_or(0, |line| width_of(line));
        if used > indent && used + width_of(word.trim_end()) > width {
            lines.push(" ".repeat(indent));
        }
        lines.last_mut().into_iter().for_each(|line| *line += word);
    }
    lines.into_iter().map(Line::from).collect()
}

/// A table whose columns are figures, but for the last, which may run off the screen.
pub(super) fn table(
    headings: &[&str],
    rows: impl Iterator<Item = Vec<String>>,
) -> Vec<Line<'static>> {
    let headings = headings.iter().map(|heading| (*heading).to_owned()).collect();
    let rows = rows.map(|cells| cells.iter().map(|cell| plain(cell)).collect());
    let all: Vec<Vec<String>> = [headings].into_iter().chain(rows).collect();
    let width = |column: usize| all.iter().map(|cells| width_of(&cells[column])).max().unwrap_or(0);
    let widths: Vec<_> = (0..all[0].len() - 1).map(width).collect();
    let line = |(place, cells): (usize, &Vec<String>)| {
        let figures = cells.iter().zip(&widths).map(|(cell, width)| format!("{cell:>width$}  "));
        let text: String = figures.chain(cells.last().cloned()).collect();
        Line::styled(format!(" {text}"), if place == 0 { BOLD } else { Style::new() })
    };
    all.iter().enumerate().map(line).collect()
}

pub(super) fn percent(share: f64) -> String {
    match 100.0 * share {
        0.0 => "0%".to_owned(),
        ..0.05 => "<0.1%".to_owned(),
        percent @ ..99.95 => format!("{percent:.1}%"),
        percent @ ..9999.5 => format!("{percent:.0}%"),
        percent => format!("{}%", short_count(percent)),
    }
}

/// Any number, to three digits.
pub(super) fn number(value: f64) -> String {
    let sign = if value < 0.0 { "-" } else { "" };
    match value.abs() {
        0.0 => "0".to_owned(),
        size @ ..99.95 if size.fract() == 0.0 => format!("{value}"),
        0.01..9.995 => format!("{value:.2}"),
        9.995..99.95 => format!("{value:.1}"),
        size @ 99.95..1e15 => format!("{sign}{}", short_count(size)),
        _ => format!("{value:.1e}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_takes_exactly_its_width_and_steers_nothing() {
        for text in [
            "",
            "app::parse_line",
            "日本語の名前です",
            "a\u{1b}[2J\u{9b}\n\u{202e}b",
            "e\u{301}e\u{301}",
        ] {
            for width in 0..30 {
                let cell = fitted(text, width);
                assert_eq!(width_of(&cell), width, "{cell:?}");
                assert!(!cell.contains(tickscope_exporters::text::escape::steers));
            }
        }
        assert_eq!(fitted("server::handlers::search", 13), "serv…::search");
    }
}
