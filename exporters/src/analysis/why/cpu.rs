//! Findings about time on the CPU: `overhead`, `allocation` and `hot_function`.

use tickscope_core::capture::observation::Source;
use tickscope_core::{Kind, Nanos};

use super::case::{Case, Facts, percent, short, sum};
use super::waits::ranked;
use crate::analysis::causes::{functions_of, own_function};
use crate::model::{Frame, INLINED_CODE, NamedSample, RowIndex};
use crate::text::quantity::Bytes;

/// Every program spends its time somewhere. A function is a finding from this part of all the work, in percent.
const HOT_PERCENT: u64 = 20;
/// Fewer samples than this are too much chance.
const MIN_SAMPLES: usize = 10;
/// The part of a row's CPU time, in percent, from which the allocator or the profiler is what makes it slow.
const LARGE_PERCENT: u64 = 30;
/// About the least that an allocation and its release take with the system's allocator.
const ALLOCATION: Nanos = Nanos(15);
const ALLOCATORS: [&str; 12] = [
    "malloc",
    "calloc",
    "realloc",
    "free",
    "cfree",
    "posix_memalign",
    "__libc_malloc",
    "__libc_free",
    "_int_",
    "mi_",
    "_rjem_",
    "__rustc::__r",
];

/// Whether the sample found its thread recording. Our futures are left out, since they call the program's code.
fn is_recording(named: &&NamedSample) -> bool {
    let modules = ["tickscope_layers::record::", "tickscope_layers::instrument::scope::"];
    named.frames.iter().any(|frame| modules.iter().any(|module| frame.name.contains(module)))
}

pub(super) fn overhead(case: &mut Case<'_>) {
    // The estimate is a lower bound, and far too low where the fallback takes scopes off their fast path.
    let cost = |facts: &Facts<'_>| {
        facts
            .figures
            .overhead
            .unwrap_or_default()
            .max(weight(facts.samples.iter().filter(is_recording)))
    };
    let costs: Vec<_> = case.rows.iter().map(|(row, facts)| (*row, cost(facts))).collect();
    let cost = sum(costs.iter().map(|(_, cost)| *cost));
    let busiest = case.rows.iter().max_by_key(|(_, facts)| facts.figures.count);
    let Some((row, facts)) =
        busiest.filter(|_| case.matters(cost) && percent(cost, case.work) >= HOT_PERCENT)
    else {
        return;
    };
    let (row, figures) = (*row, facts.figures);
    let text = format!(
        "Recording itself took at least {}, {}% of all the work. {} has the most calls: {}, of {} each.",
        case.time(cost),
        percent(cost, case.work),
        case.name(row),
        figures.count,
        case.time(figures.mean),
    );
    let advice = "Take the attribute off functions that are this short, or leave them out with TICKSCOPE_FILTER; samples still show their time.";
    case.report("overhead", Some(row), cost, [&text, advice]);
    let is_large = |(row, cost): &&(RowIndex, Nanos)| {
        case.facts(*row).is_some_and(|facts| percent(*cost, facts.own) >= LARGE_PERCENT)
    };
    let distorted: Vec<_> = costs.iter().filter(is_large).map(|(row, _)| *row).collect();
    case.explained.extend(distorted);
}

fn is_allocator(frame: &Frame) -> bool {
    let name = &*frame.name;
    ALLOCATORS
        .iter()
        .any(|known| name == *known || known.ends_with(['_', 'r']) && name.starts_with(known))
        || name.contains("GlobalAlloc>::")
}

fn weight<'a>(samples: impl IntoIterator<Item = &'a NamedSample>) -> Nanos {
    sum(samples.into_iter().map(|named| named.sample.weight))
}

/// The function of another crate that a sample's scope called, apart from the standard library's.
fn dependency_called(named: &NamedSample) -> Option<&Frame> {
    let below = named.below_scope();
    let scope = named.frames[..named.frames.len() - below.len()].last()?;
    let own_crate = scope.name.split_inclusive("::").next()?.trim_start_matches('<');
    let foreign = below.rsplit(|frame| frame.name.contains(own_crate)).next()?;
    foreign.iter().find(|frame| !frame.is_library).filter(|frame| !frame.name.contains("tickscope"))
}

