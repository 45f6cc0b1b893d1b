//! One pass over the recordings that makes every output. The SDK and the CLI both use it.

use std::fs::File;
use std::io::{self, BufWriter, Write};

use tickscope_core::Nanos;
use tickscope_core::value::Number;

use crate::analysis::{Statistics, Summary};
use crate::model::{Call, Catalog, Marker, Model, Point, ProcessIndex, RowIndex, Sink, Slice};
use crate::output::Format;
use crate::write::Appender;
use crate::write::chrome::ChromeWriter;
use crate::write::table::{self, TableFormat};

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

/// Settings for traces. Tables always cover everything.
#[derive(Clone, Copy, Debug, Default)]
pub struct ExportOptions {
    /// The size of JSON at which a Chrome trace stops.
    pub max_json: Option<u64>,
    /// Slices shorter than this are left out.
    pub min_duration: Nanos,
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
    tables: Vec<(usize, TableFormat, Option<usize>, Appender)>,
}

impl Export {
    /// A model to read recordings into.
    pub fn start(destinations: Vec<Destination>, options: ExportOptions) -> Model<Self> {
        let mut export = Self::default();
        for (place, Destination { format, file, can_rewind, gzip, width }) in
            destinations.into_iter().enumerate()
        {
            match format {
                Format::Capture => export.captures.push((place, Ok(BufWriter::new(file)))),
                Format::Chrome => {
                    let file = Appender::new(file, can_rewind, gzip);
                    export.traces.push((
                        place,
                        ChromeWriter::new(file, options.max_json, options.min_duration),
                    ));
                }
                Format::Table(format) => export.tables.push((
                    place,
                    format,
                    width,
                    Appender::new(file, can_rewind, gzip),
                )),
            }
        }
        Model { sink: export, ..Model::default() }
    }

    /// Brings the traces up to date with what has been read.
    pub fn flush(&mut self) {
        self.traces.iter_mut().for_each(|(_, trace)| trace.flush());
    }

    /// Completes every output.
    pub fn finish(model: Model<Self>) -> Exported {
        let Self { statistics, traces, captures, tables } = model.sink;
        let summary = statistics.summary(&model.catalog, &model.health);
        let mut results = Vec::new();
        for (place, trace) in traces {
            let status = |(len, is_full)| if is_full { Status::Capped } else { Status::Trace(len) };
            results.push((place, trace.finish(&summary.health).map(status)));
        }
        for (place, capture) in captures {
            results
                .push((place, capture.and_then(|mut file| file.flush()).map(|()| Status::Written)));
        }
        for (place, format, width, mut file) in tables {
            let written = file.append(&mut table::render(&summary, format, width), &[], true);
            results.push((place, written.map(|()| Status::Written)));
        }
        results.sort_by_key(|(place, _)| *place);
        let statuses =
            results.into_iter().map(|(_, result)| result.unwrap_or_else(Status::Failed)).collect();
        Exported { summary, statuses, statistics }
    }
}

impl Sink for Export {
    fn process(&mut self, catalog: &Catalog, process: ProcessIndex) {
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
