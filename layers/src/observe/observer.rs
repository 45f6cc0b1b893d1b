//! Gathers waits and samples from whichever sources there are, for the collector to store.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use tickscope_core::bytes::{MAX_VARINT, Writer};
use tickscope_core::capture::observation::{Observation, Reason, Source, Sources, Wait};
use tickscope_core::capture::stack::{self, Registers};
use tickscope_core::choices::Observing;
use tickscope_core::{Nanos, TrackId};

use super::blockers::Blockers;
use super::gauge;
use super::modules::Modules;
use super::perf::{Record, Rings, Sort, Switch};
use super::system::{self, SAMPLE_PERIOD, STACK_WORDS};
use super::thread::Thread;
use super::timers::{Sampler, Timer};
use crate::platform::clock;
use crate::platform::os::PerProcess;

/// The mean time between two looks at the threads. Like all times here, it is in nanoseconds.
const LOOK_PERIOD: u64 = 4_000_000;
/// The most files in `/proc` that one look reads, and about the most idle threads whose clocks it reads.
const READS_PER_LOOK: usize = 32;
/// A thread that has not run for this long is idle.
const IDLE: u64 = 100_000_000;
/// The longest time between two listings of the threads.
const LIST_PERIOD: u64 = 500_000_000;
/// A listing of threads or of modules waits for this many times as long as the last one took.
const THRIFT: u64 = 200;

static OWN_THREADS: PerProcess<Vec<u32>> = PerProcess::empty();

/// Keeps the calling thread out of the samples.
pub(crate) fn note_own_thread() {
    if let Some(mut own) = OWN_THREADS.lock() {
        let own = own.get_or_insert_default();
        own.retain(|thread| system::cpu_time(*thread).is_some());
        own.push(system::own_id());
    }
}

fn own_threads() -> Vec<u32> {
    OWN_THREADS.lock().and_then(|own| own.clone()).unwrap_or_default()
}

/// Observations, each after its length.
#[derive(Default)]
struct Report {
    bytes: Vec<u8>,
    scratch: Vec<u8>,
}

impl Report {
    fn push(&mut self, observation: &Observation<'_>) {
        self.scratch.resize(observation.max_len().max(self.scratch.len()), 0);
        let mut length = [0; MAX_VARINT];
        let (mut length, mut body) = (Writer::new(&mut length), Writer::new(&mut self.scratch));
        observation.encode(&mut body);
        length.varint(body.position() as u64);
        self.bytes.extend_from_slice(length.into_written());
        self.bytes.extend_from_slice(body.into_written());
    }
}

/// Samples that wait for the next report, with their stacks cut down.
#[derive(Default)]
struct Samples {
    /// The thread, the time and the weight of each, and its stack.
    taken: Vec<([u64; 3], Box<[u8]>)>,
    modules: Modules,
    /// When modules may next be listed.
    modules_due: u64,
    scratch: Vec<u8>,
}

impl Samples {
    fn list_modules(&mut self, report: &mut Report) {
        let start = system::now();
        if start >= self.modules_due {
            self.modules.refresh(|module| report.push(&Observation::Module(module)));
            self.modules_due = start + THRIFT * (system::now() - start);
        }
    }

    fn add(&mut self, about: [u64; 3], registers: Registers, words: &[u64], report: &mut Report) {
        if !self.modules.is_code(registers.ip) {
            self.list_modules(report);
        }
        self.scratch.resize(stack::max_len(STACK_WORDS), 0);
        let mut out = Writer::new(&mut self.scratch);
        stack::encode(registers, words, |address| self.modules.is_code(address), &mut out);
        self.taken.push((about, out.into_written().into()));
    }
}

#[derive(Default)]
pub(crate) struct Observer {
    /// When the recording began, on [`system::now`].
    origin: u64,
    sources: Sources,
    remark: String,
    switch_rings: Option<Rings>,
    sample_rings: Option<Rings>,
    /// In ticks, if threads measure their own waits.
    gauge_threshold: Option<u64>,
    /// Before `sampler`, so that the timers stop before the signal is given back.
    threads: BTreeMap<u32, Thread>,
    sampler: Option<Sampler>,
    blockers: Blockers,
    /// Those that are later than the latest drain's start, and so may still be out of order.
    switches: Vec<Switch>,
    samples: Samples,
    report: Report,
    /// Waits, samples, and time that could not be placed.
    lost: [u64; 3],
    looks: u64,
    look_due: u64,
    /// The thread that the next look starts at, so that all get their turn.
    next_to_look: u32,
    /// When the threads were last listed, how long that took, and how many links their folder had.
    listed: (u64, u64, u64),
}

