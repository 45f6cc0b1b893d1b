//! `table-json`.

use tickscope_core::Nanos;
use tickscope_core::capture::observation::{Blocker, Reason, Source};
use tickscope_core::value::{Number, Stored};

use super::columns::COLUMNS;
use crate::analysis::{Function, RowCauses, RowSummary, SlowCall, Split, Summary};
use crate::model::{NamedFields, ProcessIndex};
use crate::text::reason::{InWords, key};
use crate::write::json::Json;

fn fields(key: &str, fields: &NamedFields, out: &mut Vec<u8>) {
    out.key(key).raw("{");
    fields.iter().for_each(|(name, value)| _ = out.key(name).value(value));
    out.raw("}");
}

fn process(index: ProcessIndex, summary: &Summary, out: &mut Vec<u8>) {
    let process = &summary.processes[index.position()];
    out.key("pid").integer(process.pid.into());
    process.rank.iter().for_each(|rank| _ = out.key("rank").integer((*rank).into()));
}

pub(in crate::write) fn source(source: Option<(&str, u32)>, out: &mut Vec<u8>) {
    source.inspect(|(file, line)| {
        _ = out.key("file").string(file).key("line").integer((*line).into())
    });
}

pub(in crate::write) fn split(split: Option<Split>, out: &mut Vec<u8>) {
    if let Some(Split { cpu, blocked, preempted }) = split {
        out.key("cpu_ns")
            .integer(cpu.0)
            .key("blocked_ns")
            .integer(blocked.0)
            .key("preempted_ns")
            .integer(preempted.0);
    }
}

fn reason(reason: Reason, time: Nanos, out: &mut Vec<u8>) {
    out.key("reason").string(key(reason.blocker)).key("text").string(&InWords(reason).to_string());
    if reason.blocker == Blocker::Lock && reason.detail != 0 {
        out.key("address").string(&format!("{:#x}", reason.detail));
    }
    out.key("blocked_ns").integer(time.0);
}

pub(in crate::write) fn functions(key: &str, functions: &[Function], out: &mut Vec<u8>) {
    if functions.is_empty() {
        return;
    }
    out.lines(key, functions, |out, function| {
        out.raw("{").key("name").string(&function.name);
        function.inlined_into.iter().for_each(|host| _ = out.key("inlined_into").string(host));
        source(function.source.as_ref().map(|(file, line)| (&**file, *line)), out);
        out.key("cpu_ns")
            .integer(function.time.0)
            .key("samples")
            .integer(function.samples)
            .raw("}");
    });
}

pub(in crate::write) fn slow_call(
    call: &SlowCall,
    row: &RowSummary,
    summary: &Summary,
    out: &mut Vec<u8>,
) {
    out.key("start_ns").integer(call.start.0);
    fields("fields", &call.fields, out.key("duration_ns").integer(call.duration.0));
    if summary.processes.len() > 1 {
        process(call.process, summary, out);
    }
    split(row.split_of(call), out);
    if let Some(causes) = call.causes.as_ref().filter(|causes| !causes.reasons.is_empty()) {
        out.lines("blocked_in", &causes.reasons, |out, (why, time)| {
            reason(*why, *time, out.raw("{"));
            out.raw("}");
        });
    }
}

/// Where waits and samples came from, if any process had them.
pub(in crate::write) fn sources(summary: &Summary, out: &mut Vec<u8>) {
    let all = || summary.processes.iter().map(|process| process.observed.sources);
    let weakest = [all().map(|it| it.waits).max(), all().map(|it| it.samples).max()];
    for (key, source) in ["waits_source", "samples_source"].into_iter().zip(weakest) {
        match source.unwrap_or_default() {
            Source::None => {}
            Source::Perf => _ = out.key(key).string("perf"),
            Source::Clocks => _ = out.key(key).string("fallback"),
        }
    }
}

fn causes(causes: &RowCauses, out: &mut Vec<u8>) {
    for (key, parts) in [("self_split", causes.own), ("max_poll_split", causes.max_poll)] {
        if parts.is_some() {
            split(parts, out.key(key).raw("{"));
            out.raw("}");
        }
    }
    if !causes.blocked_in.is_empty() {
        out.lines("blocked_in", &causes.blocked_in, |out, blocked| {
            reason(blocked.reason, blocked.time, out.raw("{"));
            blocked.name.iter().for_each(|name| _ = out.key("name").string(name));
            out.key("inferred_ns").integer(blocked.inferred.0).raw("}");
        });
    }
    functions("functions", &causes.functions, out);
}

