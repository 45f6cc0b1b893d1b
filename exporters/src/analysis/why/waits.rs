//! Findings from waits: `lock`, `blocked` and `preempted`.

use std::cmp::Reverse;
use std::hash::Hash;

use rustc_hash::FxHashMap;
use tickscope_core::Nanos;
use tickscope_core::capture::observation::{Blocker, FileKind, Reason};

use super::case::{Case, Facts, percent, short, sum};
use crate::analysis::causes::WaitSum;
use crate::model::{ProcessIndex, RowIndex};
use crate::sort::{OrderBy, by_key};
use crate::text::quantity::Count;
use crate::text::reason::InWords;

/// A row that is blocked for less of its time than this, in percent, is not slow because of it.
const LEAST_OF_ROW: u64 = 10;
/// Any machine preempts a little. This much of all the work, in percent, means too few cores.
const PREEMPTED_PERCENT: u64 = 25;

type Lock = (ProcessIndex, u64);

/// The sum for each key, the largest first.
pub(super) fn ranked<K: Ord + Hash>(
    times: impl IntoIterator<Item = (K, Nanos)>,
) -> Vec<(K, Nanos)> {
    let mut sums = FxHashMap::<K, Nanos>::default();
    times.into_iter().for_each(|(key, time)| *sums.entry(key).or_default() += time);
    let mut sums = by_key(sums);
    sums.order_by_key(|(_, time)| Reverse(*time));
    sums
}

/// The waits of each `key`, in the order of the keys.
pub(super) fn grouped<K: Ord + Hash>(
    waits: &[WaitSum],
    key: impl Fn(&WaitSum) -> Option<K>,
) -> Vec<(K, Vec<WaitSum>)> {
    let mut groups = FxHashMap::<K, Vec<_>>::default();
    waits
        .iter()
        .filter_map(|wait| Some((key(wait)?, *wait)))
        .for_each(|(key, wait)| groups.entry(key).or_default().push(wait));
    by_key(groups)
}

pub(super) fn blocked_time(waits: &[WaitSum]) -> Nanos {
    sum(waits.iter().map(|wait| wait.blocked))
}

/// How many waits there were, or that their number is not known.
pub(super) fn how_often(waits: &[WaitSum]) -> String {
    let count = |is_it: fn(&&WaitSum) -> bool| {
        waits.iter().filter(is_it).fold(0, |sum, wait| wait.count.saturating_add(sum))
    };
    if sum(waits.iter().map(|wait| wait.inferred)).0 > blocked_time(waits).0 / 10 {
        let named = count(|wait| wait.reason.blocker != Blocker::Unknown);
        return format!("many short waits, of which {named} were looked at");
    }
    Count(count(|_| true), "wait", "waits").to_string()
}

/// Takes the blocked time of some waits out of those that are still to be explained.
pub(super) fn claim(case: &mut Case<'_>, is_it: impl Fn(&WaitSum) -> bool) {
    case.waits.iter_mut().filter(|wait| is_it(wait)).for_each(|wait| wait.blocked = Nanos::ZERO);
}

/// The rows that most likely held `locks`: one, or two if the evidence does not tell them apart.
fn holders(case: &Case<'_>, locks: &[Lock], waits: &[WaitSum]) -> Vec<RowIndex> {
    let suspects = case.summary.causes.suspects.iter();
    let evidence =
        suspects.filter(|((process, address, _), _)| locks.contains(&(*process, *address)));
    let weigh = |&((.., row), weight): &((ProcessIndex, u64, RowIndex), Nanos)| {
        let is_waiter = waits.iter().any(|wait| wait.place.row == row);
        let factor = if is_waiter {
            6
        } else if case.is_long_lived(row) {
            1
        } else {
            3
        };
        (row, Nanos(weight.0.saturating_mul(factor)))
    };
    let (ranking, seen) = (
        ranked(evidence.map(weigh)),
        sum(waits.iter().map(|wait| wait.blocked.minus(wait.inferred))),
    );
    let best = ranking.first().map_or(Nanos::ZERO, |(_, weight)| *weight);
    let likely =
        ranking.iter().take_while(|(_, weight)| best >= seen && percent(*weight, best) > 67);
    Some(likely.map(|(row, _)| *row).collect::<Vec<_>>())
        .filter(|rows| rows.len() <= 2)
        .unwrap_or_default()
}

