//! `tickscope why`.

use anyhow::{Result, anyhow};
use clap::Args;
use tickscope_exporters::analysis::Statistics;
use tickscope_exporters::analysis::why::{explain, findings};
use tickscope_exporters::model::CallTree;
use tickscope_exporters::replay::Model;
use tickscope_exporters::write::why::{Report, Style};

use crate::arguments::{Counting, Inputs, Merging, ReportFormat, TimeSpan};
use crate::console::print;
use crate::inputs::{open_inputs, read_inputs};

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
    let mut model = Model::<Statistics>::default();
    model.catalog.asked_grouping = arguments.counting.grouping();
    (model.catalog.window, model.tree) =
        (arguments.span.window()?, Some(CallTree::new(model.limits)));
    read_inputs(&open_inputs(&arguments.inputs)?, &arguments.merging, &mut model)?;
    let (profile, mut summary) =
        (model.profile(), model.sink.summary(&model.catalog, &model.health));
    summary.name_functions(&model.catalog, &arguments.inputs.reading.symbols);

    let mut findings = findings(&summary, profile);
    let mut rows = Vec::new();
    if let Some(name) = &arguments.row {
        rows = explain(&summary, profile, name).map_err(|cause| anyhow!(cause))?;
        let names: Vec<_> =
            rows.iter().map(|it| format!("{}/{}", it.row.domain, it.row.name)).collect();
        findings.retain(|finding| names.contains(&finding.row));
    }
    let style = match arguments.format {
        ReportFormat::Text => Style::Text(crate::console::width()),
        ReportFormat::Md => Style::Markdown,
        ReportFormat::Json => Style::Json,
    };
    print(
        &Report { summary: &summary, catalog: &model.catalog, findings: &findings, rows: &rows }
            .render(style),
    )
}
