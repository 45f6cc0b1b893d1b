//! What a table says beside its figures.

use tickscope_core::capture::Timebase;

use crate::analysis::why::notes_on_sources;
use crate::analysis::{RowSummary, Summary};
use crate::text::escape::printable;
use crate::text::quantity::Count;
use crate::write::Clock;

/// Whether every time is really a number of cycles, as in a firmware stream read with no clock rate.
pub(super) fn is_in_cycles(summary: &Summary) -> bool {
    Clock::of(&summary.processes).is_in_cycles
}

/// The note that cycles are shown as nanoseconds, if any are. A format that `shows_cycles` needs it only when
/// processes in cycles are mixed with processes in time.
pub(super) fn cycles_note(summary: &Summary, shows_cycles: bool) -> Option<String> {
    let has_cycles = summary.processes.iter().any(|process| process.timebase == Timebase::Cycles);
    (has_cycles && !(shows_cycles && is_in_cycles(summary))).then(|| {
        "a firmware's cycles are shown as nanoseconds; give its rate with --clock".to_owned()
    })
}

/// All that a table which can show cycles has to remark.
pub(crate) fn notes(summary: &Summary) -> Vec<String> {
    let left_out = Count(summary.detail.rows_left_out as u64, "more row is", "more rows are");
    let left_out = (left_out.0 > 0).then(|| format!("{left_out} left out"));
    let unnamed = (!summary.causes.unnamed.is_empty()).then(|| {
        "samples have no names here: `tickscope table` gives them from a capture, and so does a program with the feature `symbols` at its end".to_owned()
    });
    let sources = notes_on_sources(summary).into_iter().map(|note| printable(&note).into_owned());
    summary
        .health
        .notes()
        .into_iter()
        .chain(cycles_note(summary, true))
        .chain(super::firmware::notes(summary))
        .chain(sources)
        .chain(unnamed)
        .chain(left_out)
        .collect()
}

/// What to know about a row, besides its kind.
pub(crate) fn remarks(row: &RowSummary) -> Vec<String> {
    let never_entered = match row.never_entered.0 {
        0 => None,
        count if count == row.count => Some("never entered".to_owned()),
        count => Some(format!("{count} never entered")),
    };
    let too_short = row.too_short.then(|| "too short".to_owned());
    let all = [
        (row.count + row.unfinished == 0).then(|| "began before the window".to_owned()),
        (row.unfinished > 0).then(|| format!("{} unfinished", row.unfinished)),
        never_entered,
        throttled(row),
        too_short,
        overhead(row),
        coarseness(row),
    ];
    all.into_iter().flatten().collect()
}

pub(super) fn throttled(row: &RowSummary) -> Option<String> {
    row.is_throttled.then(|| "throttled".to_owned())
}

/// How much of a row's self time is the cost of recording, if that is enough to mislead.
pub(super) fn overhead(row: &RowSummary) -> Option<String> {
    let part = row.overhead.filter(|_| row.has_high_overhead)?.0 as f64 / row.own.0 as f64;
    Some(format!("self is at least {:.0}% overhead", 100.0 * part))
}

/// How far off a row's percentiles may be, if that is more than 1%.
pub(super) fn coarseness(row: &RowSummary) -> Option<String> {
    row.percentile_error.map(|error| format!("percentiles ±{:.0}%", (100.0 * error).ceil()))
}
