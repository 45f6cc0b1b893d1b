//! The findings, with which the report starts.

use std::fmt::Write;

use super::name::{name, sentence};
use crate::analysis::Summary;
use crate::analysis::why::{findings, note_if_unobserved, notes_on_sources};
use crate::model::Profile;
use crate::write::Clock;

/// A recording may have a note for each of very many libraries.
const MAX_NOTES: usize = 50;

pub(super) fn section(summary: &Summary, profile: Profile<'_>, clock: Clock) -> String {
    let findings = findings(summary, profile);
    let most = findings.first().map_or(1, |first| first.cost.0.max(1)) as f64;
    let mut list = String::new();
    for finding in &findings {
        let source = finding
            .source
            .as_ref()
            .map(|(file, line)| format!(" <code>{}:{line}</code>", sentence(file)));
        _ = writeln!(
            list,
            r#"<li><div class="stake" style="--w:{:.3}"><b>{}</b> <span>{}</span></div><div><p>{}</p><p class="advice">Try: {}{}</p></div>"#,
            finding.cost.0 as f64 / most,
            clock.show(finding.cost),
            name(&finding.kind.replace('_', " ")),
            sentence(&finding.text),
            sentence(&finding.advice),
            source.unwrap_or_default(),
        );
    }
    let mut out = match findings.is_empty() {
        true => "<p>No findings: nothing stands out.</p>".to_owned(),
        false => format!(r#"<ol class="findings">{list}</ol>"#),
    };
    let notes = note_if_unobserved(summary).into_iter().chain(notes_on_sources(summary));
    for note in notes.take(MAX_NOTES) {
        _ = write!(out, r#"<p class="hint source">Note: {}</p>"#, sentence(&note));
    }
    out
}
