//! The export thread: it writes outputs whole, when they are due or asked for, and snapshots.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tickscope_core::choices::Mode;
use tickscope_core::session::Settings;
use tickscope_exporters::output::Class;
use tickscope_exporters::read::{CaptureReader, InputEnd, READ_SIZE, ReadError};
use tickscope_exporters::text::escape::shell_word;
use tickscope_exporters::text::quantity::Time;
use tickscope_exporters::{Destination, Export, ExportOptions, Exported, Status};

use super::captures::{overwrite, overwrite_with_less, replace};
use super::snapshots::Snapshots;
use super::{Coverage, Excerpt, Flight, Overrun};

use crate::console::say;
use crate::pace::Pace;
use crate::spool::Request;
use crate::spool::{CaptureFile, Spool};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Occasion {
    Period,
    Dump,
    End,
}

pub(crate) struct Writer {
    flight: Arc<Flight>,
    spool: Arc<Spool>,
    captures: Vec<CaptureFile>,
    destinations: Vec<Destination>,
    options: ExportOptions,
    snapshots: Snapshots,
    gap: Duration,
    last_asked: Option<Instant>,
    is_quiet: bool,
    is_summary: bool,
}

fn is_table(to: &Destination) -> bool {
    to.format.is_table()
}

fn is_trace(to: &Destination) -> bool {
    to.format.class == Class::Trace
}

/// Another handle to `to`, ready for the next time that it is written.
fn reopen(to: &Destination) -> io::Result<Destination> {
    if is_trace(to) {
        to.file.truncate(0)?;
    }
    Ok(to.clone())
}

impl Writer {
    pub(super) fn new(
        flight: Arc<Flight>,
        spool: Arc<Spool>,
        settings: &Settings,
        options: ExportOptions,
        captures: Vec<CaptureFile>,
        destinations: Vec<Destination>,
        snapshots: Snapshots,
    ) -> Self {
        spool.set_followed(true);
        let (gap, is_quiet) = (settings.snapshot_gap, settings.quiet);
        Self {
            flight,
            spool,
            captures,
            destinations,
            options,
            snapshots,
            gap,
            last_asked: None,
            is_summary: settings.mode == Mode::Summary,
            is_quiet,
        }
    }

    pub(crate) fn run(mut self) -> Result<Option<Exported>, ReadError> {
        let has_periodic_outputs = self.destinations.iter().any(Destination::is_table_file)
            || self.is_summary && self.captures.iter().any(|capture| capture.file.is_regular());
        let mut pace = Pace::default();
        loop {
            let available = self.spool.wait(true);
            let due = self.flight.lock().due.take();
            due.into_iter().for_each(|(overrun, history)| self.save_overrun(&overrun, history));
            if available.is_complete {
                return self.write(Occasion::End).map(Some);
            }
            available.request.into_iter().for_each(|request| self.answer(request));
            // An output that fails is reported at the end, if it still does.
            let period = self.spool.period().filter(|_| has_periodic_outputs);
            pace.run_if_due(period, || _ = self.write(Occasion::Period));
        }
    }

    fn answer(&mut self, request: Request) {
        match request {
            Request::Summary { resets, answer } => {
                let summary = self.flight.lock().live.as_mut().map(|live| live.summary(resets));
                answer.send(summary.unwrap_or_default());
            }
            Request::Dump(answer) => {
                let Ok(Exported { statuses, .. }) = self.write(Occasion::Dump) else { return };
                let failure = |(place, status)| match status {
                    Status::Failed(error) => Some((place, error)),
                    _ => None,
                };
                answer.send(statuses.into_iter().enumerate().filter_map(failure).collect());
            }
            Request::Snapshot(answer) => answer.send(self.save_asked()),
        }
    }

    /// Gives its path as the user would write it, and as an absolute one.
    fn save(&mut self, snapshot: &Excerpt) -> Result<[PathBuf; 2], String> {
        let (path, removed_one) = self.snapshots.save(snapshot)?;
        let mut state = self.flight.lock();
        state.snapshots_saved += 1;
        state.snapshots_removed += u64::from(removed_one);
        Ok(path)
    }

    fn save_overrun(&mut self, Overrun { time, reason }: &Overrun, mut history: Excerpt) {
        history.explain(*time, reason);
        match self.save(&history) {
            Ok(_) if self.is_quiet => {}
            Ok([path, _]) => say(&format!(
                "{reason}; saved a snapshot, which `tickscope export {0} -o slow.json` makes a trace of, and `tickscope why {0}` explains",
                shell_word(&path)
            )),
            Err(cause) => say(&format!("{reason}; {cause}")),
        }
    }

