//! The cards under the findings: the largest figures, and the health.

use std::cmp::Reverse;

use super::name::name;
use crate::analysis::why::notes_on_sources;
use crate::analysis::{RowSummary, Summary};
use crate::sort::OrderBy;
use crate::text::escape::{markup, printable};
use crate::write::{Clock, table};

const LINES_OF_A_CARD: usize = 5;

fn card(title: &str, items: impl Iterator<Item = (String, String)>) -> String {
    let items: String = items
        .take(LINES_OF_A_CARD)
        .map(|(what, figure)| format!("<li><span>{what}</span><b>{figure}</b></li>"))
        .collect();
    if items.is_empty() {
        items
    } else {
        format!(r#"<div class="card"><h3>{title}</h3><ol>{items}</ol></div>"#)
    }
}

/// `rows` are by self time.
pub(super) fn all(summary: &Summary, rows: &[&RowSummary], clock: Clock) -> String {
    let all = rows.iter().map(|row| row.leading().own.0 as f64).sum::<f64>().max(1.0);
    let own = rows.iter().filter(|row| row.count > 0).map(|row| row.leading()).map(|row| {
        (
            name(&row.name),
            format!("{} · {:.0}%", clock.show(row.own), 100.0 * row.own.0 as f64 / all),
        )
    });
    let mut frames: Vec<_> = rows
        .iter()
        .flat_map(|row| {
            row.frames.iter().flat_map(|frames| &frames.slowest).map(move |frame| (row, frame))
        })
        .collect();
    frames.order_by_key(|(_, (_, duration))| Reverse(*duration));
    let frames = frames.into_iter().map(|(row, (number, duration))| {
        (
            format!("{} #{number}", name(&row.name)),
            format!(
                "{} · {:.1}× the median",
                clock.show(*duration),
                duration.0 as f64 / row.p50.0.max(1) as f64
            ),
        )
    });
    // A call that has not ended has no self time, however much it has done.
    let mut open: Vec<_> = rows
        .iter()
        .filter_map(|row| Some((row, row.oldest_open?, row.leading().polling.as_ref()?.busy)))
        .collect();
    open.order_by_key(|(.., busy)| Reverse(*busy));
    let open = open.into_iter().map(|(row, age, busy)| {
        (name(&row.name), format!("busy {} · open for {}", clock.show(busy), clock.show(age)))
    });
    // These are with the findings, and are no fault.
    let sources = notes_on_sources(summary);
    let notes: String = table::notes(summary)
        .iter()
        .filter(|note| sources.iter().all(|source| printable(source) != **note))
        .chain(&summary.health.note_on_events())
        .map(|note| format!("<li>{}</li>", markup(note)))
        .collect();
    let health = match notes.is_empty() {
        true => r#"<div class="card"><h3>Health</h3><p>Nothing was lost, and every call finished.</p></div>"#.to_owned(),
        false => format!(r#"<div class="card warning"><h3>Health</h3><ul>{notes}</ul></div>"#),
    };
    format!(
        r#"<div class="cards">{}{}{}{health}</div>"#,
        card("Most self time", own),
        card("Async calls still open", open),
        card("Slowest frames", frames)
    )
}
