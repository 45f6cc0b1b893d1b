//! What the program prints.

use std::io::{self, Write};

use anyhow::{Context, Result};
use tickscope_exporters::text::escape::printable;

/// The exit status for bad usage or input.
pub(crate) const BAD_INPUT: u8 = 2;

/// Writes to stderr, where `eprintln!` would panic if it is closed.
pub(crate) fn say(line: &str) {
    _ = writeln!(io::stderr(), "mcu-runner: {}", printable(line));
}

/// Writes a result to stdout. A reader that has gone away wanted no more.
pub(crate) fn print(result: impl AsRef<[u8]>) -> Result<()> {
    let written = io::stdout().write_all(result.as_ref());
    let is_gone = written.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::BrokenPipe);
    if is_gone { Ok(()) } else { written.context("cannot write to stdout") }
}
