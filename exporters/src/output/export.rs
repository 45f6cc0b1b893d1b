//! One pass over the recordings that makes every output. The SDK and the CLI both use it.

use std::borrow::Cow;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::sync::Arc;

use tickscope_core::Nanos;
use tickscope_core::choices::{Order, SortKey, TableFormat};

use super::render::{Sources, Writer};
use super::{Class, Destination};
use crate::analysis::gpu::{Activity, Collector};
use crate::analysis::graph::{Gathering, Query};
use crate::analysis::{Magnitudes, Statistics, Summary};
use crate::files::Status;
use crate::files::output::Sequential;
use crate::model::{
    Call, CallTree, Catalog, CopySink, CountSink, Counted, DrawSink, Drawn, Grouping, Limits,
    PlainScope, Slice, TrackIndex, Wants, Window,
};
use crate::replay::Model;
use crate::sort::OrderBy;
use crate::write::Appender;
use crate::write::graph::{Drawing, Style};
use crate::write::parquet::ParquetWriter;
use crate::write::timeline::{Cut, Timelines};

/// About how long a scope is in a Chrome trace, with room for a long name.
const JSON_BYTES_PER_CALL: u64 = 160;

/// Settings for the outputs.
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
    /// How to tell calls apart, where that is to differ from the recording's own settings.
    pub grouping: Grouping,
    /// The part of the recording that tables and graphs cover.
    pub window: Window,
    /// Bounds on memory.
    pub limits: Limits,
    /// Files and folders in which to look for symbols.
    pub symbols: Vec<PathBuf>,
    /// Leaves samples unnamed, for tables that are written too often to afford it.
    pub skips_symbols: bool,
    /// If given, a text table has only this many rows: those with the most self time.
    pub top: Option<usize>,
    /// Keeps the call tree and the work of GPUs, even if no output is made from them.
    pub keeps_tree: bool,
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
    pub fn min_duration_for(&self, max_json: u64) -> String {
        let nanos = self.magnitudes.duration_that_leaves(max_json / JSON_BYTES_PER_CALL).0;
        let units = [("s", 1_000_000_000), ("ms", 1_000_000), ("us", 1000)];
        let (unit, size) = units.into_iter().find(|(_, size)| nanos >= *size).unwrap_or(("ns", 1));
        format!("{}{unit}", nanos / size)
    }
}

/// The sink that feeds every output. One that fails does not stop the others.
pub struct Export {
    statistics: Statistics,
    timelines: Timelines,
    /// Each with its place among the destinations.
    captures: Vec<(usize, io::Result<BufWriter<Sequential>>)>,
    /// The same.
    parquets: Vec<(usize, ParquetWriter)>,
    /// Those that are written whole: tables, graphs and reports.
    documents: Vec<(usize, Destination)>,
    #[cfg(feature = "html")]
    trends: crate::write::html::Trends,
    /// Present if any is a report.
    #[cfg(feature = "html")]
    overview: Option<crate::write::timeline::overview::Overview>,
    /// Present if any has a graph.
    gathering: Option<Gathering>,
    /// Present if any shows the work of GPUs.
    gpus: Option<Collector>,
    /// The events of the current process start here, after a checkpoint.
    events_from: Nanos,
    options: ExportOptions,
}

