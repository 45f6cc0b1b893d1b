//! Findings about single calls: `stuck` and `slow_field`.

use tickscope_core::capture::observation::Blocker;
use tickscope_core::value::Stored;
use tickscope_core::{Kind, Nanos};

use super::case::{Case, percent, short, sum};
use super::waits::{claim, ranked};
use crate::analysis::RowSummary;
use crate::analysis::causes::DrawnCall;
use crate::model::{NamedFields, Plain, RowIndex, StillBlocked};
use crate::sort::OrderBy;
use crate::text::quantity::Count;
use crate::text::reason::InWords;

/// A call is stuck once it has been open for this long, and for this many times the row's slowest call.
const STUCK: (Nanos, u64) = (Nanos(200_000_000), 10);
/// Fewer calls than this show no pattern.
const MIN_CALLS: u64 = 16;
/// Calls with the value must take this many times as long as the others.
const SLOWER: u64 = 3;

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
    (age >= STUCK.0 && age.0 / STUCK.1 >= figures.max.0 && is_whole && is_call && !is_idle)
        .then_some(age)
}

pub(super) fn stuck(case: &mut Case<'_>) {
    let all = ranked(
        case.rows
            .iter()
            .filter_map(|(row, facts)| Some((*row, stuck_for(case, *row, facts.figures)?))),
    );
    for &(row, age) in all.iter().take(100) {
        let (rows, Some(figures)) =
            (case.with_callees(row), case.facts(row).map(|facts| facts.figures))
        else {
            continue;
        };
        // It is only waiting for a call inside it.
        if all.iter().any(|(inner, inner_age)| {
            *inner != row
                && rows.contains(inner)
                && percent(*inner_age, age) >= 90
                && !case.with_callees(*inner).contains(&row)
        }) {
            continue;
        }
        let fields = &figures.oldest_open_fields;
        let mut text = format!(
            "A call of {}{} had not ended after {}",
            case.name(row),
            if fields.is_empty() {
                String::new()
            } else {
                format!(" ({})", short(&fields.to_string()))
            },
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
            (None, None) if figures.polling.is_some() => (
                String::new(),
                "Give what it awaits a timeout, and look for a wake that is never sent.",
            ),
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

fn has(fields: &NamedFields, field: (&str, Stored<'_>)) -> bool {
    fields.iter().any(|own| own == field)
}

/// A value that a row's slowest calls share.
pub(super) struct SlowField {
    pub(super) text: String,
    cost: Nanos,
}

/// Holds the calls that have `field` against the others, among those that were `drawn` at random.
fn weigh(
    case: &Case<'_>,
    figures: &RowSummary,
    drawn: &[DrawnCall],
    field: (&str, Stored<'_>),
) -> Option<SlowField> {
    let slowest: Vec<_> = figures
        .slowest
        .iter()
        .filter(|call| has(&call.fields, field))
        .map(|call| call.duration)
        .collect();
    let [with, without] = [true, false].map(|wanted| {
        let mut times: Vec<_> = drawn
            .iter()
            .filter(|call| has(&call.fields, field) == wanted)
            .map(|call| call.duration)
            .collect();
        times.order_by(Ord::cmp);
        times
    });
    let usual = *without.get(without.len() / 2).filter(|_| without.len() >= with.len() * 2 / 3)?;
    let typical = *with.get(with.len() / 2).or(slowest.last())?;
    let stands_out = typical.0 / SLOWER >= usual.0 && typical > without[without.len() * 9 / 10];
    // Few of the calls that were drawn may have the value, so the row's own excess is the better measure.
    let excess = Nanos(
        figures
            .mean
            .minus(Nanos(sum(without.iter().copied()).0 / without.len() as u64))
            .0
            .saturating_mul(figures.count),
    );
    let cost = excess.max(sum(slowest.iter().map(|time| time.minus(usual))));
    let share = match with.len() {
        0 => format!("none of {} calls drawn at random has", drawn.len()),
        count => format!("about {}% of all its calls have", (100 * count).div_ceil(drawn.len())),
    };
    let text = format!(
        "{} of its {} slowest calls have {}, which {share}. They typically take {}, and the others {}.",
        slowest.len(),
        figures.slowest.len(),
        short(&format!("{}={}", field.0, Plain(field.1))),
        case.time(typical),
        case.time(usual),
    );
    (slowest.len() >= 4 && stands_out).then_some(SlowField { text, cost })
}

pub(super) fn slow_field(case: &Case<'_>, row: RowIndex) -> Option<SlowField> {
    let (figures, drawn) = (case.facts(row)?.figures, case.summary.causes.drawn.of(row));
    // A field that names a call by convention tells different functions apart, and not slow calls of one.
    let is_title = |field| {
        figures.groups.iter().any(|group| {
            group.figures.group.flatten().is_some_and(|index| case.catalog[index].is_title)
                && has(&group.fields, field)
        })
    };
    let fields = figures
        .slowest
        .iter()
        .take(2)
        .flat_map(|call| call.fields.iter())
        .filter(|field| !is_title(*field));
    let is_enough = figures.count >= MIN_CALLS && drawn.len() as u64 >= MIN_CALLS;
    fields
        .filter(|_| is_enough)
        .filter_map(|field| weigh(case, figures, drawn, field))
        .max_by_key(|found| found.cost)
}

pub(super) fn slow_fields(case: &mut Case<'_>) {
    let is_open = |row: &RowIndex| !case.explained.contains(row);
    let rows =
        case.rows.iter().filter(|(row, facts)| is_open(row) && case.matters(facts.figures.total));
    let mut all: Vec<_> =
        rows.filter_map(|(row, _)| Some((*row, slow_field(case, *row)?))).collect();
    all.order_by_key(|(_, found)| std::cmp::Reverse(found.cost));
    for (row, SlowField { text, cost }) in all {
        let (rows, Some(figures)) =
            (case.with_callees(row), case.facts(row).map(|facts| facts.figures))
        else {
            continue;
        };
        let is_inside = |finding: &&super::finding::Finding| {
            rows.iter().any(|row| {
                finding.row == format!("{}/{}", case.catalog[*row].domain, case.catalog[*row].name)
            })
        };
        let claimed = sum(case.findings.iter().filter(is_inside).map(|finding| finding.cost));
        if !case.matters(cost)
            || percent(cost, figures.total) < 20
            || percent(claimed, cost) >= 50
            || case.explained.contains(&row)
        {
            continue;
        }
        let causes = figures.slowest.iter().filter_map(|call| call.causes.as_deref());
        let reason =
            ranked(causes.flat_map(|causes| causes.reasons.iter().copied())).first().copied();
        let reason = reason.filter(|(_, time)| {
            percent(*time, sum(figures.slowest.iter().map(|call| call.duration))) >= 50
        });
        let function = case
            .hottest(&rows)
            .filter(|function| reason.is_none() && percent(function.time, cost) >= 50);
        let cause = match (reason, &function) {
            (Some((reason, _)), _) => format!(" They are mostly blocked in {}.", InWords(reason)),
            (None, Some(function)) => format!(" They run {} most.", short(&function.name)),
            (None, None) => String::new(),
        };
        let text = format!("{}: {text}{cause}", case.name(row));
        let advice = "Look at what that value makes the call do; --by with that field gives exact figures for each value.";
        case.report("slow_field", Some(row), cost, [&text, advice]).blame(function.as_ref());
        if percent(cost, figures.total) >= 50 {
            claim(case, |wait| rows.contains(&wait.place.row));
            case.explained.extend(rows);
        }
    }
}
