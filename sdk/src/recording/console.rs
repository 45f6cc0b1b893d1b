//! Lines for the user.

use std::io::Write;
use std::path::Path;

use tickscope_exporters::write::{printable, streams};

use super::prelude::*;

/// Writes one line to stderr. If that fails, there is nobody to tell.
pub(super) fn say(line: &str) {
    let line = format!("tickscope: {}\n", printable(line));
    _ = streams::stderr().and_then(|mut stderr| stderr.write_all(line.as_bytes()));
}

/// The command that prints the table of the capture at `path`.
pub(super) fn table_command(path: &Path) -> String {
    format!("`tickscope table {}`", tickscope_exporters::write::shell_word(path))
}