/// A dependency's function that several rows call. Its time is spread over those, and over all that it calls.
pub(super) fn shared_callees(case: &mut Case<'_>) {
    let rows = case.rows.iter().filter(|(row, _)| !case.explained.contains(row));
    let samples = rows.flat_map(|(_, facts)| facts.samples);
    let calls = Vec::from_iter(
        samples.filter_map(|named| Some((&dependency_called(named)?.name, &named.sample))),
    );
    for (name, cost) in ranked(calls.iter().map(|(name, sample)| (*name, sample.weight))) {
        if !case.matters(cost) || percent(cost, case.work) < HOT_PERCENT {
            break;
        }
        let own = || calls.iter().filter(|(called, _)| *called == name).map(|(_, sample)| sample);
        let rows = ranked(own().filter_map(|sample| Some((sample.row?, sample.weight))));
        if rows.len() < 2 || own().count() < MIN_SAMPLES {
            continue;
        }
        let text = format!(
            "{}, with all that it calls, ran for {}, {}% of all the work ({} samples). {} rows call it, most of all {}.",
            short(name),
            case.time(cost),
            percent(cost, case.work),
            own().count(),
            rows.len(),
            case.name(rows[0].0),
        );
        let advice =
            "Call it less. If it makes the same thing each time, make that once and keep it.";
        case.report("hot_function", Some(rows[0].0), cost, [&text, advice]).function =
            Some(name.to_string());
        let is_large = |(row, time): &(RowIndex, Nanos)| {
            case.facts(*row).is_some_and(|facts| percent(*time, facts.sampled) >= LARGE_PERCENT)
        };
        let explained = Vec::from_iter(rows.into_iter().filter(is_large).map(|(row, _)| row));
        case.explained.extend(explained);
    }
}

pub(super) fn allocation(case: &mut Case<'_>) {
    for place in 0..case.rows.len() {
        let (row, facts) = &case.rows[place];
        let (row, cpu, heap) = (*row, case.cpu(facts), facts.figures.heap);
        let allocating: Vec<_> =
            facts.samples.iter().filter(|named| named.frames.iter().any(is_allocator)).collect();
        let counted = format!("{} allocations of {} in all", heap.allocations, Bytes(heap.bytes));
        let outside_allocator =
            |frames: &[Frame]| own_function(&frames[..frames.iter().position(is_allocator)?]);
        let function =
            functions_of(allocating.iter().copied(), outside_allocator).into_iter().next();
        let (cost, text) = if facts.samples.len() >= MIN_SAMPLES {
            let cost = weight(allocating);
            let from = function
                .as_ref()
                .map(|it| format!(", most of all for {}", short(&it.name)))
                .unwrap_or_default();
            let counted =
                if heap.allocations > 0 { format!(" It made {counted}.") } else { String::new() };
            (
                cost,
                format!(
                    "spent {} in the allocator, {}% of its CPU time{from}.{counted}",
                    case.time(cost),
                    percent(cost, cpu.max(facts.sampled))
                ),
            )
        } else {
            let cost = Nanos(heap.allocations.saturating_mul(ALLOCATION.0)).min(cpu);
            (
                cost,
                format!(
                    "made {counted}. At {} each, that would be {} of its {}.",
                    case.time(ALLOCATION),
                    case.time(cost),
                    case.time(cpu)
                ),
            )
        };
        if case.matters(cost) && percent(cost, cpu) >= LARGE_PERCENT && case.explained.insert(row) {
            let advice =
                "Reuse buffers, reserve their capacity once, and borrow in place of cloning.";
            let text = format!("{} {text}", case.name(row));
            case.report("allocation", Some(row), cost, [&text, advice]).blame(function.as_ref());
        }
    }
}

/// Reports the functions that are hot by their samples, and gives the rows that they ran in.
fn sampled_functions(case: &mut Case<'_>) -> Vec<Option<RowIndex>> {
    let rows = case.rows.iter().filter(|(row, _)| !case.explained.contains(row));
    let samples = rows.flat_map(|(_, facts)| facts.samples).chain(case.outside.0);
    let samples = Vec::from_iter(samples.filter(|named| !is_recording(named)));
    let mut covered = Vec::new();
    let name_of =
        |named: &NamedSample| Some(named.frames[own_function(&named.frames)?].name.clone());
    for (name, cost) in
        ranked(samples.iter().filter_map(|named| Some((name_of(named)?, named.sample.weight))))
    {
        if !case.matters(cost) || percent(cost, case.work) < HOT_PERCENT {
            break;
        }
        let own: Vec<_> = samples
            .iter()
            .copied()
            .filter(|named| name_of(named).as_ref() == Some(&name))
            .collect();
        if own.len() < MIN_SAMPLES || name.starts_with('(') {
            continue;
        }
        let rows = ranked(own.iter().map(|named| (named.sample.row, named.sample.weight)));
        let function = functions_of(own.iter().copied(), own_function).swap_remove(0);
        let leaf =
            functions_of(own.iter().copied(), |frames| frames.len().checked_sub(1)).swap_remove(0);
        let place = match rows[0].0 {
            None => " outside any scope".to_owned(),
            Some(row)
                if name.trim_end_matches("::{{closure}}").ends_with(&*case.catalog[row].name) =>
            {
                String::new()
            }
            Some(row) => format!(" in {}", case.name(row)),
        };
        let mut text = format!(
            "{}{} ran for {}{place}, {}% of all the work ({} samples).",
            short(&name),
            function
                .inlined_into
                .as_ref()
                .map(|host| format!(", inlined into {},", short(host)))
                .unwrap_or_default(),
            case.time(cost),
            percent(cost, case.work),
            own.len(),
        );
        if leaf.name != name && percent(leaf.time, cost) >= LARGE_PERCENT {
            text += &format!(" {}% of that is in {}.", percent(leaf.time, cost), short(&leaf.name));
        }
        let advice = "Make this function cheaper, or call it less; `tickscope table --tree` shows what leads to it.";
        case.report("hot_function", rows[0].0, cost, [&text, advice]).blame(Some(&function));
        covered.extend(
            rows.into_iter()
                .filter(|(_, time)| percent(*time, cost) >= LARGE_PERCENT)
                .map(|(row, _)| row),
        );
    }
    covered
}

