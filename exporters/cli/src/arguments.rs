//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, Parser, ValueEnum};
use tickscope_exporters::Nanos;
use tickscope_exporters::quantity::{DURATION_FORMS, parse_duration};

const OUTPUT_HELP: &str =
    "What to write, as [FORMAT:]PATH; may be repeated, or a comma-separated list

The ending gives the format: .ticks (capture), .json and .json.gz (chrome), .txt (table), .csv \
(table-csv), .md (table-md). table-json needs its prefix. The path - is stdout.";

/// Tables and traces from the captures of programs that use tickscope.
#[derive(Parser)]
#[command(name = "tickscope", version, max_term_width = 100)]
#[command(
    after_help = "Exit status: 0 when done, 2 for bad usage or input. `record` passes on its command's."
)]
pub(crate) enum Command {
    /// Print the time spent in each scope
    #[command(after_help = "Examples:
  tickscope table run.ticks
  tickscope table run.ticks --sort self
  tickscope table rank-*.ticks --format csv > all.csv")]
    Table(Table),
    /// Convert captures; several merge into one timeline
    #[command(after_help = "Examples:
  tickscope export run.ticks -o trace.json.gz -o table.md
  tickscope export huge.ticks --min-duration 10us -o thin.json")]
    Export(Export),
    /// Run a command with profiling on, and export however it ends
    #[command(after_help = "Examples:
  tickscope record -- cargo run --release
  tickscope record -o trace.json,run.ticks -- ./server --port 8080")]
    Record(Record),
}

#[derive(Args)]
pub(crate) struct Table {
    /// Captures, including those of programs that crashed or are still running
    #[arg(required = true, value_name = "FILE")]
    pub(crate) files: Vec<PathBuf>,
    /// The column to order by, largest first
    #[arg(long, value_enum, ignore_case = true, default_value = "total")]
    pub(crate) sort: Sort,
    /// Smallest first
    #[arg(long)]
    pub(crate) ascending: bool,
    /// How to write the table
    #[arg(long, value_enum, ignore_case = true, default_value = "table")]
    pub(crate) format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Sort {
    Total,
    #[value(name = "self")]
    Own,
    #[value(alias = "mean")]
    Avg,
    Min,
    Max,
    Count,
    P99,
    Name,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Format {
    #[value(alias = "text")]
    Table,
    #[value(alias = "table-json")]
    Json,
    #[value(alias = "table-csv")]
    Csv,
    #[value(alias = "table-md")]
    Md,
}

#[derive(Args)]
pub(crate) struct Export {
    /// Captures, including those of programs that crashed or are still running
    #[arg(required = true, value_name = "FILE")]
    pub(crate) files: Vec<PathBuf>,
    #[arg(short, long = "output", required = true, value_name = "OUTPUT")]
    #[arg(help = OUTPUT_HELP.lines().next(), long_help = OUTPUT_HELP)]
    pub(crate) outputs: Vec<String>,
    /// Leave slices shorter than this out of traces; tables still count them
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub(crate) min_duration: Option<Nanos>,
}

#[derive(Args)]
pub(crate) struct Record {
    #[arg(short, long = "output", value_name = "OUTPUT", default_value = "profile.json,table")]
    #[arg(help = OUTPUT_HELP.lines().next(), long_help = OUTPUT_HELP)]
    pub(crate) outputs: Vec<String>,
    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    pub(crate) command: Vec<OsString>,
}

fn duration(text: &str) -> Result<Nanos, String> {
    parse_duration(text).ok_or_else(|| format!("use {DURATION_FORMS}"))
}
