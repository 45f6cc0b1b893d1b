//! Reads a CSV file as people and spreadsheets save it, with errors that name the line.

use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use csv::{ReaderBuilder, StringRecord, Trim};

use crate::digi::Detector;

pub const DETECTOR: &str = "detector";

pub struct Table {
    path: PathBuf,
    /// As the file spells it.
    pub header: StringRecord,
    pub rows: Vec<Row>,
    detector: Column,
}

pub struct Row {
    pub line: usize,
    pub cells: StringRecord,
    has_open_quote: bool,
}

#[derive(Clone, Copy)]
pub struct Column(pub usize);

/// Whether a cell of a header means the column `name`.
pub fn is_named(cell: &str, name: &str) -> bool {
    let letters = |text: &'_ str| {
        let kept =
            text.chars().filter(|letter| !matches!(letter, '_' | '-') && !letter.is_whitespace());
        kept.map(|letter| letter.to_ascii_lowercase()).collect::<String>()
    };
    letters(cell) == letters(name)
}

/// The rows that are not empty.
fn rows(text: &str, delimiter: u8) -> impl Iterator<Item = Row> {
    let reader = ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .trim(Trim::All)
        .from_reader(text.as_bytes());
    let (mut line, mut counted) = (1, 0);
    // Text in memory, read with any number of cells to a row, gives no errors.
    let records = reader.into_records().flatten();
    records.filter(|cells| cells.iter().any(|cell| !cell.is_empty())).map(move |cells| {
        // The reader's own position is before any line breaks that lead up to the row.
        let position = cells.position().map_or(counted, |position| position.byte() as usize);
        let start = text.len() - text[position..].trim_start_matches(['\r', '\n']).len();
        let passed = &text[counted..start];
        line += passed.matches(['\r', '\n']).count() - passed.matches("\r\n").count();
        counted = start;
        let spans_lines = cells.iter().next_back().is_some_and(|last| last.contains(['\r', '\n']));
        let has_open_quote = spans_lines && text[start..].matches('"').count() % 2 == 1;
        Row { line, cells, has_open_quote }
    })
}

impl Table {
    #[tickscope::profile(name = "read table")]
    pub fn open(path: &Path) -> Result<Self> {
        let bytes =
            std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
        let text = text.with_context(|| {
            format!("{} is not UTF-8 text; save it as CSV UTF-8", path.display())
        })?;

        // The header shows the delimiter. Anything above it is a title.
        let with_delimiter = |delimiter| {
            let mut rows = rows(&text, delimiter);
            let is_detector = |cell: &str| is_named(cell, DETECTOR);
            let header =
                rows.find(|row| row.cells.len() > 1 && row.cells.iter().any(is_detector))?.cells;
            let detector = Column(header.iter().position(is_detector)?);
            Some(Self { path: path.into(), header, rows: rows.collect(), detector })
        };
        let table = [b',', b';', b'\t', b'|'].into_iter().find_map(with_delimiter);
        let table = table.with_context(|| {
            format!("{} has no header row with a column `{DETECTOR}`", path.display())
        })?;
        table.optional(DETECTOR)?;
        // The reader takes the rest of the file for the cell, and would lose those rows silently.
        if let Some(last) = table.rows.last().filter(|last| last.has_open_quote) {
            bail!("{}: a quote is never closed", table.place(last));
        }
        for row in &table.rows {
            let (found, wanted) = (row.cells.len(), table.header.len());
            if row.cells.iter().skip(wanted).any(|cell| !cell.is_empty()) {
                bail!("{}: {found} cells, but the header has {wanted}", table.place(row));
            }
        }
        Ok(table)
    }

    pub fn place(&self, row: &Row) -> String {
        format!("{}, line {}", self.path.display(), row.line)
    }

    pub fn optional(&self, name: &str) -> Result<Option<Column>> {
        let mut found = (0..self.header.len()).filter(|at| is_named(&self.header[*at], name));
        let first = found.next();
        ensure!(found.next().is_none(), "{} has the column `{name}` twice", self.path.display());
        Ok(first.map(Column))
    }

    pub fn required(&self, name: &str) -> Result<Column> {
        self.optional(name)?.with_context(|| {
            format!("{} has no column `{name}` in its header", self.path.display())
        })
    }

    /// What `parse` makes of a cell. If it makes nothing, the error says that `wanted` was.
    pub fn cell<T>(
        &self,
        row: &Row,
        column: Column,
        wanted: &str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<T> {
        row.cells.get(column.0).and_then(parse).ok_or_else(|| self.bad_cell(row, column, wanted))
    }

    fn bad_cell(&self, row: &Row, column: Column, wanted: &str) -> Error {
        let (place, name) = (self.place(row), self.header[column.0].escape_debug());
        let Some(cell) = row.cells.get(column.0) else {
            return anyhow!("{place}: the row ends after {} cells, before {name}", row.cells.len());
        };
        let has_decimal_comma = cell.contains(',') && cell.replace(',', ".").parse::<f64>().is_ok();
        let hint =
            if has_decimal_comma { "; write it with a decimal point and no commas" } else { "" };
        let shown: String = cell.chars().take(40).collect();
        anyhow!("{place}: {name} is {shown:?}, but must be {wanted}{hint}")
    }

    pub fn detector(&self, row: &Row) -> Result<Detector> {
        let parse =
            |cell: &str| Detector::ALL.into_iter().find(|it| cell.eq_ignore_ascii_case(it.name()));
        self.cell(row, self.detector, "EB or EE", parse)
    }
}

/// A whole number, which a spreadsheet may have written as `200.0`.
pub fn whole_number(cell: &str) -> Option<u64> {
    let exact = |number: &f64| number.fract() == 0.0 && (0.0..1e15).contains(number);
    cell.parse().ok().or_else(|| cell.parse().ok().filter(exact).map(|number| number as u64))
}
