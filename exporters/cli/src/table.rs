//! `tickscope table`.

use std::io::{self};

use anyhow::Result;
use tickscope_exporters::analysis::Statistics;
use tickscope_exporters::model::Model;
use tickscope_exporters::write::table;
use tickscope_exporters::{Order, TableFormat};

use crate::arguments::Table;
use crate::export::{open_inputs, read_inputs};

pub(crate) fn run(arguments: &Table) -> Result<()> {
    let mut model = Model::<Statistics>::default();
    read_inputs(&open_inputs(&arguments.inputs)?, &arguments.merging, &mut model)?;
    let mut summary = model.sink.summary(&model.catalog, &model.health);
    summary.sort(
        arguments.sort,
        if arguments.ascending { Order::Ascending } else { Order::Descending },
    );
    let format = arguments.format;
    // What a program reads is seldom looked at, so its notes also go where a person will see them.
    if format != TableFormat::Text {
        summary.health.recording_notes().iter().for_each(|note| crate::say(note));
    }
    let terminal = terminal_size::terminal_size_of(io::stdout()).map(|(width, _)| width.0.into());
    crate::print(&table::render(&summary, format, table::width(terminal)))
}
