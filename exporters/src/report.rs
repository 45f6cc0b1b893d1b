//! What the SDK and the CLI both tell the user after an export.

use std::path::Path;

use crate::Exported;
use crate::output::Format;
use crate::quantity::Bytes;
use crate::write::shell_word;

/// Clauses that say what was written and how to open it; none if nothing was.
pub fn written(outputs: &[(Format, String)]) -> Vec<String> {
    let is_stream = |name: &str| matches!(name, "stdout" | "stderr");
    let describe = |(format, name): &(Format, String)| match (format, is_stream(name)) {
        (Format::Table(_), true) => format!("the table to {name}"),
        (Format::Chrome | Format::Perfetto, true) => format!("the trace to {name}"),
        (Format::Capture, true) => format!("the capture to {name}"),
        (Format::Graph(_), true) => format!("the graph to {name}"),
        (_, true) => format!("the report to {name}"),
        (_, false) => name.clone(),
    };
    let first =
        |wanted| outputs.iter().find(|(format, name)| *format == wanted && !is_stream(name));
    let names: Vec<_> = outputs.iter().map(describe).collect();
    let clauses = [
        (!names.is_empty()).then(|| format!("wrote {}", names.join(", "))),
        first(Format::Chrome)
            .or(first(Format::Perfetto))
            .map(|_| "open the trace at https://ui.perfetto.dev".to_owned()),
        first(Format::Capture).map(|(_, name)| {
            format!("read the capture with `tickscope table {}`", shell_word(Path::new(name)))
        }),
    ];
    clauses.into_iter().flatten().collect()
}

/// The command that makes a trace of about `max_json` bytes from the captures `sources`.
pub fn thinning_command(sources: &str, max_json: u64, exported: &Exported) -> String {
    format!(
        "`tickscope export {sources} --min-duration {} -o thin.json`",
        exported.min_duration_for(max_json)
    )
}

/// Says that `trace` stopped at the size limit, and what to do about it.
pub fn capped(trace: &str, sources: &str, max_json: u64, exported: &Exported) -> String {
    format!(
        "{trace} stops at TICKSCOPE_MAX_JSON ({}); tables are exact, and {} makes a thinner trace of the whole run",
        Bytes(max_json),
        thinning_command(sources, max_json, exported),
    )
}
