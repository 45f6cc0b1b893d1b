//! One pass over the recordings that makes every output. The SDK and the CLI both use it.

use std::fs::File;
use std::io::{self, BufWriter, Write};

use tickscope_core::value::Number;
use tickscope_core::{CallId, Nanos};

use crate::analysis::graph::{Gathering, Query};
use crate::analysis::{Statistics, Summary};
use crate::model::{
    Allocation, Call, CallTree, Catalog, Heap, Marker, Model, Operator, Point, ProcessIndex,
    RowIndex, Sink, Slice, Wants,
};
use crate::output::Format;
use crate::write::Appender;
use crate::write::chrome::ChromeWriter;
use crate::write::graph::{Drawing, Style};
use crate::write::table;

/// About how long a scope is in a Chrome trace, with room for a long name.
const JSON_BYTES_PER_CALL: u64 = 160;

/// An open output.
#[derive(Debug)]
pub struct Destination {
    /// What to write.
    pub format: Format,
    /// Where to write it.
    pub file: File,
    /// Whether `file` is an empty regular file that nothing else writes to.
    pub can_rewind: bool,
    /// Whether to compress.
    pub gzip: bool,
    /// The columns that a text table must fit.
    pub width: Option<usize>,
}

/// Settings for traces and graphs. Tables always cover everything.
#[derive(Clone, Debug, Default)]
pub struct ExportOptions {
    /// The size of JSON at which a Chrome trace stops.
    pub max_json: Option<u64>,
    /// Slices shorter than this are left out.
    pub min_duration: Nanos,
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
    statistics: Statistics,
}

impl Exported {
    /// A `--min-duration` that brings the Chrome trace under about `max_json` bytes.
    pub(crate) fn min_duration_for(&self, max_json: u64) -> String {
        let nanos = self.statistics.duration_that_leaves(max_json / JSON_BYTES_PER_CALL).0;
        let units = [("s", 1_000_000_000), ("ms", 1_000_000), ("us", 1000)];
        let (unit, size) = units.into_iter().find(|(_, size)| nanos >= *size).unwrap_or(("ns", 1));
        format!("{}{unit}", nanos / size)
    }
}

/// The [`Sink`] that feeds every output. One that fails does not stop the others.
#[derive(Default)]
pub struct Export {
    statistics: Statistics,
    /// Each with its place among the destinations.
    traces: Vec<(usize, ChromeWriter)>,
    captures: Vec<(usize, io::Result<BufWriter<File>>)>,
    /// Those that are written whole: tables and graphs.
    documents: Vec<(usize, Destination)>,
    /// Present if any is a graph.
    gathering: Option<Gathering>,
    options: ExportOptions,
}

impl Export {
    /// A model to read recordings into.
    pub fn start(destinations: Vec<Destination>, options: ExportOptions) -> Model<Self> {
        let mut export = Self::default();
        for (place, destination) in destinations.into_iter().enumerate() {
            match destination.format {
                Format::Capture => {
                    export.captures.push((place, Ok(BufWriter::new(destination.file))))
                }
                Format::Chrome => {
                    let file =
                        Appender::new(destination.file, destination.can_rewind, destination.gzip);
                    export.traces.push((
                        place,
                        ChromeWriter::new(file, options.max_json, options.min_duration),
                    ));
                }
                Format::Table(_) => export.documents.push((place, destination)),
                Format::Graph(_) => {
                    export.gathering = Some(Gathering::new(options.query.frame));
                    export.documents.push((place, destination));
                }
            }
        }
        let tree = export.gathering.is_some().then(CallTree::default);
        let mut model = Model::new(Self { options, ..export });
        model.tree = tree;
        model
    }

    /// Brings the traces up to date with what has been read.
    pub fn flush(&mut self) {
        self.traces.iter_mut().for_each(|(_, trace)| trace.flush());
    }

    /// The figures so far. If `resets`, they then start again from nothing.
    pub fn summary(model: &mut Model<Self>, resets: bool) -> Summary {
        let summary = model.sink.statistics.summary(&model.catalog, &model.health);
        if resets {
            model.sink.statistics.reset(&model.catalog);
        }
        summary
    }

