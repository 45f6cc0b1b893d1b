//! Keeping the figures up with a program, through its end and its restarts.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use tickscope_exporters::Nanos;
use tickscope_exporters::files::capture::Identity;
use tickscope_exporters::read::follow::{Reading, Stage};

use super::diagnosis::Diagnosis;
use super::figures::Figures;
use super::history::History;
use super::process;
use super::source::Source;

/// While catching up, the history gets about this many readings of the run, and as many of its last minute.
const STEPS: u64 = 60;
const FINE_STEP: Nanos = Nanos(1_000_000_000);
/// How often the screen gets figures meanwhile.
const PROGRESS_PERIOD: Duration = Duration::from_millis(500);
/// Making figures of very many rows takes at most one part in this many of a core.
const REST_PER_WORK: u32 = 5;
/// The same for making findings, which names every sample again.
const REST_PER_DIAGNOSIS: u32 = 30;

/// What is known of the program.
#[derive(Clone, Debug)]
pub(super) struct Status {
    pub(super) identity: Identity,
    pub(super) stage: Stage,
    pub(super) capture: Option<PathBuf>,
    /// Its process, if that runs on this machine.
    pub(super) pid: Option<u32>,
    /// Whether the figures are asked of the program, and not read from its files.
    pub(super) is_socket: bool,
    /// `running`, `paused` or `stopped`, if it has a socket.
    pub(super) switch: Option<String>,
    /// How many bytes are waiting to be read.
    pub(super) unread: u64,
    /// The time that the figures have reached, and when they did.
    pub(super) reached: (Nanos, Instant),
    pub(super) restarts: u64,
}

