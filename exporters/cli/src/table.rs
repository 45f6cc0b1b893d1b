//! `tickscope table`.

use std::io::{self, IsTerminal};

use anyhow::{Result, anyhow};
use tickscope_exporters::analysis::Statistics;
use tickscope_exporters::model::{CallTree, Profile};
use tickscope_exporters::output::render_table;
use tickscope_exporters::replay::Model;
use tickscope_exporters::text::escape::make_fit_for_terminal;
use tickscope_exporters::write::tree::{self, Side};
use tickscope_exporters::{Order, TableFormat};

use crate::arguments::Table;
use crate::inputs::{open_inputs, read_inputs};

pub(crate) fn run(arguments: &Table) -> Result<()> {
    let mut model = Model::<Statistics>::default();
    model.catalog.asked_grouping = arguments.counting.grouping();
    model.catalog.window = arguments.span.window()?;
    let sides = [(&arguments.callers, Side::Callers), (&arguments.callees, Side::Callees)];
    let sides: Vec<_> =
        sides.into_iter().filter_map(|(name, side)| Some((name.as_ref()?, side))).collect();
    model.tree = (arguments.tree || !sides.is_empty()).then(|| CallTree::new(model.limits));
    read_inputs(&open_inputs(&arguments.inputs)?, &arguments.merging, &mut model)?;
    let mut summary = model.sink.summary(&model.catalog, &model.health);
    summary.name_functions(&model.catalog, &arguments.inputs.reading.symbols);
    if arguments.tree {
        let profile = Profile { samples: &summary.causes.named, ..model.profile() };
        return crate::console::print(tree::text(profile).as_bytes());
    }
    if !sides.is_empty() {
        let listings: Result<Vec<_>, _> = sides
            .into_iter()
            .map(|(name, side)| tree::neighbours(model.profile(), name, side))
            .collect();
        return crate::console::print(
            listings.map_err(|cause| anyhow!(cause))?.join("\n").as_bytes(),
        );
    }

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
