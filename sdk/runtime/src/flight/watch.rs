//! The sink of a running program: its statistics, and the calls that run over their budget.

use tickscope_core::Nanos;
use tickscope_core::capture::observation::Source;
use tickscope_exporters::analysis::why::in_parts;
use tickscope_exporters::analysis::{Split, Statistics};
use tickscope_exporters::model::{
    Call, CallCauses, Catalog, Cause, CopiesNothing, CountSink, Counted, DrawSink, Drawn,
    InProgress, Limits, NamedFields, PlainScope, Shape, SiteIndex, Slice, TrackIndex, Wants,
};
use tickscope_exporters::text::escape::printable;
use tickscope_exporters::text::quantity::Time;

use crate::budgets::{Budgets, SiteBudget};

/// How many bytes of a slow call's fields its message gives.
const MAX_FIELDS_LEN: usize = 500;
/// A call that is this far over its budget is not waited for, since it may never end.
const STUCK_AFTER: Nanos = Nanos(2_000_000_000);

/// A call that ran over its budget.
#[derive(Clone, Debug)]
pub struct Overrun {
    /// When it ended, or was found to be stuck.
    pub time: Nanos,
    /// What to tell the user.
    pub reason: String,
}

#[derive(Debug, Default)]
pub(super) struct Watch {
    pub(super) statistics: Statistics,
    /// The figures from before the latest reset, if there has been one.
    pub(super) before_reset: Option<Statistics>,
    pub(super) budgets: Budgets,
    /// The budgets of each site's calls and polls, as far as they have been worked out.
    by_site: Vec<[SiteBudget; 2]>,
    /// The least of those for calls, if any has one.
    least_of_all: Option<Nanos>,
    pub(super) overruns: u64,
    /// Overruns before this time are counted, but not reported.
    pub(super) quiet_until: Nanos,
    /// The first since it was last taken.
    pub(super) first_overrun: Option<Overrun>,
    /// Whether waits are observed, and that has yet to get them.
    is_unexplained: bool,
}

impl Watch {
    pub(super) fn new(limits: Limits) -> Self {
        Self { statistics: Statistics::new(limits), ..Self::default() }
    }

    pub(super) fn set_budgets(&mut self, budgets: Budgets) {
        (self.budgets, self.by_site, self.least_of_all) = (budgets, Vec::new(), None);
    }

    /// Nothing of `site` that is this short is over its budget.
    #[inline(always)]
    fn least_budget(&mut self, site: SiteIndex, is_poll: bool, catalog: &Catalog) -> Nanos {
        if self.by_site.len() <= site.position() {
            self.work_out_budgets(catalog);
        }
        self.by_site[site.position()][usize::from(is_poll)].least
    }

    #[cold]
    fn work_out_budgets(&mut self, catalog: &Catalog) {
        for site in catalog.sites().iter().skip(self.by_site.len()) {
            let budgets = [false, true].map(|polls| self.budgets.of_site(site, polls, catalog));
            if budgets[0].least < self.least_of_all.unwrap_or(Nanos(u64::MAX)) {
                self.least_of_all = Some(budgets[0].least);
            }
            self.by_site.push(budgets);
        }
    }

    /// The budget that `call` has outlasted at `time`, if it has.
    #[inline(always)]
    fn outlasted(&mut self, call: InProgress<'_>, time: Nanos, catalog: &Catalog) -> Option<Nanos> {
        let duration = time.minus(call.start);
        if duration <= self.least_budget(call.site, call.is_poll, catalog) {
            return None;
        }
        let site = &self.by_site[call.site.position()][usize::from(call.is_poll)];
        let budget = self.budgets.of_call(site, catalog.arguments(call.site, call.fields));
        budget.filter(|budget| duration > *budget)
    }

