//! Durations in fixed buckets, for a bounded number of rows and groups.
//!
//! Those that came first get the places. So a row or a group never moves into or out of the rest, and no
//! count ever falls, which a time series database would take for a restart.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use tickscope_core::{Kind, Nanos};

use super::distribution::rounded;
use super::totals::RowTotals;
use crate::model::{Catalog, GroupIndex, NamedFields};

/// Rows at this position in the catalog, or later, are summed.
pub(crate) const MAX_ROWS: usize = 500;
const MAX_GROUPS: usize = 500;
const MAX_GROUPS_IN_ROW: usize = 100;

const US: u64 = 1000;
const MS: u64 = 1000 * US;
const S: u64 = 1000 * MS;
/// The longest duration in each bucket but the last.
#[rustfmt::skip]
pub(crate) const BOUNDS: [u64; 23] = [
    US, 5 * US, 10 * US, 25 * US, 50 * US, 100 * US, 250 * US, 500 * US,
    MS, 2500 * US, 5 * MS, 10 * MS, 25 * MS, 50 * MS, 100 * MS, 250 * MS, 500 * MS,
    S, 2500 * MS, 5 * S, 10 * S, 30 * S, 60 * S,
];

#[derive(Clone, Debug, Default)]
pub(crate) struct Histogram {
    pub(crate) counts: [u64; BOUNDS.len() + 1],
    pub(crate) sum: Nanos,
}

impl Histogram {
    fn add(&mut self, totals: &RowTotals) {
        for (duration, count) in totals.durations.buckets() {
            let sum =
                &mut self.counts[BOUNDS.partition_point(|bound| *bound < rounded(duration).0)];
            *sum = sum.saturating_add(count);
        }
        self.sum += totals.sum();
    }

    fn of(totals: &RowTotals) -> Self {
        let mut histogram = Self::default();
        histogram.add(totals);
        histogram
    }

    pub(crate) fn absorb(&mut self, other: &Self) {
        self.counts
            .iter_mut()
            .zip(other.counts)
            .for_each(|(sum, it)| *sum = sum.saturating_add(it));
        self.sum += other.sum;
    }
}

#[derive(Debug)]
pub(crate) struct RowHistograms {
    pub(crate) domain: Arc<str>,
    pub(crate) name: Arc<str>,
    pub(crate) kind: Kind,
    pub(crate) whole: Histogram,
    /// By the values of its groups; none for the calls that lack the fields.
    pub(crate) groups: Vec<(NamedFields, Histogram)>,
    /// The groups that are past a limit.
    pub(crate) other_groups: Option<Histogram>,
}

/// The finished calls of every row.
#[derive(Debug, Default)]
pub struct Histograms {
    pub(crate) rows: Vec<RowHistograms>,
    /// The rows that are past the limit.
    pub(crate) other_rows: Option<Histogram>,
    /// How many groups are past a limit.
    pub(crate) summed_groups: u64,
}

/// The groups that get histograms of their own.
fn kept_groups(catalog: &Catalog) -> FxHashSet<GroupIndex> {
    let mut counts = FxHashMap::<_, usize>::default();
    let kept = catalog.groups().iter().enumerate().filter(|(_, group)| {
        let is_wanted = group.row.position() < MAX_ROWS && catalog[group.row].kind != Kind::Marker;
        is_wanted && !group.is_other() && {
            let count = counts.entry(group.row).or_default();
            *count += 1;
            *count <= MAX_GROUPS_IN_ROW
        }
    });
    kept.take(MAX_GROUPS).map(|(position, _)| GroupIndex::at(position)).collect()
}

impl Histograms {
    pub(super) fn of(calls: &[RowTotals], catalog: &Catalog) -> Self {
        let (mut all, kept) = (Self::default(), kept_groups(catalog));
        for (position, (row, totals)) in catalog.rows().iter().zip(calls).enumerate() {
            let whole = Histogram::of(totals);
            if row.kind == Kind::Echo || whole.counts.iter().all(|count| *count == 0) {
                continue;
            }
            if position >= MAX_ROWS {
                all.other_rows.get_or_insert_default().absorb(&whole);
                continue;
            }
            let (mut groups, mut other_groups) = (Vec::new(), None::<Histogram>);
            for (group, totals) in totals.groups() {
                match group {
                    Some(group) if !kept.contains(&group) => {
                        other_groups.get_or_insert_default().add(totals);
                        all.summed_groups += 1;
                    }
                    _ => {
                        let fields = group.map(|group| catalog[group].fields.clone());
                        groups.push((fields.unwrap_or_default(), Histogram::of(totals)));
                    }
                }
            }
            // The group of calls with no such field may be empty.
            groups.retain(|(_, histogram)| histogram.counts.iter().any(|count| *count > 0));
            let (domain, name, kind) = (row.domain.clone(), row.name.clone(), row.kind);
            all.rows.push(RowHistograms { domain, name, kind, whole, groups, other_groups });
        }
        all
    }
}
