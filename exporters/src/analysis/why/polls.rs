//! Findings about executors: `blocking_poll` and `starved`.

use rustc_hash::FxHashMap;
use tickscope_core::Nanos;

use super::case::{Case, percent, short, sum};
use super::waits::{blocked_time, claim, grouped, how_often, ranked};
use crate::analysis::PollTimes;
use crate::model::RowIndex;
use crate::text::quantity::Count;
use crate::text::reason::InWords;

/// A task that waits less than this for each poll, on average, is served promptly.
const LONG_DELAY: Nanos = Nanos(2_000_000);
/// A row is passed over for a callee that has this much of its time in long polls, in percent.
const MOSTLY: u64 = 70;

fn polls(case: &Case<'_>, row: RowIndex) -> Option<PollTimes> {
    case.facts(row).filter(|_| case.is_polled(row))?.figures.polls.as_deref().copied()
}

/// The row whose tasks waited longest for their turn, and that time, if it is long.
fn most_starved(case: &Case<'_>) -> Option<(RowIndex, Nanos)> {
    let delays = case.rows.iter().filter_map(|(row, facts)| {
        let polling = facts.figures.polling.as_ref()?;
        // The first poll of a call follows no wake.
        let wakes =
            polling.polls.saturating_sub(facts.figures.count + facts.figures.unfinished).max(1);
        (polling.wake_delay.0 / wakes >= LONG_DELAY.0).then_some((*row, polling.wake_delay))
    });
    delays.max_by_key(|(_, delay)| *delay).filter(|(_, delay)| case.matters(*delay))
}

fn consequence(case: &Case<'_>) -> String {
    let describe = |(row, delay)| {
        format!(" Meanwhile {} waited {} for its turn.", case.name(row), case.time(delay))
    };
    most_starved(case).map(describe).unwrap_or_default()
}

fn blocked_polls(case: &mut Case<'_>) {
    for (row, waits) in grouped(&case.waits, |wait| case.poll_around(wait)) {
        let (cost, Some(polls)) = (blocked_time(&waits), polls(case, row)) else { continue };
        let ((reason, inner), most) =
            ranked(waits.iter().map(|wait| ((wait.reason, wait.place.row), wait.blocked)))[0];
        if !case.matters(cost) {
            continue;
        }
        let text = format!(
            "Polls of {} blocked their executor's thread for {}, {}in {}{} ({}); the longest poll took {}.{}",
            case.name(row),
            case.time(cost),
            if percent(most, cost) < 95 { "most of all " } else { "" },
            InWords(reason),
            if inner == row { String::new() } else { format!(" in {}", case.name(inner)) },
            how_often(&waits),
            case.time(polls.max),
            consequence(case),
        );
        let advice = "Await an async form of that call, such as tokio::time::sleep, or move it to spawn_blocking.";
        case.report("blocking_poll", Some(row), cost, [&text, advice]);
        claim(case, |wait| {
            waits.iter().any(|own| (own.place, own.reason) == (wait.place, wait.reason))
        });
    }
}

/// The number of its long polls, and the part of their time that waits do not explain.
fn long_polls(case: &Case<'_>, row: RowIndex) -> Option<(u64, Nanos)> {
    let ((count, time), figures) = (polls(case, row)?.long, case.facts(row)?.figures);
    let waited = figures.split().map_or(Nanos::ZERO, |split| split.blocked + split.preempted);
    // With waits, a poll counts only if it would be long without them.
    Some((count, time.minus(waited)))
        .filter(|(count, time)| *count > 0 && time.0 / count >= PollTimes::LONG.0 * 4 / 5)
}

fn busy_polls(case: &mut Case<'_>) {
    // A future that has its thread to itself keeps nothing waiting.
    let (mut tasks, mut chain) = (FxHashMap::default(), Vec::new());
    for branch in case.tree.branches() {
        chain.truncate(branch.depth);
        let is_inside = chain.last() == Some(&true);
        chain.push(is_inside || case.is_polled(branch.row));
        if let Some(facts) =
            case.facts(branch.row).filter(|_| !is_inside && case.is_polled(branch.row))
        {
            tasks.insert(branch.row, facts.figures.count + facts.figures.unfinished);
        }
    }
    if tasks.values().sum::<u64>() == 1 && most_starved(case).is_none() {
        return;
    }
    let long: FxHashMap<_, _> =
        case.rows.iter().filter_map(|(row, _)| Some((*row, long_polls(case, *row)?))).collect();
    for (row, cost) in ranked(long.iter().map(|(row, (_, time))| (*row, *time))) {
        let Some(polls) =
            polls(case, row).filter(|_| case.matters(cost) && !case.explained.contains(&row))
        else {
            continue;
        };
        let rows = case.with_callees(row);
        let callees =
            rows.iter().filter(|callee| **callee != row).filter_map(|callee| long.get(callee));
        if percent(sum(callees.map(|(_, time)| *time)), cost) >= MOSTLY {
            continue;
        }
        let function = case.hottest(&rows);
        let text = format!(
            "{} kept its executor's thread for {} in {} of {} or more, the longest {}{}.{}",
            case.name(row),
            case.time(cost),
            Count(long[&row].0, "poll", "polls"),
            case.time(PollTimes::LONG),
            case.time(polls.max),
            function
                .as_ref()
                .map(|it| format!(", and ran {} most", short(&it.name)))
                .unwrap_or_default(),
            consequence(case),
        );
        let advice =
            "Move the long work to spawn_blocking or a thread pool, or yield between its parts.";
        case.report("blocking_poll", Some(row), cost, [&text, advice]).blame(function.as_ref());
        case.explained.extend(rows);
    }
}

pub(super) fn blocking(case: &mut Case<'_>) {
    blocked_polls(case);
    busy_polls(case);
}

pub(super) fn starved(case: &mut Case<'_>) {
    // A poll that blocks, or that waits for a lock, is the cause; and its finding tells of the delay.
    let in_polls = case.summary.causes.waits.iter().filter(|wait| case.poll_around(wait).is_some());
    let is_explained = case.findings.iter().any(|finding| finding.kind == "blocking_poll")
        || case.matters(sum(in_polls.map(|wait| wait.blocked)));
    let Some((row, cost)) = most_starved(case).filter(|_| !is_explained) else { return };
    let polling = |row| {
        case.facts(row)
            .and_then(|facts| facts.figures.polling.as_deref().copied())
            .unwrap_or_default()
    };
    let busiest = case
        .rows
        .iter()
        .map(|(row, _)| *row)
        .filter(|row| case.is_polled(*row))
        .max_by_key(|row| polling(*row).busy)
        .unwrap_or(row);
    let queue = case
        .summary
        .counters
        .iter()
        .find(|counter| (&*counter.domain, &*counter.name) == ("tokio", "queue depth"));
    let queue = queue.map(|queue| queue.max.to_f64()).filter(|depth| *depth > 1.0);
    let text = format!(
        "{} was ready and waited {} in all for its executor, up to {} at a time. {} kept the executor busiest, for {}{}.",
        case.name(row),
        case.time(cost),
        case.time(polling(row).max_wake_delay),
        case.name(busiest),
        case.time(polling(busiest).busy),
        queue
            .map(|depth| format!(", and up to {depth} tasks were in the global queue"))
            .unwrap_or_default(),
    );
    let advice = "The executor has more work than it can do: add workers, limit how many tasks run at once, or make their polls cheaper.";
    case.report("starved", Some(row), cost, [&text, advice]);
}