/// The members that a row and a group both have.
fn figures(row: &RowSummary, summary: &Summary, out: &mut Vec<u8>) {
    for column in COLUMNS {
        match column.figure(row) {
            Some(figure) => _ = out.key(column.key).number(figure.number()),
            // Every async row has these keys, also where no delay is known.
            None if row.polling.is_some() && column.is_wake_delay() => {
                _ = out.key(column.key).raw("null")
            }
            None => {}
        }
    }
    row.percentile_error
        .inspect(|error| _ = out.key("percentile_error").number(Number::Float((*error).into())));
    if let Some(frames) = &row.frames {
        if !super::notes::is_in_cycles(summary) {
            out.key("frames_per_second").number(Number::Float(frames.per_second));
        }
        out.lines("slowest_frames", &frames.slowest, |out, (number, duration)| {
            out.raw("{")
                .key("frame")
                .integer(*number)
                .key("duration_ns")
                .integer(duration.0)
                .raw("}");
        });
    }
    if let Some(spread) = &row.spread {
        out.lines("by_process", &spread.totals, |out, (index, total)| {
            process(*index, summary, out.raw("{"));
            out.key("total_ns").integer(total.0).raw("}");
        });
    }
    if !row.oldest_open_fields.is_empty() {
        fields("oldest_open_fields", &row.oldest_open_fields, out);
    }
    row.causes.iter().for_each(|own| causes(own, out));
    super::firmware::row_json(row, out);
    out.key("too_short").value(Stored::Bool(row.too_short));
    if row.is_throttled {
        out.key("throttled").value(Stored::Bool(true));
    }
    if row.has_high_overhead {
        out.key("high_overhead").value(Stored::Bool(true));
    }
    if !row.slowest.is_empty() {
        out.key("slowest").raw("[");
        for call in row.slowest.iter() {
            slow_call(call, row, summary, out.next_item().raw("{"));
            out.raw("}");
        }
        out.raw("]");
    }
}

pub(crate) fn render(summary: &Summary) -> Vec<u8> {
    let mut bytes = b"{".to_vec();
    let out = &mut bytes;
    let is_in_cycles = super::notes::is_in_cycles(summary);
    out.key("duration_ns").integer(summary.duration().0);
    // The keys are fixed, so this says what those that end in `_ns` hold.
    out.key("time_unit").string(if is_in_cycles { "cycles" } else { "ns" });
    out.lines("processes", &summary.processes, |out, process| {
        out.raw("{").key("program").string(&process.program).key("pid").integer(process.pid.into());
        out.key("host").string(&process.host);
        process.rank.iter().for_each(|rank| _ = out.key("rank").integer((*rank).into()));
        out.key("start_ns").integer(process.start.0).key("end_ns").integer(process.end.0).raw("}");
    });
    out.lines("rows", &summary.rows, |out, row| {
        out.raw("{").key("domain").string(&row.domain).key("name").string(&row.name);
        out.key("kind").string(row.kind.name());
        figures(row, summary, out);
        if !row.groups.is_empty() {
            out.lines("groups", &row.groups, |out, group| {
                fields("fields", &group.fields, out.raw("{"));
                out.key("label").string(&group.figures.name);
                if group.is_other {
                    out.key("other").value(Stored::Bool(true));
                }
                figures(&group.figures, summary, out);
                out.raw("}");
            });
        }
        out.raw("}");
    });
    super::firmware::load_json(summary, out);
    sources(summary, out);
    functions("outside_scopes", &summary.causes.outside_scopes, out);
    if summary.health.throttled > 0 {
        functions("hottest_functions", &summary.causes.hottest(), out);
    }
    out.lines("counters", &summary.counters, |out, counter| {
        out.raw("{").key("domain").string(&counter.domain).key("name").string(&counter.name);
        counter.unit.iter().for_each(|unit| _ = out.key("unit").string(unit));
        out.key("mean").number(Number::Float(counter.mean));
        out.key("samples").integer(counter.samples).key("min").number(counter.min);
        out.key("max").number(counter.max).key("last").number(counter.last).raw("}");
    });
    out.raw(",\n\"health\":{");
    summary.health.figures().into_iter().for_each(|(key, figure)| _ = out.key(key).integer(figure));
    out.lines("notes", &super::notes::notes(summary), |out, note| _ = out.string(note));
    out.raw("}}\n");
    bytes
}
