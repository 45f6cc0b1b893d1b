//! The sink of a running program: its statistics, and the calls that run over their budget.

use tickscope_core::Nanos;
use tickscope_exporters::analysis::Statistics;
use tickscope_exporters::model::{
    Call, Catalog, CopiesNothing, CountSink, Counted, DrawSink, Drawn, Limits, RowIndex, Shape,
    SiteIndex, Slice, Wants,
};
use tickscope_exporters::text::quantity::Time;

use crate::budgets::Budgets;

const NO_BUDGET: Nanos = Nanos(u64::MAX);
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
    /// The budget of each site, as far as they have been worked out.
    by_site: Vec<Nanos>,
    pub(super) overruns: u64,
    /// Overruns before this time are counted, but not reported.
    pub(super) quiet_until: Nanos,
    /// The first since it was last taken.
    pub(super) first_overrun: Option<Overrun>,
}

impl Watch {
    pub(super) fn new(limits: Limits) -> Self {
        Self { statistics: Statistics::new(limits), ..Self::default() }
    }

    pub(super) fn set_budgets(&mut self, budgets: Budgets) {
        (self.budgets, self.by_site) = (budgets, Vec::new());
    }

    #[inline(always)]
    fn budget(&mut self, site: SiteIndex, catalog: &Catalog) -> Nanos {
        match self.by_site.get(site.position()) {
            Some(budget) => *budget,
            None => self.work_out_budgets(site, catalog),
        }
    }

    #[cold]
    fn work_out_budgets(&mut self, site: SiteIndex, catalog: &Catalog) -> Nanos {
        let new = catalog.sites().iter().skip(self.by_site.len());
        self.by_site.extend(new.map(|site| self.budgets.of(site, catalog).unwrap_or(NO_BUDGET)));
        self.by_site.get(site.position()).copied().unwrap_or(NO_BUDGET)
    }

    #[cold]
    fn note(&mut self, site: SiteIndex, start: Nanos, time: Nanos, verb: &str, catalog: &Catalog) {
        if time < self.quiet_until {
            return;
        }
        let (row, budget) = (&catalog[catalog[site].row], Time(self.budget(site, catalog)));
        self.first_overrun.get_or_insert_with(|| {
            let took = Time(time.minus(start));
            let reason =
                format!("{}/{} {verb} {took}, over its budget of {budget}", row.domain, row.name);
            Overrun { time, reason }
        });
    }

    /// Notes a call that began at `start` if it became stuck between `checked` and `now`.
    pub(super) fn check_progress(
        &mut self,
        (site, start): (SiteIndex, Nanos),
        checked: Nanos,
        now: Nanos,
        catalog: &Catalog,
    ) {
        if (checked..now).contains(&(start + self.budget(site, catalog) + STUCK_AFTER)) {
            self.note(site, start, now, "has not ended after", catalog);
        }
    }
}

impl CopiesNothing for Watch {}

impl CountSink for Watch {
    #[inline(always)]
    fn call(&mut self, call: &Call) {
        self.statistics.call(call);
    }

    fn streak(&mut self, row: RowIndex, durations: &[Nanos]) {
        self.statistics.streak(row, durations);
    }

    fn count(&mut self, catalog: &Catalog, event: Counted<'_>) {
        self.statistics.count(catalog, event);
    }
}

impl DrawSink for Watch {
    fn wants(&self) -> Wants {
        Wants::default()
    }

    #[inline]
    fn streak_limit(&mut self, catalog: &Catalog, site: SiteIndex) -> Option<Nanos> {
        Some(self.budget(site, catalog))
    }

    #[inline(always)]
    fn slice(&mut self, catalog: &Catalog, slice: &Slice<'_>) {
        // The budget of an async call is for its whole lifetime.
        if slice.duration > self.budget(slice.site, catalog)
            && !matches!(slice.shape, Shape::Poll { .. })
        {
            self.overruns += 1;
            self.note(
                slice.site,
                slice.start.time,
                slice.start.time + slice.duration,
                "took",
                catalog,
            );
        }
    }

    fn draw(&mut self, catalog: &Catalog, event: Drawn<'_>) {
        if let Drawn::FirstEntry(site, start, duration) = event
            && duration > self.budget(site, catalog)
        {
            self.note(site, start, start + duration, "took", catalog);
        }
    }
}
