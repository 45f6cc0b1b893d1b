//! Opening an output, for the SDK and the CLI alike.
//!
//! They differ only in how they hold a path: a program locks its file and writes it in place, so that a
//! crash leaves it, while the CLI writes beside it and renames at the end.

use std::fs::File;
use std::io;
use std::path::PathBuf;

use super::{Format, Output, Placeholders, Target};
use crate::files::output::OutputFile;
use crate::files::streams;

/// Where an output's bytes go.
pub enum Place {
    /// Standard output or standard error, after its name.
    Stream(&'static str, io::Result<File>),
    /// A file or a device.
    Path(PathBuf),
}

impl Output {
    /// Finds its place. An output with no path goes to stderr if `is_stdout_taken`.
    pub fn place(&self, placeholders: &Placeholders<'_>, is_stdout_taken: bool) -> Place {
        match &self.target {
            Target::File(template) => Place::Path(placeholders.fill(template)),
            Target::Console if is_stdout_taken => Place::Stream("stderr", streams::stderr()),
            Target::Console | Target::Stdout => Place::Stream("stdout", streams::stdout()),
        }
    }

    /// The open output, given its file and the width of the terminal, if that is what the file is.
    pub fn opened(&self, file: OutputFile, terminal_width: Option<usize>) -> Destination {
        let width = table_width(terminal_width).filter(|_| !file.is_regular());
        Destination { format: self.format, file, gzip: self.is_gzip(), width }
    }
}

/// An open output.
#[derive(Clone, Debug)]
pub struct Destination {
    /// What to write.
    pub format: Format,
    /// Where to write it.
    pub file: OutputFile,
    /// Whether to compress.
    pub gzip: bool,
    /// The columns that a text table must fit.
    pub width: Option<usize>,
}

impl Destination {
    /// An uncompressed output to a regular file that has just been created.
    pub fn to_file(format: Format, file: std::fs::File) -> Self {
        Self {
            format,
            file: OutputFile::new(std::sync::Arc::new(file), true),
            gzip: false,
            width: None,
        }
    }

    /// Whether it is a table that can be rewritten.
    pub fn is_table_file(&self) -> bool {
        self.format.is_table() && self.file.is_regular()
    }
}

/// The width that `COLUMNS` asks for, or else the terminal's.
pub fn table_width(terminal: Option<usize>) -> Option<usize> {
    let asked = std::env::var("COLUMNS").ok().and_then(|columns| columns.trim().parse().ok());
    asked.filter(|columns| *columns > 0).or(terminal)
}
