//! The load of a firmware's cores, by task and interrupt.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use tickscope_core::Nanos;
use tickscope_core::capture::load::RunnerKind;

use super::RowSummary;
use crate::model::{Catalog, Load, Overruns, Runner, Usage};
use crate::sort::OrderBy;

/// What one task or interrupt, or the rest of a core, had. The lines of a core have all its time.
#[derive(Clone, Debug, PartialEq)]
pub struct LoadLine {
    /// Counted from 0.
    pub core: u32,
    /// What it is.
    pub kind: RunnerKind,
    /// That of a task's row, of an interrupt, or of the rest.
    pub name: Arc<str>,
    /// The name of the track that it runs on.
    pub context: Arc<str>,
    /// The name of a task's row, or of that of an interrupt's outermost scope.
    pub row: Option<Arc<str>>,
    /// Its figures.
    pub usage: Usage,
    /// Its part of the core's time.
    pub share: f64,
    /// That in tenths of a percent, rounded so that those of a core sum to 1000.
    pub per_mille: u32,
}

impl LoadLine {
    /// The word for its kind in outputs.
    pub fn kind_name(&self) -> &'static str {
        match self.kind {
            RunnerKind::Task => "task",
            RunnerKind::Interrupt => "interrupt",
            RunnerKind::Main => "main",
            RunnerKind::Idle | RunnerKind::Unmarked => "idle",
            RunnerKind::Lost => "lost",
        }
    }

    /// What to know of it, besides its name.
    pub fn remark(&self) -> Option<String> {
        let is_handler = |row: &&Arc<str>| row.rsplit("::").next() == Some(&self.name);
        match self.kind {
            RunnerKind::Task => {
                (!self.context.starts_with("main")).then(|| format!("in {}", self.context))
            }
            RunnerKind::Interrupt => {
                self.row.as_ref().filter(|row| !is_handler(row)).map(|row| row.to_string())
            }
            RunnerKind::Unmarked => Some("or outside scopes".to_owned()),
            _ => None,
        }
    }
}

fn loads(catalog: &Catalog) -> impl Iterator<Item = &Load> {
    catalog.processes().iter().filter_map(|process| process.observed.load.as_ref())
}

/// Gives `lines`, which are those of one core, their shares.
fn share_out(lines: &mut [LoadLine]) {
    let whole = lines.iter().map(|line| line.usage.time.0 as f64).sum::<f64>();
    // Rounding the running sum keeps the whole at 1000.
    let (mut sum, mut given) = (0.0, 0);
    for line in lines.iter_mut().filter(|_| whole > 0.0) {
        line.share = line.usage.time.0 as f64 / whole;
        sum += line.share;
        line.per_mille = ((1000.0 * sum).round() as u32).saturating_sub(given);
        given += line.per_mille;
    }
}

/// Over all starts of the firmware; by core and kind, and then with the most time first.
pub(super) fn lines(catalog: &Catalog) -> Vec<LoadLine> {
    let all = || loads(catalog).flat_map(|load| &load.runners);
    let has = |core, kind| all().any(|(runner, _)| (runner.core, runner.kind) == (core, kind));
    let mut sums = BTreeMap::<Runner, Usage>::new();
    for (runner, usage) in all().filter(|(_, usage)| usage.time > Nanos::ZERO || usage.runs > 0) {
        // Firmware that says when it is idle is working at all other times.
        let is_work = runner.kind == RunnerKind::Unmarked && has(runner.core, RunnerKind::Idle);
        let kind = if is_work { RunnerKind::Main } else { runner.kind };
        *sums.entry(Runner { kind, ..runner.clone() }).or_default() += *usage;
    }
    let lines = sums.into_iter().map(|(Runner { core, kind, context, row }, usage)| {
        let (row, context) = (row.map(|row| catalog[row].name.clone()), Arc::<str>::from(context));
        let name = match kind {
            RunnerKind::Task => row.clone().unwrap_or_default(),
            RunnerKind::Interrupt => context.clone(),
            RunnerKind::Main if has(core, RunnerKind::Task) => "outside tasks".into(),
            RunnerKind::Main => "main".into(),
            RunnerKind::Idle | RunnerKind::Unmarked => "idle".into(),
            RunnerKind::Lost => "lost".into(),
        };
        LoadLine { core, kind, name, context, row, usage, share: 0.0, per_mille: 0 }
    });
    let mut lines: Vec<_> = lines.collect();
    lines.order_by_key(|line| (line.core, line.kind, Reverse(line.usage.time)));
    lines.chunk_by_mut(|one, other| one.core == other.core).for_each(share_out);
    lines
}

/// Gives each of a firmware's `rows` that has a budget its overruns.
pub(super) fn add_budgets(rows: &mut [RowSummary], catalog: &Catalog) {
    let sites = catalog.sites().iter().filter(|site| site.budget > Nanos::ZERO);
    let budgets: BTreeMap<_, _> =
        sites.map(|site| (site.row.position(), (site.row, site.budget))).collect();
    for row in rows {
        let Some((index, budget)) = row.position.and_then(|position| budgets.get(&position)) else {
            continue;
        };
        let mut overruns = Overruns::default();
        loads(catalog)
            .filter_map(|load| load.overruns.get(index))
            .for_each(|more| overruns += *more);
        row.budget = Some((*budget, overruns).into());
    }
}
