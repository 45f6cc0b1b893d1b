//! The export thread, as the session sees it.

mod follower;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread::JoinHandle;

use tickscope_core::choices::Mode;
use tickscope_core::session::Settings;
use tickscope_exporters::analysis::Summary;
use tickscope_exporters::read::ReadError;
use tickscope_exporters::{Destination, ExportOptions, Exported};
use tickscope_layers::{CaptureSink, spawn_own_thread};

use crate::console::say;
use crate::files::plan::Placed;
use crate::flight::{self, Flight};
use crate::memory;
use crate::spool::{CaptureFile, Ended, Request, Spool, SpoolWriter};
use follower::Follower;

const THREAD_NAME: &str = "tickscope-out";

pub(crate) struct Exporter {
    spool: Arc<Spool>,
    thread: Option<JoinHandle<Result<Option<Exported>, ReadError>>>,
    /// Present in summary and flight mode.
    flight: Option<Arc<Flight>>,
}

impl Exporter {
    /// Also gives what the collector is to write the capture to.
    pub(crate) fn start(
        settings: &Settings,
        spool: &Arc<Spool>,
        outputs: &[Placed],
        captures: Vec<CaptureFile>,
        destinations: Vec<Destination>,
    ) -> (Self, Box<dyn CaptureSink>) {
        let options = ExportOptions {
            max_json: settings.max_json,
            limits: memory::limits(settings),
            ..ExportOptions::default()
        };
        let (flight, sink, thread): (_, Box<dyn CaptureSink>, _) =
            if settings.mode == Mode::Timeline {
                let main =
                    captures.first().filter(|first| first.is_main()).map(|main| main.file.clone());
                let follower = Follower::new(Arc::clone(spool), main);
                let sink = SpoolWriter::new(Arc::clone(spool), captures, !destinations.is_empty());
                (
                    None,
                    Box::new(sink),
                    spawn_own_thread(THREAD_NAME, move || follower.run(destinations, options)),
                )
            } else {
                let (flight, sink, writer) =
                    flight::start(settings, options, spool, outputs, captures, destinations);
                (Some(flight), Box::new(sink), spawn_own_thread(THREAD_NAME, move || writer.run()))
            };
        let thread = thread
            .inspect_err(|error| say(&format!("cannot start the export thread: {error}")))
            .ok();
        (Self { spool: Arc::clone(spool), thread, flight }, sink)
    }

    pub(crate) fn set_budgets(&self, settings: &Settings) {
        self.flight.iter().for_each(|flight| flight.set_budgets(settings));
    }

    /// Lines for the command `status`.
    pub(crate) fn status(&self) -> String {
        let lines = |[overruns, snapshots, _]: [u64; 3]| {
            format!("over_budget={overruns}\nsnapshots={snapshots}\n")
        };
        self.flight.as_ref().map(|flight| lines(flight.counts())).unwrap_or_default()
    }

    pub(crate) fn summary(&self, resets: bool) -> Option<Summary> {
        self.spool.ask(|answer| Request::Summary { resets, answer })
    }

    pub(crate) fn checkpoint(&self) -> Option<flight::Excerpt> {
        self.flight.as_ref()?.checkpoint()
    }

    pub(crate) fn snapshot(&self) -> Option<Result<PathBuf, String>> {
        self.spool.ask(Request::Snapshot)
    }

    /// Updates the outputs, and gives each failed destination's index; `None` if the export thread has
    /// failed.
    pub(crate) fn dump(&self) -> Option<Vec<(usize, io::Error)>> {
        self.spool.ask(Request::Dump)
    }

    /// Waits for the outputs, once the recording has stopped.
    pub(crate) fn finish(self, settings: &Settings) -> Ended {
        let mut ended = Ended::default();
        match self.thread.map(JoinHandle::join) {
            Some(Ok(Ok(Some(exported)))) => {
                ended.unfinished = exported.summary.health.unfinished;
                ended.min_duration = exported.min_duration_for(settings.max_json.unwrap_or(0));
                ended.needs_symbols = exported.summary.causes.needs_symbols();
                ended.statuses = exported.statuses;
            }
            Some(Ok(Err(error))) => {
                ended.failure = format!("cannot read the capture back: {error}")
            }
            _ => ended.failure = "the export thread failed".to_owned(),
        }
        if let Some(flight) = self.flight {
            (ended.unmatched_budgets, ended.clauses) =
                (flight.unmatched_budgets(), flight.report());
        }
        ended
    }
}
