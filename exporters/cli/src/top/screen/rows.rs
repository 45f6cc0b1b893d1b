//! The page of rows, with as many columns as fit.

use std::collections::HashMap;
use std::ops::Range;

use ratatui_core::style::{Color, Style};
use ratatui_core::text::{Line, Span};
use tickscope_exporters::Nanos;

use super::cells::{BOLD, FAINT, SELECTED, coloured, fitted, number, percent, width_of};
use super::sparkline::{self, Measure};
use crate::top::figures::{Figures, Period, Rates};
use crate::top::state::{COLUMNS, Column, Listed, State};

/// The lines above the first row.
pub(super) const HEADINGS: usize = 2;
const FIGURE_WIDTH: usize = 7;
const SPARKLINE_WIDTH: usize = 13;
/// The width that names get before any figure but the sorted one, and the most that they get.
const NAME_WIDTHS: (usize, usize) = (22, 60);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Cell {
    Figure(Period, Column),
    Sparkline(Measure),
    Open,
}

impl Cell {
    fn width(self) -> usize {
        match self {
            Self::Sparkline(_) => SPARKLINE_WIDTH,
            // One more for the arrow that marks the sorted column.
            Self::Figure(_, column) => FIGURE_WIDTH.max(heading(column).len() + 1),
            Self::Open => FIGURE_WIDTH,
        }
    }
}

pub(super) fn heading(column: Column) -> &'static str {
    match column {
        Column::Name => "name",
        Column::Count => "calls",
        Column::Rate => "rate/s",
        Column::P50 => "p50",
        Column::P99 => "p99",
        Column::Own => "self",
        Column::Busy => "busy",
        Column::Cpu => "CPU",
        Column::Blocked => "blocked",
        Column::Preempted => "preempted",
    }
}

pub(super) fn figure(column: Column, rates: &Rates, figures: &Figures) -> String {
    match (column.value(rates), column) {
        (None, _) => "-".to_owned(),
        (Some(_), Column::Count) if rates.count < 1_000_000 => rates.count.to_string(),
        (Some(value), Column::Name | Column::Count | Column::Rate) => number(value),
        (Some(time), Column::P50 | Column::P99) => figures.clock.show(Nanos(time as u64)),
        (Some(share), _) => percent(share),
    }
}

pub(super) fn title(figures: &Figures, period: Period) -> String {
    match period {
        Period::Recent => format!("last {}", figures.clock.show(figures.recent)),
        Period::Whole => "whole run".to_owned(),
    }
}

/// The cells that fit in `room` columns, from left to right.
fn choose(state: &State, figures: &Figures, mut room: usize) -> Vec<Cell> {
    use Column::{Blocked, Busy, Count, Cpu, Name, Own, P50, P99, Preempted, Rate};
    let (first, second) = (state.period(), state.period().other());
    let of = |period, columns: &[Column]| {
        Vec::from_iter(columns.iter().map(|column| Cell::Figure(period, *column)))
    };
    let (rate, p99) = (Cell::Sparkline(Measure::Rate), Cell::Sparkline(Measure::P99));
    let by_need = [
        of(first, &[state.sort, Rate, P99, P50, Cpu, Own]),
        vec![rate],
        of(first, &[Busy]),
        vec![Cell::Open],
        of(second, &[Rate, P99, P50, Cpu]),
        of(first, &[Blocked]),
        of(second, &[Own]),
        of(Period::Whole, &[Count]),
        vec![p99],
        of(first, &[Preempted]),
        of(second, &[Busy, Blocked, Preempted]),
    ];
    let mut chosen = Vec::new();
    for cell in by_need.concat() {
        let applies = match cell {
            Cell::Figure(_, column) => column != Name && column.applies(figures),
            Cell::Sparkline(_) => figures.intervals.len() > 1,
            Cell::Open => figures.open_count > 0,
        };
        if applies && !chosen.contains(&cell) && (cell.width() < room || chosen.is_empty()) {
            room = room.saturating_sub(cell.width() + 1);
            chosen.push(cell);
        }
    }
    let in_order = [of(first, &COLUMNS), vec![rate, p99, Cell::Open], of(second, &COLUMNS)];
    in_order.concat().into_iter().filter(|cell| chosen.contains(cell)).collect()
}

