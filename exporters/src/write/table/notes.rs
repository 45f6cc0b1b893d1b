//! What a table says beside its figures.

use tickscope_core::capture::Timebase;

use crate::analysis::{RowSummary, Summary};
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
    summary.health.notes().into_iter().chain(cycles_note(summary, true)).collect()
}

/// How far off a row's percentiles may be, if that is more than 1%.
pub(crate) fn coarseness(row: &RowSummary) -> Option<String> {
    row.percentile_error.map(|error| format!("percentiles ±{:.0}%", (100.0 * error).ceil()))
}
