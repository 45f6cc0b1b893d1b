//! `table-csv`: one rectangle, with counters as rows of their own kind.

use csv_core::{QuoteStyle, Terminator, Writer, WriterBuilder};

use super::columns::{COLUMNS, Figure};
use super::notes::{coarseness, cycles_note, is_in_cycles};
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

fn figures(row: &RowSummary) -> impl Iterator<Item = String> {
    COLUMNS.iter().map(|column| match (column.of)(row) {
        Some(Figure::Share(share)) => format!("{share:.6}"),
        Some(figure) => Exact(figure.number()).to_string(),
        None => String::new(),
    })
}

pub(crate) fn render(summary: &Summary) -> Vec<u8> {
    let keys =
        ["domain", "name", "kind"].into_iter().chain(COLUMNS.iter().map(|column| column.key));
    let time_unit = if is_in_cycles(summary) { "_cycles" } else { "_ns" };
    let keys: Vec<_> = keys
        .chain(COUNTER_KEYS)
        .chain(["health"])
        .map(|key| key.replace("_ns", time_unit))
        .collect();
    let mut notes = summary.health.recording_notes();
    notes.extend(cycles_note(summary, true));
    let mut sheet = Sheet::new(QuoteStyle::Necessary);
    sheet.push(&keys);
    // `front` starts at the first column, and `back` ends just before the health.
    let mut lines = 0;
    let mut line = |mut front: Vec<String>, back: &[String], own_notes: &[String]| {
        front.resize(keys.len() - 1 - back.len(), String::new());
        front.extend_from_slice(back);
        lines += 1;
        let notes = if lines <= LINES_WITH_NOTES { &notes[..] } else { &[] };
        front.push(inert(&[notes, own_notes].concat().join("; ")));
        sheet.push(&front);
    };
    let too_short =
        format!("too short to time well: a scope itself costs {}", Time(summary.health.scope_cost));
    for row in &summary.rows {
        let names = [inert(&row.domain), inert(&row.name), row.kind.name().to_owned()];
        let own_notes: Vec<_> =
            row.too_short.then(|| too_short.clone()).into_iter().chain(coarseness(row)).collect();
        line(names.into_iter().chain(figures(row)).collect(), &[], &own_notes);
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
            &[],
        );
    }
    if summary.rows.is_empty() && summary.counters.is_empty() && !notes.is_empty() {
        line(vec![String::new(), String::new(), "health".to_owned()], &[], &[]);
    }
    sheet.bytes
}
