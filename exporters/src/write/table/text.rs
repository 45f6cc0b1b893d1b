//! `table`: aligned columns for a terminal.
//!
//! A long name loses only the template arguments that do not tell it from another. One that still does not
//! fit beside its figures gets a line of its own, and columns are left out only if the figures alone are
//! too wide.

use std::collections::{BTreeMap, HashMap};

use unicode_width::UnicodeWidthStr;

use super::columns::DISPENSABLE;
use super::sections::{Line, Section, heading, sections};
use crate::analysis::Summary;
use crate::sort::OrderBy;
use crate::text::escape::printable;
use crate::text::templates;
use crate::write::wrap;

const INDENT: &str = "  ";
/// One very long name should not push every figure off the screen.
const MAX_NAME_COLUMN: usize = 64;

pub(crate) fn render(summary: &Summary, width: usize) -> String {
    let mut out = String::new();
    wrap(&mut out, &printable(&heading(summary)), width);
    let sections = sections(summary);
    if sections.is_empty() {
        wrap(&mut out, "nothing was recorded", width);
    }
    let short_names = templates::short_forms(summary.rows.iter().map(|row| &*row.name));
    for section in &sections {
        out.push('\n');
        write_section(&mut out, section, &short_names, width);
    }
    for (index, note) in super::notes::notes(summary).iter().enumerate() {
        out += if index == 0 { "\n" } else { "" };
        wrap(&mut out, &format!("note: {note}"), width);
    }
    out
}

/// The lines by domain, with domains in the order of their first lines.
fn by_domain<'a>(lines: &'a [Line<'a>]) -> Vec<&'a Line<'a>> {
    let mut first = HashMap::new();
    lines
        .iter()
        .enumerate()
        .for_each(|(index, line)| _ = first.entry(line.domain).or_insert(index));
    let mut ordered: Vec<_> = lines.iter().collect();
    ordered.order_by_key(|line| first[line.domain]);
    ordered
}

fn write_section(
    out: &mut String,
    section: &Section<'_>,
    short_names: &BTreeMap<&str, String>,
    width: usize,
) {
    let label = |line: &Line<'_>| match &line.group {
        Some(group) => format!("{INDENT}{INDENT}{}{}", printable(group), line.remarks),
        None => {
            let name = short_names.get(&*line.name).map_or(&*line.name, String::as_str);
            format!("{INDENT}{}{}", printable(name), line.remarks)
        }
    };
    let longest_name =
        section.lines.iter().map(|line| label(line).width()).chain([section.title.len()]).max();
    let longest_name = longest_name.unwrap_or(0).min(MAX_NAME_COLUMN);

    let widest = |column: usize| {
        section
            .lines
            .iter()
            .filter_map(|line| Some(line.cells().nth(column)?.width()))
            .max()
            .unwrap_or(0)
    };
    let mut columns: Vec<_> = section
        .columns
        .iter()
        .enumerate()
        .map(|(index, name)| (index, widest(index).max(name.len())))
        .collect();
    let needed = |columns: &[(usize, usize)], gap: usize| {
        columns.iter().map(|(_, wide)| wide + gap).sum::<usize>()
    };
    for name in DISPENSABLE {
        if needed(&columns, 1) > width {
            columns.retain(|(index, _)| section.columns[*index] != name);
        }
    }
    let gap = if longest_name + needed(&columns, 2) <= width { 2 } else { 1 };
    let name_width = longest_name.min(width.saturating_sub(needed(&columns, gap)));

    let write_line = |out: &mut String, label: &str, cells: &[&str]| {
        let fits = label.width() <= name_width;
        if !fits {
            wrap(out, label, width);
        }
        let label = if fits { label } else { "" };
        out.extend([label, &" ".repeat(name_width - label.width())]);
        for &(index, wide) in &columns {
            out.extend([&" ".repeat(gap + wide - cells[index].width()), cells[index]]);
        }
        out.truncate(out.trim_end_matches(' ').len());
        out.push('\n');
    };
    write_line(out, section.title, &section.columns);
    let mut domain = None;
    for line in by_domain(&section.lines) {
        if domain.replace(line.domain) != Some(line.domain) {
            wrap(out, &format!("[{}]", printable(line.domain)), width);
        }
        write_line(out, &label(line), &line.cells().collect::<Vec<_>>());
    }
}
