//! What the program prints.

use std::io::{self, Write};

use tickscope_exporters::output::table_width;
use tickscope_exporters::text::escape::printable;

/// The exit status for bad usage or input.
pub(crate) const BAD_INPUT: u8 = 2;

/// Writes a line to stderr, where `eprintln!` would panic if it is closed.
pub(crate) fn say(line: &str) {
    _ = writeln!(io::stderr(), "tickscope: {}", printable(line));
}

/// Writes a result to stdout. A closed pipe, as after `| head`, is not an error.
pub(crate) fn print(bytes: &[u8]) -> anyhow::Result<()> {
    match io::stdout().write_all(bytes) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => anyhow::Context::context(written, "cannot write to stdout"),
    }
}

/// The width that text on stdout must fit, if there is one.
pub(crate) fn width() -> Option<usize> {
    table_width(terminal_size::terminal_size_of(io::stdout()).map(|(width, _)| width.0.into()))
}