/// What `holder` does with its time, as the end of a sentence. That time is then explained, unless it is far
/// more than the `cost` of the lock.
fn what_holder_does(case: &mut Case<'_>, holder: RowIndex, cost: Nanos) -> Option<String> {
    let (rows, is_other) =
        (case.with_callees(holder), |wait: &WaitSum| wait.reason.blocker != Blocker::Lock);
    let is_its = |wait: &WaitSum| rows.contains(&wait.place.row) && is_other(wait);
    let reasons = ranked(
        case.waits.iter().filter(|wait| is_its(wait)).map(|wait| (wait.reason, wait.blocked)),
    );
    let (reason, blocked) = reasons.first().copied().unwrap_or_default();
    let cpu = sum(rows.iter().filter_map(|row| case.facts(*row)).map(|facts| case.cpu(facts)));
    let is_explained = blocked.max(cpu).0 / 3 <= cost.0;
    if blocked > cpu {
        claim(case, |wait| is_explained && is_its(wait));
        return Some(format!(
            ", and was itself blocked for {} in {}",
            case.time(blocked),
            InWords(reason)
        ));
    }
    case.explained.extend(rows.iter().filter(|_| is_explained));
    case.hottest(&rows).map(|function| format!(", and ran {} most", short(&function.name)))
}

pub(super) fn locks(case: &mut Case<'_>) {
    let lock_of = |wait: &WaitSum| {
        (wait.reason.blocker == Blocker::Lock).then_some((wait.process, wait.reason.detail))
    };
    let waiters =
        |waits: &[WaitSum]| ranked(waits.iter().map(|wait| (wait.place.row, wait.blocked)));
    // Locks with one chief waiter, such as the shards of a map, make one finding.
    let chiefs: FxHashMap<_, _> = grouped(&case.waits, lock_of)
        .into_iter()
        .map(|(lock, waits)| (lock, waiters(&waits)[0].0))
        .collect();
    for (row, waits) in grouped(&case.waits, |wait| chiefs.get(&lock_of(wait)?).copied()) {
        let cost = blocked_time(&waits);
        if !case.matters(cost) {
            continue;
        }
        let locks: Vec<_> =
            ranked(waits.iter().filter_map(|wait| Some((lock_of(wait)?, wait.blocked))))
                .into_iter()
                .map(|(lock, _)| lock)
                .collect();
        let mut what = match (case.summary.causes.lock_names.get(&locks[0]), locks[0].1) {
            (Some(name), _) => format!("the lock {}", short(name)),
            (None, 0) => "locks".to_owned(),
            (None, address) => format!("the lock at {address:#x}"),
        };
        if locks.len() > 1 {
            what += &format!(" and {}", Count(locks.len() as u64 - 1, "other", "others"));
        }
        let who = match &waiters(&waits)[1..] {
            [] => case.name(row),
            [(other, _)] => format!("{} and {}", case.name(row), case.name(*other)),
            others => format!("{} and {} other rows", case.name(row), others.len()),
        };
        let in_polls = sum(waits
            .iter()
            .filter(|wait| case.poll_around(wait).is_some())
            .map(|wait| wait.blocked));
        let aside = if percent(in_polls, cost) >= 50 { ", inside polls" } else { "" };
        let mut text =
            format!("{who} waited {} for {what}{aside} ({}).", case.time(cost), how_often(&waits));
        let holders = holders(case, &locks[..locks.len().min(64)], &waits);
        if let Some(&holder) = holders.first() {
            let names: Vec<_> = holders.iter().map(|row| case.name(*row)).collect();
            let doing =
                (holders.len() == 1).then(|| what_holder_does(case, holder, cost)).flatten();
            text += &format!(
                " By inference, {} most likely held it{}.",
                names.join(" or "),
                doing.unwrap_or_default()
            );
        }
        let advice = "Hold the lock for less time: do the slow work before taking it or after dropping it, or split the data among several locks.";
        case.report("lock", Some(row), cost, [&text, advice]);
    }
    claim(case, |wait| lock_of(wait).is_some());
}

