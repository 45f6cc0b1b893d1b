//! The pages that are only read and scrolled.

use ratatui_core::text::Line;
use tickscope_exporters::Kind;
use tickscope_exporters::read::follow::OpenCall;
use tickscope_exporters::text::quantity::Bytes;

use super::cells::{number, table, wrapped};
use super::sparkline::{self, Measure};
use crate::top::figures::Figures;
use crate::top::state::State;

/// A narrower screen has no room for a counter's sparkline.
const MIN_WIDTH_FOR_SPARKLINE: usize = 70;

const HELP: &[(&str, &str)] = &[
    ("↑ ↓ j k", "Select a row, or scroll; also Page Up, Page Down, Home and End"),
    ("Enter", "Open the row: its findings, slowest calls, waits, functions, callers and callees"),
    ("Esc", "Go back, or clear the filter"),
    ("← → < >", "Sort by another column; r reverses the order"),
    ("/", "Filter rows, open calls, counters and findings by words"),
    ("w", "Put the whole run or the last seconds first, and sort by it"),
    ("g", "List all groups of each row, none, or the first five"),
    ("Tab 1-6", "Go to another page. Only firmware has the sixth, with its CPU load"),
    ("p Space", "Pause the screen. The recording goes on"),
    ("s", "Save a snapshot"),
    ("R", "Stop the recording, or let it run again; needs TICKSCOPE_CONTROL=on"),
    ("q", "Quit"),
    ("", ""),
    (
        "self",
        "Time outside callees, as a share of the period: 100% is one thread. A call counts when it ends",
    ),
    ("busy", "Time in the polls of async calls, also of those that are open"),
    (
        "CPU",
        "The part of the calls' time, callees included, that ran; the rest was blocked or preempted. Needs TICKSCOPE_CAUSES=on",
    ),
    ("open", "Calls that have begun and not ended"),
];

pub(super) fn help(width: usize) -> Vec<Line<'static>> {
    HELP.iter().flat_map(|(keys, effect)| wrapped(&format!(" {keys:9}"), effect, width)).collect()
}

fn describe(call: &OpenCall) -> String {
    let poll = if call.is_poll { "a poll of " } else { "" };
    let fields = if call.fields.is_empty() { String::new() } else { format!(" ({})", call.fields) };
    format!("{poll}{}/{}{fields}", call.domain, call.name)
}

pub(super) fn open_table<'a>(
    calls: impl Iterator<Item = &'a OpenCall>,
    figures: &Figures,
) -> Vec<Line<'static>> {
    table(
        &["age", "open calls"],
        calls.map(|call| vec![figures.clock.show(call.age), describe(call)]),
    )
}

pub(super) fn open(state: &State, figures: &Figures) -> Vec<Line<'static>> {
    let mut lines =
        open_table(figures.open.iter().filter(|call| state.matches(|| describe(call))), figures);
    let listed = figures.open.iter().filter(|call| !call.is_poll).count() as u64;
    match figures.open_count.saturating_sub(listed) {
        0 if figures.open.is_empty() => lines = vec![" No call is open.".into()],
        0 => {}
        more => lines.push(format!(" and {more} younger").into()),
    }
    lines
}

pub(super) fn counters(state: &State, figures: &Figures, width: usize) -> Vec<Line<'static>> {
    if figures.counters.is_empty() {
        return vec![" No counter has been set.".into()];
    }
    let has_sparkline = width >= MIN_WIDTH_FOR_SPARKLINE && figures.intervals.len() > 1;
    let cells = if has_sparkline { (width / 5).min(40) } else { 0 };
    let lines = figures.counters.iter().filter_map(|(id, counter)| {
        let is_size = counter.kind == Kind::Memory;
        let unit = counter.unit.as_ref().filter(|_| !is_size).map(|unit| format!(" ({unit})"));
        let name = format!("{}/{}{}", counter.domain, counter.name, unit.unwrap_or_default());
        let show =
            |value: f64| if is_size { Bytes(value as u64).to_string() } else { number(value) };
        let values =
            [counter.last.to_f64(), counter.min.to_f64(), counter.mean, counter.max.to_f64()];
        state.matches(|| name.clone()).then(|| {
            let (bars, _) = sparkline::draw(figures, *id, Measure::Level, state.period(), cells);
            values.map(show).into_iter().chain([bars, name]).collect()
        })
    });
    let over = format!("over {}", figures.clock.show(sparkline::span(figures, state.period())));
    table(&["now", "min", "mean", "max", if has_sparkline { &over } else { "" }, "counters"], lines)
}

pub(super) fn health(state: &State, figures: &Figures, width: usize) -> Vec<Line<'static>> {
    let source = match (&state.status.capture, state.status.is_socket) {
        (_, true) => Some("The figures are from the program's control socket.".to_owned()),
        (capture, false) => {
            capture.as_ref().map(|path| format!("The figures are from {}.", path.display()))
        }
    };
    let notes = figures.notes.iter().flat_map(|note| wrapped(" ! ", note, width));
    let fine = figures.notes.is_empty().then(|| " Nothing was lost.".into());
    notes.chain(fine).chain(source.iter().flat_map(|source| wrapped(" ", source, width))).collect()
}
