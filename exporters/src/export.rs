//! One pass over the recordings that makes every output. The SDK and the CLI both use it.

use std::io::{self, BufWriter, Write};

use tickscope_core::value::Number;
use tickscope_core::{CallId, Nanos};

use crate::analysis::graph::{Gathering, Query};
use crate::analysis::{Magnitudes, Statistics, Summary};
use crate::model::{
    Allocation, Call, CallTree, Catalog, Heap, Marker, Model, Operator, Point, ProcessIndex,
    RowIndex, Sink, SiteIndex, Slice, Wants,
};
use crate::output::Format;
use crate::write::Appender;
use crate::write::file::{OutputFile, Sequential};
use crate::write::graph::{Drawing, Style};
use crate::write::html::{self, History};
use crate::write::timeline::{Cut, Timelines};
use crate::write::{table, tree};

/// About how long a scope is in a Chrome trace, with room for a long name.
const JSON_BYTES_PER_CALL: u64 = 160;

/// An open output.
#[derive(Clone, Debug)]
pub struct Destination {
    /// What to write.
    pub format: Format,
    /// Where to write it.
    pub file: OutputFile,
    /// Whether to compress.
    pub gzip: bool,
    /// The columns that a text table must fit.
    pub width: Option<usize>,
}

impl Destination {
    /// An uncompressed output to a regular file that has just been created.
    pub fn to_file(format: Format, file: std::fs::File) -> Self {
        Self {
            format,
            file: OutputFile::new(std::sync::Arc::new(file), true),
            gzip: false,
            width: None,
        }
    }

    /// Whether it is a table that can be rewritten.
    pub fn is_table_file(&self) -> bool {
        matches!(self.format, Format::Table(_)) && self.file.is_regular()
    }
}

/// Settings for traces and graphs. Tables always cover everything.
#[derive(Clone, Debug, Default)]
pub struct ExportOptions {
    /// The size of JSON at which a Chrome trace stops.
    pub max_json: Option<u64>,
    /// What traces leave out.
    pub cut: Cut,
    /// Which graph to make.
    pub query: Query,
    /// What its pictures show.
    pub style: Style,
}

/// What became of an output.
#[derive(Debug)]
pub enum Status {
    /// It is complete.
    Written,
    /// It is a complete Chrome trace of this many bytes, before any compression.
    Trace(u64),
    /// It is a valid Chrome trace that stops at the size limit.
    Capped,
    /// It could not be written.
    Failed(io::Error),
}

/// The result of an export.
#[derive(Debug)]
pub struct Exported {
    /// What any table shows.
    pub summary: Summary,
    /// For each destination, in order.
    pub statuses: Vec<Status>,
    magnitudes: Magnitudes,
}

impl Exported {
    /// A `--min-duration` that brings the Chrome trace under about `max_json` bytes.
    pub(crate) fn min_duration_for(&self, max_json: u64) -> String {
        let nanos = self.magnitudes.duration_that_leaves(max_json / JSON_BYTES_PER_CALL).0;
        let units = [("s", 1_000_000_000), ("ms", 1_000_000), ("us", 1000)];
        let (unit, size) = units.into_iter().find(|(_, size)| nanos >= *size).unwrap_or(("ns", 1));
        format!("{}{unit}", nanos / size)
    }
}

/// The [`Sink`] that feeds every output. One that fails does not stop the others.
#[derive(Default)]
pub struct Export {
    statistics: Statistics,
    timelines: Timelines,
    /// Each with its place among the destinations.
    captures: Vec<(usize, io::Result<BufWriter<Sequential>>)>,
    /// Those that are written whole: tables, graphs and reports.
    documents: Vec<(usize, Destination)>,
    /// Present if any is a report.
    history: Option<History>,
    /// Present if any has a graph.
    gathering: Option<Gathering>,
    /// The events of the current process start here, after a checkpoint.
    events_from: Nanos,
    options: ExportOptions,
}

