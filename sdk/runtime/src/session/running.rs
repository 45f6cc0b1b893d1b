//! Starting a session, and finishing it.

use std::fs;
use std::sync::Arc;
use std::time::Instant;

use tickscope_core::choices::{Mode, Observing, TableFormat};
use tickscope_core::session::{Causes, Settings};
use tickscope_exporters::Status;
use tickscope_exporters::files::capture::{
    pool_note_path, pool_path, remove_companions, write_pool_note,
};
use tickscope_exporters::output::{Class, Output, rank_from_environment, report};
use tickscope_exporters::text::escape::shell_word;
use tickscope_layers::{Options, PoolPlace, Recording, Selection, select_perf_events};

use super::lines;
use super::signals::SignalWatch;
use super::socket::Socket;
use crate::console::{say, table_command};
use crate::export::Exporter;
use crate::files::claim::Claim;
use crate::files::plan::{self, Placed, cannot_write};
use crate::memory;
use crate::spool::{CaptureFile, Spool};

/// What the session's own threads call.
pub(crate) struct Callbacks {
    /// Carries out a command from the socket.
    pub(crate) command: fn(&str) -> Result<String, Causes>,
    /// Ends the session after a signal.
    pub(crate) finish: fn(),
}

pub(crate) struct Running {
    pub(super) recording: Recording,
    pub(super) spool: Arc<Spool>,
    pub(super) exporter: Exporter,
    socket: Option<Socket>,
    signals: Option<SignalWatch>,
    pub(super) selection: Selection,
    /// The main capture comes first, if there is one.
    pub(super) outputs: Vec<Placed>,
    /// Outputs that this build cannot make.
    deferred: Vec<Output>,
    pub(super) settings: Settings,
    pub(super) is_stopped: bool,
    /// A filter, a choice of kinds or a pause has left something out on purpose.
    pub(super) was_narrowed: bool,
    /// Some output is missing, so the capture must be kept to make it from.
    lacks_outputs: bool,
    started: Instant,
}

pub(super) fn main_capture(outputs: &[Placed]) -> Option<&Claim> {
    outputs.first().filter(|first| first.class() == Class::Capture)?.regular_file().map(Arc::as_ref)
}

