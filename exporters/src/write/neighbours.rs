//! The lists of a row's callers and callees.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use tickscope_core::Nanos;
use tickscope_core::filter::Filter;

use super::Clock;
use super::tree::{OUTSIDE, table, unless_zero, with_notes};
use crate::analysis::tree::{Branch, Tree};
use crate::analysis::twigs::Twig;
use crate::model::{Catalog, GroupIndex, Profile, RowIndex};
use crate::sort::{OrderBy, by_key};
use crate::text::escape::printable;
use crate::text::missing::no_such_row;
use crate::text::templates;

/// A row, or one group of it.
type Subject = (RowIndex, Option<GroupIndex>);

/// The rows and groups called `wanted`, as `name` or `domain/name`, in full or as a table shortens it; or
/// else those whose names end in it.
fn subjects_named(catalog: &Catalog, tree: &Tree, wanted: &str) -> Result<Vec<Subject>, String> {
    let subjects =
        tree.branches().iter().flat_map(|branch| [(branch.row, None), (branch.row, branch.group)]);
    let mut subjects: Vec<_> = subjects.collect();
    subjects.order_by(Ord::cmp);
    subjects.dedup();
    let matching = |is_it: &dyn Fn(&str, &str) -> bool| {
        let is_named =
            |&(row, group): &Subject| is_it(&catalog[row].domain, &catalog.full_name(row, group));
        subjects.iter().copied().filter(is_named).collect::<Vec<_>>()
    };
    let mut found =
        matching(&|domain, name| name == wanted || format!("{domain}/{name}") == wanted);
    if found.is_empty() {
        let (ending, glob) = (format!("::{wanted}"), wanted.replace('…', "*"));
        found = matching(&|_, name| {
            name.ends_with(&ending) || glob != wanted && Filter::matches(&glob, name)
        });
    }
    if found.is_empty() {
        return Err(no_such_row(
            wanted,
            subjects.iter().map(|&(row, group)| catalog.full_name(row, group)),
        ));
    }
    Ok(found)
}

/// Which side of a row to list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// What calls it.
    Callers,
    /// What it calls.
    Callees,
}

/// Lines for times that samples stand for, the largest first.
fn sampled_lines<K: AsRef<str> + Ord>(
    times: FxHashMap<K, Nanos>,
    whole: f64,
    clock: Clock,
    remark: &str,
) -> Vec<[String; 5]> {
    let mut times = by_key(times);
    times.order_by_key(|(_, time)| Reverse(*time));
    let line = |(name, time): (K, Nanos)| {
        let share = format!("{:.1}%", 100.0 * time.0 as f64 / whole);
        [
            "~".to_owned(),
            clock.show(time),
            share,
            "-".to_owned(),
            format!("{}{remark}", name.as_ref()),
        ]
    };
    times.into_iter().map(line).collect()
}

/// The direct callers or callees of a function that only samples have found.
fn sampled_neighbours(tree: &Tree, catalog: &Catalog, wanted: &str, side: Side) -> Option<String> {
    let ending = format!("::{wanted}");
    let is_it = |twig: &Twig| &*twig.name == wanted || twig.name.ends_with(&ending);
    let mut times = FxHashMap::<String, Nanos>::default();
    for branch in tree.branches().iter().map(Some).chain([None]) {
        let mut chain = Vec::<&Twig>::new();
        for twig in tree.twigs(branch) {
            chain.truncate(twig.depth);
            let nearest_call = chain.iter().rposition(|caller| is_it(caller));
            let line = match (side, is_it(twig), nearest_call) {
                (Side::Callers, true, None) => {
                    let scope = || branch.map_or(OUTSIDE.to_owned(), |it| it.name(catalog));
                    Some((chain.last().map_or_else(scope, |it| it.name.to_string()), twig.total))
                }
                (Side::Callees, true, _) => Some(("(self)".to_owned(), twig.own)),
                (Side::Callees, false, Some(call)) => {
                    Some((chain.get(call + 1).unwrap_or(&twig).name.to_string(), twig.own))
                }
                _ => None,
            };
            if let Some((name, time)) = line {
                *times.entry(name).or_default() += time;
            }
            chain.push(twig);
        }
    }
    if times.is_empty() {
        return None;
    }
    let whole = times.values().map(|time| time.0 as f64).sum::<f64>().max(1.0);
    let side = if side == Side::Callers { "callers" } else { "callees" };
    let title = format!("<{side} of {}, by samples", printable(wanted));
    let lines = sampled_lines(times, whole, Clock::of(catalog.processes()), "");
    Some(table(tree, ["count", "total", "share", "gpu", &title], lines))
}