impl Observer {
    /// `origin` is when the recording began, on [`clock::monotonic`].
    pub(crate) fn start(wanted: Observing, origin: Nanos) -> Self {
        let attempt = |_| {
            let (before, since, after) =
                (system::now(), clock::monotonic().minus(origin), system::now());
            (after - before, before.midpoint(after).saturating_sub(since.0))
        };
        let (_, origin) = (0..3).map(attempt).min().unwrap_or_default();
        let mut this = Self { origin, ..Self::default() };
        let (own, mut ids) = (own_threads(), system::thread_ids());
        ids.retain(|id| !own.contains(id));
        if ids.is_empty() {
            ids.push(system::own_id());
        }
        let mut refusal = None;
        let mut open = |sort, is_wanted: bool| {
            let opened = (is_wanted && !wanted.avoids_perf).then(|| Rings::open(sort, &ids))?;
            opened.map_err(|error| refusal = Some(error)).ok()
        };
        this.switch_rings = open(Sort::Switches, wanted.waits);
        this.sample_rings = open(Sort::Samples, wanted.samples);
        let mut remarks =
            Vec::from_iter(refusal.map(|error| format!("perf_event_open failed: {error}")));

        let sources = &mut this.sources;
        sources.look_period = Nanos(LOOK_PERIOD);
        if this.switch_rings.is_some() {
            sources.waits = Source::Perf;
        } else if let Some((nanos, ticks)) = wanted.waits.then(gauge::prepare).flatten() {
            (sources.waits, sources.shortest_wait) = (Source::Clocks, Nanos(nanos));
            this.gauge_threshold = Some(ticks);
        }
        if this.sample_rings.is_some() {
            sources.samples = Source::Perf;
        } else if wanted.samples {
            match Sampler::start() {
                Ok(sampler) => (sources.samples, this.sampler) = (Source::Clocks, Some(sampler)),
                Err(cause) => remarks.push(format!("there are no samples, as {cause}")),
            }
        }
        this.remark = remarks.join("; ");
        this.report.push(&Observation::Sources(this.sources, &this.remark));
        this.samples.list_modules(&mut this.report);
        for id in ids {
            let run_delay = this.switch_rings.as_ref().and_then(|_| system::run_delay(id));
            let mut thread = Thread::new(system::now(), run_delay);
            thread.timer = this.sampler.as_ref().and_then(|_| Timer::start(id));
            this.threads.insert(id, thread);
        }
        this
    }

    /// Why any source is not the best one; or nothing.
    pub(crate) fn remark(&self) -> &str {
        &self.remark
    }

    /// What to give [`gauge::Gauge::before_entry`], if threads are to call it.
    pub(crate) fn gauge_threshold(&self) -> Option<u64> {
        self.gauge_threshold
    }

    /// How long until [`Self::look`] has work.
    pub(crate) fn patience(&self) -> Duration {
        Duration::from_nanos(self.look_due.saturating_sub(system::now()))
    }

    fn thread(&mut self, id: u32, now: u64) -> &mut Thread {
        self.threads.entry(id).or_insert_with(|| Thread::new(now, Some(0)))
    }

    pub(crate) fn name_track(&mut self, thread_id: u32, track: TrackId) {
        let thread = self.thread(thread_id, system::now());
        // The kernel has given an earlier thread's id to this one.
        if thread.track.replace(track).is_some() {
            (thread.timer, thread.has_gone) = (None, false);
        }
    }

    /// Empties the rings and the mailboxes. Gives the time up to which every wait that has ended is known.
    fn drain(&mut self) -> u64 {
        let (now, mut overflow) = (system::now(), None::<u64>);
        let Self { switch_rings, sample_rings, switches, samples, report, lost, .. } = self;
        for (rings, lost) in [switch_rings, sample_rings].into_iter().zip(lost) {
            let Some(rings) = rings else { continue };
            rings.drain(|record| match record {
                Record::Switch(switch) => switches.push(switch),
                Record::Sample { thread, time, registers, stack } => {
                    samples.add([thread.into(), time, SAMPLE_PERIOD], registers, stack, report)
                }
                Record::Lost(count) => *lost += count,
                Record::Overflow(since) => {
                    overflow = Some(overflow.map_or(since, |it| it.min(since)))
                }
            });
        }
        if let Some(sampler) = &self.sampler {
            let add =
                |about, registers, words: &[u64]| samples.add(about, registers, words, report);
            self.lost[1] += sampler.drain(add);
        }

        let mut switches = std::mem::take(&mut self.switches);
        switches.sort_unstable_by_key(|switch| switch.time);
        let settled = switches.partition_point(|switch| switch.time <= overflow.unwrap_or(now));
        for Switch { thread, time, to } in switches.drain(..settled) {
            self.thread(thread, time).switch(time, to);
        }
        if let Some(since) = overflow {
            let until = system::now();
            self.lost[0] += switches.drain(..).count() as u64;
            self.threads.values_mut().for_each(|thread| thread.lose_sight(since, until));
        }
        self.switches = switches;

        if self.gauge_threshold.is_some() {
            let (gaps, lost) = gauge::take_gaps();
            self.lost[0] += lost;
            for gap in gaps {
                self.lost[2] += gap.unplaced;
                self.thread(gap.thread, now).add_gap(gap);
            }
        }
        now
    }

