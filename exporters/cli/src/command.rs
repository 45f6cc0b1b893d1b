//! The commands, with their help.

use clap::Parser;

use crate::arguments::{Ctl, Export, Record, Table};

/// Tables, timelines, graphs and comparisons, from tickscope's captures and other tools' traces.
#[derive(Parser)]
#[command(name = "tickscope", version, max_term_width = 100)]
#[command(
    after_help = "Exit status: 0 when done, 1 if `diff` finds a regression, 2 for bad usage or input. `record` passes on its command's."
)]
pub(crate) enum Command {
    /// Print the time spent in each scope
    #[command(after_help = "Examples:
  tickscope table run.ticks
  tickscope table run.ticks --sort self
  tickscope table run.ticks --callers parse
  tickscope table /dev/ttyACM0 --elf firmware.elf --for 10s
  tickscope table pytorch.json.gz --format nvprof
  tickscope table rank-*.ticks --format csv > all.csv")]
    Table(Table),
    /// Say what made it slow, and what to try
    #[command(after_help = "Examples:
  tickscope why run.ticks
  tickscope why run.ticks --row handle
  tickscope why run.ticks --symbols target/release/server --format md")]
    Why(crate::why::Why),
    /// Say where a GPU's time went, why it was idle, and what launched its work
    #[command(after_help = "Examples:
  tickscope gpu pytorch.json.gz
  tickscope gpu rank-*.json.gz --step 12
  tickscope gpu run.ticks --what-if sgemm=2 --format json")]
    Gpu(crate::gpu::Gpu),
    /// Convert recordings; several merge into one timeline
    #[command(after_help = "Examples:
  tickscope export run.ticks -o trace.json.gz -o table.md
  tickscope export trace.json -o report.html
  tickscope export huge.ticks --from 10s --to 12s -o part.pftrace
  tickscope export huge.ticks --min-duration 10us -o thin.json")]
    Export(Export),
    /// Open the timeline in Perfetto, in a browser
    #[command(after_help = "Examples:
  tickscope timeline run.ticks
  tickscope timeline huge.ticks --from 10s --to 12s
  tickscope timeline run.ticks --no-open --port 9001")]
    Timeline(crate::timeline::Timeline),
    /// Watch a running program, or browse a capture, in the terminal
    #[cfg(feature = "top")]
    #[command(
        after_help = "Press ? for the keys. Into a pipe or a file, it prints every page once.

Examples:
  tickscope top 4711
  tickscope top run.ticks --by route --window 30s
  tickscope top /dev/ttyACM0 --baud 115200 --elf firmware.elf"
    )]
    Top(crate::top::Top),
    /// Find the critical path of the operator graph, or through host and GPU, and draw it
    #[command(after_help = "Examples:
  tickscope dag run.ticks -o graph.svg
  tickscope dag run.ticks --what-if MUL_MAT=2
  tickscope dag trace.csv --ops ops.json --frame 1 --nodes 0-36 --constants --edge-shapes -o layer.svg")]
    Dag(crate::dag::Dag),

    /// Say which rows got slower or faster
    #[command(after_help = "Examples:
  tickscope diff before.ticks --against after.ticks
  tickscope diff main-*.ticks --against branch-*.ticks --format md --fail-over 10%")]
    Diff(crate::diff::Diff),

    /// Run a command with profiling on, and export however it ends
    #[command(after_help = "Examples:
  tickscope record -- cargo run --release
  tickscope record -o trace.json,run.ticks -- ./server --port 8080")]
    Record(Record),
    /// Control a running program
    #[command(after_help = "Examples:
  tickscope ctl 4711 pause
  tickscope ctl 4711 snapshot
  tickscope ctl 4711 stats sort=self reset
  tickscope ctl 4711 set filter=-hyper")]
    Ctl(Ctl),

    /// Print a script that completes these commands in a shell
    #[command(after_help = "Examples:
  source <(tickscope completions bash)
  tickscope completions fish > ~/.config/fish/completions/tickscope.fish")]
    Completions { shell: clap_complete::Shell },
}