pub(super) fn hot_functions(case: &mut Case<'_>) {
    let covered = sampled_functions(case);
    let sources = || case.summary.processes.iter().map(|process| process.observed.sources.samples);
    let (skips_kernel, has_samples) =
        (sources().all(|it| it == Source::Perf), sources().any(|it| it != Source::None));
    for place in 0..case.rows.len() {
        let (row, facts) = &case.rows[place];
        let (row, cpu) = (*row, case.cpu(facts));
        let is_kernel = skips_kernel
            && case.has_waits
            && case.summary.health.lost_samples == 0
            && percent(facts.sampled, cpu) < 50;
        let cost = if is_kernel { cpu.minus(facts.sampled) } else { cpu };
        // Samples have shown that no one function stands out there.
        let is_spread = facts.samples.len() >= MIN_SAMPLES
            && case.hottest(&[row].into_iter().collect()).is_some();
        let is_known = !is_kernel && (covered.contains(&Some(row)) || is_spread)
            || case.explained.contains(&row);
        if !case.matters(cost)
            || percent(cost, case.work) < HOT_PERCENT
            || is_known
            || case.may_be_idle(row)
        {
            continue;
        }
        let (name, time, share) = (case.name(row), case.time(cost), percent(cost, case.work));
        let is_ours = case
            .summary
            .processes
            .iter()
            .all(|process| process.timebase == tickscope_core::capture::Timebase::Measured);
        let (text, advice) = if is_kernel {
            (
                format!(
                    "{name} ran for {time} where samples did not find it, {share}% of all the work: most likely in the kernel, in system calls or page faults."
                ),
                "Make fewer system calls, as with BufReader and BufWriter, and reuse large buffers.",
            )
        } else if case.has_waits || has_samples {
            (
                format!("{name} ran for {time} outside its children, {share}% of all the work."),
                if facts.samples.iter().any(|named| {
                    named.frames.last().is_some_and(|frame| &*frame.name == INLINED_CODE)
                }) {
                    "Make it cheaper, or call it less. Its code is inlined; with debug = \"line-tables-only\", samples name the function and the line."
                } else if !facts.samples.is_empty() {
                    "Make it cheaper, or call it less. A longer run, with symbols, would name the function."
                } else if has_samples {
                    "Its samples name the function, given the symbols."
                } else {
                    "Record with TICKSCOPE_CAUSES=on to see which function."
                },
            )
        } else if is_ours && facts.figures.kind != Kind::Gpu {
            (
                format!(
                    "{name} took {time} outside its children, {share}% of all the work. The recording does not say whether it ran or waited."
                ),
                "Record with TICKSCOPE_CAUSES=on to see which, and in what function.",
            )
        } else {
            (
                format!("{name} took {time} outside its children, {share}% of all the work."),
                "Make it cheaper, or call it less.",
            )
        };
        case.report("hot_function", Some(row), cost, [&text, advice]);
    }
    let (named, cost) = case.outside;
    if named.is_empty() && case.matters(cost) && percent(cost, case.work) >= HOT_PERCENT {
        let text = format!(
            "Code outside any scope ran for {}, {}% of all the work.",
            case.time(cost),
            percent(cost, case.work)
        );
        case.report(
            "hot_function",
            None,
            cost,
            [&text, "Its samples name the function, given the symbols."],
        );
    }
}
