//! `tickscope why`.

use anyhow::{Result, anyhow};
use clap::Args;
use tickscope_exporters::analysis::why::{explain, findings};
use tickscope_exporters::write::why::Report;

use crate::arguments::{Counting, Inputs, Merging, ReportFormat, TimeSpan};
use crate::console::print;
use crate::inputs::read_with_tree;

#[derive(Args)]
pub(crate) struct Why {
    #[command(flatten)]
    inputs: Inputs,
    /// Explain this row's slowest calls against its typical one
    #[arg(long, value_name = "NAME")]
    row: Option<String>,
    /// How to write it
    #[arg(long, ignore_case = true, default_value = "text")]
    format: ReportFormat,
    #[command(flatten)]
    counting: Counting,
    #[command(flatten)]
    span: TimeSpan,
    #[command(flatten)]
    merging: Merging,
}

pub(crate) fn run(arguments: &Why) -> Result<()> {
    let Why { inputs, counting, span, merging, .. } = arguments;
    let (model, summary) = read_with_tree(inputs, merging, counting.grouping(), span)?;
    let profile = model.profile();

    let mut findings = findings(&summary, profile);
    let mut rows = Vec::new();
    if let Some(name) = &arguments.row {
        rows = explain(&summary, profile, name).map_err(|cause| anyhow!(cause))?;
        let names: Vec<_> =
            rows.iter().map(|it| format!("{}/{}", it.row.domain, it.row.name)).collect();
        findings.retain(|finding| names.contains(&finding.row));
    }
    let style = arguments.format.style();
    print(
        &Report { summary: &summary, catalog: &model.catalog, findings: &findings, rows: &rows }
            .render(style),
    )
}
