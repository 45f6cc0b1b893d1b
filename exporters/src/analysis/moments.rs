//! The running totals of markers and counters.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::sync::Arc;

use tickscope_core::value::Number;
use tickscope_core::{Kind, Nanos};

use super::{GroupSummary, RowSummary};
use crate::checkpoint::schema;
use crate::model::{Catalog, GroupIndex, Row, Sample, checked_count};

/// The figures of one counter.
#[derive(Clone, Debug, PartialEq)]
pub struct CounterSummary {
    /// The group that it is listed under.
    pub domain: Arc<str>,
    /// Its name.
    pub name: Arc<str>,
    /// A counter, or memory.
    pub kind: Kind,
    /// Its unit, if it has one.
    pub unit: Option<Arc<str>>,
    /// How often it was set.
    pub samples: u64,
    /// Its lowest value.
    pub min: Number,
    /// Its highest value.
    pub max: Number,
    /// The mean of its samples.
    pub mean: f64,
    /// Its latest value.
    pub last: Number,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Markers {
    pub(super) count: u64,
    /// The message that all have had, if they have.
    pub(super) message: Option<Arc<str>>,
    /// The count of each group.
    pub(super) groups: BTreeMap<GroupIndex, u64>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Samples {
    pub(super) count: u64,
    pub(super) sum: f64,
    pub(super) min: Number,
    pub(super) max: Number,
    pub(super) last: Number,
    pub(super) last_time: Nanos,
}

impl Markers {
    pub(super) fn add_to_group(&mut self, group: GroupIndex, count: u64) {
        let sum = self.groups.entry(group).or_default();
        *sum = sum.saturating_add(count);
    }

    /// Their row, under `name`.
    pub(super) fn summarise(
        &self,
        [domain, name]: [&Arc<str>; 2],
        catalog: &Catalog,
    ) -> RowSummary {
        let figures = |count| RowSummary::marker(domain.clone(), name.clone(), count);
        let rest = self.groups.values().fold(self.count, |rest, count| rest.saturating_sub(*count));
        let grouped = self.groups.iter().map(|(group, count)| (Some(*group), *count));
        let all = grouped.chain((rest > 0 && rest < self.count).then_some((None, rest)));
        let groups =
            all.map(|(group, count)| GroupSummary::new(group, figures(count), catalog)).collect();
        RowSummary { groups, ..figures(self.count) }
    }

    pub(super) fn absorb(&mut self, count: u64, message: Option<&str>) {
        self.count = self.count.saturating_add(count);
        self.message.take_if(|own| Some(&**own) != message);
    }
}

impl Samples {
    pub(super) fn of(Sample { at, value, .. }: Sample) -> Self {
        Self {
            count: 1,
            sum: value.to_f64(),
            min: value,
            max: value,
            last: value,
            last_time: at.time,
        }
    }

    pub(super) fn saved(&self, row: u64) -> schema::Counter {
        let [min, max, last] = [self.min, self.max, self.last].map(|number| match number {
            Number::Unsigned(bits) => schema::Number { sort: 0, bits },
            Number::Negative(value) => schema::Number { sort: 1, bits: value as u64 },
            Number::Float(value) => schema::Number { sort: 2, bits: value.to_bits() },
        });
        schema::Counter {
            row,
            samples: self.count,
            sum: self.sum,
            min,
            max,
            last,
            last_time: self.last_time,
        }
    }

    /// `offset` is when the checkpoint's recording began.
    pub(super) fn restored(saved: &schema::Counter, offset: Nanos) -> Self {
        let [min, max, last] =
            [&saved.min, &saved.max, &saved.last].map(|number| match number.sort {
                0 => Number::Unsigned(number.bits),
                1 => Number::from(number.bits as i64),
                _ => Number::Float(f64::from_bits(number.bits)),
            });
        Self {
            count: checked_count(saved.samples),
            sum: saved.sum,
            min,
            max,
            last,
            last_time: saved.last_time + offset,
        }
    }

    pub(super) fn summarise(&self, row: &Row) -> CounterSummary {
        CounterSummary {
            domain: row.domain.clone(),
            name: row.name.clone(),
            kind: row.kind,
            unit: row.unit.clone(),
            samples: self.count,
            min: self.min,
            max: self.max,
            mean: self.sum / self.count as f64,
            last: self.last,
        }
    }

    pub(super) fn absorb(&mut self, other: Self) {
        self.count = self.count.saturating_add(other.count);
        self.sum = (self.sum + other.sum).clamp(f64::MIN, f64::MAX);
        self.min = std::cmp::min_by(self.min, other.min, |left, right| compare(*left, *right));
        self.max = std::cmp::max_by(self.max, other.max, |left, right| compare(*left, *right));
        if other.last_time >= self.last_time {
            (self.last, self.last_time) = (other.last, other.last_time);
        }
    }
}

fn compare(left: Number, right: Number) -> Ordering {
    match left.to_integer().zip(right.to_integer()) {
        Some((left, right)) => left.cmp(&right),
        None => left.to_f64().total_cmp(&right.to_f64()),
    }
}
