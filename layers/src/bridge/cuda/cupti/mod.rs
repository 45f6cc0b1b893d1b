//! Timing by CUPTI, which reports every kernel, copy, fill and call some time after it ends.

mod api;
mod decode;
mod launches;
mod libraries;
mod memory;
mod own;

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use tickscope_core::gpu::{Activity, Caller, Origin, Work};
use tickscope_core::{Kind, Nanos, SiteId, Ticks};

use super::driver::Driver;
use super::fetcher::{self, Log, Source};
use super::work::{GPU_DOMAIN, HOST_DOMAIN, gpu_site, host_site};
use crate::platform::clock;
use crate::record::registry;
use crate::record::selection::Selection;
use crate::record::site::Site;
pub(super) use api::select;
use api::{Delivery, Subscription};
use decode::{Call, Function, Job, Name, Report};
use launches::{Launch, Launches, Yield};
pub(super) use memory::unreported;
pub(super) use own::unlisted;

/// Each flush costs CUPTI a buffer, so it is asked less often than the driver would be.
const FLUSH_PERIOD: Duration = Duration::from_millis(100);
/// A record goes into a buffer within this many nanoseconds of the end of what it reports.
const RECORD_DELAY: f64 = 1e8;
/// A launch is kept for this many nanoseconds after all that ended before it has been reported.
const LAUNCH_PATIENCE: f64 = 1e10;
/// How much work may wait for its launch to be reported.
const MAX_EARLY: usize = 1 << 18;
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
    launches: Launches,
    /// Work whose call may be in a buffer that CUPTI still has.
    early: Vec<Job>,
    /// Tells the user of a failure, until that has been done.
    warn: Option<fn(&str)>,
    functions: HashMap<Function, (&'static Site, Yield)>,
    jobs: HashMap<Name, &'static Site>,
}

/// Whether the times from `start` to `end` lie between `earliest` and now, as ours would.
fn is_our_clock(earliest: Ticks, [start, end]: [Ticks; 2], log: &Log<'_>) -> bool {
    let error = (MAX_CLOCK_ERROR * log.ticks_per_nano) as u64;
    earliest.0.saturating_sub(start.0) <= error && end.0.saturating_sub(clock::now().0) <= error
}

/// Whether `selection` keeps a site, and if so its id, unless it could not be defined.
fn id_under(selection: Option<&Selection>, site: &'static Site) -> Option<Option<SiteId>> {
    let tickscope_core::Name::Given(name) = site.info.name else { return None };
    selection?.keeps(site.info.kind, site.info.domain(), name).then(|| registry::define(site))
}

impl Tracer {
    /// Subscribes, or says why it cannot.
    pub(super) fn start(
        driver: &'static Driver,
        selection: Selection,
        warn: fn(&str),
    ) -> Result<Self, String> {
        let (began, subscription) = (clock::now(), Subscription::start()?);
        select(&selection);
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
            launches: Launches::default(),
            warn: Some(warn),
            early: Vec::new(),
            functions: HashMap::new(),
            jobs: HashMap::new(),
        })
    }

    /// The selections up to the one in force at `time`, the latest first.
    fn selections_at(&self, time: Ticks) -> impl Iterator<Item = &Selection> {
        let begun = self.selections.partition_point(|(from, _)| *from <= time).max(1);
        self.selections.range(..begun).rev().map(|(_, selection)| selection)
    }

    /// Records what has come of a flush that began at `flushed`. If `is_all`, no work waits for its call.
    fn record_delivered(&mut self, log: &Log<'_>, flushed: Ticks, is_all: bool) {
        let Delivery { mut reports, lost, withheld_since } = self.subscription.take_delivery();
        own::remove_from(&mut reports);
        log.count_dropped(lost);
        let has_news = !reports.is_empty();
        let mut jobs = std::mem::take(&mut self.early);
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
        let before = |time: Ticks, nanos: f64| {
            Ticks(time.0.saturating_sub((nanos * log.ticks_per_nano) as u64))
        };
        let complete =
            before(withheld_since.map_or(flushed, |since| since.min(flushed)), RECORD_DELAY);
        for job in jobs {
            let (launch, has_calls) =
                (self.launches.take(job.correlation), self.has_calls_at(job.start));
            let may_get_call =
                has_calls && job.end >= before(complete, RECORD_DELAY) && job.end <= clock::now();
            if launch.is_none() && may_get_call && !is_all && self.early.len() < MAX_EARLY {
                self.early.push(job);
            } else {
                self.record_job(&job, launch, log);
            }
        }
        self.launches.forget_before(before(complete, LAUNCH_PATIENCE));
        let complete = self.early.iter().map(|job| job.end).fold(complete, Ticks::min);
        if has_news {
            log.note(&Activity::Complete(complete));
        }
        if let Some(cause) = self.subscription.failure() {
            self.report(
                log,
                &format!("CUPTI has stopped with {cause}; this session records no more GPU work"),
            );
        }
    }

    /// Counts a gap and tells the user, the first time that anything fails.
    fn report(&mut self, log: &Log<'_>, failure: &str) {
        if let Some(warn) = self.warn.take() {
            log.note(&Activity::Failed);
            warn(failure);
        }
    }

    fn has_calls_at(&self, time: Ticks) -> bool {
        self.selections_at(time).take(1).any(|selection| selection.may_keep(Kind::Api, HOST_DOMAIN))
    }

    fn record_call(
        &mut self,
        &Call { function, thread_id, correlation, start, end }: &Call,
        log: &Log<'_>,
    ) {
        if start == Ticks(0) || end < start || !is_our_clock(self.began, [end; 2], log) {
            return log.count_dropped(1);
        }
        let (site, yields) = *self.functions.entry(function).or_insert_with(|| {
            let name = self.subscription.name_of(function);
            (host_site(Kind::Api, &name), Yield::of(&name))
        });
        let caller = Caller { thread_id, is_runtime: function.is_runtime };
        let is_recorded = id_under(self.selections_at(start).next(), site)
            .is_some_and(|id| log.record(id, &Activity::Call { caller, start, end }));
        self.launches.add(correlation, Launch { caller, start, is_recorded, yields });
    }

    fn record_job(&mut self, job: &Job, launch: Option<Launch>, log: &Log<'_>) {
        let Job { device, stream, start, end, detail, .. } = *job;
        let site =
            *self.jobs.entry(job.name.clone()).or_insert_with(|| gpu_site(&job.name.readable()));
        let selection = match launch {
            Some(launch) => self.selections_at(launch.start).next(),
            // It has a record, so it was launched while work was selected.
            None => self
                .selections_at(start)
                .find(|selection| selection.may_keep(Kind::Gpu, GPU_DOMAIN)),
        };
        let Some(id) = id_under(selection, site) else { return };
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
            let flushed = clock::now();
            // Before the driver is up, and after it has shut down, there is nothing to lose.
            if let Err(cause) = self.subscription.flush()
                && unlisted(|| self.driver.is_up())
            {
                self.report(
                    log,
                    &format!(
                        "CUPTI fails to deliver its records with {cause}; GPU work may be missing"
                    ),
                );
            }
            self.flushed = Instant::now();
            self.record_delivered(log, flushed, is_asked_for);
        }
        false
    }

    fn salvage(&mut self, log: &Log<'_>) {
        self.subscription.flush_all();
        self.record_delivered(log, Ticks(0), true);
    }

    fn finish(mut self, log: &Log<'_>) {
        self.subscription.stop();
        self.record_delivered(log, Ticks(0), true);
    }
}
