//! The command line.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, ValueEnum};
use mcu_runner::{Aggregate, Benchmark, Hertz};
use tickscope_exporters::text::quantity::{DURATION_FORMS, parse_duration};

/// Runs firmware on simulators and boards, and reports its metrics as MLonMCU does
#[derive(Debug, Parser)]
#[command(name = "mcu-runner")]
pub(crate) enum Command {
    /// Runs firmware, and writes its log, metrics and profile
    Run(Box<Run>),
    /// Shows what a firmware takes of ROM and RAM
    Inspect {
        /// The firmware
        elf: PathBuf,
        /// How to print
        #[arg(long, value_enum, default_value_t)]
        format: Format,
        /// Also prints the headers, symbols, relocations and notes, by `readelf --all`
        #[arg(long, conflicts_with = "format")]
        all: bool,
        /// The readelf to use
        #[arg(long, value_name = "PROGRAM", default_value = "readelf", requires = "all")]
        program: String,
        /// More arguments for it
        #[arg(last = true, requires = "all")]
        arguments: Vec<String>,
    },
    /// Shows the metrics of a saved log
    Parse {
        /// The log, or - for stdin
        log: PathBuf,
        /// The clock's rate, such as 100e6 or 64MHz, which adds run times
        #[arg(long)]
        fclk: Option<Hertz>,
        /// How to print
        #[arg(long, value_enum, default_value_t)]
        format: Format,
    },
    /// Lists the targets, with their settings and features
    Targets,
}

#[derive(Clone, Copy, Debug, Default, ValueEnum)]
pub(crate) enum Format {
    /// Aligned columns
    #[default]
    Text,
    /// MLonMCU's two lines
    Csv,
}

#[derive(Debug, Args)]
pub(crate) struct Run {
    /// The firmware. Without it, the example is built for each target
    pub(crate) elf: Option<PathBuf>,
    /// The same firmware with tickscope's feature. It is launched once more, for the profile and the profiler's cost
    #[arg(long, value_name = "ELF", requires = "elf")]
    pub(crate) profiled: Option<PathBuf>,
    /// host, qemu-cortex-m, qemu-riscv32 or command, or NAME:KEY=VALUE. Give several to compare them
    #[arg(short, long = "target", value_name = "TARGET", required = true, value_delimiter = ',')]
    pub(crate) targets: Vec<String>,
    /// The folder for the artifacts
    #[arg(short, long, value_name = "DIR")]
    pub(crate) out: PathBuf,
    /// A setting, for each target that has it or, as TARGET.KEY, for one
    #[arg(short = 'c', long = "config", value_name = "KEY=VALUE")]
    pub(crate) settings: Vec<String>,
    /// Turns a feature on, for each target that has it
    #[arg(short, long = "feature", value_name = "NAME")]
    pub(crate) features: Vec<String>,
    /// Short for --config command=TEMPLATE
    #[arg(long, value_name = "TEMPLATE")]
    pub(crate) command: Option<String>,
    /// Short for --config fclk=RATE
    #[arg(long, value_name = "RATE")]
    pub(crate) fclk: Option<String>,
    /// Measures this many launches, and aggregates them
    #[arg(long, value_name = "N")]
    repeat: Option<NonZeroUsize>,
    /// Launches to discard first [default: 1 with --repeat, else 0]
    #[arg(long, value_name = "N", alias = "warmup")]
    warm_up: Option<usize>,
    /// What to report of the launches [default: all with --repeat, else none]
    #[arg(long, value_enum)]
    aggregate: Option<Aggregate>,
    /// Invocations of the model in one launch, by which Run metrics are divided
    #[arg(long, value_name = "N", default_value = "1")]
    num_runs: NonZeroUsize,
    /// Also reports the Run metrics undivided
    #[arg(long)]
    total: bool,
    /// Ends a launch after this long; a bare number is seconds
    #[arg(long, value_name = "TIME", default_value = "60s", value_parser = timeout)]
    pub(crate) timeout: Duration,
    /// Copies the firmware's output to stderr as it comes
    #[arg(long, alias = "live")]
    pub(crate) print_outputs: bool,
    /// A shell command to run in each launch's folder before it, with $ELF and $LAUNCH set
    #[arg(long, value_name = "COMMAND")]
    pub(crate) before: Vec<String>,
    /// A shell command to run in a target's output folder once it has passed
    #[arg(long, value_name = "COMMAND")]
    pub(crate) after: Vec<String>,
    /// The firmware's own arguments
    #[arg(last = true)]
    pub(crate) arguments: Vec<String>,
}

fn timeout(text: &str) -> Result<Duration, String> {
    let nanos = parse_duration(text).or_else(|| parse_duration(&format!("{text}s")));
    let nanos = nanos.filter(|nanos| nanos.0 > 0).ok_or(format!("expected {DURATION_FORMS}"))?;
    Ok(Duration::from_nanos(nanos.0))
}

impl Run {
    pub(crate) fn benchmark(&self) -> Benchmark {
        let repeats = self.repeat.is_some();
        Benchmark {
            warm_up: self.warm_up.unwrap_or(repeats.into()),
            repeat: self.repeat.unwrap_or(NonZeroUsize::MIN),
            num_runs: self.num_runs,
            aggregate: self.aggregate.unwrap_or(if repeats {
                Aggregate::All
            } else {
                Aggregate::None
            }),
            total: self.total,
        }
    }
}
