//! `tickscope table`.

use std::io::{self, ErrorKind, Write};

use anyhow::{Context, Result};
use tickscope_exporters::analysis::{SortKey, Statistics};
use tickscope_exporters::model::Model;
use tickscope_exporters::write::table::{self, TableFormat};

use crate::arguments::{Format, Sort, Table};
use crate::export::{open_inputs, read_inputs};

pub(crate) fn run(arguments: &Table) -> Result<()> {
    let mut model = Model::<Statistics>::default();
    read_inputs(&open_inputs(&arguments.files)?, &mut model)?;
    let mut summary = model.sink.summary(&model.catalog, &model.health);
    let key = match arguments.sort {
        Sort::Total => SortKey::Total,
        Sort::Own => SortKey::Own,
        Sort::Avg => SortKey::Mean,
        Sort::Min => SortKey::Min,
        Sort::Max => SortKey::Max,
        Sort::Count => SortKey::Count,
        Sort::P99 => SortKey::P99,
        Sort::Name => SortKey::Name,
    };
    summary.sort(key, arguments.ascending);
    let format = match arguments.format {
        Format::Table => TableFormat::Text,
        Format::Json => TableFormat::Json,
        Format::Csv => TableFormat::Csv,
        Format::Md => TableFormat::Markdown,
    };
    // What a program reads is seldom looked at, so its notes also go where a person will see them.
    if format != TableFormat::Text {
        summary.health.recording_notes().iter().for_each(|note| crate::say(note));
    }
    let terminal = terminal_size::terminal_size_of(io::stdout()).map(|(width, _)| width.0.into());
    match io::stdout().write_all(&table::render(&summary, format, table::width(terminal))) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write the table"),
    }
}
