//! Timing by CUPTI, which reports every kernel, copy, fill and call some time after it ends.

mod api;
mod decode;
mod memory;
mod own;

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use tickscope_core::gpu::{Activity, Caller, Origin, Work};
use tickscope_core::{Kind, Nanos, SiteId, Ticks};

use super::driver::Driver;
use super::fetcher::{self, Log, Source};
use super::work::{gpu_site, host_site};
use crate::platform::clock;
use crate::record::registry;
use crate::record::selection::Selection;
use crate::record::site::Site;
use api::Subscription;
use decode::{Call, Correlation, Function, Job, Name, Report};
pub(super) use memory::unreported;
pub(super) use own::unlisted;

/// Each flush costs CUPTI a buffer, so it is asked less often than the driver would be.
const FLUSH_PERIOD: Duration = Duration::from_millis(100);
/// How many calls may come between a launch and the report of its work.
const KEPT_CALLS: usize = 1 << 16;
const KEPT_SELECTIONS: usize = 4096;
/// A time that is impossible by more nanoseconds than this is of another clock.
const MAX_CLOCK_ERROR: f64 = 1e9;

pub(super) struct Tracer {
    driver: &'static Driver,
    subscription: Subscription,
    began: Ticks,
    has_seen_driver: bool,
    flushed: Instant,
    /// Each selection, with the time when it took effect. Work is filtered by the one in force at its launch.
    selections: VecDeque<(Ticks, Selection)>,
    /// Recent calls, indexed by their correlation id modulo `KEPT_CALLS`.
    launches: Vec<Option<Launch>>,
    /// Work whose call may be in the next buffer.
    early: Vec<Job>,
    functions: HashMap<Function, &'static Site>,
    jobs: HashMap<Name, &'static Site>,
}

#[derive(Clone, Copy)]
struct Launch {
    correlation: Correlation,
    caller: Caller,
    start: Ticks,
    is_recorded: bool,
}

/// Whether the times from `start` to `end` lie between `earliest` and now, as ours would.
fn is_our_clock(earliest: Ticks, [start, end]: [Ticks; 2], log: &Log<'_>) -> bool {
    let error = (MAX_CLOCK_ERROR * log.ticks_per_nano) as u64;
    earliest.0.saturating_sub(start.0) <= error && end.0.saturating_sub(clock::now().0) <= error
}

impl Tracer {
    /// Subscribes, or says why it cannot.
    pub(super) fn start(driver: &'static Driver, selection: Selection) -> Result<Self, String> {
        let (began, subscription) = (clock::now(), Subscription::start()?);
        if unlisted(|| driver.is_up()) {
            fetcher::settle_at_exit();
        }
        Ok(Self {
            driver,
            subscription,
            began,
            has_seen_driver: false,
            flushed: Instant::now(),
            selections: [(Ticks(0), selection)].into(),
            launches: vec![None; KEPT_CALLS],
            early: Vec::new(),
            functions: HashMap::new(),
            jobs: HashMap::new(),
        })
    }

    /// Whether a site was on at a time, and if so its id, unless it could not be defined.
    fn id_at(&self, site: &'static Site, time: Ticks) -> Option<Option<SiteId>> {
        let at = self.selections.partition_point(|(from, _)| *from <= time).saturating_sub(1);
        let tickscope_core::Name::Given(name) = site.info.name else { return None };
        self.selections[at]
            .1
            .keeps(site.info.kind, site.info.domain(), name)
            .then(|| registry::define(site))
    }

    fn record_delivered(&mut self, log: &Log<'_>, is_complete: bool) {
        let (mut reports, dropped) = self.subscription.take_reports();
        own::remove_from(&mut reports);
        log.count_dropped(dropped);
        let mut jobs = Vec::new();
        for report in reports {
            match report {
                Report::Call(call) => self.record_call(&call, log),
                Report::Job(job) => jobs.push(job),
            }
        }
        if !jobs.is_empty() {
            // The context may have been made in a way that has no callback.
            fetcher::settle_at_exit();
        }
        for job in std::mem::take(&mut self.early) {
            self.record_job(&job, log);
        }
        for job in jobs {
            // A job's arrow needs its launching call, so a job waits for the next batch if that has not
            // been reported. Later jobs wait too, which keeps each stream in order.
            if is_complete || self.early.is_empty() && self.launch_of(&job).is_some() {
                self.record_job(&job, log);
            } else {
                self.early.push(job);
            }
        }
    }