impl Running {
    /// `lacks_outputs` says that some which were asked for are not among `outputs`.
    pub(crate) fn start(
        settings: Settings,
        mut outputs: Vec<Placed>,
        deferred: Vec<Output>,
        mut lacks_outputs: bool,
        callbacks: Callbacks,
    ) -> Result<Self, String> {
        // Timeline mode and durable flight mode must survive a crash, which takes a capture file.
        let needs_capture =
            settings.mode == Mode::Timeline || settings.mode == Mode::Flight && settings.durable;
        let observing = Observing::parse(&settings.causes).unwrap_or_default();
        // This build's findings will lack names, which the `tickscope` program can add from a capture.
        let defers_names =
            !cfg!(feature = "symbols") && outputs.iter().any(|it| it.output.format.is_why());
        let no_capture = plan::put_capture_first(
            &mut outputs,
            needs_capture || defers_names || !deferred.is_empty(),
            settings.crashes,
        )
        .err();
        // Samples show the program's files, and where it has loaded them.
        let captures = outputs
            .iter()
            .filter(|output| observing.is_on() && output.output.format.holds_capture());
        captures.filter_map(Placed::regular_file).for_each(|capture| capture.make_private());
        let (mut captures, mut destinations) = (Vec::new(), Vec::new());
        let mut place = 0;
        outputs.retain_mut(|output| {
            match output.open(settings.crashes) {
                Ok(opened) if output.class() == Class::Capture => {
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
        spool.set_period(settings.period);
        capture.inspect(|capture| remove_companions(&capture.absolute));
        let (exporter, sink) = Exporter::start(&settings, &spool, &outputs, captures, destinations);
        let open_socket = || {
            Socket::open(callbacks.command)
                .inspect_err(|error| say(&format!("cannot open the control socket: {error}")))
                .ok()
        };
        let socket = settings.control.then(open_socket).flatten();

        let watch_signals = || {
            SignalWatch::start(callbacks.finish)
                .inspect_err(|error| say(&format!("cannot watch for signals: {error}")))
                .ok()
        };
        let signals = settings.finish_on_signal.then(watch_signals).flatten();

        select_perf_events(&settings.perf_events).iter().for_each(|problem| say(problem));
        let pool = capture.map(|capture| pool_path(&capture.absolute));
        let selection = Selection::new(&settings.filter, &settings.kinds, settings.paused);
        let options = Options {
            selection: selection.clone(),
            domain_field: settings.domain_field,
            name_bytes: memory::name_bytes(&settings),
            name_quota: memory::name_quota(&settings),
            rank: rank_from_environment().map(|(rank, _)| rank),
            buffer: settings.buffer,
            when_full: settings.when_full,
            pool_path: pool.filter(|_| settings.durable && settings.mode != Mode::Summary),
            emit_spans: settings.emit_spans,
            wake_delay: settings.wake_delay.unwrap_or(observing.waits),
            observing,
            cupti: settings.cupti,
            warn: say,
            by: settings.by.clone(),
            per_entry: settings.per_entry.clone(),
            program: plan::process_name(),
            throttle: settings.throttle,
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
            None if settings.quiet => {}
            None => lines::start(settings.mode, capture.filter(|_| needs_capture), &pool)
                .iter()
                .for_each(|line| say(line)),
        }
        if !settings.quiet {
            lines::observing(observing, recording.remark_on_observing()).inspect(|line| say(line));
        }
        let is_nvprof = |class| class == Class::Table(TableFormat::Nvprof);
        let wants_gpu = outputs.iter().any(|it| is_nvprof(it.class()) || it.output.format.is_gpu());
        lines::gpu(gpu_timing, wants_gpu).inspect(|line| say(line));
        let was_narrowed =
            settings.paused || !settings.filter.is_empty() || settings.kinds != "all";
        Ok(Self {
            recording,
            spool,
            exporter,
            deferred,
            socket,
            signals,
            selection,
            outputs,
            settings,
            is_stopped: false,
            was_narrowed,
            lacks_outputs,
            started: Instant::now(),
        })
    }

    pub(crate) fn is_automatic(&self) -> bool {
        self.settings.is_automatic
    }

    /// Writes the outputs, and gives a line for each one that failed to `fail`.
    pub(crate) fn finish(self, fail: &mut dyn FnMut(String)) {
        let Self {
            recording,
            spool,
            exporter,
            deferred,
            socket,
            signals,
            selection,
            outputs,
            settings,
            was_narrowed,
            lacks_outputs,
            started,
            ..
        } = self;
        #[cfg_attr(not(unix), allow(clippy::drop_non_drop, reason = "only Unix has a socket"))]
        drop(socket);
        let lasted = started.elapsed();
        let outcome = recording.stop();
        let ended = exporter.finish(&settings);

        let capture = main_capture(&outputs);
        let mut statuses = ended.statuses.iter();
        let (mut written, mut keeps_capture) =
            (Vec::new(), lacks_outputs || outcome.has_failed || !deferred.is_empty());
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
                None if output.class() == Class::Capture => Ok(&Status::Written),
                None => match statuses.next() {
                    Some(Status::Failed(error)) => Err(error.to_string()),
                    status => status.ok_or_else(|| ended.failure.clone()),
                },
            };
            let is_present = || output.claim.ensure_present().map_err(|error| error.to_string());
            let status = status.and_then(|status| {
                if output.is_implicit { Ok(()) } else { is_present() }.map(|()| status)
            });
            keeps_capture |= matches!(status, Err(_) | Ok(Status::Capped));
            match status {
                Err(cause) => fail(format!("cannot write {}: {cause}", output.name())),
                Ok(Status::Capped) => {
                    let source =
                        capture.map_or("CAPTURE".to_owned(), |capture| shell_word(&capture.shown));
                    say(&report::capped(
                        &output.name(),
                        &source,
                        settings.max_json.unwrap_or(0),
                        &ended.min_duration,
                    ));
                    written.push((output.output.format, output.name()));
                }
                Ok(_) if output.is_implicit => {}
                Ok(_) => written.push((output.output.format, output.name())),
            }
        }

        let names_later = ended.needs_symbols && written.iter().any(|(format, _)| format.is_why());
        let mut line = report::written(&written);
        if let Some(capture) = capture.filter(|_| outputs[0].is_implicit) {
            if names_later && capture.ensure_present().is_ok() {
                line.push("kept the capture".to_owned());
            } else if keeps_capture && capture.ensure_present().is_ok() {
                line.push(format!(
                    "kept the capture, which {} reads",
                    table_command(&capture.shown)
                ));
            } else {
                _ = fs::remove_file(&capture.absolute);
            }
        }
        line.extend(lines::export_command(capture, &deferred));
        line.extend(capture.filter(|_| names_later).map(lines::why_command));
        // Under a pause no site is matched against anything.
        let has_matched = outcome.has_events || !selection.is_paused;
        let filter = lines::unmatched("TICKSCOPE_FILTER", selection.unmatched_rules())
            .filter(|_| has_matched);
        match (outcome.has_events, filter) {
            (true, filter) => _ = filter.inspect(|line| say(line)),
            (false, Some(filter)) => say(&format!("nothing was recorded; {filter}")),
            (false, None) if settings.is_automatic => {}
            (false, None) => say(&lines::why_empty(lasted, was_narrowed)),
        }
        lines::unmatched("TICKSCOPE_BUDGET", ended.unmatched_budgets.iter().map(String::as_str))
            .filter(|_| outcome.has_events)
            .inspect(|line| say(line));
        line.extend(ended.clauses);
        let losses = lines::losses(&outcome, ended.unfinished);
        if !settings.quiet || keeps_capture || names_later || outcome.losses.dropped > 0 {
            line.extend(losses);
            if !line.is_empty() {
                say(&line.join("; "));
            }
        }
        // Last, since a signal that was held back now ends the process.
        drop(signals);
    }
}
