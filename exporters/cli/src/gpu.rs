//! `tickscope gpu`.

use std::num::NonZeroUsize;

use anyhow::{Result, anyhow};
use clap::Args;
use tickscope_exporters::analysis::graph::Query;
use tickscope_exporters::model::Grouping;
use tickscope_exporters::write::gpu::Report;

use crate::arguments::{Inputs, Merging, ReportFormat, TimeSpan, speed_up};
use crate::console::print;
use crate::inputs::read_with_tree;

#[derive(Args)]
pub(crate) struct Gpu {
    #[command(flatten)]
    inputs: Inputs,
    /// Only this step, by the number of its frame
    #[arg(long, visible_alias = "step", value_name = "N")]
    frame: Option<u64>,
    /// Work out the critical path if a kernel, an operator, a scope, or all of compute, communication, memory or
    /// host were this many times as fast; may be repeated
    #[arg(long, value_name = "NAME=FACTOR", value_parser = speed_up)]
    what_if: Vec<(String, f64)>,
    /// List this many lines of each table [default: 10]
    #[arg(long, value_name = "N")]
    top: Option<NonZeroUsize>,
    /// How to write it
    #[arg(long, ignore_case = true, default_value = "text")]
    format: ReportFormat,
    #[command(flatten)]
    span: TimeSpan,
    #[command(flatten)]
    merging: Merging,
}

pub(crate) fn run(Gpu { inputs, frame, what_if, top, format, span, merging }: Gpu) -> Result<()> {
    let (model, summary) = read_with_tree(&inputs, &merging, Grouping::default(), &span)?;
    let (query, top) = (&Query { frame, what_if, ..Query::default() }, top.map(NonZeroUsize::get));
    let report = Report { summary: &summary, catalog: &model.catalog, query, top };
    print(&report.render(format.style()).map_err(|cause| anyhow!(cause))?)
}
