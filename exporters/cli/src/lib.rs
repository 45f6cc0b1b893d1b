//! The `tickscope` program. It is a library only so that the end-to-end tests can build it too.

mod arguments;
#[doc(hidden)]
pub mod cargo;
mod child;
mod command;
mod console;
mod ctl;
mod dag;
mod diff;
mod export;
mod gpu;
mod inputs;
mod link;
mod record;
mod staged;
mod table;
mod timeline;
#[cfg(feature = "top")]
mod top;
mod why;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use command::Command;
use console::{BAD_INPUT, print, say};

/// Runs the command that the process's arguments give.
#[doc(hidden)]
pub fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Table(arguments) => table::run(&arguments).map(|()| 0),
        Command::Why(arguments) => why::run(&arguments).map(|()| 0),
        Command::Gpu(arguments) => gpu::run(arguments).map(|()| 0),
        Command::Export(arguments) => export::run(&arguments).map(|()| 0),
        Command::Timeline(arguments) => timeline::run(&arguments).map(|()| 0),
        #[cfg(feature = "top")]
        Command::Top(arguments) => top::run(&arguments),
        Command::Dag(arguments) => dag::run(arguments).map(|()| 0),
        Command::Diff(arguments) => diff::run(&arguments),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "tickscope", &mut script);
            print(&script).map(|()| 0)
        }
        Command::Ctl(arguments) => ctl::run(&arguments).map(|()| 0),
        Command::Record(arguments) => record::run(&arguments),
    };
    ExitCode::from(result.unwrap_or_else(|error| {
        say(&format!("{error:#}"));
        BAD_INPUT
    }))
}
