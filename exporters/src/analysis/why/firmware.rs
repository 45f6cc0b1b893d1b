//! Findings that only firmware has: `over_budget`, and `preempted` by interrupts.

use tickscope_core::capture::load::RunnerKind;

use super::case::{Case, percent, short};
use crate::text::quantity::Count;

/// Interrupts are worth a finding once they take this much of a row's time, in percent.
const INTERRUPTED_PERCENT: u64 = 25;

/// A missed deadline matters however little time it cost.
pub(super) fn over_budget(case: &mut Case<'_>) {
    let rows =
        case.rows.iter().filter_map(|(row, facts)| Some((*row, **facts.figures.budget.as_ref()?)));
    for (row, (budget, overruns)) in
        Vec::from_iter(rows.filter(|(_, (_, overruns))| overruns.count > 0))
    {
        let text = format!(
            "{} of {} ran over its budget of {}. The longest took {}, at {}.",
            Count(overruns.count, "call", "calls"),
            case.name(row),
            case.time(budget),
            case.time(overruns.worst.0),
            case.time(overruns.worst.1),
        );
        let advice = "Look at that moment in the timeline: it shows whether the call's own work or an interrupt took the time.";
        case.report("over_budget", Some(row), overruns.excess, [&text, advice]);
    }
}

pub(super) fn interrupted(case: &mut Case<'_>) {
    let handlers = case.summary.load.iter().filter(|line| line.kind == RunnerKind::Interrupt);
    let Some(busiest) = handlers.max_by_key(|line| line.usage.time) else { return };
    let rows = case.rows.iter().filter(|(row, _)| !case.may_be_idle(*row));
    let splits = rows.filter_map(|(row, facts)| Some((*row, facts.figures.causes.as_ref()?.own?)));
    let Some((row, split)) = splits.max_by_key(|(_, split)| split.preempted) else { return };
    let lost = percent(split.preempted, split.whole());
    if lost >= INTERRUPTED_PERCENT && case.matters(split.preempted) {
        let text = format!(
            "Interrupts took {} from {}, {lost}% of its self time. The busiest is {}, with {:.0}% of the CPU.",
            case.time(split.preempted),
            case.name(row),
            short(&busiest.name),
            100.0 * busiest.share,
        );
        let advice = "Move work out of that handler, or have it run less often.";
        case.report("preempted", Some(row), split.preempted, [&text, advice]);
    }
}
