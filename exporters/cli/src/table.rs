//! `tickscope table`.

use std::io::{self, IsTerminal};

use anyhow::{Result, anyhow};
use tickscope_exporters::analysis::Statistics;
use tickscope_exporters::output::render_table;
use tickscope_exporters::replay::Model;
use tickscope_exporters::text::escape::make_fit_for_terminal;
use tickscope_exporters::write::neighbours::{self, Side};
use tickscope_exporters::write::tree;
use tickscope_exporters::{Order, TableFormat};

use crate::arguments::Table;
use crate::inputs::{open_inputs, read_inputs, read_with_tree};

/// Prints the call tree, or some rows' callers and callees.
fn print_tree(arguments: &Table) -> Result<()> {
    let Table { inputs, merging, counting, span, callers, callees, .. } = arguments;
    let (model, summary) = read_with_tree(inputs, merging, counting.grouping(), span)?;
    let profile = summary.added_to(model.profile());
    let sides = [(callers, Side::Callers), (callees, Side::Callees)].into_iter();
    let listings =
        sides.filter_map(|(name, side)| Some(neighbours::text(profile, name.as_ref()?, side)));
    let listings: Result<Vec<_>, _> =
        listings.chain(arguments.tree.then(|| Ok(tree::text(profile)))).collect();
    crate::console::print(listings.map_err(|cause| anyhow!(cause))?.join("\n").as_bytes())
}

pub(crate) fn run(arguments: &Table) -> Result<()> {
    if arguments.tree || arguments.callers.is_some() || arguments.callees.is_some() {
        return print_tree(arguments);
    }
    let mut model = Model::<Statistics>::default();
    model.catalog.asked_grouping = arguments.counting.grouping();
    model.catalog.window = arguments.span.window()?;
    read_inputs(&open_inputs(&arguments.inputs)?, &arguments.merging, &mut model)?;
    let mut summary = model.sink.summary(&model.catalog, &model.health);
    summary.name_functions(&model.catalog, &arguments.inputs.reading.symbols);
    summary.sort(
        arguments.sort,
        if arguments.ascending { Order::Ascending } else { Order::Descending },
    );
    summary.detail.all_slowest = arguments.slowest;
    arguments.top.inspect(|count| summary.keep_top(count.get()));
    let format = arguments.format;
    // Other formats usually go to a program, so the notes also go to stderr, where a person sees them.
    if format != TableFormat::Text {
        summary.health.recording_notes().iter().for_each(|note| crate::console::say(note));
    }
    let mut output = render_table(&summary, format, crate::console::width());
    if io::stdout().is_terminal() {
        make_fit_for_terminal(&mut output);
    }
    crate::console::print(&output)
}
