//! The table of output formats. A new format is one line here.

use std::fmt;

use tickscope_core::choices::TableFormat;

#[cfg(feature = "outputs")]
use {
    super::render::Writer,
    crate::write::graph::GraphFormat,
    crate::write::timeline::{ChromeWriter, PerfettoWriter},
    crate::write::why::Style,
    crate::write::{pprof, table, tree},
};

/// What an output is made from, which decides what is kept while a recording is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// The bytes of the recording.
    Capture,
    /// Each event.
    Trace,
    /// Each call. Only the `tickscope` program writes these.
    Calls,
    /// The statistics. Such a file is rewritten every period.
    Table(TableFormat),
    /// The call tree, and the work of GPUs.
    Tree,
    /// The operators of one frame, or else the call tree.
    Graph,
    /// The statistics, the call tree, the operators, and frames and counters over time.
    Report,
}

/// What an output holds.
#[derive(Clone, Copy)]
pub struct Format {
    /// As it is written before a path.
    pub name: &'static str,
    /// What it is made from.
    pub class: Class,
    /// The endings of a path that imply it.
    pub(super) endings: &'static [&'static str],
    /// Its file when only its name is given. `None` for text that is meant for a terminal.
    pub default_path: Option<&'static str>,
    #[cfg(feature = "outputs")]
    pub(super) writer: Writer,
}

macro_rules! formats {
    ($($name:literal, $class:expr, $endings:expr, $default_path:expr, $writer:expr;)*) => {
        pub(super) const FORMATS: &[Format] = {
            use {Class::*, TableFormat::*};
            #[cfg(feature = "outputs")]
            use Writer::{Copied, Document, Parquet, Streamed, Summarised};
            &[$(Format {
                name: $name,
                class: $class,
                endings: &$endings,
                default_path: $default_path,
                #[cfg(feature = "outputs")]
                writer: $writer,
            }),*]
        };
    };
}

formats! {
    "capture", Capture, [".ticks"], Some("profile.ticks"), Copied;
    "chrome", Trace, [".json", ".json.gz"], Some("profile.json"), Streamed(|file, max_len| Box::new(ChromeWriter::new(file, max_len)));
    "perfetto", Trace, [".pftrace", ".pftrace.gz"], Some("profile.pftrace"), Streamed(|file, _| Box::new(PerfettoWriter::new(file)));
    "parquet", Calls, [".parquet"], Some("profile.parquet"), Parquet;
    "table", Table(Text), [".txt"], None, Summarised(|summary, width| table::text::render(summary, width).into());
    "table-csv", Table(Csv), [".csv"], Some("profile.csv"), Summarised(|summary, _| table::csv::render(summary));
    "table-md", Table(Markdown), [".md"], Some("profile.md"), Summarised(|summary, _| table::markdown::render(summary).into());
    "table-json", Table(Json), [], Some("profile.table.json"), Summarised(|summary, _| table::json::render(summary));
    "mxnet", Table(Mxnet), [], Some("profile.mxnet.txt"), Summarised(|summary, _| table::mxnet::text(summary).into());
    "mxnet-json", Table(MxnetJson), [], Some("profile.mxnet.json"), Summarised(|summary, _| table::mxnet::json(summary));
    "memory-csv", Table(MemoryCsv), [], Some("profile.memory.csv"), Summarised(|summary, _| table::mxnet::memory_csv(summary));
    "nvprof", Table(Nvprof), [], Some("profile.nvprof.txt"), Summarised(|summary, _| table::nvprof::render(summary).into());
    "prometheus", Table(Prometheus), [".prom"], Some("profile.prom"), Summarised(|summary, _| table::prometheus::render(summary).into());
    "why", Tree, [], None, Document(|from| Ok(from.why(Style::Text(from.width))));
    "why-md", Tree, [], Some("profile.why.md"), Document(|from| Ok(from.why(Style::Markdown)));
    "why-json", Tree, [], Some("profile.why.json"), Document(|from| Ok(from.why(Style::Json)));
    "gpu", Tree, [], None, Document(|from| from.gpu(Style::Text(from.width)));
    "gpu-md", Tree, [], Some("profile.gpu.md"), Document(|from| from.gpu(Style::Markdown));
    "gpu-json", Tree, [], Some("profile.gpu.json"), Document(|from| from.gpu(Style::Json));
    "tree", Tree, [], None, Document(|from| Ok(tree::text(from.profile).into()));
    "folded", Tree, [".folded"], Some("profile.folded"), Document(|from| Ok(tree::folded(from.profile).into()));
    "pprof", Tree, [".pprof", ".pprof.gz", ".pb.gz"], Some("profile.pprof"), Document(|from| Ok(pprof::render(from.profile, from.summary)));
    // Before `.svg`, which it also ends in.
    "flame", Tree, [".flame.svg"], Some("profile.flame.svg"), Document(|from| from.flame_graph());
    "html", Report, [".html"], Some("profile.html"), Document(|from| from.report());
    "dag-svg", Graph, [".svg"], Some("profile.svg"), Document(|from| from.graph(GraphFormat::Svg));
    "dag-dot", Graph, [".dot"], Some("profile.dot"), Document(|from| from.graph(GraphFormat::Dot));
    "dag-json", Graph, [], Some("profile.dag.json"), Document(|from| from.graph(GraphFormat::Json));
    "dag-text", Graph, [], None, Document(|from| from.graph(GraphFormat::Text));
}

impl Format {
    /// The native recording.
    pub const CAPTURE: Self = FORMATS[0];

    /// The format of this name, in any case.
    pub fn named(name: &str) -> Option<Self> {
        FORMATS.iter().find(|format| format.name.eq_ignore_ascii_case(name)).copied()
    }

    /// Whether it is a list of findings.
    pub fn is_why(self) -> bool {
        self.name.starts_with("why")
    }

    /// Whether it is the report on GPUs.
    pub fn is_gpu(self) -> bool {
        self.name.starts_with("gpu")
    }

    /// Whether it can have the whole capture in it.
    pub fn holds_capture(self) -> bool {
        self.class == Class::Capture || self.name == "perfetto"
    }

    /// Whether it shows single events, which a summary lacks.
    pub fn needs_events(self) -> bool {
        matches!(self.class, Class::Trace | Class::Calls)
    }

    /// Whether it is made from the statistics alone.
    pub fn is_table(self) -> bool {
        matches!(self.class, Class::Table(_))
    }
}

impl PartialEq for Format {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Format {}

impl fmt::Debug for Format {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name)
    }
}

/// The table format of this name, where `table-` may be left out.
pub fn table_format(name: &str) -> Result<TableFormat, String> {
    match Format::named(name).or(Format::named(&format!("table-{name}"))).map(|format| format.class)
    {
        Some(Class::Table(format)) => Ok(format),
        _ => {
            let tables = FORMATS.iter().filter(|format| format.is_table());
            let known: Vec<_> =
                tables.map(|format| format.name.trim_start_matches("table-")).collect();
            Err(format!("{name:?} is no format of a table; use one of {}", known.join(", ")))
        }
    }
}

/// The bytes of a table. Text is made to fit `width` columns, if that is given.
#[cfg(feature = "outputs")]
pub fn render_table(
    summary: &crate::analysis::Summary,
    format: TableFormat,
    width: Option<usize>,
) -> Vec<u8> {
    match FORMATS.iter().find(|known| known.class == Class::Table(format)).map(|known| known.writer)
    {
        Some(Writer::Summarised(render)) => render(summary, width.unwrap_or(usize::MAX)),
        _ => Vec::new(),
    }
}
