//! `ecal compare`.

mod plot;
mod side;

use std::process::ExitCode;

use anyhow::{Context, Result, ensure};

use super::say;
use crate::arguments::{BackendChoice, Compare, Detail};
use crate::backend::Backend;
use crate::digi::{Detector, Hit};
use crate::generate::Generator;
pub use plot::is_drawable;
use side::{Pair, Side};

/// Each with its place in [`Hit::COLUMNS`]. The size is the number of hits in an event.
pub const QUANTITIES: [(&str, Option<usize>); 14] = {
    let mut all = [("size", None); 14];
    all[0] = ("energy", Some(crate::digi::IN_TIME));
    let mut at = 1;
    while at < Hit::COLUMNS.len() {
        let column = if at <= crate::digi::IN_TIME { at - 1 } else { at };
        all[at] = (Hit::COLUMNS[column], Some(column));
        at += 1;
    }
    all
};

fn sides(arguments: &Compare) -> Result<[Side; 2]> {
    if let [reference, other] = &arguments.files[..] {
        let mut sides = [Side::read(reference)?, Side::read(other)?];
        side::agree_on_keys(&mut sides);
        return Ok(sides);
    }
    let mut gpu = Backend::open(BackendChoice::Gpu, &arguments.resources)
        .context("without two files, compare needs a GPU")?;
    let mut cpu = Backend::open(BackendChoice::Cpu, &arguments.resources)?;
    say!("reference: {}\nother: {}\n", cpu.description, gpu.description);
    let generator = Generator::new(arguments.simulation);
    let fit = |name, backend| Side::fit(name, backend, &generator, arguments.events);
    Ok([fit("CPU", &mut cpu)?, fit("GPU", &mut gpu)?])
}

/// A value that one side lacks, or that is not a number, is infinitely far from the other.
fn difference(pair: &Pair) -> f64 {
    let difference = pair[0].zip(pair[1]).map(|(reference, other)| (other - reference).abs());
    difference.filter(|difference| !difference.is_nan()).unwrap_or(f64::INFINITY)
}

pub fn run(arguments: &Compare) -> Result<ExitCode> {
    let session = Detail::Stage.config().start()?;
    let sides = sides(arguments)?;
    let mut quantities = Vec::new();
    for (name, column) in QUANTITIES {
        let is_asked_for = arguments.quantity.iter().any(|asked| asked == name);
        if !is_asked_for && !arguments.quantity.is_empty() {
            continue;
        }
        match column
            .and_then(|column| Some((column, sides.iter().find(|side| !side.has_column[column])?)))
        {
            Some((column, side)) => {
                let lack = format!("{} has no column `{}`", side.name, Hit::COLUMNS[column]);
                ensure!(!is_asked_for, lack);
                say!("not compared: {lack}");
            }
            None => quantities.push((name, column)),
        }
    }
    let has_values = quantities.iter().any(|(_, column)| column.is_some());
    ensure!(has_values || !arguments.quantity.is_empty(), "the files have no result in common");

    let mut failures = 0;
    say!(
        "{:<13} {:<8} {:>9} {:>15} {:>9}",
        "quantity",
        "detector",
        "entries",
        "max difference",
        "beyond"
    );
    for (name, column) in quantities {
        let pairs = Detector::ALL.map(|detector| side::pairs(&sides, detector, column));
        for (detector, pairs) in Detector::ALL.iter().zip(&pairs) {
            let differences = pairs.iter().map(difference);
            // A size counts hits, so any difference is a missing hit.
            let tolerance = column.map_or(0.0, |_| arguments.tolerance);
            let beyond = differences.clone().filter(|difference| *difference > tolerance).count();
            let largest = differences.fold(0.0, f64::max);
            say!(
                "{name:<13} {:<8} {:>9} {largest:>15.2e} {beyond:>9}",
                detector.name(),
                pairs.len()
            );
            failures += beyond;
        }
        plot::draw(
            &arguments.plots,
            name,
            sides.each_ref().map(|side| side.name.as_str()),
            &pairs,
        )?;
    }
    session.finish()?;

    match failures {
        0 => say!("\nthe results agree within {:e}", arguments.tolerance),
        _ => say!("\nthe results differ: {failures} beyond {:e}", arguments.tolerance),
    }
    Ok(ExitCode::from(u8::from(failures > 0)))
}