impl Export {
    /// A model to read recordings into.
    pub fn start(destinations: Vec<Destination>, options: ExportOptions) -> Model<Self> {
        let has =
            |classes: &[Class]| destinations.iter().any(|to| classes.contains(&to.format.class));
        let gathering = has(&[Class::Graph, Class::Report]).then(|| Gathering::new(&options.query));
        // A Chrome trace ends with the call tree, which its slices do not always show.
        let has_chrome = destinations.iter().any(|to| to.format.name == "chrome");
        let shows_tree = gathering.is_some() || has(&[Class::Tree]) || options.keeps_tree;
        let has_tree = shows_tree || has_chrome;
        #[cfg(feature = "html")]
        let overview = has(&[Class::Report]).then(Default::default);
        let limits = options.limits;
        let (mut captures, mut traces, mut documents) = (Vec::new(), Vec::new(), Vec::new());
        let mut parquets = Vec::new();
        for (place, to) in destinations.into_iter().enumerate() {
            match to.format.writer {
                Writer::Copied => {
                    captures.push((place, Ok(BufWriter::with_capacity(64 << 10, to.file.into()))))
                }
                Writer::Streamed(open) => {
                    traces.push((place, open(Appender::new(to.file, to.gzip), options.max_json)))
                }
                Writer::Parquet => {
                    parquets.push((place, ParquetWriter::new(Appender::new(to.file, to.gzip))))
                }
                Writer::Summarised(_) | Writer::Document(_) => documents.push((place, to)),
            }
        }
        let mut model = Model::new(Self {
            statistics: Statistics::new(limits),
            timelines: Timelines::new(traces, &options.cut),
            captures,
            parquets,
            documents,
            #[cfg(feature = "html")]
            trends: Default::default(),
            #[cfg(feature = "html")]
            overview,
            gathering,
            gpus: shows_tree.then(|| Collector::new(limits.gpu_events)),
            events_from: Nanos::ZERO,
            options,
        });
        model.catalog.asked_grouping = model.sink.options.grouping.clone();
        model.catalog.window = model.sink.options.window;
        model.latest_id = (!model.sink.parquets.is_empty()).then_some(0);
        (model.tree, model.limits) = (has_tree.then(|| CallTree::new(limits)), limits);
        model
    }

    /// Brings the traces up to date with what has been read.
    pub fn flush(&mut self) {
        self.timelines.flush();
    }

    /// The figures so far, with the calls that are `open`. If `resets`, they then start again from nothing.
    pub fn summary(model: &mut Model<Self>, open: &Statistics, resets: bool) -> Summary {
        let summary = model.sink.statistics.summary_with(open, &model.catalog, &model.health);
        if resets {
            model.sink.statistics.reset(&model.catalog);
        }
        summary
    }

    /// The same with the names of sampled functions and the work of GPUs, if any output shows them.
    pub fn named_summary(model: &mut Model<Self>, open: &Statistics) -> Summary {
        let (mut summary, export) = (Self::summary(model, open, false), &model.sink);
        summary.gpu =
            export.gpus.as_ref().and_then(|gpus| Activity::new(gpus, &model.catalog)).map(Arc::new);
        let is_shown = !export.documents.is_empty() || export.options.keeps_tree;
        if is_shown && !export.options.skips_symbols {
            summary.name_functions(&model.catalog, &export.options.symbols);
        }
        summary
    }

    /// Whether any output is a table that can be rewritten.
    pub fn has_table_files(&self) -> bool {
        self.documents.iter().any(|(_, to)| to.is_table_file())
    }

    /// Rewrites the table files with the figures so far. Errors are ignored here: the last write reports any
    /// that persist.
    pub fn refresh_table_files(model: &mut Model<Self>, open: &Statistics) {
        let mut summary = Self::summary(model, open, false);
        summary.health.still_running += 1;
        for (_, to) in model.sink.documents.iter().filter(|(_, to)| to.is_table_file()) {
            if let Writer::Summarised(render) = to.format.writer {
                _ = replace(to, render(&summary, usize::MAX));
            }
        }
    }