    fn save_asked(&mut self) -> Result<PathBuf, String> {
        if let Some(since) =
            self.last_asked.map(|asked| asked.elapsed()).filter(|since| *since < self.gap)
        {
            return Err(format!(
                "no snapshot was saved: one was asked for {} ago, and TICKSCOPE_SNAPSHOT_GAP is {}",
                Time(since.into()),
                Time(self.gap.into())
            ));
        }
        let state = self.flight.lock();
        let (live, history) =
            state.live.as_ref().zip(state.history.as_ref()).ok_or("there is no history")?;
        let mut snapshot = history.capture();
        snapshot.explain(live.now(), "snapshot");
        drop(state);
        let [_, path] = self.save(&snapshot)?;
        self.last_asked = Some(Instant::now());
        Ok(path)
    }

    /// Gives a status for each destination.
    fn write(&mut self, occasion: Occasion) -> Result<Exported, ReadError> {
        let state = self.flight.lock();
        let live = state.live.as_ref().ok_or(ReadError::NoStart)?;
        // After a failure of the collector, the parts and the pool hold more than the history does.
        let stays_in_parts =
            state.parts.is_some() && !(occasion == Occasion::End && live.has_ended());
        let figures = live.capture(Coverage::SinceReset);
        let whole = match state.history.as_ref().filter(|_| occasion != Occasion::Period) {
            Some(history) => history.capture(),
            None if live.was_reset() => live.capture(Coverage::Whole),
            None => figures.clone(),
        };
        drop(state);
        if self.is_summary || occasion != Occasion::Period && !stays_in_parts {
            self.write_captures(&whole, occasion);
        }

        // Before the end, write only files that a later write can replace, or a table that a dump asked for.
        let is_due = |to: &Destination| match occasion {
            Occasion::Period => to.is_table_file(),
            Occasion::Dump => to.file.is_regular() || !is_trace(to),
            Occasion::End => true,
        };
        let mut statuses: Vec<_> = self.destinations.iter().map(|_| Status::Written).collect();
        let mut exported =
            self.export(&figures, occasion, |to| is_due(to) && is_table(to), &mut statuses)?;
        if self.destinations.iter().any(|to| is_due(to) && !is_table(to)) {
            exported =
                self.export(&whole, occasion, |to| is_due(to) && !is_table(to), &mut statuses)?;
        }
        exported.statuses = statuses;
        Ok(exported)
    }

    fn write_captures(&mut self, whole: &Excerpt, occasion: Occasion) {
        let mut parts = self.flight.lock().parts.take_if(|_| occasion == Occasion::End);
        for capture in self
            .captures
            .iter()
            .filter(|capture| capture.file.is_regular() || occasion == Occasion::End)
        {
            if self.is_summary {
                self.spool.set_failure(capture.place, replace(capture, whole).err());
                continue;
            }
            let mut written = overwrite(capture, whole);
            // The parts belong to the first capture. It may have lacked their disk space, so retry
            // without them.
            if let Some(mut parts) = parts.take() {
                parts.remove();
                written = written.or_else(|_| overwrite(capture, whole));
            }
            let failure =
                written.err().map(|error| overwrite_with_less(capture, &self.flight, error));
            self.spool.set_failure(capture.place, failure);
        }
    }

    /// Makes the destinations that are `chosen` from `capture`, and notes what became of each.
    fn export(
        &self,
        capture: &Excerpt,
        occasion: Occasion,
        chosen: impl Fn(&Destination) -> bool,
        statuses: &mut [Status],
    ) -> Result<Exported, ReadError> {
        let (mut places, mut opened) = (Vec::new(), Vec::new());
        for (place, to) in self.destinations.iter().enumerate().filter(|(_, to)| chosen(to)) {
            match reopen(to) {
                Ok(to) => {
                    places.push(place);
                    opened.push(to);
                }
                Err(error) => statuses[place] = Status::Failed(error),
            }
        }
        let options =
            ExportOptions { skips_symbols: occasion == Occasion::Period, ..self.options.clone() };
        let (mut model, mut reader) = (Export::start(opened, options), CaptureReader::default());
        for bytes in capture.pieces().flat_map(|piece| piece.chunks(READ_SIZE)) {
            reader.feed(bytes, &mut model)?;
        }
        let ending =
            if occasion == Occasion::End { InputEnd::Over } else { InputEnd::StillRecording };
        reader.finish(ending, &mut model)?;
        let mut exported = Export::finish(model);
        places
            .into_iter()
            .zip(exported.statuses.drain(..))
            .for_each(|(place, status)| statuses[place] = status);
        Ok(exported)
    }
}

/// However the thread ends, nothing must go on waiting for it.
impl Drop for Writer {
    fn drop(&mut self) {
        self.spool.set_followed(false);
    }
}
