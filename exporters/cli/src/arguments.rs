//! The commands' arguments.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum};
use tickscope_exporters::command::COMMAND_FORMS;
use tickscope_exporters::command::SORT_KEYS;
use tickscope_exporters::model::{Grouping, Window};
use tickscope_exporters::output::table_format;
use tickscope_exporters::read::ReadOptions;
use tickscope_exporters::text::quantity::{DURATION_FORMS, parse_duration, parse_rate};
use tickscope_exporters::write::timeline::Cut;
use tickscope_exporters::write::why::Style;
use tickscope_exporters::{Filter, Nanos, SortKey, TableFormat};

const OUTPUT_HELP: &str =
    "What to write, as [FORMAT:]PATH; may be repeated, or a comma-separated list

The ending gives the format: .ticks (capture), .json and .json.gz (chrome), .pftrace (perfetto), \
.parquet (parquet), .prom (prometheus), .pprof (pprof), \
.html (html), .flame.svg (flame), .folded (folded), .txt (table), .csv \
(table-csv), .md (table-md), .svg (dag-svg), .dot (dag-dot). table-json, why, why-md, why-json, gpu, gpu-md, gpu-json, tree, dag-json, dag-text, mxnet, \
mxnet-json, memory-csv and nvprof need their prefix. The path - is stdout.";

#[derive(Args)]
pub(crate) struct Table {
    #[command(flatten)]
    pub(crate) inputs: Inputs,
    /// The column to order by, largest first
    #[arg(long, value_parser = sort_keys(), ignore_case = true, default_value = "total")]
    pub(crate) sort: SortKey,
    /// Smallest first
    #[arg(long)]
    pub(crate) ascending: bool,
    /// How to write it: table, json, csv, md, mxnet, mxnet-json, memory-csv, nvprof or prometheus
    #[arg(long, value_parser = table_format, default_value = "table")]
    pub(crate) format: TableFormat,
    /// Keep only the first N rows, and list N groups of each
    #[arg(long, value_name = "N", conflicts_with_all = ["tree", "callers", "callees"])]
    pub(crate) top: Option<NonZeroUsize>,
    /// List the five slowest calls of every row, with their fields
    #[arg(long, conflicts_with_all = ["tree", "callers", "callees"])]
    pub(crate) slowest: bool,
    /// Print the call tree instead
    #[arg(long, conflicts_with_all = ["sort", "ascending", "format",  "callers", "callees"])]
    pub(crate) tree: bool,
    /// Print what calls this row instead
    #[arg(long, value_name = "NAME", conflicts_with_all = ["sort", "ascending", "format"])]
    pub(crate) callers: Option<String>,
    /// Print what this row calls instead
    #[arg(long, value_name = "NAME", conflicts_with_all = ["sort", "ascending", "format"])]
    pub(crate) callees: Option<String>,
    #[command(flatten)]
    pub(crate) counting: Counting,
    #[command(flatten)]
    pub(crate) span: TimeSpan,
    #[command(flatten)]
    pub(crate) merging: Merging,
}

#[derive(Args)]
pub(crate) struct Inputs {
    /// Captures, even of programs that crashed or are still running; Chrome, Perfetto or ProfInfer traces; or
    /// firmware streams, which may come from a serial port, or as - from stdin
    #[arg(required = true, value_name = "FILE")]
    pub(crate) files: Vec<PathBuf>,
    #[command(flatten)]
    pub(crate) reading: Reading,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum ReportFormat {
    #[value(alias = "table")]
    Text,
    #[value(aliases = ["markdown", "table-md"])]
    Md,
    #[value(alias = "table-json")]
    Json,
}

impl ReportFormat {
    pub(crate) fn style(self) -> Style {
        match self {
            Self::Text => Style::Text(crate::console::width()),
            Self::Md => Style::Markdown,
            Self::Json => Style::Json,
        }
    }
}

/// What some formats need to be told.
#[derive(Args)]
pub(crate) struct Reading {
    /// The names of a ProfInfer trace's operators, as {"names": [...]}; by default, llama.cpp b4743's
    #[arg(long, value_name = "TABLE.json", help_heading = "Reading")]
    pub(crate) ops: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) firmware: Firmware,
    /// Go on reading a firmware's file as it grows, until Ctrl-C. A serial port or a pipe is always read so
    #[arg(long, requires = "elf", help_heading = "Firmware")]
    pub(crate) follow: bool,
    /// Follow a stream for only this long
    #[arg(long = "for", value_name = "DURATION", value_parser = duration, requires = "elf", help_heading = "Firmware")]
    pub(crate) listening_time: Option<Nanos>,
    /// A program or library with its symbols, or a folder of them, to name sampled functions; files are matched by
    /// build id. May be repeated
    #[arg(long, value_name = "PATH", value_parser = existing, help_heading = "Reading")]
    pub(crate) symbols: Vec<PathBuf>,
}

