//! Laying out the report.

use tickscope_core::Kind;

use super::json;
use super::names::Names;
use super::page::{self, Page};
use super::tables::Table;
use crate::analysis::Summary;
use crate::analysis::graph::Query;
use crate::model::Catalog;
use crate::text::escape::printable;
use crate::write::json::Json;
use crate::write::table::{self, markdown_text};
use crate::write::why::Style;
use crate::write::wrap;

/// How many lines a table has, unless the user asks for another number.
const TOP: usize = 10;
/// Sentences are hard to read on longer lines.
const MAX_WIDTH: usize = 110;

/// What `tickscope gpu` tells.
#[derive(Clone, Copy, Debug)]
pub struct Report<'a> {
    /// The figures, with the work of GPUs.
    pub summary: &'a Summary,
    /// The names.
    pub catalog: &'a Catalog,
    /// The step and the what-if that are asked for.
    pub query: &'a Query,
    /// How many lines a table may have.
    pub top: Option<usize>,
}

fn markdown(table: &Table) -> String {
    let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let headings = || table.headings.iter();
    let mut out = format!("\n**{}**\n\n", table.title);
    out += &line(headings().map(|it| it.trim_start_matches('<').to_owned()).collect());
    out += &line(
        headings().map(|it| if it.starts_with('<') { "---" } else { "--:" }.to_owned()).collect(),
    );
    out.extend(
        table
            .lines
            .iter()
            .map(|cells| line(cells.iter().map(|cell| markdown_text(cell.trim())).collect())),
    );
    out + &table.remark().map(|remark| format!("\n{remark}\n")).unwrap_or_default()
}

impl Report<'_> {
    /// Why there is nothing to report.
    fn nothing(&self) -> &'static str {
        if !self.catalog.window.is_whole() {
            "No GPU work starts between --from and --to."
        } else if self.summary.rows.iter().any(|row| row.kind == Kind::Gpu) {
            "The recording kept only the statistics of its GPU work, which `tickscope table` shows."
        } else if self.summary.health.untimed > 0 {
            "The recording has no GPU work that could be timed."
        } else {
            "The recording has no GPU work."
        }
    }

    fn heading(&self, names: &Names<'_>) -> String {
        let step = self.query.frame.map(|number| format!(", frame {number}"));
        let hardware = Some(names.activity.hardware(self.catalog)).filter(|it| !it.is_empty());
        let hardware = hardware.map(|hardware| format!("; {hardware}"));
        table::heading(self.summary) + &step.unwrap_or_default() + &hardware.unwrap_or_default()
    }

    /// Its bytes, or what is wrong with the query.
    pub fn render(&self, style: Style) -> Result<Vec<u8>, String> {
        let mut out = b"{".to_vec();
        let Some(activity) = self.summary.gpu.as_deref() else {
            out.raw(r#""devices":[],"launchers":[],"steps":[],"notes":["#)
                .string(self.nothing())
                .raw("]}\n");
            return Ok(if style == Style::Json {
                out
            } else {
                format!("{}\n", self.nothing()).into()
            });
        };
        let (names, selected) =
            (&Names::new(activity, self.catalog), activity.select(self.query, self.catalog)?);
        let mut notes = page::notes(activity, &selected.figures);
        notes.extend(
            self.summary.health.note_on_events().into_iter().chain(self.summary.notes_with_gpus()),
        );
        let page = || Page::new(&selected, self.query, names, self.top.unwrap_or(TOP));
        Ok(match style {
            Style::Json => {
                json::render(&mut out, &selected, self.query.frame, names);
                out.lines("notes", &notes, |out, note| _ = out.string(note)).raw("}\n");
                out
            }
            Style::Markdown => {
                let paragraph = |text: &String| format!("\n{}\n", markdown_text(text));
                let (page, mut out) =
                    (page(), format!("**{}**\n", markdown_text(&self.heading(names))));
                out.extend(
                    page.sentences.iter().map(paragraph).chain(page.tables.iter().map(markdown)),
                );
                out.extend(
                    page.path.sentences.iter().map(paragraph).chain([markdown(&page.path.table)]),
                );
                out.extend(notes.iter().map(|note| paragraph(&format!("Note: {note}"))));
                out.into()
            }
            Style::Text(width) | Style::BelowTable(width) => {
                let width = width.map_or(usize::MAX, |width| width.min(MAX_WIDTH));
                let paragraph = |lines: &[String]| {
                    let mut out = String::new();
                    lines.iter().for_each(|line| wrap(&mut out, &printable(line), width));
                    out
                };
                let (page, notes) =
                    (page(), Vec::from_iter(notes.iter().map(|note| format!("note: {note}"))));
                let mut blocks =
                    vec![paragraph(&[self.heading(names)]), paragraph(&page.sentences)];
                blocks.extend(page.tables.iter().map(Table::text));
                blocks.extend([
                    paragraph(&page.path.sentences),
                    page.path.table.text(),
                    paragraph(&notes),
                ]);
                blocks.retain(|block| !block.is_empty());
                blocks.join("\n").into()
            }
        })
    }
}
