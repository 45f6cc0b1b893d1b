//! Writes channels with their fits.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};

use crate::digi::Hit;

pub const FLAG: &str = "flag";

/// A cell that a spreadsheet will not run as a formula.
pub fn inert(cell: &str) -> String {
    let is_formula =
        cell.starts_with(['=', '+', '-', '@']) && cell.len() > 1 && cell.parse::<f64>().is_err();
    if is_formula { format!("'{cell}") } else { cell.to_owned() }
}

pub struct Results {
    writer: csv::Writer<Box<dyn Write>>,
    failure: String,
    has_flags: bool,
}

impl Results {
    /// Starts a file, or stdout, whose rows begin with the columns of `header`.
    pub fn create(
        path: Option<&Path>,
        header: impl Iterator<Item: AsRef<[u8]>>,
        has_flags: bool,
    ) -> Result<Self> {
        let path = path.filter(|path| *path != Path::new("-"));
        let failure = format!("cannot write to {}", path.unwrap_or(Path::new("stdout")).display());
        let sink: Box<dyn Write> = match path {
            Some(path) => Box::new(File::create(path).with_context(|| failure.clone())?),
            None => Box::new(io::stdout()),
        };
        let mut results = Self { writer: csv::Writer::from_writer(sink), failure, has_flags };
        results.row(header, Hit::COLUMNS.map(String::from), FLAG)?;
        Ok(results)
    }

    pub fn add(&mut self, leading: impl Iterator<Item: AsRef<[u8]>>, hit: &Hit) -> Result<()> {
        // `Debug` gives the shortest text that reads back as the same number.
        self.row(leading, hit.values().map(|value| format!("{value:?}")), hit.flag_name())
    }

    fn row(
        &mut self,
        mut leading: impl Iterator<Item: AsRef<[u8]>>,
        fitted: [String; 13],
        flag: &str,
    ) -> Result<()> {
        let rest = fitted.iter().map(String::as_str).chain(self.has_flags.then_some(flag));
        let written = leading.try_for_each(|cell| self.writer.write_field(cell));
        written.and_then(|()| self.writer.write_record(rest)).with_context(|| self.failure.clone())
    }

    pub fn finish(mut self) -> Result<()> {
        self.writer.flush().context(self.failure)
    }
}
