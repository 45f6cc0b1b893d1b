//! `table-json`.

use tickscope_core::value::{Number, Stored};

use super::columns::COLUMNS;
use crate::analysis::Summary;
use crate::write::json::Json;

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
        for column in COLUMNS {
            (column.of)(row).inspect(|figure| _ = out.key(column.key).number(figure.number()));
        }
        row.percentile_error.inspect(|error| {
            _ = out.key("percentile_error").number(Number::Float((*error).into()))
        });
        if let Some(frames) = &row.frames {
            if !is_in_cycles {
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
                let process = &summary.processes[index.position()];
                out.raw("{").key("pid").integer(process.pid.into());
                process.rank.iter().for_each(|rank| _ = out.key("rank").integer((*rank).into()));
                out.key("total_ns").integer(total.0).raw("}");
            });
        }
        out.key("too_short").value(Stored::Bool(row.too_short)).raw("}");
    });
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