    /// Brings every output up to date, and gives the place of each that fails.
    pub fn dump(model: &mut Model<Self>, open: &Statistics) -> Vec<(usize, io::Error)> {
        let summary = Self::named_summary(model, open);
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
        let summary = Self::named_summary(&mut model, &Statistics::default());
        // Only a trace needs the magnitudes, so skip that work for tables, which may be written every period.
        let magnitudes = match model.sink.timelines.is_empty() {
            true => Magnitudes::default(),
            false => model.sink.statistics.magnitudes(),
        };
        // Finish the traces first, to free the label that their writers hold for every name.
        let mut results =
            model.sink.timelines.finish(&model.catalog, model.tree.as_ref(), &summary);
        for (place, parquet) in model.sink.parquets.drain(..) {
            results.push((place, parquet.finish(&model.catalog, &summary.health)));
        }
        let is_table = |to: &Destination| matches!(to.format.writer, Writer::Summarised(_));
        if model.sink.documents.iter().all(|(_, to)| is_table(to)) {
            // Free these before rendering, since a large table needs memory and only the summary is used now.
            (model.catalog, model.tree, model.sink.statistics) = Default::default();
        }
        let written = write_documents(&model, &summary).into_iter();
        results.extend(written.map(|(place, result)| (place, result.map(|()| Status::Written))));
        for (place, capture) in model.sink.captures {
            results
                .push((place, capture.and_then(|mut file| file.flush()).map(|()| Status::Written)));
        }
        results.order_by_key(|(place, _)| *place);
        let statuses =
            results.into_iter().map(|(_, result)| result.unwrap_or_else(Status::Failed)).collect();
        Exported { summary, statuses, magnitudes }
    }
}

/// Replaces a file's document, or adds another to a stream.
fn replace(to: &Destination, mut bytes: Vec<u8>) -> io::Result<()> {
    // A scraper may read these at any moment, and drops all of a file that is torn.
    if to.format.class == Class::Table(TableFormat::Prometheus)
        && !to.gzip
        && to.file.swap(&[&bytes])?
    {
        return Ok(());
    }
    let mut file = Appender::new(to.file.clone(), to.gzip);
    file.append(&mut bytes, &[], true)?;
    // Truncate only after writing, so that a process which is killed meanwhile leaves no empty file.
    file.end_here()
}

fn write_documents(model: &Model<Export>, summary: &Summary) -> Vec<(usize, io::Result<()>)> {
    let (export, profile) = (&model.sink, summary.added_to(model.profile()));
    let draw = |gathering| Drawing::new(gathering, &export.options.query, profile, summary);
    let mut sources = Sources {
        profile,
        summary,
        width: None,
        is_below_table: false,
        drawing: export.gathering.as_ref().map_or(Err(String::new()), draw),
        style: &export.options.style,
        #[cfg(feature = "html")]
        for_report: crate::write::html::Kept {
            summary,
            statistics: &export.statistics,
            trends: &export.trends,
            overview: export.overview.as_ref(),
        },
    };
    let mut has_shown_table = false;
    let mut write = |to: &Destination| match to.format.writer {
        Writer::Summarised(render) => {
            let is_text = to.format.class == Class::Table(TableFormat::Text);
            has_shown_table |= is_text && !to.file.is_regular();
            let mut shown = Cow::Borrowed(summary);
            if let Some(count) = export.options.top.filter(|_| is_text) {
                shown.to_mut().sort(SortKey::SelfTime, Order::Descending);
                shown.to_mut().keep_top(count);
            }
            replace(to, render(&shown, to.width.unwrap_or(usize::MAX)))
        }
        Writer::Document(render) => {
            sources.width = to.width;
            sources.is_below_table = has_shown_table && !to.file.is_regular();
            replace(to, render(&sources).map_err(io::Error::other)?)
        }
        Writer::Copied | Writer::Streamed(_) | Writer::Parquet => Ok(()),
    };
    export.documents.iter().map(|(place, to)| (*place, write(to))).collect()
}

impl Export {
    #[cold]
    fn frame(&mut self, call: Call, start: Nanos) {
        // A frame that began before the checkpoint, or ends after the window, lacks operators.
        let is_whole =
            start >= self.events_from && self.options.window.contains(start + call.duration);
        self.gathering.iter_mut().filter(|_| is_whole).for_each(|gathering| gathering.call(&call));
        #[cfg(feature = "html")]
        self.trends.call(&call);
    }
}

