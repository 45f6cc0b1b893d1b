//! Laying out plain text.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::text::escape::printable;

/// Adds `text` on as many lines as it needs, broken at spaces where it has any.
pub(crate) fn wrap(out: &mut String, mut text: &str, width: usize) {
    let mut indent = "";
    loop {
        let mut used = indent.len();
        let too_far = text.char_indices().find(|(at, character)| {
            used += character.width().unwrap_or(0);
            used > width && *at > 0
        });
        let Some((end, _)) = too_far else { return out.extend([indent, text, "\n"]) };
        let space = text[..end].rfind(' ').filter(|space| !text[..*space].trim().is_empty());
        let (line, rest) = text.split_at(space.unwrap_or(end));
        out.extend([indent, line, "\n"]);
        (text, indent) = (rest.trim_start(), "    ");
    }
}

/// A table. Columns are aligned right, or left where a `<` is in front of their heading.
pub(crate) fn columns<const N: usize>(
    headings: [&str; N],
    lines: impl IntoIterator<Item = [String; N]>,
) -> String {
    columns_of(&headings, lines.into_iter().map(Vec::from).collect())
}

/// The same for a number of columns that is not fixed.
pub(crate) fn columns_of(headings: &[&str], mut lines: Vec<Vec<String>>) -> String {
    lines.iter_mut().flatten().for_each(|cell| *cell = printable(cell).into_owned());
    lines.insert(
        0,
        headings.iter().map(|heading| heading.trim_start_matches('<').to_owned()).collect(),
    );
    let width_of =
        |column: usize| lines.iter().map(|cells| cells[column].width()).max().unwrap_or(0);
    let widths = Vec::from_iter((0..headings.len()).map(width_of));
    let mut out = String::new();
    for cells in &lines {
        for (column, (cell, width)) in cells.iter().zip(&widths).enumerate() {
            let is_left = headings[column].starts_with('<');
            let padding = if is_left && column + 1 == widths.len() {
                String::new()
            } else {
                " ".repeat(width - cell.width())
            };
            let gap = if column == 0 { "" } else { "  " };
            out.extend(if is_left { [gap, cell, &padding] } else { [gap, &padding, cell] });
        }
        out.truncate(out.trim_end_matches(' ').len());
        out.push('\n');
    }
    out
}
