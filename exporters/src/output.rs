//! The `[format:]path` lists of `TICKSCOPE` and `-o`.

use std::path::PathBuf;
use std::{error, fmt};

use tickscope_core::Nanos;
use tickscope_core::choices::{SortKey, TableFormat};

use crate::quantity::parse_switch;
use crate::write::graph::GraphFormat;

/// What an output holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// The native recording.
    Capture,
    /// Chrome trace events.
    Chrome,
    /// Perfetto's protobuf.
    Perfetto,
    /// Aggregates.
    Table(TableFormat),
    /// The operator graph, or else the call graph.
    Graph(GraphFormat),
    /// The call tree, as text.
    Tree,
    /// Folded stacks.
    Folded,
    /// A flame graph.
    Flame,
    /// One self-contained report.
    Html,
}

/// Each format's name, the endings that imply it, and its file when only its name is given.
const FORMATS: [(Format, &str, &[&str], Option<&str>); 19] = [
    (Format::Capture, "capture", &[".ticks"], Some("profile.ticks")),
    (Format::Chrome, "chrome", &[".json", ".json.gz"], Some("profile.json")),
    (Format::Perfetto, "perfetto", &[".pftrace", ".pftrace.gz"], Some("profile.pftrace")),
    (Format::Table(TableFormat::Text), "table", &[".txt"], None),
    (Format::Table(TableFormat::Csv), "table-csv", &[".csv"], Some("profile.csv")),
    (Format::Table(TableFormat::Markdown), "table-md", &[".md"], Some("profile.md")),
    (Format::Table(TableFormat::Json), "table-json", &[], Some("profile.table.json")),
    (Format::Table(TableFormat::Mxnet), "mxnet", &[], Some("profile.mxnet.txt")),
    (Format::Table(TableFormat::MxnetJson), "mxnet-json", &[], Some("profile.mxnet.json")),
    (Format::Table(TableFormat::MemoryCsv), "memory-csv", &[], Some("profile.memory.csv")),
    (Format::Table(TableFormat::Nvprof), "nvprof", &[], Some("profile.nvprof.txt")),
    (Format::Tree, "tree", &[], None),
    (Format::Folded, "folded", &[".folded"], Some("profile.folded")),
    // Before `.svg`, which it also ends in.
    (Format::Flame, "flame", &[".flame.svg"], Some("profile.flame.svg")),
    (Format::Html, "html", &[".html"], Some("profile.html")),
    (Format::Graph(GraphFormat::Svg), "dag-svg", &[".svg"], Some("profile.svg")),
    (Format::Graph(GraphFormat::Dot), "dag-dot", &[".dot"], Some("profile.dot")),
    (Format::Graph(GraphFormat::Json), "dag-json", &[], Some("profile.dag.json")),
    (Format::Graph(GraphFormat::Text), "dag-text", &[], None),
];

/// The word for each way to order a table.
pub const SORT_KEYS: [(&str, SortKey); 8] = [
    ("total", SortKey::Total),
    ("self", SortKey::SelfTime),
    ("avg", SortKey::Mean),
    ("min", SortKey::Min),
    ("max", SortKey::Max),
    ("count", SortKey::Count),
    ("p99", SortKey::P99),
    ("name", SortKey::Name),
];

/// The table format of this name, where `table-` may be left out.
pub fn table_format(name: &str) -> Result<TableFormat, String> {
    let tables = || {
        FORMATS.iter().filter_map(|(format, name, ..)| match format {
            Format::Table(format) => Some((*format, *name, name.trim_start_matches("table-"))),
            _ => None,
        })
    };
    let found = tables().find(|(_, long, short)| {
        long.eq_ignore_ascii_case(name) || short.eq_ignore_ascii_case(name)
    });
    let known = || tables().map(|(.., short)| short).collect::<Vec<_>>().join(", ");
    found
        .map(|(format, ..)| format)
        .ok_or_else(|| format!("{name:?} is no format of a table; use one of {}", known()))
}

const PLACEHOLDERS: [&str; 6] = ["pid", "rank", "host", "exe", "session", "time"];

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
                let endings: Vec<_> = FORMATS.iter().flat_map(|format| format.2).copied().collect();
                write!(
                    out,
                    "cannot tell the format of {item:?}; use 1, off, a path ending in one of {}, or \
                     FORMAT:PATH with one of {}",
                    endings.join(" "),
                    FORMATS.map(|format| format.1).join(", "),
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
        let named = FORMATS.iter().find(|format| format.1.eq_ignore_ascii_case(prefix.trim()));
        let lowercase = item.to_ascii_lowercase();
        let implied =
            || FORMATS.iter().find(|format| format.2.iter().any(|end| lowercase.ends_with(end)));
        let &(format, _, _, default) =
            named.or_else(implied).ok_or_else(|| OutputError::UnknownFormat(item.to_owned()))?;
        let target = match if named.is_some() { rest.trim() } else { item } {
            "" => default.map_or(Target::Console, |path| Target::File(path.to_owned())),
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
        FORMATS.iter().any(|format| format.1.eq_ignore_ascii_case(prefix))
    }

    /// Whether the output is to be compressed.
    pub fn is_gzip(&self) -> bool {
        let is_gz = |path: &str| path.to_ascii_lowercase().ends_with(".gz");
        self.format != Format::Capture && matches!(&self.target, Target::File(path) if is_gz(path))
    }
}

