//! The finding `stuck`: a call that does not end.

use tickscope_core::capture::observation::Blocker;
use tickscope_core::{Kind, Nanos};

use super::case::{Case, percent, short};
use super::waits::ranked;
use crate::analysis::{RowSummary, SlowCall};
use crate::model::{NamedFields, RowIndex, StillBlocked};
use crate::text::quantity::Count;
use crate::text::reason::InWords;

/// A call is stuck once it has been open for this long, and for this many times the row's slowest call.
const STUCK: (Nanos, u64) = (Nanos(200_000_000), 10);
/// The most rows with stuck calls that are looked at.
const MAX_STUCK: usize = 100;
const LOST_WAKE: &str =
    "Look for an answer or a wake that is never sent, and give what it awaits a timeout.";

/// Whether it is a future such as `accept` or `recv`, whose last call waits for work until the program ends.
fn awaits_work(figures: &RowSummary) -> bool {
    let verb = figures.name.rsplit("::").next().and_then(|name| name.split(['_', ' ']).next());
    figures.polling.is_some()
        && matches!(verb, Some("accept" | "listen" | "next" | "read" | "receive" | "recv"))
}

fn still_blocked<'a>(case: &Case<'a>, row: RowIndex) -> Option<&'a StillBlocked> {
    case.summary.causes.still_blocked.iter().find(|blocked| blocked.row == row)
}

/// How long the oldest call of `row` has been stuck. A task that never ends is normal, so there must be a
/// finished call to hold it against, or a lock that it cannot get.
fn stuck_for(case: &Case<'_>, row: RowIndex, figures: &RowSummary) -> Option<Nanos> {
    let in_lock =
        still_blocked(case, row).filter(|blocked| blocked.reason.blocker == Blocker::Lock);
    let age =
        figures.oldest_open.filter(|_| figures.count > 0).or(in_lock.map(|blocked| blocked.time))?;
    let is_idle = still_blocked(case, row).is_some_and(|blocked| {
        matches!(blocked.reason.blocker, Blocker::Park | Blocker::Events | Blocker::Condition)
    }) && case.facts(row).is_some_and(|facts| facts.callees.is_empty())
        && figures.split().is_some_and(|split| {
            percent(split.cpu, split.whole()) < 2 && percent(split.blocked, split.whole()) > 50
        });
    // Where events are missing, so may the end be.
    let is_whole =
        case.summary.health.dropped + case.summary.health.gaps + case.summary.health.abandoned == 0;
    let is_call = !matches!(figures.kind, Kind::Frame | Kind::Gpu);
    (age >= STUCK.0
        && age.0 / STUCK.1 >= figures.max.0
        && is_whole
        && is_call
        && !is_idle
        && !awaits_work(figures))
    .then_some(age)
}

/// A call that was stuck until a timeout or the runtime's end dropped it, and the longest that another took.
fn dropped_while_stuck(figures: &RowSummary) -> Option<(&SlowCall, Nanos)> {
    let call = figures.slowest.first().filter(|call| call.is_cancelled && call.idle >= STUCK.0)?;
    let finished = figures.slowest.iter().find(|call| !call.is_cancelled).map(|call| call.duration);
    let usual = finished.or((figures.cancelled < figures.count / 10).then_some(figures.p90))?;
    (call.duration.0 / STUCK.1 >= usual.0 && !awaits_work(figures)).then_some((call, usual))
}

/// Of those that have no call which is still stuck.
fn cancelled(case: &mut Case<'_>) {
    let rows =
        case.rows.iter().filter(|(row, facts)| stuck_for(case, *row, facts.figures).is_none());
    let all: Vec<_> =
        rows.filter_map(|(row, facts)| Some((*row, dropped_while_stuck(facts.figures)?))).collect();
    let ages: Vec<_> = all.iter().map(|(row, (call, _))| (*row, call.duration)).collect();
    for &(row, (call, usual)) in all.iter().take(MAX_STUCK) {
        if !only_waits_for_callee(case, (row, call.duration), &ages) {
            let text = format!(
                "A call of {}{} had not ended after {}, when it was cancelled. Those that finished took up to about {}.",
                case.name(row),
                in_brackets(&call.fields),
                case.time(call.duration),
                case.time(usual),
            );
            case.report("stuck", Some(row), call.duration, [&text, LOST_WAKE]);
            case.explained.insert(row);
        }
    }
}

/// Whether a call of this row and age is held up by one inside it, which is among `all` that are stuck.
fn only_waits_for_callee(
    case: &Case<'_>,
    (row, age): (RowIndex, Nanos),
    all: &[(RowIndex, Nanos)],
) -> bool {
    let rows = case.with_callees(row);
    all.iter().any(|(inner, inner_age)| {
        *inner != row
            && rows.contains(inner)
            && percent(*inner_age, age) >= 90
            && !case.with_callees(*inner).contains(&row)
    })
}

fn in_brackets(fields: &NamedFields) -> String {
    if fields.is_empty() { String::new() } else { format!(" ({})", short(&fields.to_string())) }
}

pub(super) fn stuck(case: &mut Case<'_>) {
    cancelled(case);
    let all = ranked(
        case.rows
            .iter()
            .filter_map(|(row, facts)| Some((*row, stuck_for(case, *row, facts.figures)?))),
    );
    for &(row, age) in all.iter().take(MAX_STUCK) {
        let (rows, Some(figures)) =
            (case.with_callees(row), case.facts(row).map(|facts| facts.figures))
        else {
            continue;
        };
        if only_waits_for_callee(case, (row, age), &all) {
            continue;
        }

        let mut text = format!(
            "A call of {}{} had not ended after {}",
            case.name(row),
            in_brackets(&figures.oldest_open_fields),
            case.time(age),
        );
        if figures.count > 0 {
            text += &format!(
                ", while the slowest of {} took {}",
                Count(figures.count, "finished call", "finished calls"),
                case.time(figures.max)
            );
        }
        let blocked =
            case.summary.causes.still_blocked.iter().find(|blocked| rows.contains(&blocked.row));
        let function = case.hottest(&rows).filter(|function| percent(function.time, age) >= 50);
        let (state, advice) = match (blocked, &function) {
            (Some(&StillBlocked { reason, process, .. }), _) if reason.blocker == Blocker::Lock => {
                let name = case.summary.causes.lock_names.get(&(process, reason.detail));
                let name =
                    name.map_or_else(|| format!("at {:#x}", reason.detail), |name| short(name));
                (
                    format!(". Its thread was waiting for the lock {name}"),
                    "Look for a deadlock: take locks in one order, and none twice.",
                )
            }
            (Some(blocked), _) => (
                format!(". Its thread was blocked in {}", InWords(blocked.reason)),
                "Give that wait a timeout, and find out why it is not answered.",
            ),
            (None, Some(function)) => (
                format!(". Its thread was running {}", short(&function.name)),
                "Look for a loop that does not end.",
            ),
            (None, None) if figures.polling.is_some() => (String::new(), LOST_WAKE),
            (None, None) => (
                String::new(),
                "Look for a wait with no timeout, a loop that does not end, or a guard that was forgotten.",
            ),
        };
        case.report("stuck", Some(row), age, [&format!("{text}{state}."), advice])
            .blame(function.as_ref());
        case.explained.extend(rows.iter().filter(|_| blocked.is_none()));
    }
}
