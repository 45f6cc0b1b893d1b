//! The `mcu-runner` program.

mod arguments;
mod console;
mod cost;
mod outcome;
mod plan;
mod profile;
mod report;
mod run;

use std::fs;
use std::io::{self, Read};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;
use mcu_runner::{Failure, Hertz, Log, elf};
use tickscope_exporters::text::escape::printable;

use arguments::{Command, Format};
use console::{BAD_INPUT, print, say};

fn inspect(path: &Path, format: Format) -> Result<()> {
    let sections = elf::sections(path)?;
    let sizes = elf::sizes(&sections);
    match format {
        Format::Text => print(report::metrics(&sizes) + "\n" + &report::sections(&sections)),
        Format::Csv => print(sizes.to_csv()),
    }
}

fn inspect_all(path: &Path, program: &str, arguments: &[String]) -> Result<()> {
    inspect(path, Format::Text)?;
    let dump = elf::dump(path, program, arguments)?;
    // The names in an ELF may hold anything.
    let dump = String::from_utf8_lossy(&dump).replace('\t', " ");
    print(dump.lines().flat_map(|line| ["\n".into(), printable(line)]).collect::<String>() + "\n")
}

fn parse(path: &Path, fclk: Option<Hertz>, format: Format) -> Result<()> {
    let mut bytes = Vec::new();
    let read = match path.to_str() {
        Some("-") => io::stdin().read_to_end(&mut bytes),
        _ => fs::File::open(path).and_then(|mut file| file.read_to_end(&mut bytes)),
    };
    read.with_context(|| format!("cannot read {}", path.display()))?;
    let mut log = Log::parse(&bytes);
    log.derive(fclk);
    report::warn(&log.warnings);
    log.check().with_context(|| path.display().to_string())?;
    match log.exit_code {
        Some(0) => {}
        Some(code) => say(&Failure::Exit(code).to_string()),
        None => say("the log has no exit line, so it does not say whether the firmware passed"),
    }
    match format {
        Format::Text => print(report::metrics(&log.metrics)),
        Format::Csv => print(log.metrics.to_csv()),
    }
}

fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Run(arguments) => run::run(&arguments),
        Command::Inspect { elf, format, all: false, .. } => inspect(&elf, format).map(|()| 0),
        Command::Inspect { elf, program, arguments, .. } => {
            inspect_all(&elf, &program, &arguments).map(|()| 0)
        }
        Command::Parse { log, fclk, format } => parse(&log, fclk, format).map(|()| 0),
        Command::Targets => print(report::targets()).map(|()| 0),
    };
    ExitCode::from(result.unwrap_or_else(|error| {
        say(&format!("{error:#}"));
        BAD_INPUT
    }))
}