    fn record_call(
        &mut self,
        &Call { function, thread_id, correlation, start, end }: &Call,
        log: &Log<'_>,
    ) {
        if start == Ticks(0) || end < start || !is_our_clock(self.began, [end; 2], log) {
            return log.count_dropped(1);
        }
        let name = || host_site(Kind::Api, &self.subscription.name_of(function));
        let site = *self.functions.entry(function).or_insert_with(name);
        let caller = Caller { thread_id, is_runtime: function.is_runtime };
        let is_recorded = self
            .id_at(site, start)
            .is_some_and(|id| log.record(id, &Activity::Call { caller, start, end }));
        self.launches[correlation.0 as usize % KEPT_CALLS] =
            Some(Launch { correlation, caller, start, is_recorded });
    }

    fn launch_of(&self, job: &Job) -> Option<Launch> {
        self.launches[job.correlation.0 as usize % KEPT_CALLS]
            .filter(|launch| launch.correlation == job.correlation)
    }

    fn record_job(&mut self, job: &Job, log: &Log<'_>) {
        let Job { device, stream, start, end, detail, .. } = *job;
        let site =
            *self.jobs.entry(job.name.clone()).or_insert_with(|| gpu_site(&job.name.readable()));
        let launch = self.launch_of(job);
        let Some(id) = self.id_at(site, launch.map_or(start, |launch| launch.start)) else {
            return;
        };
        // CUPTI gives zeros for work that had not ended when its buffer was forced out.
        let Some(length) = end.0.checked_sub(start.0).filter(|_| start != Ticks(0)) else {
            return log.fetcher.count_untimed(1);
        };
        if !is_our_clock(launch.map_or(self.began, |launch| launch.start), [start, end], log) {
            return log.fetcher.count_untimed(1);
        }
        // Its times are interpolated from the GPU's clock, and can come out a little early.
        let start = launch.map_or(start, |launch| start.max(launch.start));
        let origin = launch
            .filter(|launch| launch.is_recorded)
            .map_or(Origin::Unknown, |launch| Origin::Call(launch.caller, launch.start));
        detail.with_fields(Nanos((length as f64 / log.ticks_per_nano) as u64), |fields| {
            let end = Ticks(start.0.saturating_add(length));
            log.record(
                id,
                &Activity::Work(Work {
                    device,
                    stream,
                    start,
                    end,
                    origin,
                    measurement: None,
                    fields,
                }),
            );
        });
    }
}

impl Source for Tracer {
    fn select(&mut self, at: Ticks, selection: Selection) {
        if self.selections.len() == KEPT_SELECTIONS {
            self.selections.pop_front();
        }
        self.selections.push_back((at, selection));
    }

    fn fetch(&mut self, log: &Log<'_>, is_asked_for: bool) -> bool {
        if !self.has_seen_driver && unlisted(|| self.driver.is_up()) {
            self.has_seen_driver = true;
            // A flush may call the driver on this thread, while the program captures a graph.
            unlisted(|| self.driver.ignore_captures());
            log.note(&Activity::HeldBack);
        }
        if is_asked_for || self.flushed.elapsed() >= FLUSH_PERIOD {
            self.subscription.flush();
            self.flushed = Instant::now();
            self.record_delivered(log, is_asked_for);
        }
        false
    }

    fn salvage(&mut self, log: &Log<'_>) {
        self.subscription.flush_all();
        self.record_delivered(log, true);
    }

    fn finish(mut self, log: &Log<'_>) {
        self.subscription.stop();
        self.record_delivered(log, true);
    }
}
