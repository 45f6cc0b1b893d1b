//! The evidence that all rules share, and what they have found so far.

use rustc_hash::{FxHashMap, FxHashSet};
use tickscope_core::capture::Timebase;
use tickscope_core::capture::observation::{Blocker, Source};
use tickscope_core::{Kind, Nanos};

use super::finding::Finding;
use crate::analysis::causes::{WaitSum, functions_of, own_function};
use crate::analysis::tree::Tree;
use crate::analysis::{Function, RowSummary, Summary};
use crate::model::{Catalog, NamedSample, Profile, RowIndex, Waited};
use crate::sort::by_key;
use crate::text::escape::abridged;
use crate::text::quantity::Time;

/// Less time than this is never worth a finding.
const LEAST_COST: Nanos = Nanos(10_000_000);
/// Nor is less than this part of all the work, in percent.
const LEAST_PERCENT: u64 = 5;
const MAX_NAME_LEN: usize = 120;

pub(super) fn sum(times: impl IntoIterator<Item = Nanos>) -> Nanos {
    times.into_iter().sum()
}

pub(super) fn percent(part: Nanos, whole: Nanos) -> u64 {
    (100.0 * part.0 as f64 / whole.0.max(1) as f64).round().min(100.0) as u64
}

/// A name, short enough for a sentence.
pub(super) fn short(name: &str) -> String {
    abridged(name, MAX_NAME_LEN)
}

/// All that is known of one row.
pub(super) struct Facts<'a> {
    pub(super) figures: &'a RowSummary,
    /// Its self time, with that of calls which are still open.
    pub(super) own: Nanos,
    /// The waits in that.
    pub(super) waited: Waited,
    pub(super) callees: FxHashSet<RowIndex>,
    pub(super) samples: &'a [NamedSample],
    /// The CPU time that its samples stand for, named or not.
    pub(super) sampled: Nanos,
}

