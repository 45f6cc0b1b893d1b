//! The durations of one row, kept well enough for percentiles within 1%.

use hdrhistogram::Histogram;
use tickscope_core::Nanos;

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
pub(super) enum Distribution {
    Raw(Vec<Nanos>),
    Dense(Box<Histogram<u64>>),
    /// Only the buckets in use, in order, each by its middle and with its count.
    Sparse(Vec<(Nanos, u64)>),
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
    #[inline]
    pub(super) fn add(&mut self, value: Nanos, budget: &mut Budget) {
        match self {
            Self::Dense(histogram) => {
                if histogram.record(value.0).is_err() {
                    histogram.saturating_record(value.0);
                }
            }
            _ => self.add_without_histogram(value, budget),
        }
    }

    fn add_without_histogram(&mut self, value: Nanos, budget: &mut Budget) {
        match self {
            Self::Raw(values) if values.len() < MAX_RAW => values.push(value),
            Self::Raw(values) => {
                let values = std::mem::take(values);
                let histogram = (budget.0 > 0).then(|| Histogram::new(2).ok()).flatten();
                budget.0 = budget.0.saturating_sub(1);
                *self = histogram
                    .map_or(Self::Sparse(Vec::new()), |histogram| Self::Dense(histogram.into()));
                values.into_iter().chain([value]).for_each(|value| self.add(value, budget));
            }
            Self::Sparse(buckets) => {
                let middle = bucket_middle(value);
                match buckets.binary_search_by_key(&middle, |(middle, _)| *middle) {
                    Ok(index) => buckets[index].1 += 1,
                    Err(index) => buckets.insert(index, (middle, 1)),
                }
            }
            Self::Dense(_) => self.add(value, budget),
        }
    }

    /// Each duration, or the middle of its bucket, with how often it occurred; shortest first.
    pub(super) fn buckets(&self) -> Vec<(Nanos, u64)> {
        match self {
            Self::Raw(values) => {
                let mut buckets: Vec<_> = values.iter().map(|value| (*value, 1)).collect();
                buckets.sort_unstable();
                buckets
            }
            Self::Dense(histogram) => histogram
                .iter_recorded()
                .map(|step| {
                    (
                        Nanos(histogram.median_equivalent(step.value_iterated_to())),
                        step.count_at_value(),
                    )
                })
                .collect(),
            Self::Sparse(buckets) => buckets.clone(),
        }
    }

    /// For each of `percents`, the shortest duration that this many in a hundred do not exceed.
    pub(super) fn percentiles<const N: usize>(&self, percents: [u64; N]) -> [Nanos; N] {
        let buckets = self.buckets();
        let count: u64 = buckets.iter().map(|(_, count)| count).sum();
        percents.map(|percent| {
            let (rank, mut seen) = (count.saturating_mul(percent).div_ceil(100), 0);
            let reached = buckets.iter().find(|(_, count)| {
                seen += count;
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
            histograms in 0..2usize,
        ) {
            let (mut distribution, mut budget) = (Distribution::default(), Budget(histograms));
            values.iter().for_each(|value| distribution.add(Nanos(*value), &mut budget));
            values.sort_unstable();
            for (percent, found) in [50, 90, 99].into_iter().zip(distribution.percentiles([50, 90, 99])) {
                let exact = values[(values.len() * percent).div_ceil(100) - 1];
                prop_assert!(found.0.abs_diff(exact) <= exact / 100, "p{percent}: {found:?} for {exact}");
            }
        }
    }
}
