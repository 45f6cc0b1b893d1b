//! What only the tables of firmware have: the load of its cores, and its budgets.

use tickscope_core::Nanos;
use tickscope_core::capture::load::RunnerKind;
use tickscope_core::value::Number;

use crate::analysis::{LoadLine, RowSummary, Summary};
use crate::write::json::Json;

pub(super) const LOAD_COLUMNS: [&str; 6] = ["load", "time", "runs", "period", "jitter", "longest"];

/// What a line of the load is listed under.
pub(super) fn heading_of(line: &LoadLine, summary: &Summary) -> &'static str {
    let headings = match line.kind {
        RunnerKind::Task => ["tasks", "tasks, core 0", "tasks, core 1"],
        RunnerKind::Interrupt => ["interrupts", "interrupts, core 0", "interrupts, core 1"],
        _ => ["the rest", "the rest, core 0", "the rest, core 1"],
    };
    let has_two = summary.load.iter().any(|line| line.core > 0);
    headings[usize::from(has_two) + usize::from(line.core > 0)]
}

pub(super) fn load_cells(line: &LoadLine, time: fn(Nanos) -> String) -> [String; 6] {
    let (usage, or_none) =
        (line.usage, |cell: Option<String>| cell.unwrap_or_else(|| "-".to_owned()));
    [
        format!("{:.1}%", f64::from(line.per_mille) / 10.0),
        time(usage.time),
        or_none((usage.runs > 0).then(|| usage.runs.to_string())),
        or_none(usage.periods.map(|periods| time(periods.mean()))),
        or_none(usage.periods.map(|periods| time(periods.jitter()))),
        or_none((usage.runs > 0).then(|| time(usage.longest))),
    ]
}

/// What to know before trusting the load.
pub(super) fn notes(summary: &Summary) -> impl Iterator<Item = String> {
    let is_shown = shows_load(summary);
    let is_unmarked = summary.load.iter().any(|line| line.kind == RunnerKind::Unmarked);
    let notes = [
        (
            is_unmarked,
            "idle time includes all that the main program did outside scopes; to tell them apart, wait for work inside scope!(\"idle\")",
        ),
        (
            summary.health.dropped > 0,
            "the time of dropped polls and interrupts counts for what ran around them, so their loads are too low and their periods too long",
        ),
    ];
    notes
        .into_iter()
        .filter(move |(applies, _)| is_shown && *applies)
        .map(|(_, note)| note.to_owned())
}

/// With no task, interrupt or idle scope, the load says nothing that the calls do not.
pub(super) fn shows_load(summary: &Summary) -> bool {
    summary.load.iter().any(|line| {
        matches!(line.kind, RunnerKind::Task | RunnerKind::Interrupt | RunnerKind::Idle)
    })
}

/// The members of a row's JSON.
pub(super) fn row_json(row: &RowSummary, out: &mut Vec<u8>) {
    if row.net.is_some() {
        let net = row.leading();
        out.key("net").raw("{").key("self_ns").integer(net.own.0);
        let keys = ["min_ns", "mean_ns", "p50_ns", "p90_ns", "p99_ns", "max_ns"];
        for (key, time) in
            keys.into_iter().zip([net.min, net.mean, net.p50, net.p90, net.p99, net.max])
        {
            out.key(key).integer(time.0);
        }
        out.raw("}");
    }
    if let Some((budget, overruns)) = row.budget.as_deref() {
        out.key("budget_ns").integer(budget.0).key("over_budget").integer(overruns.count);
    }
}

pub(super) fn load_json(summary: &Summary, out: &mut Vec<u8>) {
    if summary.load.is_empty() {
        return;
    }
    out.lines("load", &summary.load, |out, line| {
        out.raw("{").key("name").string(&line.name).key("kind").string(line.kind_name());
        out.key("core").integer(line.core.into()).key("context").string(&line.context);
        line.row.iter().for_each(|row| _ = out.key("row").string(row));
        out.key("share").number(Number::Float(line.share)).key("cpu_ns").integer(line.usage.time.0);
        if line.usage.runs > 0 {
            out.key("runs")
                .integer(line.usage.runs)
                .key("max_run_ns")
                .integer(line.usage.longest.0);
        }
        if let Some(periods) = line.usage.periods {
            out.key("period_ns")
                .integer(periods.mean().0)
                .key("jitter_ns")
                .integer(periods.jitter().0);
            out.key("min_period_ns")
                .integer(periods.min.0)
                .key("max_period_ns")
                .integer(periods.max.0);
        }
        out.raw("}");
    });
}
