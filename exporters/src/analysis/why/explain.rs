//! One row's slowest calls, against its typical one.

use rustc_hash::FxHashSet;
use tickscope_core::Nanos;
use tickscope_core::filter::Filter;

use super::case::{Case, percent, short, sum};
use super::fields::slow_field;
use crate::analysis::causes::{functions_of, own_function};
use crate::analysis::{Function, RowSummary, SlowCall, Split, Summary};
use crate::model::{CallCauses, Profile, RowIndex};
use crate::text::quantity::Time;
use crate::text::reason::InWords;

/// One of the slowest calls of a row.
#[derive(Clone, Debug)]
pub struct ExplainedCall<'a> {
    /// The call.
    pub call: &'a SlowCall,
    /// The parts of its time, or of its polls.
    pub split: Option<Split>,
    /// Where it ran, its children included.
    pub functions: Vec<Function>,
    /// What it did that a typical call does not; or nothing, if that is not known.
    pub verdict: String,
}

/// Why a row's slowest calls were slow.
#[derive(Clone, Debug)]
pub struct Explanation<'a> {
    /// Its figures.
    pub row: &'a RowSummary,
    /// Its file and line.
    pub source: Option<(&'a str, u32)>,
    /// The mean parts of its other calls.
    pub typical: Option<Split>,
    /// Slowest first.
    pub calls: Vec<ExplainedCall<'a>>,
    /// The value of a field that those share, in words.
    pub shared_field: Option<String>,
}

/// As `2.00ms on the CPU, 48.0ms blocked (most of all in a lock)`, without the parts that are tiny.
pub fn in_parts(split: Split, causes: Option<&CallCauses>) -> String {
    let reason = causes.and_then(|causes| causes.reasons.first()).map(|(reason, time)| {
        format!(
            " {}in {}",
            if percent(*time, split.blocked) < 95 { "most of all " } else { "" },
            InWords(*reason)
        )
    });
    let parts = [
        (split.cpu, "on the CPU".to_owned()),
        (split.blocked, format!("blocked{}", reason.unwrap_or_default())),
        (split.preempted, "preempted".to_owned()),
    ];
    let shown =
        parts.iter().filter(|(time, _)| *time > Nanos::ZERO && time.0 >= split.whole().0 / 200);
    shown.map(|(time, words)| format!("{} {words}", Time(*time))).collect::<Vec<_>>().join(", ")
}

/// The same for one of the slowest calls of `row`, after its time between polls. Empty if neither is known.
pub fn call_in_parts(row: &RowSummary, call: &SlowCall) -> String {
    let idle = (call.idle > Nanos::ZERO).then(|| format!("{} between polls", Time(call.idle)));
    let busy = row.split_of(call).map(|split| in_parts(split, call.causes.as_deref()));
    Vec::from_iter(idle.into_iter().chain(busy).filter(|words| !words.is_empty())).join(", ")
}

fn typical(row: &RowSummary) -> Option<Split> {
    let slow: Vec<_> = row.slowest.iter().filter_map(|call| row.split_of(call)).collect();
    // With few calls, the slowest are all that there are.
    let slow = if row.count > 2 * slow.len() as u64 {
        &slow[..]
    } else {
        &slow[..usize::from(row.count > 1).min(slow.len())]
    };
    let (all, count) = (row.split()?, (row.count - slow.len() as u64).max(1));
    let mean =
        |part: fn(&Split) -> Nanos| Nanos(part(&all).minus(sum(slow.iter().map(part))).0 / count);
    Some(Split {
        cpu: mean(|it| it.cpu),
        blocked: mean(|it| it.blocked),
        preempted: mean(|it| it.preempted),
    })
}

fn explain_call<'a>(
    case: &Case<'_>,
    rows: &FxHashSet<RowIndex>,
    row: &RowSummary,
    call: &'a SlowCall,
) -> ExplainedCall<'a> {
    let times = call.causes.as_ref().map_or(&[][..], |causes| &causes.samples);
    let samples = rows.iter().filter_map(|row| case.facts(*row)).flat_map(|facts| facts.samples);
    let samples = samples
        .filter(|named| named.sample.process == call.process && times.contains(&named.sample.time));
    let (split, mut functions) = (row.split_of(call), functions_of(samples, own_function));
    // A long call keeps only some of its samples.
    if let Some(cpu) = split.map(|split| split.cpu) {
        let count: u64 = functions.iter().map(|function| function.samples).sum();
        functions
            .iter_mut()
            .for_each(|function| function.time = Nanos(cpu.0 / count * function.samples));
    }

    let busy = row
        .polling
        .as_ref()
        .map_or(row.p50, |polling| Nanos(polling.busy.0 / row.count.max(1)).min(row.p50));
    let mut excess =
        vec![(call.idle.minus(row.p50.minus(busy)), "waiting between polls".to_owned())];
    if let Some((own, usual)) = split.zip(typical(row)) {
        let reason = call.causes.as_ref().and_then(|causes| causes.reasons.first());
        let function = functions.first().map(|it| format!(", most of all in {}", short(&it.name)));
        excess.extend([
            (own.cpu.minus(usual.cpu), format!("on the CPU{}", function.unwrap_or_default())),
            (
                own.blocked.minus(usual.blocked),
                format!("blocked in {}", InWords(reason.map(|it| it.0).unwrap_or_default())),
            ),
            (own.preempted.minus(usual.preempted), "preempted".to_owned()),
        ]);
    } else if row.polling.is_some() {
        excess.push((call.duration.minus(call.idle).minus(busy), "in polls".to_owned()));
    }
    let most = excess.into_iter().max().filter(|(time, _)| time.0 > call.duration.0 / 10);
    let verdict =
        most.map(|(time, words)| format!("{} more {words}", case.time(time))).unwrap_or_default();
    ExplainedCall { call, split, functions, verdict }
}

/// Explains each row that is called `wanted`: as `name` or `domain/name`, or else by the end of its name.
pub fn explain<'a>(
    summary: &'a Summary,
    profile: Profile<'a>,
    wanted: &str,
) -> Result<Vec<Explanation<'a>>, String> {
    let case = Case::new(summary, profile);
    let matching = |is_it: &dyn Fn(&RowSummary) -> bool| {
        case.rows.iter().filter(|(_, facts)| is_it(facts.figures)).collect::<Vec<_>>()
    };
    let mut found =
        matching(&|row| *row.name == *wanted || format!("{}/{}", row.domain, row.name) == wanted);
    if found.is_empty() {
        let (ending, glob) = (format!("::{wanted}"), wanted.replace('…', "*"));
        found = matching(&|row| {
            row.name.ends_with(&ending) || glob != wanted && Filter::matches(&glob, &row.name)
        });
    }
    if found.is_empty() {
        let names = summary.rows.iter().map(|row| row.name.to_string());
        return Err(crate::text::missing::no_such_row(wanted, names));
    }
    let explain_row = |&(index, ref facts): &(RowIndex, super::case::Facts<'a>)| {
        let (row, rows) = (facts.figures, case.with_callees(index));
        Explanation {
            row,
            source: profile.catalog.source(&profile.catalog[index]),
            typical: typical(row),
            calls: row.slowest.iter().map(|call| explain_call(&case, &rows, row, call)).collect(),
            shared_field: slow_field(&case, index).map(|found| found.text),
        }
    };
    Ok(found.into_iter().map(explain_row).collect())
}
