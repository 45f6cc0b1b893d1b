//! The tables that the program prints.

use mcu_runner::elf::{Section, Use};
use mcu_runner::target::{self, Capabilities, Target};
use mcu_runner::{Metrics, Runner, Setting, Settings, Value, example};
use tickscope_exporters::text::escape::printable;

use crate::console::say;
use crate::outcome::Outcome;

const MAX_WARNINGS: usize = 10;

pub(crate) fn warn(warnings: &[String]) {
    warnings.iter().take(MAX_WARNINGS).for_each(|warning| say(warning));
    if warnings.len() > MAX_WARNINGS {
        say(&format!("{} more lines were passed over", warnings.len() - MAX_WARNINGS));
    }
}

/// Aligns cells: the first `text_columns` to the left, and the rest to the right.
fn columns(lines: &[Vec<String>], text_columns: usize) -> String {
    let width = |column: usize| {
        let cells = lines.iter().filter_map(|line| line.get(column));
        cells.map(|cell| printable(cell).chars().count()).max().unwrap_or(0).min(64)
    };
    let widths: Vec<_> = (0..lines.iter().map(Vec::len).max().unwrap_or(0)).map(width).collect();
    let align = |(column, cell): (usize, &String)| match (printable(cell), widths[column]) {
        (cell, width) if column < text_columns => format!("{cell:<width$}  "),
        (cell, width) => format!("{cell:>width$}  "),
    };
    let line = |cells: &Vec<String>| cells.iter().enumerate().map(align).collect::<String>();
    lines.iter().map(|cells| line(cells).trim_end().to_owned() + "\n").collect()
}

/// A fraction to seven digits; the files have them all.
fn shown(value: Value) -> String {
    match value {
        Value::Real(real) if real.abs() < 1e6 => {
            format!("{real:.6e}").parse().map_or(value, Value::Real).to_string()
        }
        Value::Real(real) if real.abs() < 1e15 => format!("{real:.1}"),
        _ => value.to_string(),
    }
}

pub(crate) fn metrics(metrics: &Metrics) -> String {
    let lines = metrics.iter().map(|metric| vec![metric.name.clone(), shown(metric.value)]);
    columns(&lines.collect::<Vec<_>>(), 1)
}

pub(crate) fn sections(sections: &[Section]) -> String {
    let mut lines = vec![["section", "counted as", "bytes"].map(String::from).to_vec()];
    for Section { name, size, used_for } in sections {
        let image = if *used_for == Use::Data { ", ROM misc" } else { "" };
        lines.push(vec![name.clone(), format!("{}{image}", used_for.label()), size.to_string()]);
    }
    columns(&lines, 2)
}

/// Every name that any outcome has. One that only a later outcome has goes after its neighbour.
fn names(outcomes: &[Outcome]) -> Vec<&str> {
    let mut names: Vec<&str> = Vec::new();
    for outcome in outcomes {
        let mut place = 0;
        for metric in outcome.metrics.iter().chain(outcome.sizes.iter()) {
            let known = names.iter().position(|name| *name == metric.name);
            if known.is_none() {
                names.insert(place, &metric.name);
            }
            place = place.max(known.unwrap_or(place) + 1);
        }
    }
    names
}

fn value(outcome: &Outcome, name: &str) -> Option<Value> {
    outcome.metrics.get(name).or(outcome.sizes.get(name))
}

/// A column for each target.
pub(crate) fn comparison(outcomes: &[Outcome]) -> String {
    let line = |name: &str, cell: &dyn Fn(&Outcome) -> String| {
        [name.to_owned()].into_iter().chain(outcomes.iter().map(cell)).collect::<Vec<_>>()
    };
    let mut lines = vec![
        line("Target", &|outcome| outcome.label.clone()),
        line("Result", &|outcome| if outcome.error.is_some() { "failed" } else { "passed" }.into()),
    ];
    for name in names(outcomes) {
        lines.push(line(name, &|outcome| value(outcome, name).map_or("-".into(), shown)));
    }
    columns(&lines, 1)
}

/// A row for each target, as in MLonMCU's report.
pub(crate) fn comparison_csv(outcomes: &[Outcome]) -> Vec<u8> {
    let names = names(outcomes);
    let header = [&["Target"][..], &names, &["Failing", "Reason"]].concat();
    let rows =
        outcomes.iter().map(|outcome| {
            let mut row = vec![outcome.label.clone()];
            row.extend(names.iter().map(|name| {
                value(outcome, name).map_or_else(String::new, |value| value.to_string())
            }));
            row.push(Value::Truth(outcome.error.is_some()).to_string());
            row.push(outcome.error.iter().map(|error| format!("{error:#}")).collect());
            row
        });
    mcu_runner::csv([header.into_iter().map(String::from).collect()].into_iter().chain(rows))
}

fn describe(target: &dyn Target) -> String {
    let hardware = target.hardware();
    let Capabilities { filesystem, stdout, stdin, argv, uart } = target.capabilities();
    let capabilities = [
        ("filesystem", filesystem),
        ("stdout", stdout),
        ("stdin", stdin),
        ("argv", argv),
        ("uart", uart),
    ];
    let capabilities: Vec<_> =
        capabilities.iter().filter_map(|(name, has)| has.then_some(*name)).collect();
    let details = [
        target.architecture().map(|architecture| architecture.to_string()),
        hardware.cpu,
        hardware
            .cores
            .map(|cores| format!("{cores} {}", if cores == 1 { "core" } else { "cores" })),
        hardware.has_fpu.map(|has| if has { "an FPU" } else { "no FPU" }.into()),
        hardware.vector_bits.map(|bits| format!("{bits}-bit vectors")),
        hardware.fclk.map(|fclk| format!("{} MHz", fclk.get() as f64 / 1e6)),
    ];
    let details: Vec<_> = details.into_iter().flatten().collect();
    format!("  {}; has {}\n", details.join(", "), capabilities.join(", "))
}

pub(crate) fn targets() -> String {
    let table = |settings: &[Setting], features: &[Setting]| {
        let settings =
            settings.iter().map(|each| (format!("  -c {}={}", each.key, each.default), each));
        let features = features.iter().map(|each| (format!("  -f {}", each.key), each));
        let lines = settings.chain(features).map(|(flag, each)| vec![flag, each.about.into()]);
        columns(&lines.collect::<Vec<_>>(), 2)
    };
    let mut out = String::new();
    for kind in target::kinds() {
        out += &format!("{}: {}\n", kind.name, kind.about);
        out.extend(kind.create(&mut Settings::default()).map(|target| describe(target.as_ref())));
        out += &(table(kind.settings, kind.features) + "\n");
    }
    out + "Every target\n" + &table(&[Runner::SETTINGS, example::SETTINGS].concat(), &[])
}
