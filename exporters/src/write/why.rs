//! Findings and explanations, as text, Markdown or JSON.

use tickscope_core::Nanos;

use super::json::Json;
use super::table::{self, markdown_text};
use super::wrap;
use crate::analysis::Summary;
use crate::analysis::why::{Explanation, Finding, in_parts};
use crate::model::Catalog;
use crate::text::escape::printable;
use crate::text::quantity::Count;
use crate::write::Clock;

/// Sentences are hard to read on longer lines.
const MAX_WIDTH: usize = 110;

/// How to write a report.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// For a terminal of this width, if that is known.
    Text(Option<usize>),
    /// The same below a table, which has the heading and the notes already.
    BelowTable(Option<usize>),
    /// For a pull request or an issue.
    Markdown,
    /// For programs.
    Json,
}

/// What `tickscope why` tells.
#[derive(Clone, Copy, Debug)]
pub struct Report<'a> {
    /// The figures.
    pub summary: &'a Summary,
    /// The names.
    pub catalog: &'a Catalog,
    /// The costliest first.
    pub findings: &'a [Finding],
    /// The rows that were asked about.
    pub rows: &'a [Explanation<'a>],
}

/// A heading, and the lines under it.
type Item = (String, Vec<String>);

fn place(source: Option<(&str, u32)>) -> String {
    source.map(|(file, line)| format!(", at {file}:{line}")).unwrap_or_default()
}