fn is_placeholder(word: &str) -> bool {
    PLACEHOLDERS.iter().any(|known| known.eq_ignore_ascii_case(word))
}

/// What the placeholders in a path stand for.
#[derive(Clone, Debug)]
pub struct Placeholders<'a> {
    /// `{pid}`.
    pub pid: u32,
    /// `{rank}`.
    pub rank: u32,
    /// `{host}`.
    pub host: &'a str,
    /// `{exe}`.
    pub exe: &'a str,
    /// `{session}`: which session of the process this is, from 1.
    pub session: u64,
    /// `{time}`: when it began, in microseconds since the Unix epoch.
    pub started: Nanos,
}

impl Placeholders<'_> {
    /// `template` with its placeholders filled in.
    pub fn fill(&self, template: &str) -> PathBuf {
        // Names may come from a capture, and must not lead out of the folder.
        let file_name = |name: &str| match name {
            "" | "." | ".." => "unknown".to_owned(),
            _ => name.replace(['/', '\\', '\0'], "_"),
        };
        let mut parts = template.split('{');
        let mut path = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let (word, rest) = part.split_once('}').unwrap_or_default();
            path += &match word.to_ascii_lowercase().as_str() {
                "pid" => format!("{}{rest}", self.pid),
                "rank" => format!("{}{rest}", self.rank),
                "host" => file_name(self.host) + rest,
                "exe" => file_name(self.exe) + rest,
                "session" => format!("{}{rest}", self.session),
                "time" => format!("{}{rest}", self.started.0 / 1000),
                _ => format!("{{{part}"),
            };
        }
        path.into()
    }
}

/// This process's rank under Open MPI, MPICH, torchrun or Slurm, and whether it is one of several.
pub fn rank_from_environment() -> Option<(u32, bool)> {
    // From the innermost out: torchrun may run under MPI, and either inside a Slurm job.
    const LAUNCHERS: [(&str, &str); 5] = [
        ("RANK", "WORLD_SIZE"),
        ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
        ("PMI_RANK", "PMI_SIZE"),
        ("PMIX_RANK", "SLURM_NTASKS"),
        ("SLURM_PROCID", "SLURM_NTASKS"),
    ];
    let number = |name| std::env::var(name).ok()?.trim().parse::<u32>().ok();
    let (rank, size) =
        LAUNCHERS.into_iter().find_map(|(rank, size)| Some((number(rank)?, number(size))))?;
    Some((rank, rank > 0 || size.is_some_and(|size| size > 1)))
}

/// Whether `template` gives each process of a job a path of its own.
pub fn is_per_process(template: &str) -> bool {
    let template = template.to_ascii_lowercase();
    template.contains("{rank}") || template.contains("{pid}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(list: &str) -> Outputs {
        let mut outputs = Outputs::default();
        outputs.add(list);
        outputs
    }

    fn file(format: Format, path: &str) -> Output {
        Output { format, target: Target::File(path.to_owned()) }
    }

    #[test]
    fn on_is_a_trace_and_a_table_on_the_console() {
        let table = Output { format: Format::Table(TableFormat::Text), target: Target::Console };
        assert_eq!(parsed(" TRUE ,table").outputs, [file(Format::Chrome, "profile.json"), table]);
        assert!(parsed("a.json, Off").off);
    }

    #[test]
    fn only_a_known_format_is_a_prefix() {
        let expected = [
            file(Format::Chrome, r"C:\Out.JSON.gz"),
            file(Format::Table(TableFormat::Json), "t.json"),
            file(Format::Capture, "12:30.ticks"),
            Output { format: Format::Chrome, target: Target::Stdout },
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
        assert_eq!(outputs.outputs, [file(Format::Table(TableFormat::Csv), "b.csv")]);
        let errors = [
            OutputError::UnknownFormat("a.xyz".into()),
            OutputError::UnknownPlaceholder("pdi".into()),
        ];
        assert_eq!(outputs.errors, errors);
    }

    #[test]
    fn placeholders_are_filled_once_and_stay_file_names() {
        let values = Placeholders {
            pid: 7,
            rank: 2,
            host: "../{pid}",
            exe: "app",
            session: 1,
            started: Nanos(5000),
        };
        let path = values.fill("{exe}/{HOST}-{rank}.{pid}.{session}{a b}{.json");
        assert_eq!(path, PathBuf::from("app/.._{pid}-2.7.1{a b}{.json"));
    }
}
