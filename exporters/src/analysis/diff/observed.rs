//! What a comparison needs of a row's waits and samples.

use std::collections::BTreeMap;
use std::sync::Arc;

use tickscope_core::Nanos;

use crate::analysis::causes::{functions_of, own_function};
use crate::analysis::{RowSummary, Split, Summary};
use crate::model::RowIndex;
use crate::text::reason::InWords;

pub(super) type Times = BTreeMap<Arc<str>, f64>;

/// What was observed of a row in one run.
#[derive(Clone, Debug, Default)]
pub(super) struct Observed {
    /// The parts of its self time, and of its total or busy time.
    pub(super) splits: Option<[[f64; 3]; 2]>,
    /// The self time in each of the program's own functions.
    pub(super) functions: Times,
    /// The self time that it was blocked for each reason.
    pub(super) reasons: Times,
}

fn add(times: &mut Times, name: Arc<str>, time: f64) {
    *times.entry(name).or_default() += time;
}

impl Observed {
    pub(super) fn of(row: &RowSummary, summary: &Summary) -> Self {
        let Some(causes) = &row.causes else { return Self::default() };
        let parts = |split: Split| {
            [split.cpu, split.blocked, split.preempted].map(|Nanos(time)| time as f64)
        };
        let splits = causes.own.zip(causes.split).map(|(own, all)| [parts(own), parts(all)]);
        let mut this = Self { splits, ..Self::default() };
        let (named, index) =
            (&summary.causes.named, row.position.filter(|_| row.group.is_none()).map(RowIndex::at));
        let samples = named[named.partition_point(|it| it.sample.row < index)..].iter();
        for function in functions_of(
            samples.take_while(|it| index.is_some() && it.sample.row == index),
            own_function,
        ) {
            add(&mut this.functions, function.name, function.time.0 as f64);
        }
        for blocked in &causes.blocked_in {
            let lock = blocked.name.as_ref().map(|name| format!("the lock {name}"));
            let words = lock.unwrap_or_else(|| InWords(blocked.reason).to_string());
            add(&mut this.reasons, words.into(), blocked.time.0 as f64);
        }
        this
    }

    pub(super) fn keep_only_cpu(&mut self) {
        self.splits = self.splits.map(|splits| splits.map(|[cpu, ..]| [cpu, 0.0, 0.0]));
        self.reasons.clear();
    }

    pub(super) fn absorb(&mut self, other: &Self) {
        if let Some(added) = other.splits {
            let parts = self.splits.get_or_insert_default().as_flattened_mut().iter_mut();
            parts.zip(added.as_flattened()).for_each(|(part, added)| *part += added);
        }
        for (own, added) in
            [(&mut self.functions, &other.functions), (&mut self.reasons, &other.reasons)]
        {
            added.iter().for_each(|(name, time)| add(own, name.clone(), *time));
        }
    }
}