/// What it takes to read a firmware's stream.
#[derive(Args, Clone)]
pub(crate) struct Firmware {
    /// The firmware that made a stream, or a copy of RAM
    #[arg(long, value_name = "FIRMWARE", help_heading = "Firmware")]
    pub(crate) elf: Option<PathBuf>,
    /// The rate of a stream's clock, such as 48MHz, to show time in place of cycles; by default, as the ELF says
    #[arg(long, value_name = "RATE", value_parser = rate, help_heading = "Firmware")]
    pub(crate) clock: Option<u64>,
    /// The speed of a serial port; by default, it stays as it is
    #[arg(long, value_name = "RATE", value_parser = clap::value_parser!(u32).range(1..), requires = "elf")]
    #[arg(help_heading = "Firmware")]
    pub(crate) baud: Option<u32>,
    /// Also keep the stream's bytes in this file
    #[arg(long, value_name = "FILE", requires = "elf", help_heading = "Firmware")]
    pub(crate) save: Option<PathBuf>,
}

impl Firmware {
    pub(crate) fn options(&self) -> ReadOptions {
        ReadOptions { elf: self.elf.clone(), clock_rate: self.clock, ..ReadOptions::default() }
    }
}

/// How calls are told apart.
#[derive(Args)]
pub(crate) struct Counting {
    /// Group each row by these fields or trace arguments, separated by commas; by default, as
    /// TICKSCOPE_BY was when recording
    #[arg(long, value_name = "FIELDS", help_heading = "Counting")]
    by: Vec<String>,
    /// Count these spans once for each entry, written as for TICKSCOPE_FILTER; by default, as
    /// TICKSCOPE_PER_ENTRY was when recording
    #[arg(long, value_name = "GLOBS", value_parser = filter, allow_hyphen_values = true)]
    #[arg(help_heading = "Counting")]
    per_entry: Option<String>,
}

impl Counting {
    pub(crate) fn grouping(&self) -> Grouping {
        Grouping { by: self.by.join(","), per_entry: self.per_entry.clone().unwrap_or_default() }
    }
}

#[derive(Args)]
pub(crate) struct TimeSpan {
    /// Count only the calls that start at this time since the start, or later
    #[arg(long, value_name = "DURATION", value_parser = duration, help_heading = "Counting")]
    from: Option<Nanos>,
    /// Count only the calls that start by this time
    #[arg(long, value_name = "DURATION", value_parser = duration, help_heading = "Counting")]
    to: Option<Nanos>,
}

impl TimeSpan {
    pub(crate) fn window(&self) -> anyhow::Result<Window> {
        let whole = Window::default();
        let window =
            Window { from: self.from.unwrap_or(whole.from), to: self.to.unwrap_or(whole.to) };
        anyhow::ensure!(window.from <= window.to, "--to is before --from");
        Ok(window)
    }
}

#[derive(Args)]
pub(crate) struct Merging {
    /// Correct the clocks of several processes by a marker, or the end of a scope, that they all
    /// record at the same moment, such as a barrier
    #[arg(long, value_name = "NAME", help_heading = "Reading")]
    pub(crate) align: Option<String>,
}