/// What each line is called. The domain is left out unless it is needed to tell two rows apart.
fn names(figures: &Figures, listed: &[Listed<'_>]) -> Vec<String> {
    let mut uses = HashMap::<&str, usize>::new();
    figures.rows.iter().for_each(|row| *uses.entry(&row.key.name).or_default() += 1);
    let name = |Listed { entry, hidden_groups }: &Listed<'_>| {
        let key = &entry.key;
        let more = if *hidden_groups > 0 { format!(" (+{hidden_groups})") } else { String::new() };
        match &key.group {
            Some(group) => format!("  {group}"),
            None if uses[&*key.name] > 1 => format!("{}/{}{more}", key.domain, key.name),
            None => format!("{}{more}", key.name),
        }
    };
    listed.iter().map(name).collect()
}

/// The two lines above the rows: what time the cells cover, and what each one is.
fn headings(
    state: &State,
    figures: &Figures,
    cells: &[Cell],
    name_width: usize,
) -> [Line<'static>; 2] {
    let cover = |cell: &Cell| match cell {
        Cell::Figure(period, _) => title(figures, *period),
        Cell::Sparkline(_) => {
            format!("over {}", figures.clock.show(sparkline::span(figures, state.period())))
        }
        Cell::Open => String::new(),
    };
    let mut covers = " ".repeat(name_width + 1);
    for run in cells.chunk_by(|one, other| cover(one) == cover(other)) {
        let width = run.iter().map(|cell| cell.width() + 1).sum::<usize>() - 1;
        covers += &match cover(&run[0]) {
            text if text.is_empty() => " ".repeat(width + 1),
            text if text.len() + 2 > width => {
                format!(" {:>width$.width$}", text.trim_start_matches("last "))
            }
            text => format!(" {:─^width$}", format!(" {text} ")),
        };
    }
    let arrow = if state.is_reversed == (state.sort == Column::Name) { "▼" } else { "▲" };
    let marked = |column, is_sorted: bool| {
        format!("{}{}", if is_sorted { arrow } else { "" }, heading(column))
    };
    let mut names =
        format!(" {}", fitted(&marked(Column::Name, state.sort == Column::Name), name_width));
    for cell in cells {
        let width = cell.width();
        names += &match *cell {
            Cell::Figure(period, column) => {
                format!(
                    " {:>width$}",
                    marked(column, (period, column) == (state.period(), state.sort))
                )
            }
            Cell::Sparkline(Measure::Rate) => format!(" {:width$}", " rate"),
            Cell::Sparkline(_) => format!(" {:width$}", " p99"),
            Cell::Open => format!(" {:>width$}", "open"),
        };
    }
    [Line::styled(covers, FAINT), Line::styled(names, BOLD)]
}

/// The headings, and those of `listed` that are `shown`.
pub(super) fn lines(
    state: &State,
    figures: &Figures,
    listed: &[Listed<'_>],
    shown: Range<usize>,
    selection: Option<usize>,
    width: usize,
) -> Vec<Line<'static>> {
    let names = names(figures, listed);
    let longest =
        names.iter().map(|name| width_of(name)).max().unwrap_or(0).clamp(8, NAME_WIDTHS.1);
    let cells =
        choose(state, figures, width.saturating_sub(1 + longest.min(NAME_WIDTHS.0.max(width / 5))));
    let name_width =
        width.saturating_sub(1 + cells.iter().map(|cell| cell.width() + 1).sum::<usize>());
    let name_width = name_width.min(longest + 2);
    let mut lines = Vec::from(headings(state, figures, &cells, name_width));
    for (place, Listed { entry, .. }) in listed.iter().enumerate().take(shown.end).skip(shown.start)
    {
        let is_selected = selection == Some(place);
        let name =
            format!("{}{}", if is_selected { ">" } else { " " }, fitted(&names[place], name_width));
        let mut line =
            Line::from(Span::styled(name, if is_selected { SELECTED } else { Style::new() }));
        for cell in &cells {
            let width = cell.width();
            line.push_span(match *cell {
                Cell::Figure(period, column) => {
                    Span::raw(format!(" {:>width$}", figure(column, entry.rates(period), figures)))
                }
                Cell::Sparkline(measure) => {
                    let (bars, _) =
                        sparkline::draw(figures, entry.id, measure, state.period(), width - 1);
                    let colour =
                        if measure == Measure::Rate { Color::Cyan } else { Color::Magenta };
                    Span::styled(format!("  {bars}"), coloured(colour))
                }
                Cell::Open if entry.summary.unfinished == 0 => Span::raw(" ".repeat(width + 1)),
                Cell::Open => {
                    Span::raw(format!(" {:>width$}", number(entry.summary.unfinished as f64)))
                }
            });
        }
        lines.push(line);
    }
    if listed.is_empty() {
        let cause = if figures.rows.is_empty() {
            "Nothing is recorded yet."
        } else {
            "No row matches the filter."
        };
        lines.push(format!(" {cause}").into());
    }
    lines
}
