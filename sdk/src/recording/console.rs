//! Lines for the user.

use std::path::Path;

use tickscope_exporters::write::printable;
use tickscope_layers::os;

use super::prelude::*;

/// Writes one line to stderr. If that fails, there is nobody to tell.
pub(super) fn say(line: &str) {
    os::write_to_stderr(&format!("tickscope: {}\n", printable(line)));
}

/// The command that prints the table of the capture at `path`.
pub(super) fn table_command(path: &Path) -> String {
    format!("`tickscope table {}`", tickscope_exporters::write::shell_word(path))
}