#[derive(Args)]
pub(crate) struct Ctl {
    /// A process that runs with TICKSCOPE_CONTROL=on
    pub(crate) pid: u32,
    #[arg(help = COMMAND_FORMS)]
    #[arg(required = true, trailing_var_arg = true)]
    pub(crate) command: Vec<String>,
}

fn sort_keys() -> impl TypedValueParser<Value = SortKey> {
    let key = |word: String| {
        SORT_KEYS.iter().find(|(known, _)| known.eq_ignore_ascii_case(&word)).map(|(_, key)| *key)
    };
    PossibleValuesParser::new(SORT_KEYS.map(|(word, _)| word))
        .map(move |word| key(word).unwrap_or_default())
}

#[derive(Args)]
pub(crate) struct Export {
    #[command(flatten)]
    pub(crate) inputs: Inputs,
    #[arg(short, long = "output", required = true, value_name = "OUTPUT")]
    #[arg(help = OUTPUT_HELP.lines().next(), long_help = OUTPUT_HELP)]
    pub(crate) outputs: Vec<String>,
    #[command(flatten)]
    pub(crate) counting: Counting,
    #[command(flatten)]
    pub(crate) cutting: Cutting,
    #[command(flatten)]
    pub(crate) merging: Merging,
}

#[derive(Args)]
#[command(next_help_heading = "Cutting traces down (other outputs keep everything)")]
pub(crate) struct Cutting {
    /// Leave out what ends before this time since the start
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub(crate) from: Option<Nanos>,
    /// Leave out what starts after this time
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub(crate) to: Option<Nanos>,
    /// Leave out slices shorter than this, and all arrows
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub(crate) min_duration: Option<Nanos>,
    /// Keep only these domains and names, written as for TICKSCOPE_FILTER, and no arrows
    #[arg(long, value_name = "GLOBS", value_parser = filter, allow_hyphen_values = true)]
    pub(crate) filter: Option<String>,
}

impl Cutting {
    pub(crate) fn cut(&self) -> anyhow::Result<Cut> {
        let [from, min_duration] = [self.from, self.min_duration].map(Option::unwrap_or_default);
        anyhow::ensure!(self.to.is_none_or(|to| from <= to), "--to is before --from");
        Ok(Cut { min_duration, from, to: self.to, filter: self.filter.clone().unwrap_or_default() })
    }
}

fn filter(text: &str) -> Result<String, &'static str> {
    let forms =
        "use comma-separated globs over domain or domain/name, with - in front to leave out";
    Filter(text).is_well_formed().then(|| text.to_owned()).ok_or(forms)
}

#[derive(Args)]
pub(crate) struct Record {
    #[arg(short, long = "output", value_name = "OUTPUT", default_value = "profile.json,table")]
    #[arg(help = OUTPUT_HELP.lines().next(), long_help = OUTPUT_HELP)]
    pub(crate) outputs: Vec<String>,
    #[command(flatten)]
    pub(crate) merging: Merging,
    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    pub(crate) command: Vec<OsString>,
}

pub(crate) fn speed_up(text: &str) -> Result<(String, f64), &'static str> {
    let parse = |(what, factor): (&str, &str)| {
        let factor = factor.trim().trim_end_matches(['x', '×']).parse().ok();
        Some((what.trim().to_owned(), factor.filter(|factor: &f64| *factor > 0.0)?))
    };
    text.rsplit_once('=')
        .and_then(parse)
        .ok_or("use a type and a factor above 0, such as MUL_MAT=2")
}

pub(crate) fn existing(path: &str) -> std::io::Result<PathBuf> {
    std::fs::metadata(path).map(|_| path.into())
}

fn duration(text: &str) -> Result<Nanos, String> {
    parse_duration(text).ok_or_else(|| format!("use {DURATION_FORMS}"))
}

fn rate(text: &str) -> Result<u64, String> {
    parse_rate(text).ok_or_else(|| {
        "use a number of hertz, or one with kHz, MHz or GHz, such as 48MHz".to_owned()
    })
}
