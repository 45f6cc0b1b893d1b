//! The command line.

use std::ops::Range;
use std::path::PathBuf;

use clap::builder::PossibleValuesParser;
use clap::{Args, Parser, ValueEnum, value_parser};

use crate::digi::CHANNELS;
use crate::quantity::QUANTITIES;

/// The CMS ECAL multifit, on CPU threads or CUDA streams. Set TICKSCOPE=1 to profile it.
#[derive(Parser)]
#[command(name = "ecal")]
pub enum Command {
    /// Reconstruct simulated events, and report the time of each module
    Run(Run),
    /// Fit the channels in a CSV file
    Fit(Fit),
    /// Compare the GPU with the CPU, or two result files; exit with 1 if they differ
    Compare(Compare),
    /// Measure events per second
    Bench(Bench),
    /// Measure what a scope for each channel costs
    Overhead(Overhead),
    /// Compile the kernels, and report their registers; needs NVRTC but no GPU
    Kernels(Kernels),
}

#[derive(Args)]
pub struct Run {
    /// How many events
    #[arg(long, default_value_t = 10, value_parser = value_parser!(u64).range(1..))]
    pub events: u64,
    #[command(flatten)]
    pub simulation: Events,
    #[command(flatten)]
    pub execution: Execution,
    /// Write every channel and its fit to this CSV file
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
}

#[derive(Args)]
pub struct Fit {
    /// A CSV file with the columns detector, pedestal, rms and adc0 to adc9
    pub input: PathBuf,
    /// Where to write the results [default: stdout]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    #[command(flatten)]
    pub execution: Execution,
}

#[derive(Args)]
pub struct Compare {
    /// Two result files, the reference first [default: simulated events on the CPU and the GPU]
    #[arg(num_args = 2, value_names = ["REFERENCE", "OTHER"], conflicts_with_all = ["events", "Events", "Resources"])]
    pub files: Vec<PathBuf>,
    /// The largest absolute difference that passes
    #[arg(long, default_value_t = 1e-4, value_parser = tolerance)]
    pub tolerance: f64,
    /// Compare only these [default: all]
    #[arg(long, value_delimiter = ',', value_parser = PossibleValuesParser::new(QUANTITIES.map(|(name, _)| name)))]
    pub quantity: Vec<String>,
    #[command(flatten)]
    pub plots: Plots,
    /// How many events
    #[arg(long, default_value_t = 10, value_parser = value_parser!(u64).range(1..))]
    pub events: u64,
    #[command(flatten)]
    pub simulation: Events,
    #[command(flatten)]
    pub resources: Resources,
}