/// The direct callers or callees of each row that is called `wanted`, or else of such a sampled function.
pub fn text(profile: Profile<'_>, wanted: &str, side: Side) -> Result<String, String> {
    let (tree, catalog, clock) =
        (Tree::of(profile), profile.catalog, Clock::of(profile.catalog.processes()));
    let short_names = templates::short_forms(catalog.rows().iter().map(|row| &*row.name));
    let listing = |(row, group): Subject| {
        let mut sums = FxHashMap::<String, (u64, Nanos, Nanos)>::default();
        let mut add = |name: String, count: u64, [time, gpu]: [Nanos; 2]| {
            let sum = sums.entry(name).or_default();
            *sum = (sum.0 + count, sum.1 + time, sum.2 + gpu);
        };
        let is_subject =
            |branch: &Branch| branch.row == row && (group.is_none() || branch.group == group);
        // The branch at each depth, and the callee that the nearest call of the subject led to.
        let mut chain = Vec::<(&Branch, Option<&Branch>)>::new();
        let mut in_self = FxHashMap::<&str, Nanos>::default();
        for branch in tree.branches() {
            chain.truncate(branch.depth);
            let (caller, inherited) = chain.last().copied().unzip();
            let (is_it, is_callee) = (is_subject(branch), caller.is_some_and(is_subject));
            let callee = if is_callee { Some(branch) } else { inherited.flatten() };
            chain.push((branch, callee));
            // Time inside a further call of the subject counts there alone, so that the lines sum to its total.
            match side {
                Side::Callers if is_it => add(
                    caller.map_or("(none)".to_owned(), |caller| caller.name(catalog)),
                    branch.count,
                    if callee.is_some() { [Nanos::ZERO; 2] } else { [branch.total, branch.gpu] },
                ),
                Side::Callers => {}
                Side::Callees => {
                    if is_it {
                        add("(self)".to_owned(), branch.count, [branch.own, Nanos::ZERO]);
                        for twig in tree.twigs(Some(branch)).iter().filter(|twig| twig.depth == 0) {
                            *in_self.entry(&twig.name).or_default() += twig.total;
                        }
                    }
                    if let Some(callee) = callee {
                        let count = if is_callee { branch.count } else { 0 };
                        let is_work = catalog[branch.row].is_on_device();
                        let times = if is_work {
                            [Nanos::ZERO, branch.gpu]
                        } else {
                            [branch.own, Nanos::ZERO]
                        };
                        add(
                            callee.name(catalog),
                            count,
                            if is_it { [Nanos::ZERO; 2] } else { times },
                        );
                    }
                }
            }
        }
        let mut sums = by_key(sums);
        sums.order_by_key(|(_, (_, time, gpu))| Reverse(*time.max(gpu)));
        let whole = sums.iter().map(|(_, (_, time, _))| time.0 as f64).sum::<f64>().max(1.0);
        let lines = sums.into_iter().map(|(name, (count, time, gpu))| {
            let is_only_on_gpu = time == Nanos::ZERO && gpu > Nanos::ZERO;
            [
                count.to_string(),
                if is_only_on_gpu { "-".to_owned() } else { clock.show(time) },
                if is_only_on_gpu {
                    "-".to_owned()
                } else {
                    format!("{:.1}%", 100.0 * time.0 as f64 / whole)
                },
                unless_zero(gpu, clock),
                short_names.get(&*name).unwrap_or(&name).clone(),
            ]
        });
        let in_self = sampled_lines(in_self, whole, clock, " (in self)");
        let title = format!(
            "<{} of {}/{}",
            if side == Side::Callers { "callers" } else { "callees" },
            printable(&catalog[row].domain),
            printable(&catalog.full_name(row, group))
        );
        table(&tree, ["count", "total", "share", "gpu", &title], lines.chain(in_self).collect())
    };
    let listings: Vec<_> = match subjects_named(catalog, &tree, wanted) {
        Ok(subjects) => subjects.into_iter().map(listing).collect(),
        Err(missing) => vec![sampled_neighbours(&tree, catalog, wanted, side).ok_or(missing)?],
    };
    Ok(with_notes(listings.join("\n"), &tree, &profile.health.recording_notes()))
}