    #[cold]
    fn note(
        &mut self,
        call: InProgress<'_>,
        [time, budget]: [Nanos; 2],
        verb: &str,
        catalog: &Catalog,
    ) {
        if time < self.quiet_until {
            return;
        }
        self.first_overrun.get_or_insert_with(|| {
            let (row, took) = (&catalog[catalog[call.site].row], Time(time.minus(call.start)));
            let what = if call.is_poll { "a poll of " } else { "" };
            let mut reason = format!(
                "{what}{}/{} {verb} {took}, over its budget of {}",
                row.domain,
                row.name,
                Time(budget)
            );
            let fields = NamedFields::from(catalog.arguments(call.site, call.fields));
            if !fields.is_empty() {
                reason += &format!(" ({})", printable(&fields.abridged(MAX_FIELDS_LEN)));
            }
            self.is_unexplained =
                catalog.processes().iter().all(|it| it.observed.sources.waits != Source::None);
            Overrun { time, reason }
        });
    }

    /// Adds the parts of a call that ended at `end` to its overrun, if it has just made one.
    #[cold]
    fn explain(&mut self, [end, duration]: [Nanos; 2], is_polls: bool, causes: &CallCauses) {
        let Some(overrun) = self.first_overrun.as_mut().filter(|it| it.time == end) else { return };
        if self.is_unexplained
            && let Some(split) = Split::of(duration, causes.all)
        {
            self.is_unexplained = false;
            let part = if is_polls { "its polls" } else { "it" };
            overrun.reason += &format!("; {part} spent {}", in_parts(split, Some(causes)));
        }
    }

    /// Notes `slice` if it is over its budget, and says whether it is.
    #[inline(always)]
    fn check(&mut self, slice: &Slice<'_>, catalog: &Catalog) -> bool {
        let Slice { site, start, duration, shape, fields, .. } = *slice;
        let call = InProgress {
            site,
            start: start.time,
            is_poll: matches!(shape, Shape::Poll { .. }),
            fields,
        };
        let end = start.time + duration;
        let budget = self.outlasted(call, end, catalog);
        budget.inspect(|budget| self.note(call, [end, *budget], "took", catalog)).is_some()
    }

    /// Notes a call or a poll if it became stuck between `checked` and `now`.
    pub(super) fn check_progress(
        &mut self,
        call: InProgress<'_>,
        checked: Nanos,
        now: Nanos,
        catalog: &Catalog,
    ) {
        let budget = self.outlasted(call, now, catalog);
        let became_stuck =
            |budget: &Nanos| (checked..now).contains(&(call.start + *budget + STUCK_AFTER));
        if let Some(budget) = budget.filter(became_stuck) {
            self.note(call, [now, budget], "has not ended after", catalog);
        }
    }
}

impl CopiesNothing for Watch {}

impl CountSink for Watch {
    #[inline(always)]
    fn call(&mut self, call: &Call) {
        self.statistics.call(call);
        if let Some(causes) = call.causes {
            let idle =
                call.polling.map_or(Nanos::ZERO, |polling| call.duration.minus(polling.busy));
            self.explain(
                [call.start + call.duration, call.duration.minus(idle)],
                idle > Nanos::ZERO,
                causes,
            );
        }
    }

    fn count_batch(&mut self, batch: &[PlainScope]) {
        self.statistics.count_batch(batch);
    }

    fn count(&mut self, catalog: &Catalog, event: Counted<'_>) {
        if let Counted::Cause(Cause::Poll(_, times, causes)) = event {
            self.explain(times, false, causes);
        }
        self.statistics.count(catalog, event);
    }
}

impl DrawSink for Watch {
    fn wants(&self) -> Wants {
        Wants::default()
    }

    #[inline(always)]
    fn slice(&mut self, catalog: &Catalog, slice: &Slice<'_>) {
        self.overruns += u64::from(self.check(slice, catalog));
    }

    fn draw_batch(&mut self, catalog: &Catalog, track: TrackIndex, batch: &[PlainScope]) {
        if self.by_site.len() < catalog.sites().len() {
            self.work_out_budgets(catalog);
        }
        let Some(least) = self.least_of_all else { return };
        for scope in batch.iter().filter(|scope| scope.duration > least) {
            self.slice(catalog, &scope.slice(track));
        }
    }

    fn draw(&mut self, catalog: &Catalog, event: Drawn<'_>) {
        if let Drawn::FirstEntry(slice) = event {
            self.check(slice, catalog);
            if catalog[catalog[slice.site].row].has_async_spans {
                let shape = Shape::Poll { depth: 0, wake_delay: Nanos::ZERO };
                self.check(&Slice { shape, ..*slice }, catalog);
            }
        }
    }
}