    /// Finds new threads, and notes those that have gone.
    fn list_threads(&mut self, now: u64) {
        let (last, cost, links_before) = self.listed;
        // Switch records tell of new threads by themselves.
        let needs_news = self.sampler.is_some() || self.gauge_threshold.is_some();
        let links = || std::fs::metadata("/proc/self/task").map_or(0, |folder| folder.nlink());
        let links = if needs_news { links() } else { 0 };
        if now - last < THRIFT * cost || now - last < LIST_PERIOD && links == links_before {
            return;
        }
        let (own, mut ids) = (own_threads(), system::thread_ids());
        ids.retain(|id| !own.contains(id));
        ids.sort_unstable();
        for (id, thread) in &mut self.threads {
            thread.has_gone = ids.binary_search(id).is_err() && system::cpu_time(*id).is_none();
        }
        ids.into_iter().for_each(|id| _ = self.thread(id, now));
        self.listed = (now, system::now() - now, links);
    }

    /// Empties the rings and names the waits in progress, if that is due.
    pub(crate) fn look(&mut self) {
        if system::now() < self.look_due {
            return;
        }
        let now = self.drain();
        self.looks += 1;
        // Uneven, so as not to keep step with the program.
        let jitter = (self.looks.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) % LOOK_PERIOD;
        self.look_due = now + LOOK_PERIOD / 2 + jitter;
        self.list_threads(now);
        if self.sampler.as_ref().is_some_and(|sampler| !sampler.has_signal()) {
            self.threads.values_mut().for_each(|thread| thread.timer = None);
            self.sampler = None;
            let remark = "samples stopped when the program took SIGURG for itself";
            self.report.push(&Observation::Sources(self.sources, remark));
        }

        let (own, first) = (own_threads(), std::mem::take(&mut self.next_to_look));
        let (stride, mut reads) = (self.threads.len().div_ceil(READS_PER_LOOK) as u64, 0);
        for (&id, thread) in self.threads.range_mut(first..) {
            if reads >= READS_PER_LOOK {
                self.next_to_look = id;
                break;
            }
            let is_its_turn = (self.looks + u64::from(id)).is_multiple_of(stride);
            if thread.has_gone
                || own.contains(&id)
                || now.saturating_sub(thread.active) > IDLE * stride && !is_its_turn
            {
                continue;
            }
            if self.sampler.is_some()
                && thread.timer.is_none()
                && (is_its_turn || now.saturating_sub(thread.active) < IDLE)
            {
                thread.timer = Timer::start(id);
                reads += 3;
            }
            // The waits of a thread that records nothing are in no scope. A new thread's track may not be known yet.
            if thread.track.is_none() && now.saturating_sub(thread.since) > IDLE {
                continue;
            }
            reads += usize::from(match self.sources.waits {
                Source::Perf => thread.name_wait(id, &mut self.blockers),
                Source::Clocks => thread.look(id, system::now(), &mut self.blockers),
                Source::None => false,
            });
        }
    }

    /// The time up to which it knows every wait that has ended, and the observations since its last report.
    pub(crate) fn report(&mut self, is_paused: bool) -> (Nanos, Vec<u8>) {
        let (until, origin) = (self.drain(), Nanos(self.origin));
        let own = own_threads();
        for ([thread, time, weight], stack) in self.samples.taken.drain(..) {
            let thread = thread as u32;
            if !is_paused && !own.contains(&thread) {
                let track = self.threads.get(&thread).and_then(|it| it.track).unwrap_or(TrackId(0));
                let (time, weight) = (Nanos(time).minus(origin), Nanos(weight));
                self.report.push(&Observation::Sample { track, time, weight, stack: &stack });
            }
        }
        for (&id, thread) in &mut self.threads {
            if self.switch_rings.is_some() && !thread.waits.is_empty() {
                let has_blocked = || thread.waits.iter().any(|wait| wait.blocked > Nanos::ZERO);
                let is_wanted = thread.track.is_some() && !own.contains(&id);
                match is_wanted && has_blocked() {
                    true => {
                        thread.find_time_in_switches(system::cpu_time(id), system::now());
                        thread.find_time_in_queue(system::run_delay(id));
                    }
                    false => thread.skip_time_in_queue(is_wanted),
                }
            }
            let Some(track) = thread.track else {
                thread.waits = Vec::new();
                continue;
            };
            for wait in std::mem::take(&mut thread.waits) {
                let wait = Wait { start: wait.start.minus(origin), ..wait };
                self.report.push(&Observation::Wait(track, wait));
            }
            let blocked = thread.blocked.filter(|(since, _)| until.saturating_sub(*since) >= IDLE);
            if std::mem::replace(&mut thread.reported, blocked) != blocked {
                let (since, reason) = blocked.unwrap_or((until, Reason::default()));
                self.report.push(&Observation::Blocked(track, Nanos(since).minus(origin), reason));
            }
        }
        self.threads.retain(|_, thread| !thread.has_gone);
        if self.lost != [0; 3] {
            let [waits, samples, unplaced] = std::mem::take(&mut self.lost);
            self.report.push(&Observation::Lost { waits, samples, unplaced: Nanos(unplaced) });
        }
        (Nanos(until).minus(origin), std::mem::take(&mut self.report.bytes))
    }
}