impl CountSink for Export {
    #[inline]
    fn call(&mut self, call: &Call) {
        self.statistics.call(call);
        self.timelines.call(call);
        self.parquets.iter_mut().for_each(|(_, parquet)| parquet.call(call));
        self.gpus.iter_mut().for_each(|gpus| gpus.call(call));
        if let Some((_, start)) = call.frame {
            self.frame(*call, start);
        }
    }

    /// The traces have had these calls with their slices.
    fn count_batch(&mut self, batch: &[PlainScope]) {
        self.statistics.count_batch(batch);
    }

    fn count(&mut self, catalog: &Catalog, event: Counted<'_>) {
        match event {
            Counted::Process(process) => {
                self.events_from = Nanos::ZERO;
                self.parquets.iter_mut().for_each(|(_, parquet)| parquet.process(process));
                self.gathering.iter_mut().for_each(|gathering| gathering.process(process));
            }
            Counted::Checkpoint(.., until) => self.events_from = until,
            Counted::Operator(operator) => {
                let gathering =
                    self.gathering.as_mut().filter(|_| operator.start >= self.events_from);
                return gathering.map_or((), |gathering| gathering.operator(operator));
            }
            Counted::Sample(_sample) => {
                #[cfg(feature = "html")]
                self.trends.sample(_sample);
            }
            Counted::Polls(..)
            | Counted::EarlierCall(..)
            | Counted::Heap(..)
            | Counted::Allocation(..)
            | Counted::Cause(_)
            | Counted::Marker(_) => {}
        }
        self.statistics.count(catalog, event);
    }
}

impl DrawSink for Export {
    fn wants(&self) -> Wants {
        let Wants { arguments, edges, states } = self.timelines.wants();
        #[cfg(feature = "html")]
        let [arguments, states] =
            [arguments, states].map(|wanted| wanted || self.overview.is_some());
        Wants {
            arguments: arguments || !self.captures.is_empty() || !self.parquets.is_empty(),
            edges: edges
                || self.gathering.is_some()
                || self.gpus.as_ref().is_some_and(Collector::has_gpu),
            states,
        }
    }

    #[inline(always)]
    fn slice(&mut self, catalog: &Catalog, slice: &Slice<'_>) {
        self.timelines.slice(catalog, slice);
        // A call comes without the catalog, but nearly every one follows a slice.
        self.parquets.iter_mut().for_each(|(_, parquet)| parquet.write_if_full(catalog));
        self.gpus.iter_mut().for_each(|gpus| gpus.slice(catalog, slice));
        #[cfg(feature = "html")]
        self.overview.iter_mut().for_each(|overview| overview.slice(catalog, slice));
    }

    fn draw_batch(&mut self, catalog: &Catalog, track: TrackIndex, batch: &[PlainScope]) {
        self.timelines.draw_batch(catalog, track, batch);
        self.gpus.iter_mut().for_each(|gpus| gpus.batch(catalog, track, batch));
        #[cfg(feature = "html")]
        self.overview.iter_mut().for_each(|overview| overview.batch(catalog, track, batch));
    }

    fn draw(&mut self, catalog: &Catalog, event: Drawn<'_>) {
        self.timelines.draw(catalog, event);
        self.gpus.iter_mut().for_each(|gpus| gpus.draw(event));
        #[cfg(feature = "html")]
        self.overview.iter_mut().for_each(|overview| overview.draw(event));
    }
}

impl CopySink for Export {
    fn copy(&mut self, bytes: &[u8]) {
        self.timelines.copy(bytes);
        for (_, capture) in &mut self.captures {
            if let Ok(Err(error)) = capture.as_mut().map(|file| file.write_all(bytes)) {
                *capture = Err(error);
            }
        }
    }
}
