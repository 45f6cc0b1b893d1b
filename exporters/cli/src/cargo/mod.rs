//! `cargo tickscope`: profiling a workspace with no edits to it.
//!
//! The command runs Cargo with this same program as the compiler's wrapper. The wrapper compiles a copy of each chosen
//! crate with an attribute on its functions, and links it with the SDK, which starts a session before `main`.
//! The rest is `tickscope record`.

mod arguments;
mod build;
mod invoke;
mod lock;
mod plan;
mod profile;
mod report;
pub mod rewrite;
mod sdk;
mod workspace;
mod wrapper;

use std::env;
use std::process::ExitCode;

use clap::ValueEnum;

use crate::console::{BAD_INPUT, say};
use arguments::{Action, Arguments};
use invoke::Stopped;

/// Runs as the command or as the wrapper, as the process's arguments say.
pub fn main() -> ExitCode {
    let mut words = Vec::from_iter(env::args_os().skip(1));
    let first = words.first().and_then(|first| first.to_str()).unwrap_or_default();
    // Cargo repeats the subcommand's name.
    let (is_named, is_action) = (first == "tickscope", Action::from_str(first, false).is_ok());
    let result = match env::var_os(plan::PLAN_VARIABLE).filter(|_| !is_named && !is_action) {
        Some(plan) => wrapper::run(&plan, words),
        None => {
            let arguments = Arguments::parse(words.split_off(is_named.into()));
            profile::run(&arguments.unwrap_or_else(|error| error.exit()))
        }
    };
    ExitCode::from(result.unwrap_or_else(|error| match error.downcast_ref() {
        Some(Stopped(status)) => *status,
        None => {
            say(&format!("{error:#}"));
            BAD_INPUT
        }
    }))
}
