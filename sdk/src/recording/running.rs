//! A session between its start and its end.

use std::fs;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Instant;

use tickscope_core::choices::TableFormat;
use tickscope_exporters::output::{Format, rank_from_environment};
use tickscope_exporters::read::ReadError;
use tickscope_exporters::read::files::{
    pool_note_path, pool_path, remove_companions, write_pool_note,
};
use tickscope_exporters::write::shell_word;
use tickscope_exporters::{ExportOptions, Exported, Status, report};
use tickscope_layers::{
    CaptureSink, Options, PoolPlace, Recording, Selection, select_perf_events, spawn_own_thread,
};

use super::claim::Claim;
use super::console::{say, table_command};
use super::flight::Flight;
use super::follower::Follower;
use super::lines;
use super::plan::{self, Placed, cannot_write};
use super::prelude::*;
use super::signals::SignalWatch;
use super::socket::Socket;
use super::spool::{CaptureFile, Spool, SpoolWriter};
use crate::{Config, Mode};

const EXPORT_THREAD: &str = "tickscope-out";

pub(super) struct Running {
    pub(super) recording: Recording,
    pub(super) spool: Arc<Spool>,
    /// Present in summary and flight mode.
    pub(super) flight: Option<Arc<Flight>>,
    follower: Option<JoinHandle<Result<Option<Exported>, ReadError>>>,
    socket: Option<Socket>,
    signals: Option<SignalWatch>,
    pub(super) selection: Selection,
    /// The main capture comes first, if there is one.
    pub(super) outputs: Vec<Placed>,
    pub(super) config: Config,
    pub(super) is_stopped: bool,
    /// A filter, a choice of kinds or a pause has left something out on purpose.
    pub(super) was_narrowed: bool,
    /// Some output is missing, so the capture must be kept to make it from.
    lacks_outputs: bool,
    started: Instant,
}

fn main_capture(outputs: &[Placed]) -> Option<&Claim> {
    outputs.first().filter(|first| first.format == Format::Capture)?.regular_file().map(Arc::as_ref)
}

impl Running {
    /// `lacks_outputs` says that some which were asked for are not among `outputs`.
    pub(super) fn start(
        config: Config,
        mut outputs: Vec<Placed>,
        mut lacks_outputs: bool,
    ) -> Result<Self, String> {
        // Without a capture a crash would leave nothing, which is what these two ask for.
        let needs_capture =
            config.mode == Mode::Timeline || config.mode == Mode::Flight && config.durable;
        let no_capture = plan::put_capture_first(&mut outputs, needs_capture, config.crashes).err();
        let (mut captures, mut destinations) = (Vec::new(), Vec::new());
        let mut place = 0;
        outputs.retain_mut(|output| {
            match output.open(config.crashes) {
                Ok(opened) if output.format == Format::Capture => {
                    captures.push(CaptureFile { place, file: opened.file });
                }
                Ok(opened) => destinations.push(opened),
                Err(error) => {
                    say(&cannot_write(&output.name(), &error));
                    lacks_outputs = true;
                    return false;
                }
            }
            place += 1;
            true
        });

        let capture = main_capture(&outputs);
        let spool = Arc::new(Spool::default());
        let to_follow =
            captures.first().filter(|first| first.is_main()).map(|main| main.file.clone());
        spool.set_period(config.period);
        capture.inspect(|capture| remove_companions(&capture.absolute));
        let (mut flight, has_outputs) = (None, !destinations.is_empty());
        let (sink, follower): (Box<dyn CaptureSink>, _) = if config.mode == Mode::Timeline {
            let follower = Follower::new(Arc::clone(&spool), to_follow);
            let options = ExportOptions { max_json: config.max_json, ..ExportOptions::default() };
            let sink = SpoolWriter::new(Arc::clone(&spool), captures, has_outputs);
            (
                Box::new(sink),
                spawn_own_thread(EXPORT_THREAD, move || follower.run(destinations, options)),
            )
        } else {
            let (shared, keeper, writer) =
                Flight::new(&config, &spool, &outputs, captures, destinations);
            flight = Some(shared);
            (Box::new(keeper), spawn_own_thread(EXPORT_THREAD, move || writer.run()))
        };
        let follower = follower
            .inspect_err(|error| say(&format!("cannot start the export thread: {error}")))
            .ok();
        let open_socket = || {
            Socket::open()
                .inspect_err(|error| say(&format!("cannot open the control socket: {error}")))
                .ok()
        };
        let socket = config.control.then(open_socket).flatten();

        let watch_signals = || {
            SignalWatch::start(super::control::finish_now)
                .inspect_err(|error| say(&format!("cannot watch for signals: {error}")))
                .ok()
        };
        let signals = config.finish_on_signal.then(watch_signals).flatten();

        select_perf_events(&config.perf_events).iter().for_each(|problem| say(problem));
        let pool = capture.map(|capture| pool_path(&capture.absolute));
        let selection = Selection::new(&config.filter, &config.kinds, config.paused);
        let options = Options {
            selection: selection.clone(),
            domain_field: config.domain_field,
            name_bytes: 32_000_000,
            name_quota: usize::MAX,
            rank: rank_from_environment().map(|(rank, _)| rank),
            buffer: config.buffer,
            when_full: config.when_full,
            pool_path: pool.filter(|_| config.durable && config.mode != Mode::Summary),
            emit_spans: config.emit_spans,
            wake_delay: config.wake_delay,
            cupti: config.cupti,
            program: plan::program(),
        };

        let (recording, pool, gpu_timing) =
            Recording::start(options, sink).map_err(|error| format!("cannot record: {error}"))?;

        if let (Some(capture), PoolPlace::File | PoolPlace::SharedMemory) = (capture, &pool) {
            _ = write_pool_note(&capture.absolute);
        }
        match no_capture {
            Some(error) => say(&format!(
                "recording, but a crash will lose it all: cannot create a capture: {error}"
            )),
            None if config.quiet => {}
            None => lines::start(config.mode, capture.filter(|_| needs_capture), &pool)
                .iter()
                .for_each(|line| say(line)),
        }
        let wants_gpu =
            outputs.iter().any(|output| output.format == Format::Table(TableFormat::Nvprof));
        lines::gpu(gpu_timing, wants_gpu).inspect(|line| say(line));
        let was_narrowed = config.paused || !config.filter.is_empty() || config.kinds != "all";
        Ok(Self {
            recording,
            spool,
            flight,
            follower,
            socket,
            signals,
            selection,
            outputs,
            config,
            is_stopped: false,
            was_narrowed,
            lacks_outputs,
            started: Instant::now(),
        })
    }