    /// Brings every output up to date, and gives the place of each that fails.
    pub fn dump(model: &mut Model<Self>) -> Vec<(usize, io::Error)> {
        let summary = Self::summary(model, false);
        let traces = model.sink.traces.iter_mut().filter_map(|(place, trace)| {
            trace.flush();
            Some((*place, io::Error::other(trace.error()?.to_string())))
        });
        let mut failures: Vec<_> = traces.collect();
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
        if model.tree.is_none() {
            // The names are no longer needed, and a large table takes room of its own.
            model.catalog = Catalog::default();
        }
        let written = write_documents(&model, &summary).into_iter();
        let mut results: Vec<_> =
            written.map(|(place, result)| (place, result.map(|()| Status::Written))).collect();
        let Self { statistics, traces, captures, .. } = model.sink;
        for (place, trace) in traces {
            let status = |(len, is_full)| if is_full { Status::Capped } else { Status::Trace(len) };
            results.push((place, trace.finish(&summary.health).map(status)));
        }
        for (place, capture) in captures {
            results
                .push((place, capture.and_then(|mut file| file.flush()).map(|()| Status::Written)));
        }
        results.sort_by_key(|(place, _)| *place);
        let statuses =
            results.into_iter().map(|(_, result)| result.unwrap_or_else(Status::Failed)).collect();
        Exported { summary, statuses, statistics }
    }
}

/// Replaces a file's document, or adds another to a stream.
fn replace(to: &Destination, mut bytes: Vec<u8>) -> io::Result<()> {
    if to.can_rewind {
        to.file.set_len(0)?;
    }
    Appender::new(to.file.try_clone()?, to.can_rewind, to.gzip).append(&mut bytes, &[], true)
}

fn write_documents(model: &Model<Export>, summary: &Summary) -> Vec<(usize, io::Result<()>)> {
    let Export { documents, gathering, options, .. } = &model.sink;
    let sources = gathering.as_ref().zip(model.tree.as_ref());
    let drawing = sources.map(|(gathering, tree)| {
        Drawing::new(gathering, &options.query, tree, &model.catalog, summary)
    });
    let write = |to: &Destination| match (to.format, &drawing) {
        (Format::Table(format), _) => replace(to, table::render(summary, format, to.width)),
        (Format::Graph(format), Some(drawing)) => {
            let drawn = drawing
                .as_ref()
                .map_err(String::clone)
                .and_then(|drawing| drawing.render(format, &options.style));
            replace(to, drawn.map_err(io::Error::other)?)
        }
        _ => Ok(()),
    };
    documents.iter().map(|(place, to)| (*place, write(to))).collect()
}

impl Sink for Export {
    fn wants(&self) -> Wants {
        let draws = self.traces.iter().any(|(_, trace)| trace.is_open());
        Wants { arguments: draws, edges: draws || self.gathering.is_some() }
    }

    fn heap(&mut self, row: RowIndex, heap: Heap) {
        self.statistics.heap(row, heap);
    }

    fn allocation(&mut self, id: CallId, allocation: Option<Allocation>) {
        self.statistics.allocation(id, allocation);
    }

    fn process(&mut self, catalog: &Catalog, process: ProcessIndex) {
        self.statistics.process(catalog, process);
        self.gathering.iter_mut().for_each(|gathering| gathering.process(catalog, process));
        self.traces.iter_mut().for_each(|(_, trace)| trace.process(catalog, process));
    }

    #[inline(always)]
    fn slice(&mut self, catalog: &Catalog, slice: &Slice<'_>) {
        for (_, trace) in &mut self.traces {
            trace.slice(catalog, slice);
        }
    }

    #[inline]
    fn call(&mut self, call: &Call) {
        self.statistics.call(call);
        if let Some(gathering) = &mut self.gathering {
            gathering.call(call);
        }
    }

    fn operator(&mut self, catalog: &Catalog, operator: Operator) {
        if let Some(gathering) = &mut self.gathering {
            gathering.operator(catalog, operator);
        }
    }

    fn marker(&mut self, catalog: &Catalog, marker: &Marker<'_>) {
        self.statistics.marker(catalog, marker);
        self.traces.iter_mut().for_each(|(_, trace)| trace.marker(catalog, marker));
    }

    fn sample(&mut self, catalog: &Catalog, row: RowIndex, at: Point, value: Number) {
        self.statistics.sample(catalog, row, at, value);
        self.traces.iter_mut().for_each(|(_, trace)| trace.sample(catalog, row, at, value));
    }

    fn flow(&mut self, catalog: &Catalog, from: Point, to: Point) {
        self.traces.iter_mut().for_each(|(_, trace)| trace.flow(catalog, from, to));
    }

    fn capture_bytes(&mut self, bytes: &[u8]) {
        for (_, capture) in &mut self.captures {
            if let Ok(Err(error)) = capture.as_mut().map(|file| file.write_all(bytes)) {
                *capture = Err(error);
            }
        }
    }
}
