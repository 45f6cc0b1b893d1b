//! `tickscope dag`.

use std::num::NonZeroUsize;
use std::ops::RangeInclusive;

use anyhow::Result;
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use tickscope_exporters::ExportOptions;
use tickscope_exporters::analysis::graph::{METRIC_FORMS, Metric, Query};
use tickscope_exporters::output::{Output, Target};
use tickscope_exporters::write::graph::{PALETTES, Palette, Style};

use crate::arguments::{Inputs, Merging, TimeSpan, speed_up};
use crate::export::{export, parse_outputs};

#[derive(Args)]
pub(crate) struct Dag {
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    span: TimeSpan,
    /// What to write, as [FORMAT:]PATH: .svg, .dot or .json. The figures are printed either way
    #[arg(short, long = "output", value_name = "OUTPUT")]
    outputs: Vec<String>,
    /// The frame, counted from 0 [default: the last complete one]
    #[arg(long, value_name = "N")]
    frame: Option<u64>,
    /// Give each operator its median time over all complete frames. The edges are those of --frame
    #[arg(long)]
    median: bool,
    /// Only the operators with these order numbers, both included; either may be left out
    #[arg(long, value_name = "FIRST-LAST", value_parser = range, allow_hyphen_values = true)]
    nodes: Option<RangeInclusive<usize>>,
    /// Work out the result if a type, a name or a kernel were this many times as fast; may be repeated
    #[arg(long, value_name = "TYPE=FACTOR", value_parser = speed_up)]
    what_if: Vec<(String, f64)>,
    /// Work out the time on these numbers of cores, such as 1,2,8
    #[arg(long, value_name = "N", value_parser = core_count, value_delimiter = ',')]
    cores: Vec<NonZeroUsize>,
    /// The bytes that each event of a counter stands for, such as pmc_0=64; may be repeated
    #[arg(long, value_name = "COUNTER=BYTES", value_parser = event_bytes, value_delimiter = ',')]
    event_bytes: Vec<(String, u64)>,

    #[arg(help = format!("What to colour nodes by: {METRIC_FORMS}"))]
    #[arg(long, default_value = "time", help_heading = "Pictures")]
    metric: Metric,
    /// The colours
    #[arg(long, value_parser = palettes(), ignore_case = true, default_value = PALETTES[0], help_heading = "Pictures")]
    palette: Palette,
    /// Draw constants as nodes
    #[arg(long, help_heading = "Pictures")]
    constants: bool,
    /// Show each node's order number
    #[arg(long, help_heading = "Pictures")]
    order: bool,
    /// Show each edge's shape
    #[arg(long, help_heading = "Pictures")]
    edge_shapes: bool,
    /// Add a node for the result
    #[arg(long, help_heading = "Pictures")]
    output_node: bool,
    /// Draw every repeated layer and branch
    #[arg(long, help_heading = "Pictures")]
    no_fold: bool,
    /// Go on in a new row after this width; 0 for one row [default: 1800]
    #[arg(long, value_name = "PIXELS", help_heading = "Pictures")]
    width: Option<u32>,
}

fn range(text: &str) -> Result<RangeInclusive<usize>, &'static str> {
    let (first, last) = ["..=", "..", "-"]
        .iter()
        .find_map(|between| text.split_once(between))
        .unwrap_or((text, text));
    let end = |text: &str, open| {
        if text.trim().is_empty() { Some(open) } else { text.trim().parse().ok() }
    };
    let ends = end(first, 0).zip(end(last, usize::MAX)).filter(|(first, last)| first <= last);
    ends.map(|(first, last)| first..=last)
        .ok_or("use two order numbers, the lower first, such as 0-199")
}

fn core_count(text: &str) -> Result<NonZeroUsize, &'static str> {
    text.trim().parse().map_err(|_| "use whole numbers above 0, such as 1,2,8")
}

fn event_bytes(text: &str) -> Result<(String, u64), &'static str> {
    let parse =
        |(name, bytes): (&str, &str)| Some((name.trim().to_owned(), bytes.trim().parse().ok()?));
    text.split_once('=')
        .and_then(parse)
        .ok_or("use a counter and a number of bytes, such as pmc_0=64")
}

fn palettes() -> impl TypedValueParser<Value = Palette> {
    PossibleValuesParser::new(PALETTES).map(|name| Palette::named(&name).unwrap_or_default())
}

/// Here `.json` means the graph.
fn with_graph_json(item: &str) -> String {
    let is_json =
        [".json", ".json.gz"].iter().any(|end| item.trim().to_ascii_lowercase().ends_with(end));
    if is_json && !Output::names_its_format(item) {
        format!("dag-json:{item}")
    } else {
        item.to_owned()
    }
}

pub(crate) fn run(arguments: Dag) -> Result<()> {
    let Dag {
        inputs,
        span,
        outputs,
        frame,
        median,
        nodes,
        what_if,
        cores,
        event_bytes,
        metric,
        palette,
        constants,
        order,
        edge_shapes,
        output_node,
        no_fold,
        width,
    } = arguments;
    let items: Vec<_> =
        outputs.iter().flat_map(|list| list.split(',')).map(with_graph_json).collect();
    let mut outputs = if items.is_empty() { Vec::new() } else { parse_outputs(&items)? };
    if outputs
        .iter()
        .all(|output| matches!(&output.target, Target::File(path) if !path.starts_with("/dev/")))
    {
        outputs.extend(parse_outputs(&["dag-text:-".to_owned()])?);
    }
    let options = ExportOptions {
        query: Query { frame, median, cores, nodes, what_if, event_bytes },
        style: Style {
            metric,
            palette,
            constants,
            order,
            edge_shapes,
            output_node,
            is_unfolded: no_fold,
            width,
        },
        window: span.window()?,
        ..ExportOptions::default()
    };
    export(&inputs, &Merging { align: None }, &outputs, options)
}
