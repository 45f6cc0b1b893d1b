//! What the SDK and the CLI both tell the user after an export.

use std::path::Path;

use super::{Class, Format};
use crate::text::escape::shell_word;
use crate::text::quantity::Bytes;

/// Clauses that say what was written and how to open it; none if nothing was.
pub fn written(outputs: &[(Format, String)]) -> Vec<String> {
    let is_stream = |name: &str| matches!(name, "stdout" | "stderr");
    let describe = |(format, name): &(Format, String)| match (format.class, is_stream(name)) {
        (Class::Table(_), true) => format!("the table to {name}"),
        (Class::Trace, true) => format!("the trace to {name}"),
        (Class::Calls, true) => format!("the calls to {name}"),
        (Class::Capture, true) => format!("the capture to {name}"),
        (Class::Graph, true) => format!("the graph to {name}"),
        (_, true) if format.is_why() => format!("the findings to {name}"),
        (_, true) => format!("the report to {name}"),
        (_, false) => name.clone(),
    };
    let first =
        |wanted| outputs.iter().find(|(format, name)| format.class == wanted && !is_stream(name));
    let names: Vec<_> = outputs.iter().map(describe).collect();
    let clauses = [
        (!names.is_empty()).then(|| format!("wrote {}", names.join(", "))),
        first(Class::Report).map(|_| "open the report in a browser".to_owned()),
        first(Class::Trace).map(|_| "open the trace at https://ui.perfetto.dev".to_owned()),
        outputs.iter().find(|(format, name)| format.name == "pprof" && !is_stream(name)).map(
            |(_, name)| {
                format!("open the profile with `go tool pprof {}`", shell_word(Path::new(name)))
            },
        ),
        first(Class::Capture).map(|(_, name)| {
            format!("read the capture with `tickscope table {}`", shell_word(Path::new(name)))
        }),
    ];
    clauses.into_iter().flatten().collect()
}

/// The command that makes a trace without slices under `min_duration`, from the captures `sources`.
pub fn thinning_command(sources: &str, min_duration: &str) -> String {
    format!("`tickscope export {sources} --min-duration {min_duration} -o thin.json`")
}

/// Says that `trace` stopped at the size limit, and what to do about it.
pub fn capped(trace: &str, sources: &str, max_json: u64, min_duration: &str) -> String {
    format!(
        "{trace} stops at TICKSCOPE_MAX_JSON ({}); tables are exact, and {} makes a thinner trace of the whole run",
        Bytes(max_json),
        thinning_command(sources, min_duration),
    )
}