impl Report<'_> {
    fn time(&self, time: Nanos) -> String {
        Clock::of(&self.summary.processes).show(time)
    }

    fn of_finding(&self, (finding, rank): (&Finding, usize)) -> Item {
        let source = place(finding.source.as_ref().map(|(file, line)| (&**file, *line)));
        let heading = format!("{rank}. {}: {}{source}", finding.kind, self.time(finding.cost));
        (heading, vec![finding.text.clone(), format!("Try: {}", finding.advice)])
    }

    fn of_row(
        &self,
        Explanation { row, source, typical, calls, shared_field }: &Explanation<'_>,
    ) -> Vec<Item> {
        let heading = format!(
            "{}/{}: {}{}",
            row.domain,
            row.name,
            Count(row.count, "call", "calls"),
            place(*source)
        );
        let within = if row.polling.is_some() { " in polls" } else { "" };
        let usual = typical.map(|split| {
            format!(
                " The mean time{within} of the calls that are not listed: {}.",
                in_parts(split, None)
            )
        });
        let usual = (row.count > 0).then(|| {
            format!("A typical call took {}.{}", self.time(row.p50), usual.unwrap_or_default())
        });
        let open = row.oldest_open.map(|age| {
            format!(
                "{} open, the oldest for {}.",
                Count(row.unfinished, "call is", "calls are"),
                self.time(age)
            )
        });
        let mut items =
            vec![(heading, usual.into_iter().chain(open).chain(shared_field.clone()).collect())];
        for slow in calls {
            let (call, ratio) = (slow.call, slow.call.duration.0 as f64 / row.p50.0.max(1) as f64);
            let fields = if call.fields.is_empty() {
                String::new()
            } else {
                format!(" ({})", call.fields.abridged(300))
            };
            let heading = format!(
                "{} at {}, {ratio:.1} times the typical call{fields}",
                self.time(call.duration),
                self.time(call.start)
            );
            let verdict = (!slow.verdict.is_empty()).then(|| format!("It spent {}.", slow.verdict));
            items.push((
                heading,
                verdict
                    .into_iter()
                    .chain(slow.split.map(|split| {
                        format!("Its time{within}: {}.", in_parts(split, call.causes.as_deref()))
                    }))
                    .collect(),
            ));
        }
        items
    }

    fn items(&self) -> Vec<Item> {
        let snapshot = self.catalog.snapshot.iter().map(|(_, reason)| {
            ("This snapshot was taken because:".to_owned(), vec![reason.clone()])
        });
        let is_asked =
            self.catalog.snapshot.as_ref().is_some_and(|(_, reason)| reason == "snapshot");
        let rows = self.rows.iter().flat_map(|row| self.of_row(row));
        let findings = self.findings.iter().zip(1..).map(|finding| self.of_finding(finding));
        let none = (self.findings.is_empty() && self.rows.is_empty())
            .then(|| ("No findings: nothing stands out.".to_owned(), Vec::new()));
        snapshot.filter(|_| !is_asked).chain(rows).chain(findings).chain(none).collect()
    }

    fn notes(&self) -> Vec<String> {
        let unobserved = crate::analysis::why::note_if_unobserved(self.summary);
        let sources = crate::analysis::why::notes_on_sources(self.summary);
        unobserved.into_iter().chain(sources).chain(self.summary.notes_with_gpus()).collect()
    }

    /// Its bytes.
    pub fn render(&self, style: Style) -> Vec<u8> {
        match style {
            Style::Text(width) | Style::BelowTable(width) => {
                let width = width.map_or(usize::MAX, |width| width.min(MAX_WIDTH));
                self.text(width, matches!(style, Style::Text(_))).into()
            }
            Style::Markdown => self.markdown().into(),
            Style::Json => self.json(),
        }
    }

    fn text(&self, width: usize, stands_alone: bool) -> String {
        let mut out = String::new();
        if stands_alone {
            wrap(&mut out, &printable(&table::heading(self.summary)), width);
        }
        for (heading, lines) in self.items() {
            out.push('\n');
            wrap(&mut out, &printable(&heading), width);
            lines
                .iter()
                .for_each(|line| wrap(&mut out, &format!("    {}", printable(line)), width));
        }
        out.push('\n');
        if stands_alone {
            self.notes()
                .iter()
                .for_each(|note| wrap(&mut out, &format!("note: {}", printable(note)), width));
        }
        out
    }

    fn markdown(&self) -> String {
        let mut out = format!("**{}**\n", markdown_text(&table::heading(self.summary)));
        for (heading, lines) in self.items() {
            out += &format!("\n**{}**\n", markdown_text(&heading));
            out.extend(lines.iter().map(|line| format!("\n{}\n", markdown_text(line))));
        }
        out.extend(self.notes().iter().map(|note| format!("\nNote: {}\n", markdown_text(note))));
        out
    }

    fn json(&self) -> Vec<u8> {
        let mut out = b"{".to_vec();
        out.lines("findings", self.findings, |out, finding| {
            out.raw("{").key("kind").string(finding.kind).key("row").string(&finding.row);
            out.key("cost_ns")
                .integer(finding.cost.0)
                .key("text")
                .string(&finding.text)
                .key("advice")
                .string(&finding.advice);
            finding.function.iter().for_each(|name| _ = out.key("function").string(name));
            table::json::source(finding.source.as_ref().map(|(file, line)| (&**file, *line)), out);
            out.raw("}");
        });
        if !self.rows.is_empty() {
            out.lines("rows", self.rows, |out, explained| {
                json_of_row(explained, self.summary, out)
            });
        }
        self.catalog.snapshot.iter().for_each(|(_, reason)| _ = out.key("snapshot").string(reason));
        table::json::sources(self.summary, &mut out);
        out.lines("notes", &self.notes(), |out, note| _ = out.string(note));
        out.raw("}\n");
        out
    }
}

fn json_of_row(explained: &Explanation<'_>, summary: &Summary, out: &mut Vec<u8>) {
    let Explanation { row, source, typical, calls, shared_field } = explained;
    out.raw("{")
        .key("row")
        .string(&format!("{}/{}", row.domain, row.name))
        .key("count")
        .integer(row.count);
    table::json::source(*source, out);
    table::json::split(*typical, out.key("typical").raw("{").key("duration_ns").integer(row.p50.0));
    out.raw("}");
    shared_field.iter().for_each(|text| _ = out.key("shared_field").string(text));
    out.lines("slowest", calls, |out, slow| {
        table::json::slow_call(slow.call, row, summary, out.raw("{"));
        table::json::functions("functions", &slow.functions, out);
        out.key("text").string(&slow.verdict).raw("}");
    });
    out.raw("}");
}