impl Export {
    /// A model to read recordings into.
    pub fn start(destinations: Vec<Destination>, options: ExportOptions) -> Model<Self> {
        let mut export = Self { timelines: Timelines::new(&options.cut), ..Self::default() };
        for (place, to) in destinations.into_iter().enumerate() {
            match to.format {
                Format::Capture => export
                    .captures
                    .push((place, Ok(BufWriter::with_capacity(64 << 10, to.file.into())))),
                Format::Chrome => export.timelines.add_chrome(place, to, options.max_json),
                Format::Perfetto => export.timelines.add_perfetto(place, to),
                _ => export.documents.push((place, to)),
            }
        }
        let has =
            |is_it: fn(Format) -> bool| export.documents.iter().any(|(_, to)| is_it(to.format));
        let history = has(|format| format == Format::Html).then(History::default);
        let gathering = has(|format| matches!(format, Format::Graph(_) | Format::Html))
            .then(|| Gathering::new(options.query.frame));
        let tree = has(|format| !matches!(format, Format::Table(_))).then(CallTree::default);
        let mut model = Model::new(Self { history, gathering, options, ..export });
        model.tree = tree;
        model
    }

    /// Brings the traces up to date with what has been read.
    pub fn flush(&mut self) {
        self.timelines.flush();
    }

    /// The figures so far. If `resets`, they then start again from nothing.
    pub fn summary(model: &mut Model<Self>, resets: bool) -> Summary {
        let summary = model.sink.statistics.summary(&model.catalog, &model.health);
        if resets {
            model.sink.statistics.reset(&model.catalog);
        }
        summary
    }

    /// Whether any output is a table that can be rewritten.
    pub fn has_table_files(&self) -> bool {
        self.documents.iter().any(|(_, to)| to.is_table_file())
    }

    /// Rewrites those with the figures so far. One that fails is reported at the end, if it still does.
    pub fn refresh_table_files(model: &mut Model<Self>) {
        let mut summary = Self::summary(model, false);
        summary.health.still_running += 1;
        for (_, to) in model.sink.documents.iter().filter(|(_, to)| to.is_table_file()) {
            if let Format::Table(format) = to.format {
                _ = replace(to, table::render(&summary, format, to.width));
            }
        }
    }

    /// Brings every output up to date, and gives the place of each that fails.
    pub fn dump(model: &mut Model<Self>) -> Vec<(usize, io::Error)> {
        let summary = Self::summary(model, false);
        model.sink.flush();
        let mut failures: Vec<_> = model
            .sink
            .timelines
            .errors()
            .map(|(place, error)| (place, io::Error::other(error.to_string())))
            .collect();
        failures.extend(
            write_documents(model, &summary)
                .into_iter()
                .filter_map(|(place, result)| Some((place, result.err()?))),
        );
        failures
    }

    /// Completes every output.
    pub fn finish(mut model: Model<Self>) -> Exported {
        let summary = Self::summary(&mut model, false);
        model.sink.timelines.settle(&model.catalog);
        // Only a trace can be too large, and tables may be written every period.
        let magnitudes = match model.sink.timelines.is_empty() {
            true => Magnitudes::default(),
            false => model.sink.statistics.magnitudes(),
        };
        if model.tree.is_none() {
            // The summary has all that is still needed, and a large table takes room of its own.
            (model.catalog, model.sink.statistics) = Default::default();
        }
        // First, since the writers hold a label for every name.
        let mut results =
            Vec::from_iter(std::mem::take(&mut model.sink.timelines).finish(&summary.health));
        let written = write_documents(&model, &summary).into_iter();
        results.extend(written.map(|(place, result)| (place, result.map(|()| Status::Written))));
        for (place, capture) in model.sink.captures {
            results
                .push((place, capture.and_then(|mut file| file.flush()).map(|()| Status::Written)));
        }
        results.sort_by_key(|(place, _)| *place);
        let statuses =
            results.into_iter().map(|(_, result)| result.unwrap_or_else(Status::Failed)).collect();
        Exported { summary, statuses, magnitudes }
    }
}

/// Replaces a file's document, or adds another to a stream.
fn replace(to: &Destination, mut bytes: Vec<u8>) -> io::Result<()> {
    let mut file = Appender::new(to.file.clone(), to.gzip);
    file.append(&mut bytes, &[], true)?;
    // Only now, so that a process which is killed meanwhile leaves no empty file.
    file.end_here()
}