pub(super) struct Case<'a> {
    pub(super) summary: &'a Summary,
    pub(super) catalog: &'a Catalog,
    pub(super) tree: Tree,
    /// In the catalog's order.
    pub(super) rows: Vec<(RowIndex, Facts<'a>)>,
    pub(super) has_waits: bool,
    /// Samples of threads with no scope open.
    pub(super) outside: (&'a [NamedSample], Nanos),
    /// All rows' self time less their waiting for work, and the CPU time outside scopes.
    pub(super) work: Nanos,
    /// The waits that no finding has explained yet.
    pub(super) waits: Vec<WaitSum>,
    /// The rows whose time on the CPU a finding has explained.
    pub(super) explained: FxHashSet<RowIndex>,
    pub(super) findings: Vec<Finding>,
    is_in_cycles: bool,
}

impl<'a> Case<'a> {
    pub(super) fn new(summary: &'a Summary, profile: Profile<'a>) -> Self {
        let (catalog, causes, tree) = (profile.catalog, &summary.causes, Tree::of(profile));
        let mut rows = FxHashMap::default();
        for figures in &summary.rows {
            let Some(row) = figures.position.map(RowIndex::at) else { continue };
            let (own, waited, callees, samples, sampled) = Default::default();
            rows.insert(row, Facts { figures, own, waited, callees, samples, sampled });
        }
        let mut change = |row, change: &dyn Fn(&mut Facts<'a>)| rows.get_mut(&row).map(change);
        for branch in tree.branches() {
            change(branch.row, &|facts| facts.own += branch.own);
            branch.caller.inspect(|caller| {
                _ = change(*caller, &|facts| _ = facts.callees.insert(branch.row))
            });
        }
        for &WaitSum { place, blocked, preempted, .. } in &causes.waits {
            change(place.row, &|facts| {
                facts.waited += Waited { blocked, preempted, ..Waited::default() }
            });
        }
        for blocked in &causes.still_blocked {
            change(blocked.row, &|facts| facts.waited.blocked += blocked.time);
        }
        let mut outside = (&[][..], Nanos::ZERO);
        for samples in causes.named.chunk_by(|one, other| one.sample.row == other.sample.row) {
            match samples[0].sample.row {
                Some(row) => _ = change(row, &|facts| facts.samples = samples),
                None => outside.0 = samples,
            }
        }
        for sample in causes.unnamed.iter().chain(causes.named.iter().map(|named| &named.sample)) {
            match sample.row {
                Some(row) => _ = change(row, &|facts| facts.sampled += sample.weight),
                None => outside.1 += sample.weight,
            }
        }
        for facts in rows.values_mut() {
            // A task or a frame may lie around calls that are not its children.
            let is_on_stack = !matches!(facts.figures.kind, Kind::Task | Kind::Frame);
            let own = facts.figures.leading().own.minus(facts.figures.never_entered.1);
            facts.own =
                if is_on_stack || profile.tree.is_none() { facts.own.max(own) } else { facts.own };
        }
        let has_waits =
            summary.processes.iter().all(|it| it.observed.sources.waits != Source::None);
        let mut case = Self {
            summary,
            catalog,
            tree,
            rows: by_key(rows),
            has_waits,
            outside,
            work: Nanos::ZERO,
            waits: causes.waits.clone(),
            explained: FxHashSet::default(),
            findings: Vec::new(),
            is_in_cycles: summary.processes.iter().any(|it| it.timebase == Timebase::Cycles),
        };
        let (idle, waits): (Vec<WaitSum>, _) =
            case.waits.iter().partition(|wait| case.is_idle(wait));
        let idle = sum(idle.iter().map(|wait| wait.blocked))
            + sum(causes.still_blocked.iter().map(|it| it.time));
        let own = sum(case
            .rows
            .iter()
            .filter(|(row, _)| !case.may_be_idle(*row))
            .map(|(_, facts)| facts.own));
        (case.waits, case.work) = (waits, own.minus(idle) + outside.1);
        case
    }

    pub(super) fn facts(&self, row: RowIndex) -> Option<&Facts<'a>> {
        self.rows.binary_search_by_key(&row, |(row, _)| *row).ok().map(|place| &self.rows[place].1)
    }

    /// Whether its calls last for much of the run, as a thread's main loop does.
    pub(super) fn is_long_lived(&self, row: RowIndex) -> bool {
        self.facts(row).is_none_or(|Facts { figures, .. }| {
            figures.count == 0 || figures.mean.0 >= self.summary.duration().0 / 4
        })
    }

    /// With no waits recorded: whether its self time may well be only waiting for other threads.
    pub(super) fn may_be_idle(&self, row: RowIndex) -> bool {
        let is_async = self.facts(row).is_some_and(|facts| facts.figures.polling.is_some());
        if self.summary.is_of_firmware() {
            return crate::model::is_idle(&self.catalog[row].name);
        }
        !self.has_waits && self.summary.threads > 1 && self.is_long_lived(row) && !is_async
    }

    /// Whether the thread was only waiting for work, for other threads to do theirs, or for its next turn.
    fn is_idle(&self, wait: &WaitSum) -> bool {
        let (row, Some(facts)) = (wait.place.row, self.facts(wait.place.row)) else { return true };
        let is_loop = self.is_long_lived(row);
        // It is a call of the main loop that does nothing but wait, such as `next_job`.
        let is_wrapper = wait.place.caller.is_none_or(|caller| self.is_long_lived(caller))
            && facts.callees.is_empty()
            && percent(facts.waited.blocked + facts.waited.preempted, facts.own) >= 98;
        match wait.reason.blocker {
            _ if self.poll_around(wait).is_some() => false,
            Blocker::Join => true,
            Blocker::Condition | Blocker::Park | Blocker::Events => is_loop || is_wrapper,
            Blocker::Sleep => {
                let paces_others =
                    !facts.callees.is_empty() && wait.count >= 5 || self.summary.threads > 1;
                is_loop && paces_others
                    || facts.figures.kind == Kind::Frame && !facts.callees.is_empty()
            }
            Blocker::Read | Blocker::Unknown => is_loop && !facts.callees.is_empty(),
            _ => false,
        }
    }

    /// The async row whose poll `wait` was in.
    pub(super) fn poll_around(&self, wait: &WaitSum) -> Option<RowIndex> {
        [wait.place.span, wait.place.poll].into_iter().flatten().find(|row| self.is_polled(*row))
    }

    /// Whether an executor polls it.
    pub(super) fn is_polled(&self, row: RowIndex) -> bool {
        self.catalog[row].is_polled_by_executor
            && self.facts(row).is_some_and(|facts| facts.figures.polling.is_some())
    }

    /// Its self time on the CPU; or if no waits were recorded, all of it.
    pub(super) fn cpu(&self, facts: &Facts<'_>) -> Nanos {
        match self.has_waits || facts.sampled == Nanos::ZERO {
            true => facts.own.minus(facts.waited.blocked + facts.waited.preempted),
            false => facts.sampled,
        }
    }

    pub(super) fn matters(&self, cost: Nanos) -> bool {
        (cost >= LEAST_COST || self.is_in_cycles) && percent(cost, self.work) >= LEAST_PERCENT
    }

    /// `row`, and every row that it leads to.
    pub(super) fn with_callees(&self, row: RowIndex) -> FxHashSet<RowIndex> {
        let (mut all, mut waiting) = (FxHashSet::from_iter([row]), vec![row]);
        while let Some(row) = waiting.pop() {
            let callees = self.facts(row).into_iter().flat_map(|facts| &facts.callees);
            waiting.extend(callees.filter(|callee| all.insert(**callee)));
        }
        all
    }

    /// The function of the program's own that `rows` ran most in their self time.
    pub(super) fn hottest(&self, rows: &FxHashSet<RowIndex>) -> Option<Function> {
        let samples =
            rows.iter().filter_map(|row| self.facts(*row)).flat_map(|facts| facts.samples);
        functions_of(samples, own_function)
            .into_iter()
            .next()
            .filter(|function| !function.name.starts_with('('))
    }

    pub(super) fn time(&self, time: Nanos) -> String {
        if self.is_in_cycles { format!("{} cycles", time.0) } else { Time(time).to_string() }
    }

    pub(super) fn name(&self, row: RowIndex) -> String {
        short(&self.catalog[row].name)
    }

    pub(super) fn report(
        &mut self,
        kind: &'static str,
        row: Option<RowIndex>,
        cost: Nanos,
        [text, advice]: [&str; 2],
    ) -> &mut Finding {
        let row = row.map(|row| &self.catalog[row]);
        let place = self.findings.len();
        self.findings.push(Finding {
            kind,
            row: row.map(|row| format!("{}/{}", row.domain, row.name)).unwrap_or_default(),
            cost,
            text: text.to_owned(),
            advice: advice.to_owned(),
            source: row
                .and_then(|row| self.catalog.source(row))
                .map(|(file, line)| (file.to_owned(), line)),
            function: None,
        });
        &mut self.findings[place]
    }
}

impl Finding {
    /// Makes it about `function`, and about its busiest line if that is known.
    pub(super) fn blame(&mut self, function: Option<&Function>) {
        let Some(function) = function else { return };
        self.function = Some(function.name.to_string());
        function
            .source
            .as_ref()
            .inspect(|(file, line)| self.source = Some((file.to_string(), *line)));
    }
}