impl Default for Status {
    fn default() -> Self {
        Self {
            identity: Identity::default(),
            stage: Stage::Recording,
            capture: None,
            pid: None,
            is_socket: false,
            switch: None,
            unread: 0,
            reached: (Nanos::ZERO, Instant::now()),
            restarts: 0,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Update {
    pub(super) status: Status,
    /// `None` until something has been read.
    pub(super) figures: Option<Arc<Figures>>,
    /// `None` until all that was there at first has been read.
    pub(super) diagnosis: Option<Arc<Diagnosis>>,
}

pub(super) struct Watch {
    source: Source,
    tracker: Tracker,
    symbols: Vec<PathBuf>,
}

/// Turns readings into updates.
struct Tracker {
    history: History,
    latest: Update,
    /// What making the latest figures took.
    work: Duration,
    /// Whether the figures have changed since the latest diagnosis, and when the next one is allowed.
    is_undiagnosed: bool,
    next_diagnosis: Instant,
}

impl Tracker {
    fn new(window: Nanos, restarts: u64) -> Self {
        let status = Status { restarts, ..Status::default() };
        Self {
            history: History::new(window),
            latest: Update { status, ..Update::default() },
            work: Duration::ZERO,
            is_undiagnosed: false,
            next_diagnosis: Instant::now(),
        }
    }

    fn after_restart(&self) -> Self {
        Self::new(self.history.window, self.latest.status.restarts + 1)
    }

    fn describe(&mut self, source: &Source) {
        let status = &mut self.latest.status;
        (status.identity, status.capture) = (source.identity.clone(), source.capture.clone());
        (status.pid, status.is_socket) = (source.pid, source.is_socket());
    }

    /// When the history needs its next reading, while much is waiting to be read.
    fn next_step(&self, expected_end: Nanos) -> Nanos {
        let (last, coarse) = (self.history.end(), Nanos(expected_end.0 / STEPS));
        let fine = if last < expected_end { FINE_STEP.min(coarse) } else { FINE_STEP };
        let fine_from = expected_end.minus(self.history.window.max(Nanos(STEPS * FINE_STEP.0)));
        let step = coarse.max(fine);
        (last + step)
            .min(fine_from)
            .max(last + fine.max(Nanos(self.history.window.0 / STEPS).min(coarse)))
    }

    /// Adds a reading to the history, and makes its figures.
    fn refresh(&mut self, reading: &Reading, now: Nanos) {
        let (began, summary) = (Instant::now(), reading.summary());
        // The processes of a merged recording are read one after the other, and not in order of time.
        if summary.processes.len() > 1 {
            self.history = History::new(self.history.window);
        }
        self.history.add(now, &summary, reading.statistics());
        self.latest.figures = Some(Figures::new(reading, summary, &self.history).into());
        self.latest.status.reached = (now, Instant::now());
        (self.work, self.is_undiagnosed) = (began.elapsed(), true);
    }

    /// Makes the findings again if they are due, and says whether it did. Those of a run's end always are.
    fn diagnose(&mut self, reading: &Reading, symbols: &[PathBuf]) -> bool {
        let (began, is_over) = (Instant::now(), self.latest.status.stage != Stage::Recording);
        let is_due = self.is_undiagnosed && (is_over || began >= self.next_diagnosis);
        if is_due {
            self.latest.diagnosis = Some(Diagnosis::new(reading, symbols).into());
            // Those of a run's first moments are soon out of date.
            let lasted = Duration::from_nanos(reading.now().0);
            self.next_diagnosis = began + (began.elapsed() * REST_PER_DIAGNOSIS).min(lasted);
            self.is_undiagnosed = false;
        }
        is_due
    }
}

impl Watch {
    pub(super) fn new(source: Source, window: Nanos, symbols: Vec<PathBuf>) -> Self {
        Self { source, tracker: Tracker::new(window, 0), symbols }
    }

    /// Has the next poll make findings, however long the last ones took.
    pub(super) fn diagnose_soon(&mut self) {
        self.tracker.next_diagnosis = Instant::now();
    }

    /// The least time until the next poll.
    pub(super) fn rest(&self) -> Duration {
        self.source.rest.max(self.tracker.work * REST_PER_WORK)
    }

    /// Reads what is new. It publishes at the end, and from time to time if that takes long.
    pub(super) fn poll(&mut self, publish: &mut dyn FnMut(Update)) -> Result<()> {
        if let Some(successor) = self.source.successor() {
            self.tracker = self.tracker.after_restart();
            self.source = successor;
        }
        while !self.poll_one_run(publish)? {
            self.tracker = self.tracker.after_restart();
        }
        Ok(())
    }

    /// False if it stopped at a firmware's restart.
    fn poll_one_run(&mut self, publish: &mut dyn FnMut(Update)) -> Result<bool> {
        let Self { source, tracker, symbols } = self;
        tracker.describe(source);
        if tracker.latest.figures.is_none() {
            publish(tracker.latest.clone());
        }
        let mut published = Instant::now();
        source.poll(&mut |reading| {
            let now = reading.now();
            if now <= tracker.history.end() {
                // The history has this part already.
            } else if published.elapsed() >= PROGRESS_PERIOD.max(tracker.work * REST_PER_WORK) {
                tracker.refresh(reading, now);
                tracker.latest.status.unread = reading.unread;
                publish(tracker.latest.clone());
                published = Instant::now();
            } else if now >= tracker.next_step(reading.expected_end) {
                tracker.history.add(now, &reading.summary(), reading.statistics());
            }
        })?;

        if source.take_restart() {
            return Ok(false);
        }
        tracker.work = Duration::ZERO;
        if let Some((reading, stage)) = source.reading() {
            let (now, status) = (reading.now(), &tracker.latest.status);
            let is_news =
                now > status.reached.0 || stage != status.stage || tracker.latest.figures.is_none();
            // An older reading is a checkpoint that is partly written, or a dead program's last file.
            if is_news && now >= tracker.history.end() {
                tracker.refresh(reading, now);
            }
            (tracker.latest.status.stage, tracker.latest.status.unread) = (stage, 0);
        }
        tracker.describe(source);
        publish(tracker.latest.clone());

        let latest = source.reading().filter(|(reading, _)| reading.now() >= tracker.history.end());
        if latest.is_some_and(|(reading, _)| tracker.diagnose(reading, symbols)) {
            publish(tracker.latest.clone());
        }

        // This comes last, since a program that is stopped takes long not to answer.
        let status = &mut tracker.latest.status;
        let answer = source.pid.filter(|_| status.stage == Stage::Recording);
        let answer = answer.and_then(|pid| process::ask(pid, "status").ok());
        let switch = answer.and_then(|answer| Some(answer.lines().next()?.to_owned()));
        if std::mem::replace(&mut status.switch, switch) != status.switch {
            publish(tracker.latest.clone());
        }
        Ok(true)
    }
}
