//! `table-csv`: one rectangle, with counters as rows of their own kind.

use csv_core::{QuoteStyle, Terminator, Writer, WriterBuilder};

use super::columns::{COLUMNS, Column, FIRST_COLUMNS, Figure};
use super::notes::{coarseness, cycles_note, is_in_cycles, overhead, throttled};
use crate::analysis::{RowSummary, Summary};
use crate::text::quantity::{Exact, Time};

/// The notes on the recording are on this many lines. On every line of a huge table they would be most of it.
const LINES_WITH_NOTES: usize = 10_000;
const COUNTER_KEYS: [&str; 5] = ["min", "max", "last", "mean", "unit"];

/// A spreadsheet would run text that starts like a formula, so that gets a `'`.
pub(super) fn inert(text: &str) -> String {
    let is_formula =
        text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    if is_formula { format!("'{text}") } else { text.to_owned() }
}

/// CSV in memory.
pub(super) struct Sheet {
    /// The second always quotes. It is for semicolons and tabs, at which some spreadsheets split.
    writers: [Writer; 2],
    pub(super) bytes: Vec<u8>,
}

impl Sheet {
    pub(super) fn new(style: QuoteStyle) -> Self {
        let writer = |style| {
            WriterBuilder::new().quote_style(style).terminator(Terminator::Any(b'\n')).build()
        };
        Self { writers: [style, QuoteStyle::Always].map(writer), bytes: Vec::new() }
    }

    pub(super) fn push(&mut self, record: &[String]) {
        for (place, cell) in record.iter().enumerate() {
            let (writer, mut len) =
                (&mut self.writers[usize::from(cell.contains([';', '\t']))], self.bytes.len());
            // Every byte may be a quote, which is doubled.
            self.bytes.resize(len + 2 * cell.len() + 4, 0);
            len += writer.field(cell.as_bytes(), &mut self.bytes[len..]).2;
            let end = if place + 1 < record.len() { Writer::delimiter } else { Writer::terminator };
            len += end(writer, &mut self.bytes[len..]).1;
            self.bytes.truncate(len);
        }
    }
}

fn figures(row: &RowSummary, columns: &[Column]) -> impl Iterator<Item = String> {
    columns.iter().map(|column| match column.figure(row) {
        Some(Figure::Share(share)) => format!("{share:.6}"),
        Some(figure) => Exact(figure.number()).to_string(),
        None => String::new(),
    })
}

fn notes_on(row: &RowSummary, summary: &Summary) -> Vec<String> {
    let cost = Time(summary.health.scope_cost);
    let too_short =
        row.too_short.then(|| format!("too short to time well: a scope itself costs {cost}"));
    [throttled(row), too_short, overhead(row), coarseness(row)].into_iter().flatten().collect()
}

pub(crate) fn render(summary: &Summary) -> Vec<u8> {
    let (first, later) = COLUMNS.split_at(FIRST_COLUMNS);
    let keys = ["domain", "name", "kind"].into_iter().chain(first.iter().map(|column| column.key));
    let time_unit = if is_in_cycles(summary) { "_cycles" } else { "_ns" };
    let keys: Vec<_> = keys
        .chain(COUNTER_KEYS)
        .chain(["health"])
        .chain(later.iter().map(|column| column.key))
        .map(|key| key.replace("_ns", time_unit))
        .collect();
    let mut notes = summary.health.recording_notes();
    notes.extend(cycles_note(summary, true));
    let mut sheet = Sheet::new(QuoteStyle::Necessary);
    sheet.push(&keys);
    // `front` starts at the first column, `back` ends just before the health, and `row` gives what follows.
    let mut lines = 0;
    let mut line = |mut front: Vec<String>, back: &[String], row: Option<&RowSummary>| {
        front.resize(keys.len() - later.len() - 1 - back.len(), String::new());
        front.extend_from_slice(back);
        lines += 1;
        let notes = if lines <= LINES_WITH_NOTES { &notes[..] } else { &[] };
        let own_notes = row.map(|row| notes_on(row, summary)).unwrap_or_default();
        front.push(inert(&[notes, &own_notes].concat().join("; ")));
        front.extend(row.into_iter().flat_map(|row| figures(row, later)));
        front.resize(keys.len(), String::new());
        sheet.push(&front);
    };
    for row in &summary.rows {
        let names = [inert(&row.domain), inert(&row.name), row.kind.name().to_owned()];
        line(names.into_iter().chain(figures(row, first)).collect(), &[], Some(row));
        for group in row.groups.iter().map(|group| &group.figures) {
            let name = format!("{}{{{}}}", row.name, group.name);
            let names = [inert(&row.domain), inert(&name), "group".to_owned()];
            line(names.into_iter().chain(figures(group, first)).collect(), &[], Some(group));
        }
    }
    for counter in &summary.counters {
        let front = [
            inert(&counter.domain),
            inert(&counter.name),
            counter.kind.name().to_owned(),
            counter.samples.to_string(),
        ];
        let [min, max, last] =
            [counter.min, counter.max, counter.last].map(|value| Exact(value).to_string());
        line(
            front.into(),
            &[
                min,
                max,
                last,
                counter.mean.to_string(),
                inert(counter.unit.as_deref().unwrap_or_default()),
            ],
            None,
        );
    }
    if summary.rows.is_empty() && summary.counters.is_empty() && !notes.is_empty() {
        line(vec![String::new(), String::new(), "health".to_owned()], &[], None);
    }
    sheet.bytes
}
