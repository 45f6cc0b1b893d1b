//! The reconstruction of the CMS electromagnetic calorimeter, as a real program to profile.
//!
//! `TICKSCOPE=1 cargo run --release -p ecal -- run`

mod arguments;
mod backend;
mod command;
mod conditions;
mod digi;
mod fit;
mod generate;
mod pipeline;
mod quantity;
mod report;
mod table;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Parser;

use arguments::Command;

/// The exit status for bad usage or input.
const BAD_INPUT: u8 = 2;

fn main() -> ExitCode {
    let succeeded = |()| ExitCode::SUCCESS;
    let result = match Command::parse() {
        Command::Run(arguments) => command::run::run(&arguments).map(succeeded),
        Command::Fit(arguments) => command::fit::run(&arguments).map(succeeded),
        Command::Compare(arguments) => command::compare::run(&arguments),
        Command::Bench(arguments) => command::bench::run(&arguments).map(succeeded),
        Command::Overhead(arguments) => command::overhead::run(&arguments).map(succeeded),
        Command::Kernels(arguments) => command::kernels::run(&arguments).map(succeeded),
    };
    result.unwrap_or_else(|error| {
        // File names are in it, and must not drive the terminal.
        let message =
            backend::explain(&error).replace(|it: char| it.is_control() && it != '\n', "\u{fffd}");
        _ = writeln!(io::stderr(), "ecal: {message}");
        ExitCode::from(BAD_INPUT)
    })
}
