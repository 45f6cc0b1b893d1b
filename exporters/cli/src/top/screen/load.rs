//! The page of a firmware's CPU load.

use ratatui_core::style::Color;
use ratatui_core::text::Line;
use tickscope_exporters::analysis::LoadLine;

use super::cells::{coloured, percent, plain, table};
use super::rows::title;
use crate::top::figures::{Figures, Period};
use crate::top::state::State;

/// The width that the figures and a short name need, and the most that a bar gets of the rest.
const WIDTHS: (usize, usize) = (80, 25);

fn bar(share: f64, width: usize) -> String {
    let eighths = (share.clamp(0.0, 1.0) * 8.0 * width as f64).round() as usize;
    let end = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8];
    format!("{:width$}", "█".repeat(eighths / 8) + end)
}

pub(super) fn lines(state: &State, figures: &Figures, width: usize) -> Vec<Line<'static>> {
    let (first, bar_width) = (state.period(), width.saturating_sub(WIDTHS.0).min(WIDTHS.1));
    let has_two_cores = figures.load.iter().any(|(line, _)| line.core > 0);
    let name = |line: &LoadLine| {
        let core = has_two_cores.then(|| format!("core {}", line.core));
        let kind = Some(line.kind_name())
            .filter(|kind| ["task", "interrupt"].contains(kind))
            .map(str::to_owned);
        match Vec::from_iter(core.into_iter().chain(kind).chain(line.remark())).join(", ") {
            remarks if remarks.is_empty() => line.name.to_string(),
            remarks => format!("{} ({remarks})", line.name),
        }
    };
    let listed = figures.load.iter().filter(|(line, _)| state.matches(|| name(line)));
    let rows = listed.map(|(line, recent)| {
        let share = |period| if period == Period::Recent { *recent } else { line.share };
        let (usage, time) = (line.usage, |time| figures.clock.show(time));
        let of_runs = [
            (usage.runs > 0).then(|| usage.runs.to_string()),
            usage.periods.map(|periods| time(periods.mean())),
            usage.periods.map(|periods| time(periods.jitter())),
            (usage.runs > 0).then(|| time(usage.longest)),
        ];
        let shares =
            [percent(share(first)), bar(share(first), bar_width), percent(share(first.other()))];
        shares
            .into_iter()
            .chain(of_runs.map(|cell| cell.unwrap_or_else(|| "-".to_owned())))
            .chain([name(line)])
            .collect()
    });
    let [leading, other] = [first, first.other()].map(|period| title(figures, period));
    let mut lines =
        table(&[&leading, "", &other, "runs", "period", "jitter", "longest", "CPU load"], rows);
    for row in figures.rows.iter().map(|row| &row.summary) {
        let Some((budget, overruns)) =
            row.budget.as_deref().filter(|(_, overruns)| overruns.count > 0)
        else {
            continue;
        };
        let [budget, worst] = [*budget, overruns.worst.0].map(|time| figures.clock.show(time));
        let text = format!(
            " {}: {} over its budget of {budget}, up to {worst}",
            plain(&row.name),
            overruns.count
        );
        lines.push(Line::styled(text, coloured(Color::Red)));
    }
    lines
}
