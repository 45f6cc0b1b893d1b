//! The durations of one row, kept well enough for percentiles within 1%.

use hdrhistogram::Histogram;
use tickscope_core::Nanos;

use crate::checkpoint::{Loader, MAX_COUNT, Saved, Saver};

/// Up to this many durations are kept as they are.
const MAX_RAW: usize = 64;
/// Leading bits that a bucket keeps. Its middle is then within 0.8% of anything in it.
const BUCKET_BITS: u32 = 7;

/// How many more rows may have a histogram. One takes 14 KB or more, and is the fastest to add to.
#[derive(Debug)]
pub(super) struct Budget(usize);

impl Default for Budget {
    fn default() -> Self {
        Self(256)
    }
}

#[derive(Debug)]
pub(super) struct Dense {
    /// The count of each duration that is so short that adding it to a histogram would take longer.
    short: [u64; 256],
    long: Histogram<u64>,
}

#[derive(Debug)]
pub(super) enum Distribution {
    Raw(Vec<Nanos>),
    Dense(Box<Dense>),
    /// Only the buckets in use, in order, each by its middle and with its count.
    Sparse(Vec<(Nanos, u64)>),
    /// A histogram's buckets, as they come from a checkpoint.
    Listed(Vec<(Nanos, u64)>),
}

/// 0 and a list of durations; or a list of middles with their counts, after 1 for a histogram's
/// buckets and 2 for sparse ones.
impl Saved for Distribution {
    fn save(&self, out: &mut Saver) {
        match self {
            Self::Raw(values) => {
                out.put(&0u8);
                out.put(values);
            }
            Self::Dense(_) | Self::Listed(_) => out.put(&(1u8, self.buckets())),
            Self::Sparse(_) => out.put(&(2u8, self.buckets())),
        }
    }

    fn load(input: &mut Loader<'_>) -> Option<Self> {
        let form = match input.take()? {
            0u8 => return input.take().map(Self::Raw),
            1 => Self::Listed,
            _ => Self::Sparse,
        };
        let buckets: Vec<(Nanos, u64)> = input.take()?;
        let count = buckets.iter().fold(0, |sum, (_, count)| count.saturating_add(sum));
        (count <= MAX_COUNT).then(|| form(buckets))
    }
}

impl Default for Distribution {
    fn default() -> Self {
        Self::Raw(Vec::new())
    }
}

fn bucket_middle(value: Nanos) -> Nanos {
    let dropped_bits = (u64::BITS - value.0.leading_zeros()).saturating_sub(BUCKET_BITS);
    Nanos(value.0 >> dropped_bits << dropped_bits | (1 << dropped_bits) >> 1)
}

impl Distribution {
    #[inline(always)]
    pub(super) fn add(&mut self, value: Nanos, budget: &mut Budget) {
        match (&mut *self, u8::try_from(value.0)) {
            (Self::Dense(dense), Ok(short)) => dense.short[usize::from(short)] += 1,
            _ => self.add_slowly(value, budget),
        }
    }

    fn add_slowly(&mut self, value: Nanos, budget: &mut Budget) {
        match self {
            Self::Raw(values) if values.len() < MAX_RAW => values.push(value),
            _ => self.add_to_bucket(value, 1, budget),
        }
    }

    #[inline]
    fn add_to_bucket(&mut self, value: Nanos, count: u64, budget: &mut Budget) {
        match self {
            Self::Raw(values) => {
                let values = std::mem::take(values);
                let histogram = (budget.0 > 0).then(|| Histogram::new(2).ok()).flatten();
                budget.0 = budget.0.saturating_sub(1);
                *self = histogram.map_or(Self::Sparse(Vec::new()), |long| {
                    Self::Dense(Dense { short: [0; 256], long }.into())
                });
                values.into_iter().for_each(|value| self.add_to_bucket(value, 1, budget));
                self.add_to_bucket(value, count, budget);
            }
            Self::Sparse(buckets) => {
                let middle = bucket_middle(value);
                match buckets.binary_search_by_key(&middle, |(middle, _)| *middle) {
                    Ok(index) => buckets[index].1 = buckets[index].1.saturating_add(count),
                    Err(index) => buckets.insert(index, (middle, count)),
                }
            }
            Self::Listed(buckets) => buckets.push((value, count)),
            Self::Dense(dense) => {
                if let Ok(short) = u8::try_from(value.0) {
                    let sum = &mut dense.short[usize::from(short)];
                    *sum = sum.saturating_add(count);
                } else if dense.long.record_n(value.0, count).is_err() {
                    dense.long.saturating_record_n(value.0, count);
                }
            }
        }
    }

    /// Adds all of `other`.
    pub(super) fn absorb(&mut self, other: &Self, budget: &mut Budget) {
        let mut buckets = other.buckets();
        match other {
            Self::Raw(values) => return values.iter().for_each(|value| self.add(*value, budget)),
            // A histogram's buckets are finer, and would round these middles a second time.
            Self::Sparse(_) => {
                buckets.extend(std::mem::replace(self, Self::Sparse(Vec::new())).buckets())
            }
            Self::Dense(_) | Self::Listed(_) => {}
        }
        buckets.into_iter().for_each(|(value, count)| self.add_to_bucket(value, count, budget));
    }

    /// Each duration, or the middle of its bucket, with how often it occurred; shortest first.
    pub(super) fn buckets(&self) -> Vec<(Nanos, u64)> {
        match self {
            Self::Raw(values) => {
                let mut buckets: Vec<_> = values.iter().map(|value| (*value, 1)).collect();
                buckets.sort_unstable();
                buckets
            }
            Self::Dense(dense) => {
                let short = (0..).map(Nanos).zip(dense.short).filter(|(_, count)| *count > 0);
                let long = dense.long.iter_recorded().map(|step| {
                    (
                        Nanos(dense.long.median_equivalent(step.value_iterated_to())),
                        step.count_at_value(),
                    )
                });
                short.chain(long).collect()
            }
            Self::Sparse(buckets) | Self::Listed(buckets) => buckets.clone(),
        }
    }

    /// For each of `percents`, the shortest duration that this many in a hundred do not exceed.
    pub(super) fn percentiles<const N: usize>(&self, percents: [u64; N]) -> [Nanos; N] {
        let buckets = self.buckets();
        let count = buckets.iter().fold(0, |sum, (_, count)| count.saturating_add(sum));
        percents.map(|percent| {
            let (rank, mut seen) = (count.saturating_mul(percent).div_ceil(100), 0);
            let reached = buckets.iter().find(|(_, count)| {
                seen = count.saturating_add(seen);
                seen >= rank
            });
            reached.map_or(Nanos::ZERO, |(value, _)| *value)
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn percentiles_are_within_one_percent_in_every_form(
            mut values in proptest::collection::vec((any::<u64>(), 14..64).prop_map(|(v, s)| v >> s), 1..400),
            histograms in 0..4usize,
            part_len in 1..400usize,
        ) {
            let (mut distribution, mut budget) = (Distribution::default(), Budget(histograms));
            for part in values.chunks(part_len) {
                let mut other = Distribution::default();
                part.iter().for_each(|value| other.add(Nanos(*value), &mut budget));
                distribution.absorb(&other, &mut budget);
            }
            values.sort_unstable();
            for (percent, found) in [50, 90, 99].into_iter().zip(distribution.percentiles([50, 90, 99])) {
                let exact = values[(values.len() * percent).div_ceil(100) - 1];
                prop_assert!(found.0.abs_diff(exact) <= exact / 100, "p{percent}: {found:?} for {exact}");
            }
        }
    }
}