    /// Writes the outputs, and gives a line for each one that failed to `fail`.
    pub(super) fn finish(self, mut fail: impl FnMut(String)) {
        let Self {
            recording,
            spool,
            flight,
            follower,
            socket,
            signals,
            selection,
            outputs,
            config,
            was_narrowed,
            lacks_outputs,
            started,
            ..
        } = self;
        drop(socket);
        let lasted = started.elapsed();
        let outcome = recording.stop();
        let exported = match follower.map(JoinHandle::join) {
            Some(Ok(Ok(Some(exported)))) => Ok(exported),
            Some(Ok(Err(error))) => Err(format!("cannot read the capture back: {error}")),
            _ => Err("the export thread failed".to_owned()),
        };

        let capture = main_capture(&outputs);
        let mut statuses = exported.iter().flat_map(|exported| &exported.statuses);
        let (mut written, mut keeps_capture) = (Vec::new(), lacks_outputs || outcome.has_failed);
        if outcome.has_failed {
            fail(lines::collector_failed(capture));
        } else {
            capture.inspect(|capture| _ = fs::remove_file(pool_note_path(&capture.absolute)));
        }
        for (place, output) in outputs.iter().enumerate() {
            let status = match spool.failure(place) {
                // Our own capture is only a means, and the other outputs have gone on without it.
                Some(error) if output.is_implicit => {
                    say(&format!(
                        "cannot write {}: {error}; the other outputs went on",
                        output.name()
                    ));
                    continue;
                }
                Some(error) => Err(error),
                None if output.format == Format::Capture => Ok(&Status::Written),
                None => match statuses.next() {
                    Some(Status::Failed(error)) => Err(error.to_string()),
                    status => {
                        status.ok_or_else(|| exported.as_ref().err().cloned().unwrap_or_default())
                    }
                },
            };
            let is_present = || output.claim.ensure_present().map_err(|error| error.to_string());
            let status = status.and_then(|status| {
                if output.is_implicit { Ok(()) } else { is_present() }.map(|()| status)
            });
            keeps_capture |= matches!(status, Err(_) | Ok(Status::Capped));
            match (status, &exported) {
                (Err(cause), _) => fail(format!("cannot write {}: {cause}", output.name())),
                (Ok(Status::Capped), Ok(exported)) => {
                    let source =
                        capture.map_or("CAPTURE".to_owned(), |capture| shell_word(&capture.shown));
                    say(&report::capped(
                        &output.name(),
                        &source,
                        config.max_json.unwrap_or(0),
                        exported,
                    ));
                    written.push((output.format, output.name()));
                }
                (Ok(_), _) if output.is_implicit => {}
                (Ok(_), _) => written.push((output.format, output.name())),
            }
        }

        let mut line = report::written(&written);
        if let Some(capture) = capture.filter(|_| outputs[0].is_implicit) {
            if keeps_capture && capture.ensure_present().is_ok() {
                line.push(format!(
                    "kept the capture, which {} reads",
                    table_command(&capture.shown)
                ));
            } else {
                _ = fs::remove_file(&capture.absolute);
            }
        }
        // Under a pause no site is matched against anything.
        let has_matched = outcome.has_events || !selection.is_paused;
        let filter = lines::unmatched("TICKSCOPE_FILTER", selection.unmatched_rules())
            .filter(|_| has_matched);
        match (outcome.has_events, filter) {
            (true, filter) => _ = filter.inspect(|line| say(line)),
            (false, Some(filter)) => say(&format!("nothing was recorded; {filter}")),
            (false, None) => say(&lines::why_empty(lasted, was_narrowed)),
        }
        let budgets = flight.as_ref().map(|flight| flight.unmatched_budgets()).unwrap_or_default();
        lines::unmatched("TICKSCOPE_BUDGET", budgets.iter().map(String::as_str))
            .filter(|_| outcome.has_events)
            .inspect(|line| say(line));
        line.extend(flight.iter().flat_map(|flight| flight.report()));
        let losses = lines::losses(&outcome, exported.as_ref().ok());
        if !config.quiet || keeps_capture || outcome.losses.dropped > 0 {
            line.extend(losses);
            if !line.is_empty() {
                say(&line.join("; "));
            }
        }
        // Last, since a signal that was held back now ends the process.
        drop(signals);
    }
}
