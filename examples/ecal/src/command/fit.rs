//! `ecal fit`.

use std::io::{self, Write};

use anyhow::{Result, bail, ensure};

use crate::arguments::{Fit, Resources};
use crate::backend::Backend;
use crate::digi::Hit;
use crate::report::TimeReport;
use crate::table::channels::Layout;
use crate::table::read::{Table, is_named};
use crate::table::write::{FLAG, Results, inert};

pub fn run(Fit { input, output, execution }: &Fit) -> Result<()> {
    let session = execution.detail.config().start()?;
    let table = Table::open(input)?;
    if let Some(output) = output {
        let is_input = same_file::is_same_file(input, output).unwrap_or(false);
        ensure!(!is_input, "{} is the input; give another output", output.display());
    }
    let layout = Layout::of(&table)?;
    let digis =
        table.rows.iter().map(|row| layout.digi(&table, row)).collect::<Result<Vec<_>>>()?;

    // The file is one event.
    let resources = Resources { streams: Some(1), ..execution.resources.clone() };
    let mut backend = Backend::open(execution.backend, &resources)?;
    _ = writeln!(io::stderr(), "backend: {}", backend.description);
    let hits = {
        tickscope::frame!("event");
        backend.streams[0].fit(&digis, &mut TimeReport::default())?
    };
    if let Some(failed) = hits.iter().position(|hit| hit.has(Hit::FAILED)) {
        bail!(
            "{}: the fit fails, because the rms is too small for this signal",
            table.place(&table.rows[failed])
        );
    }

    // Earlier results make way for the new ones. Every other column passes through.
    let results_named = Hit::COLUMNS.into_iter().chain(layout.has_gains().then_some(FLAG));
    let is_kept =
        |at: &usize| !results_named.clone().any(|name| is_named(&table.header[*at], name));
    let kept: Vec<usize> = (0..table.header.len()).filter(is_kept).collect();
    let header = kept.iter().map(|at| inert(&table.header[*at]));
    let mut results = Results::create(output.as_deref(), header, layout.has_gains())?;
    for (row, hit) in table.rows.iter().zip(&hits) {
        results.add(kept.iter().map(|at| inert(row.cells.get(*at).unwrap_or_default())), hit)?;
    }
    results.finish()?;
    drop(backend);
    Ok(session.finish()?)
}
