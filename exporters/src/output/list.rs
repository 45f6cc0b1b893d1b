//! The `[format:]path` lists of `TICKSCOPE` and `-o`.

use std::{error, fmt};

use super::format::{Class, FORMATS, Format};
use super::placeholders::{PLACEHOLDERS, is_placeholder};
use crate::text::quantity::parse_switch;

/// Where an output goes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    /// A path, which may hold placeholders.
    File(String),
    /// The path `-`.
    Stdout,
    /// Wherever the program shows things to its user.
    Console,
}

/// One item of a list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Output {
    /// What it holds.
    pub format: Format,
    /// Where it goes.
    pub target: Target,
}

/// As an item of a list.
impl fmt::Display for Output {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.target {
            Target::File(path) => write!(out, "{}:{path}", self.format.name),
            Target::Stdout => write!(out, "{}:-", self.format.name),
            Target::Console => out.write_str(self.format.name),
        }
    }
}

/// An item that names no output.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum OutputError {
    /// Neither a prefix nor an ending gives its format.
    UnknownFormat(String),
    /// It has this `{word}`.
    UnknownPlaceholder(String),
}

impl fmt::Display for OutputError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnknownFormat(item) => {
                let endings: Vec<_> =
                    FORMATS.iter().flat_map(|format| format.endings).copied().collect();
                write!(
                    out,
                    "cannot tell the format of {item:?}; use 1, off, a path ending in one of {}, or \
                     FORMAT:PATH with one of {}",
                    endings.join(" "),
                    FORMATS.iter().map(|format| format.name).collect::<Vec<_>>().join(", "),
                )
            }
            Self::UnknownPlaceholder(word) => write!(
                out,
                "unknown placeholder {{{word}}}; a path may hold {}",
                PLACEHOLDERS.map(|known| format!("{{{known}}}")).join(", "),
            ),
        }
    }
}

impl error::Error for OutputError {}

/// A parsed list.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outputs {
    /// Whether an item forces profiling off.
    pub off: bool,
    /// The good items, without repeats.
    pub outputs: Vec<Output>,
    /// The bad items.
    pub errors: Vec<OutputError>,
}

impl Outputs {
    /// Adds the items of a comma-separated list.
    pub fn add(&mut self, list: &str) {
        for item in list.split(',').map(str::trim).filter(|item| !item.is_empty()) {
            match parse_switch(item) {
                Some(false) => self.off = true,
                Some(true) => self.add("chrome,table"),
                None => match Output::parse(item) {
                    Ok(output) if self.outputs.contains(&output) => {}
                    Ok(output) => self.outputs.push(output),
                    Err(error) => self.errors.push(error),
                },
            }
        }
    }
}

impl Output {
    fn parse(item: &str) -> Result<Self, OutputError> {
        let (prefix, rest) = item.split_once(':').unwrap_or((item, ""));
        let named = Format::named(prefix.trim());
        let lowercase = item.to_ascii_lowercase();
        let implied = || {
            FORMATS
                .iter()
                .find(|format| format.endings.iter().any(|end| lowercase.ends_with(end)))
                .copied()
        };
        let format =
            named.or_else(implied).ok_or_else(|| OutputError::UnknownFormat(item.to_owned()))?;
        let target = match if named.is_some() { rest.trim() } else { item } {
            "" => format.default_path.map_or(Target::Console, |path| Target::File(path.to_owned())),
            "-" => Target::Stdout,
            path => Target::File(path.to_owned()),
        };
        let unknown =
            item.split('{').skip(1).filter_map(|after| Some(after.split_once('}')?.0)).find(
                |word| {
                    !word.is_empty()
                        && word.chars().all(|c| c.is_ascii_alphabetic())
                        && !is_placeholder(word)
                },
            );
        unknown.map_or(Ok(Self { format, target }), |word| {
            Err(OutputError::UnknownPlaceholder(word.to_owned()))
        })
    }

    /// Whether `item` starts with the name of a format.
    pub fn names_its_format(item: &str) -> bool {
        let prefix = item.split(':').next().unwrap_or_default().trim();
        Format::named(prefix).is_some()
    }

    /// Whether the output is to be compressed.
    pub fn is_gzip(&self) -> bool {
        let is_gz = |path: &str| path.to_ascii_lowercase().ends_with(".gz");
        self.format.name == "pprof"
            || (self.format.class != Class::Capture
                && matches!(&self.target, Target::File(path) if is_gz(path)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(list: &str) -> Outputs {
        let mut outputs = Outputs::default();
        outputs.add(list);
        outputs
    }

    fn file(format: &str, path: &str) -> Output {
        Output { format: Format::named(format).unwrap(), target: Target::File(path.to_owned()) }
    }

    #[test]
    fn on_is_a_trace_and_a_table_on_the_console() {
        let table = Output { format: Format::named("table").unwrap(), target: Target::Console };
        assert_eq!(parsed(" TRUE ,table").outputs, [file("chrome", "profile.json"), table]);
        assert!(parsed("a.json, Off").off);
    }

    #[test]
    fn only_a_known_format_is_a_prefix() {
        let expected = [
            file("chrome", r"C:\Out.JSON.gz"),
            file("table-json", "t.json"),
            file("capture", "12:30.ticks"),
            Output { format: Format::named("chrome").unwrap(), target: Target::Stdout },
        ];
        assert_eq!(
            parsed(r"C:\Out.JSON.gz, Table-JSON: t.json ,12:30.ticks,,chrome:-").outputs,
            expected
        );
        assert!(expected[0].is_gzip());
    }

    #[test]
    fn bad_items_leave_the_good_ones() {
        let outputs = parsed("a.xyz,b.csv,{pdi}.json");
        assert_eq!(outputs.outputs, [file("table-csv", "b.csv")]);
        let errors = [
            OutputError::UnknownFormat("a.xyz".into()),
            OutputError::UnknownPlaceholder("pdi".into()),
        ];
        assert_eq!(outputs.errors, errors);
    }
}
