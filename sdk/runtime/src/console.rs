//! Lines for the user.

use std::path::Path;

use tickscope_exporters::text::escape::{printable, shell_word};
use tickscope_layers::os;

/// Writes one line to stderr. If that fails, there is nobody to tell.
pub(crate) fn say(line: &str) {
    os::write_to_stderr(&format!("tickscope: {}\n", printable(line)));
}

/// The command that prints the table of the capture at `path`.
pub(crate) fn table_command(path: &Path) -> String {
    format!("`tickscope table {}`", shell_word(path))
}
