//! Findings, and what one row waited for and ran.

use ratatui_core::style::Color;
use ratatui_core::text::{Line, Span};
use tickscope_exporters::Nanos;
use tickscope_exporters::analysis::RowCauses;
use tickscope_exporters::analysis::why::Finding;

use super::cells::{FAINT, coloured, percent, plain, table, wrapped};
use crate::top::diagnosis::Diagnosis;
use crate::top::figures::Figures;
use crate::top::state::State;

/// Sentences are hard to read on longer lines.
const MAX_TEXT_WIDTH: usize = 110;
/// How many of a row's functions are listed, and as many of its reasons to block.
const MAX_LINES: usize = 8;

pub(super) fn finding(
    rank: usize,
    finding: &Finding,
    figures: &Figures,
    width: usize,
) -> Vec<Line<'static>> {
    let width = width.min(MAX_TEXT_WIDTH);
    let title = format!(" {rank}. {}: {}", finding.kind, figures.clock.show(finding.cost));
    let source = finding.source.as_ref().map(|(file, line)| format!(", at {}:{line}", plain(file)));
    let heading =
        [Span::styled(title, coloured(Color::Yellow).bold()), source.unwrap_or_default().into()];
    let mut lines = vec![Line::from_iter(heading)];
    lines.extend(wrapped("    ", &finding.text, width));
    lines.extend(wrapped("    ", &format!("Try: {}", finding.advice), width));
    lines
}

/// A diagnosis may be older than the figures beside it.
fn covered(diagnosis: &Diagnosis, figures: &Figures) -> String {
    match diagnosis.duration < figures.duration {
        true => format!("the first {}", figures.clock.show(diagnosis.duration)),
        false => "the whole run".to_owned(),
    }
}

/// The page of findings.
pub(super) fn findings(state: &State, figures: &Figures, width: usize) -> Vec<Line<'static>> {
    let Some(diagnosis) = &state.diagnosis else {
        return vec![" Findings come once the recording has been read.".into()];
    };
    let covered = covered(diagnosis, figures);
    let title = match diagnosis.findings.is_empty() {
        true => format!(" No findings in {covered}: nothing stands out."),
        false => format!(" Findings in {covered}, by the time at stake"),
    };
    let mut lines = vec![title.into(), Line::default()];
    for (one, rank) in diagnosis.findings.iter().zip(1..) {
        if state.matches(|| format!("{} {} {}", one.kind, one.row, one.text)) {
            lines.extend(finding(rank, one, figures, width));
            lines.push(Line::default());
        }
    }
    let notes =
        diagnosis.notes.iter().flat_map(|note| wrapped(" note: ", note, width.min(MAX_TEXT_WIDTH)));
    lines.extend(notes.map(|line| line.style(FAINT)));
    lines
}

/// The two tables of a row's self time.
pub(super) fn of_row(
    causes: &RowCauses,
    diagnosis: &Diagnosis,
    figures: &Figures,
) -> [Vec<Line<'static>>; 2] {
    let listing = |title, items: Vec<(Nanos, String)>| {
        let title = &format!("{title} ({})", covered(diagnosis, figures));
        let whole = items.iter().map(|(time, _)| time.0 as f64).sum::<f64>().max(1.0);
        let more = items.len().saturating_sub(MAX_LINES);
        let line = |(time, name): (Nanos, String)| {
            vec![figures.clock.show(time), percent(time.0 as f64 / whole), name]
        };
        let mut lines =
            table(&["time", "share", title], items.into_iter().take(MAX_LINES).map(line));
        lines.extend((more > 0).then(|| format!(" and {more} more").into()));
        lines
    };
    let blocked = causes.blocked_in.iter().map(|blocked| (blocked.time, blocked.in_words()));
    let functions = causes.functions.iter().map(|function| {
        let remark = if function.inlined_into.is_some() { " (inlined)" } else { "" };
        (function.time, format!("{}{remark}", function.name))
    });
    [
        listing("blocked in", blocked.collect()),
        listing("functions in self time", functions.collect()),
    ]
}