fn write_documents(model: &Model<Export>, summary: &Summary) -> Vec<(usize, io::Result<()>)> {
    let Export { statistics, documents, history, gathering, options, .. } = &model.sink;
    let drawing =
        gathering.as_ref().map(|gathering| Drawing::new(gathering, &options.query, model, summary));
    let render = |to: &Destination| match (to.format, &drawing, history) {
        (Format::Table(format), ..) => Ok(table::render(summary, format, to.width)),
        (Format::Graph(format), Some(drawing), _) => {
            drawing.as_ref()?.render(format, &options.style)
        }
        (Format::Html, Some(drawing), Some(history)) => {
            html::report(model, summary, statistics, history, drawing.as_ref().ok())
        }
        (Format::Flame, ..) => html::flame_graph(model),
        (Format::Folded, ..) => Ok(tree::folded(model).into_bytes()),
        _ => Ok(tree::text(model).into_bytes()),
    };
    let write = |to| replace(to, render(to).map_err(io::Error::other)?);
    documents.iter().map(|(place, to)| (*place, write(to))).collect()
}

impl Sink for Export {
    fn wants(&self) -> Wants {
        let draws = self.timelines.is_open();
        Wants {
            arguments: draws || !self.captures.is_empty(),
            edges: draws || self.gathering.is_some(),
        }
    }

    fn earlier(&mut self, totals: &Statistics, until: Nanos) {
        self.events_from = until;
        self.statistics.earlier(totals, until);
    }

    #[inline]
    fn streak_limit(&mut self, _: &Catalog, _: SiteIndex) -> Option<Nanos> {
        self.timelines.is_empty().then_some(Nanos(u64::MAX))
    }

    fn streak(&mut self, row: RowIndex, durations: &[Nanos]) {
        self.statistics.streak(row, durations);
    }

    fn heap(&mut self, row: RowIndex, heap: Heap) {
        self.statistics.heap(row, heap);
    }

    fn allocation(&mut self, id: CallId, allocation: Option<Allocation>) {
        self.statistics.allocation(id, allocation);
    }

    fn process(&mut self, catalog: &Catalog, process: ProcessIndex) {
        self.events_from = Nanos::ZERO;
        self.statistics.process(catalog, process);
        self.gathering.iter_mut().for_each(|gathering| gathering.process(catalog, process));
        self.timelines.process(catalog, process);
    }

    #[inline(always)]
    fn slice(&mut self, catalog: &Catalog, slice: &Slice<'_>) {
        self.timelines.slice(catalog, slice);
    }

    #[inline]
    fn call(&mut self, call: &Call) {
        self.statistics.call(call);
        if let Some((_, start)) = call.frame {
            // A frame that began before the checkpoint lacks operators, as an unfinished one does.
            let gathering = self.gathering.iter_mut().filter(|_| start >= self.events_from);
            gathering.for_each(|gathering| gathering.call(&{ *call }));
            self.history.iter_mut().for_each(|history| history.call(&{ *call }));
        }
    }

    fn operator(&mut self, catalog: &Catalog, operator: Operator) {
        if let Some(gathering) =
            self.gathering.as_mut().filter(|_| operator.start >= self.events_from)
        {
            gathering.operator(catalog, operator);
        }
    }

    fn marker(&mut self, catalog: &Catalog, marker: &Marker<'_>) {
        self.statistics.marker(catalog, marker);
        self.timelines.marker(catalog, marker);
    }

    fn sample(&mut self, catalog: &Catalog, row: RowIndex, at: Point, value: Number) {
        self.statistics.sample(catalog, row, at, value);
        self.timelines.sample(catalog, row, at, value);
        self.history.iter_mut().for_each(|history| history.sample(catalog, row, at, value));
    }

    fn flow(&mut self, catalog: &Catalog, from: Point, to: Point) {
        self.timelines.flow(catalog, from, to);
    }

    fn capture_bytes(&mut self, bytes: &[u8]) {
        for (_, capture) in &mut self.captures {
            if let Ok(Err(error)) = capture.as_mut().map(|file| file.write_all(bytes)) {
                *capture = Err(error);
            }
        }
    }
}
