//! `ecal compare`.

mod plot;
mod side;

use std::process::ExitCode;

use anyhow::{Context, Result, ensure};

use super::say;
use crate::arguments::{BackendChoice, Compare, Detail};
use crate::backend::Backend;
use crate::digi::Detector;
use crate::generate::Generator;
use crate::quantity::{COLUMNS, FLAG_COLUMN, QUANTITIES};
use crate::report::TimeReport;
use side::{Pair, Side};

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
    let mut report = TimeReport::default();
    let mut fit =
        |name, backend| Side::fit(name, backend, &generator, arguments.events, &mut report);
    let sides = [fit("CPU", &mut cpu)?, fit("GPU", &mut gpu)?];
    say!("{report}");
    Ok(sides)
}

/// A value that one side lacks, or that is not a number, is infinitely far from the other.
fn difference(pair: &Pair) -> f64 {
    let difference = pair[0].zip(pair[1]).map(|(reference, other)| (other - reference).abs());
    difference.filter(|difference| !difference.is_nan()).unwrap_or(f64::INFINITY)
}

pub fn run(arguments: &Compare) -> Result<ExitCode> {
    let session = Detail::Stage.config().start()?;
    let sides = sides(arguments)?;
    let (mut quantities, mut left_out) = (Vec::new(), 0);
    for (name, column) in QUANTITIES {
        let is_asked_for = arguments.quantity.iter().any(|asked| asked == name);
        if !is_asked_for && !arguments.quantity.is_empty() {
            continue;
        }
        match column
            .and_then(|column| Some((column, sides.iter().find(|side| !side.has_column[column])?)))
        {
            Some((column, side)) => {
                let lack = format!("{} has no column `{}`", side.name, COLUMNS[column]);
                ensure!(!is_asked_for, lack);
                say!("not compared: {lack}");
                left_out += 1;
            }
            None => quantities.push((name, column)),
        }
    }
    let has_values = quantities.iter().any(|(_, column)| column.is_some());
    ensure!(has_values || !arguments.quantity.is_empty(), "the files have no result in common");

    let remark = match left_out {
        0 => String::new(),
        _ => format!("; {left_out} of {} quantities could not be compared", QUANTITIES.len()),
    };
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
            // Sizes and flags are not measurements, so any difference counts.
            let is_exact = matches!(column, None | Some(FLAG_COLUMN));
            let tolerance = if is_exact { 0.0 } else { arguments.tolerance };
            let beyond = differences.clone().filter(|difference| *difference > tolerance).count();
            let largest = differences.fold(0.0, f64::max);
            say!(
                "{name:<13} {:<8} {:>9} {largest:>15.2e} {beyond:>9}",
                detector.name(),
                pairs.len()
            );
            failures += beyond;
        }
        if column == Some(FLAG_COLUMN) {
            continue;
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
        0 => say!("\nthe results agree within {:e}{remark}", arguments.tolerance),
        _ => say!("\nthe results differ: {failures} beyond {:e}{remark}", arguments.tolerance),
    }
    Ok(ExitCode::from(u8::from(failures > 0)))
}
