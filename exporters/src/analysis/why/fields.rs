//! The finding `slow_field`: a value that a row's slowest calls share.

use tickscope_core::Nanos;
use tickscope_core::value::Stored;

use super::case::{Case, percent, short, sum};
use super::waits::{claim, ranked};
use crate::analysis::RowSummary;
use crate::analysis::causes::DrawnCall;
use crate::model::{NamedFields, Plain, RowIndex};
use crate::sort::OrderBy;
use crate::text::reason::InWords;

/// Fewer calls than this show no pattern.
const MIN_CALLS: u64 = 16;
/// Calls with the value must take this many times as long as the others.
const SLOWER: u64 = 3;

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
