//! `table-csv`: one rectangle, with counters as rows of their own kind.

use super::{FIGURE_KEYS, figures};
use crate::analysis::Summary;
use crate::quantity::{Exact, Time};

const COUNTER_KEYS: [&str; 5] = ["min", "max", "last", "mean", "unit"];

/// A spreadsheet would run text that starts like a formula, so that gets a `'`.
pub(super) fn inert(text: &str) -> String {
    let is_formula =
        text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    if is_formula { format!("'{text}") } else { text.to_owned() }
}

fn cell(text: &str) -> String {
    let text = inert(text);
    // Some spreadsheets split at semicolons or tabs.
    if text.contains([',', '"', '\n', '\r', ';', '\t']) {
        format!("\"{}\"", text.replace('"', "\"\""))
    } else {
        text
    }
}

pub(super) fn render(summary: &Summary) -> String {
    let columns =
        [&["domain", "name", "kind"][..], &FIGURE_KEYS, &["share"], &COUNTER_KEYS, &["health"]]
            .concat();
    let mut notes = summary.health.recording_notes();
    notes.extend(super::cycles_note(summary, true));
    let mut out = columns.join(",") + "\n";
    if super::is_in_cycles(summary) {
        out = out.replace("_ns,", "_cycles,");
    }
    // `front` starts at the first column, and `back` ends just before the health.
    let mut line = |mut front: Vec<String>, back: &[String], notes: &[String]| {
        front.resize(columns.len() - 1 - back.len(), String::new());
        out += &([&front, back, &[cell(&notes.join("; "))]].concat().join(",") + "\n");
    };
    for row in &summary.rows {
        let mut front = vec![cell(&row.domain), cell(&row.name), row.kind.name().to_owned()];
        front.extend(figures(row).iter().map(u64::to_string));
        let mut back = vec![format!("{:.6}", summary.share(row))];
        back.resize(1 + COUNTER_KEYS.len(), String::new());
        let short = format!(
            "too short to time well: a scope itself costs {}",
            Time(summary.health.scope_cost)
        );
        line(front, &back, &[&notes[..], row.too_short.then_some(short).as_slice()].concat());
    }
    for counter in &summary.counters {
        let front = [
            cell(&counter.domain),
            cell(&counter.name),
            counter.kind.name().to_owned(),
            counter.samples.to_string(),
        ];
        let back = [counter.min, counter.max, counter.last].map(|value| Exact(value).to_string());
        let rest = [counter.mean.to_string(), cell(counter.unit.as_deref().unwrap_or_default())];
        line(front.into(), &[&back[..], &rest].concat(), &notes);
    }
    if summary.rows.is_empty() && summary.counters.is_empty() && !notes.is_empty() {
        line(vec![String::new(), String::new(), "health".to_owned()], &[], &notes);
    }
    out
}