fn advice(Reason { blocker, detail }: Reason) -> &'static str {
    match blocker {
        Blocker::Sleep => {
            "Wait for the event itself, with a channel or a condition variable, or shorten the sleep."
        }
        Blocker::Read | Blocker::Write if FileKind::from_code(detail) == FileKind::File => {
            "Read and write in larger pieces, keep what is used again, or move the I/O to another thread."
        }
        Blocker::Read | Blocker::Write | Blocker::Connect | Blocker::Events => {
            "The other end is slow: look there, send several requests at once, or do other work meanwhile."
        }
        Blocker::Sync => "Sync once for many writes, or on a thread of its own.",
        Blocker::Condition | Blocker::Park => {
            "Look at the threads that it waits for: enlarge the pool or the queue, or make their work shorter."
        }
        Blocker::Child => "Start fewer processes, or do other work while they run.",
        Blocker::PageFault => {
            "Read the mapped file ahead with madvise, or check whether the machine is swapping."
        }
        Blocker::FileSystem | Blocker::FileLock => "Keep files open, and touch fewer of them.",
        _ => "The timeline shows each wait under its scope.",
    }
}

pub(super) fn blocked(case: &mut Case<'_>) {
    let is_for_threads =
        |wait: &WaitSum| matches!(wait.reason.blocker, Blocker::Condition | Blocker::Park);
    let cpu = sum(case.rows.iter().map(|(_, facts)| case.cpu(facts))) + case.outside.1;
    let other_waits = case
        .summary
        .causes
        .waits
        .iter()
        .filter(|wait| !is_for_threads(wait) && wait.reason.blocker != Blocker::Join);
    let other_work = cpu + sum(other_waits.map(|wait| wait.blocked + wait.preempted));
    for ((row, reason), waits) in grouped(&case.waits, |wait| Some((wait.place.row, wait.reason))) {
        let (cost, Some(Facts { figures, own, .. })) = (blocked_time(&waits), case.facts(row))
        else {
            continue;
        };
        let share = percent(
            cost,
            figures.polling.as_ref().map_or(figures.total, |polling| polling.busy).max(*own),
        );
        // A thread that hands work to others and waits is slow because of that work, which has its own finding.
        let is_delegated = is_for_threads(&waits[0]) && other_work.0 >= cost.0 / 2;
        // The unnamed rest of a row's waits is most likely more of the same.
        let is_rest = reason.blocker == Blocker::Unknown
            && case
                .summary
                .causes
                .waits
                .iter()
                .any(|wait| wait.place.row == row && wait.blocked > cost);
        if case.matters(cost) && share >= LEAST_OF_ROW && !is_delegated && !is_rest {
            let text = format!(
                "{} was blocked in {} for {}, {share}% of its time ({}).",
                case.name(row),
                InWords(reason),
                case.time(cost),
                how_often(&waits),
            );
            case.report("blocked", Some(row), cost, [&text, advice(reason)]);
        }
    }
}

pub(super) fn preempted(case: &mut Case<'_>) {
    let rows = ranked(case.waits.iter().map(|wait| (wait.place.row, wait.preempted)));
    let cost = sum(rows.iter().map(|(_, time)| *time));
    let Some(&(row, worst)) = rows
        .first()
        .filter(|_| case.matters(cost) && percent(cost, case.work) >= PREEMPTED_PERCENT)
    else {
        return;
    };
    let text = format!(
        "Threads were ready to run and had no core for {}, {}% of all their work. {} lost the most: {}.",
        case.time(cost),
        percent(cost, case.work),
        case.name(row),
        case.time(worst),
    );
    let advice = "Run no more busy threads than there are cores, and check for a container's CPU limit and for other load on the machine.";
    case.report("preempted", Some(row), cost, [&text, advice]);
}