#[derive(Args)]
pub struct Plots {
    /// Draw each quantity to FOLDER/QUANTITY.svg
    #[arg(long = "plots", id = "plots", value_name = "FOLDER")]
    pub folder: Option<PathBuf>,
    /// Bins of the scatter and overlay plots
    #[arg(long, default_value_t = 60, requires = "plots", value_parser = value_parser!(u16).range(1..=1000))]
    pub bins: u16,
    /// Their axes [default: every value]
    #[arg(long, value_name = "MIN:MAX", requires = "plots", allow_hyphen_values = true, value_parser = range)]
    pub range: Option<Range<f64>>,
    /// Which values are drawn
    #[arg(long, value_enum, default_value_t = Cut::Present, requires = "plots")]
    pub cut: Cut,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Cut {
    /// All, with -99 for a channel that one side lacks (also 0)
    #[value(alias = "0")]
    None,
    /// Those above zero (also 1)
    #[value(alias = "1")]
    Positive,
    /// Those of channels that are there (also 2)
    #[value(alias = "2")]
    Present,
}

#[derive(Args)]
pub struct Bench {
    /// Events of each job in each repeat
    #[arg(long, default_value_t = 20, value_parser = value_parser!(u64).range(1..))]
    pub events: u64,
    /// Events before the first repeat
    #[arg(long, alias = "warmup", default_value_t = 5, value_name = "EVENTS")]
    pub warm_up: u64,
    /// How many measurements
    #[arg(long, default_value_t = 5, value_parser = value_parser!(u32).range(1..))]
    pub repeats: u32,
    /// Processes that run side by side, each with its own threads and streams
    #[arg(long, default_value_t = 1, value_parser = value_parser!(u16).range(1..=256))]
    pub jobs: u16,
    #[command(flatten)]
    pub simulation: Events,
    #[command(flatten)]
    pub execution: Execution,
}

#[derive(Args)]
pub struct Overhead {
    /// Events in each measurement
    #[arg(long, default_value_t = 5, value_parser = value_parser!(u64).range(1..))]
    pub events: u64,
    /// Pairs of measurements, with profiling on and off
    #[arg(long, default_value_t = 40, value_parser = value_parser!(u32).range(30..))]
    pub pairs: u32,
    /// Count the writing of a Chrome trace and a table too, as TICKSCOPE=1 asks for
    #[arg(long)]
    pub export: bool,
    #[command(flatten)]
    pub simulation: Events,
}

#[derive(Args)]
pub struct Kernels {
    /// The compute capability
    #[arg(long, default_value_t = 75)]
    pub architecture: u32,
    /// Write PTX to this file, for --kernels
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
}

#[derive(Args, Clone, Copy)]
pub struct Events {
    /// Channels read out in each event, up to 75848
    #[arg(long, default_value_t = 10_000, value_parser = value_parser!(u32).range(1..=i64::from(CHANNELS)))]
    pub channels: u32,
    /// The same seed gives the same events
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
    /// The chance that another bunch crossing leaves a pulse in a channel
    #[arg(long, default_value_t = 0.3, value_name = "CHANCE", value_parser = chance)]
    pub pile_up: f64,
}

#[derive(Args)]
pub struct Execution {
    /// Where to fit
    #[arg(long, value_enum, default_value_t = BackendChoice::Auto)]
    pub backend: BackendChoice,
    #[command(flatten)]
    pub resources: Resources,
    /// The smallest scopes that tickscope records
    #[arg(long, value_enum, default_value_t = Detail::Stage)]
    pub detail: Detail,
}

#[derive(Args, Clone, Default)]
pub struct Resources {
    /// CPU threads that fit [default: one for each core]
    #[arg(long, value_parser = value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
    /// Events in flight, each on a CUDA stream of its own [default: 1 on the CPU, 4 on the GPU]
    #[arg(long, value_parser = value_parser!(u16).range(1..=256))]
    pub streams: Option<u16>,
    /// Which GPU
    #[arg(long, default_value_t = 0)]
    pub device: u16,
    /// PTX from `ecal kernels`, in place of compiling with NVRTC
    #[arg(long, value_name = "FILE")]
    pub kernels: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum BackendChoice {
    /// The GPU if there is one
    Auto,
    Cpu,
    Gpu,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Detail {
    /// Modules, and their batches of channels
    Stage,
    /// Also the multifit of each channel
    Channel,
    /// Also each step of the algorithms
    Step,
}

impl Detail {
    pub fn config(self) -> tickscope::Config {
        tickscope::Config::new().filter(match self {
            Self::Stage => "-channel,-step",
            Self::Channel => "-step",
            Self::Step => "",
        })
    }
}

fn number(text: &str) -> Result<f64, String> {
    let parsed = text.trim().parse().ok().filter(|number: &f64| number.is_finite());
    parsed.ok_or_else(|| format!("{text:?} is not a number"))
}

fn chance(text: &str) -> Result<f64, String> {
    let chance = number(text)?;
    (0.0..=1.0).contains(&chance).then_some(chance).ok_or_else(|| "it must be from 0 to 1".into())
}

fn tolerance(text: &str) -> Result<f64, String> {
    let tolerance = number(text)?;
    (tolerance >= 0.0).then_some(tolerance).ok_or_else(|| "it must not be negative".into())
}

fn range(text: &str) -> Result<Range<f64>, String> {
    let (min, max) = text.split_once([':', ',']).ok_or("write it as MIN:MAX")?;
    let range = number(min)?..number(max)?;
    match range.end - range.start {
        ..=0.0 => Err("MIN must be less than MAX".into()),
        _ if crate::quantity::is_drawable(&range) => Ok(range),
        _ => Err("it is too wide or too narrow to draw".into()),
    }
}
