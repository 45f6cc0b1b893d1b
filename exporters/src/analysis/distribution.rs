//! The durations of one row, kept well enough for percentiles within 1% while memory allows.
//!
//! A bucket holds the durations that share their leading bits. With `bits` of those, its middle is
//! within `2^-bits` of anything in it.

use tickscope_core::Nanos;

use crate::checkpoint::schema;
use crate::model::{Limits, pairs};

/// The fewest leading bits that keep percentiles within 1%.
pub(super) const FULL_BITS: u32 = 7;
const DENSE_BITS: u32 = 8;
/// How many durations a row keeps exactly before it uses buckets: normally, and once memory is short.
const MAX_RAW: [usize; 2] = [64, 8];
/// A sparse bucket is one word: its number, and then this many bits of count.
const COUNT_BITS: u32 = 50;
const MAX_COUNT: u64 = (1 << COUNT_BITS) - 1;

/// The memory that all rows' distributions share.
#[derive(Debug)]
pub(super) struct Budget {
    /// How many more rows may be dense, which takes up to 60 kB and is the fastest to add to.
    dense_rows: usize,
    /// What raw and sparse rows take, and may take.
    bytes: usize,
    max_bytes: usize,
    /// The leading bits of new sparse rows.
    bits: u32,
}

impl Budget {
    pub(super) fn new(Limits { distribution_bytes: max_bytes, .. }: Limits) -> Self {
        Self { dense_rows: (max_bytes / 60_000).min(256), bytes: 0, max_bytes, bits: FULL_BITS }
    }

    #[inline]
    pub(super) fn is_overspent(&self) -> bool {
        self.bytes > self.max_bytes
    }

    /// Drops one bit of precision from `rows`, and from rows to come.
    pub(super) fn coarsen(&mut self, rows: &mut dyn Iterator<Item = &mut Distribution>) {
        self.bits -= 1;
        for row in rows {
            match row {
                Distribution::Raw(values) if values.len() <= MAX_RAW[1] => {}
                Distribution::Dense(_) => {}
                _ => row.make_sparse(self.bits.min(row.bits()), self),
            }
        }
        // One bucket for each power of two is the coarsest possible, so stop enforcing the limit.
        if self.bits == 1 {
            self.max_bytes = usize::MAX;
        }
    }

    fn insert(&mut self, list: &mut Vec<u64>, index: usize, item: u64) {
        let before = list.capacity();
        if list.len() == before {
            list.reserve_exact(before / 2 + 3);
            self.bytes += 8 * (list.capacity() - before);
        }
        list.insert(index, item);
    }
}

impl Default for Budget {
    fn default() -> Self {
        Self::new(Limits::default())
    }
}

#[derive(Debug)]
pub(super) enum Distribution {
    /// Each duration.
    Raw(Vec<u64>),
    /// The count of every bucket.
    Dense(Vec<u64>),
    /// The leading bits, and the buckets that are in use, in order.
    Sparse(u32, Vec<u64>),
}

impl Default for Distribution {
    fn default() -> Self {
        Self::Raw(Vec::new())
    }
}

#[inline(always)]
fn bucket_of(value: u64, bits: u32) -> u64 {
    let dropped = (u64::BITS - value.leading_zeros()).saturating_sub(bits);
    (u64::from(dropped) << (bits - 1)) + (value >> dropped)
}

/// The place of a duration in a dense distribution.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct DenseBucket(u64);

impl DenseBucket {
    /// The same as [`bucket_of`] with [`DENSE_BITS`]; or one that no distribution has, if a float cannot hold
    /// `value`. A float's exponent and first bits are the bucket, and converting is faster than counting
    /// zeros without `lzcnt`.
    #[inline(always)]
    pub(super) fn of(Nanos(value): Nanos) -> Self {
        const KEPT: u32 = DENSE_BITS - 1;
        const FIRST: u64 = (f64::MAX_EXP as u64 + KEPT as u64 - 2) << KEPT;
        let leading = (value as i64 as f64).to_bits() >> (f64::MANTISSA_DIGITS - DENSE_BITS);
        // A small value is its own bucket, and a huge one is past the last.
        let is_rounded = value.wrapping_sub(1 << KEPT) < (1 << f64::MANTISSA_DIGITS) - (1 << KEPT);
        Self(std::hint::select_unpredictable(is_rounded, leading.wrapping_sub(FIRST), value))
    }
}

fn middle_of(bucket: u64, bits: u32) -> Nanos {
    let dropped = (bucket >> (bits - 1)).saturating_sub(1);
    Nanos((bucket - (dropped << (bits - 1))) << dropped | (1 << dropped) >> 1)
}

/// The middle of the bucket that `duration` is in, which is the same whatever form its row has.
pub(super) fn rounded(duration: Nanos) -> Nanos {
    middle_of(bucket_of(duration.0, FULL_BITS), FULL_BITS)
}

impl Distribution {
    /// How many leading bits of each duration it keeps, at least.
    pub(super) fn bits(&self) -> u32 {
        match self {
            Self::Raw(_) | Self::Dense(_) => DENSE_BITS,
            Self::Sparse(bits, _) => *bits,
        }
    }

    #[inline(always)]
    pub(super) fn add(&mut self, duration: Nanos, budget: &mut Budget) {
        match self.count_of(DenseBucket::of(duration)) {
            Some(count) => *count += 1,
            None => self.add_slowly(duration.0, budget),
        }
    }

    /// The count in `bucket`, if it is dense and reaches that far.
    #[inline(always)]
    pub(super) fn count_of(&mut self, DenseBucket(bucket): DenseBucket) -> Option<&mut u64> {
        let Self::Dense(counts) = self else { return None };
        counts.get_mut(usize::try_from(bucket).ok()?)
    }

    fn add_slowly(&mut self, value: u64, budget: &mut Budget) {
        match self {
            Self::Raw(values) if values.len() < MAX_RAW[usize::from(budget.bits < FULL_BITS)] => {
                budget.insert(values, values.len(), value)
            }
            _ => self.add_to_bucket(value, 1, budget),
        }
    }

    fn add_to_bucket(&mut self, value: u64, count: u64, budget: &mut Budget) {
        let with_count = |old: u64| old.saturating_add(count).min(MAX_COUNT);
        match self {
            Self::Raw(_) => {
                let empty = match budget.dense_rows.checked_sub(1) {
                    Some(_) => Self::Dense(Vec::new()),
                    None => Self::Sparse(budget.bits, Vec::new()),
                };
                budget.dense_rows = budget.dense_rows.saturating_sub(1);
                self.move_into(empty, budget);
                self.add_to_bucket(value, count, budget);
            }
            Self::Dense(counts) => {
                let bucket = bucket_of(value, DENSE_BITS) as usize;
                if counts.len() <= bucket {
                    let len = (bucket + 1).next_multiple_of(256);
                    counts.reserve_exact(len - counts.len());
                    counts.resize(len, 0);
                }
                counts[bucket] = with_count(counts[bucket]);
            }
            Self::Sparse(bits, words) => {
                let empty = bucket_of(value, *bits) << COUNT_BITS;
                let index = words.partition_point(|word| *word < empty);
                match words.get_mut(index).filter(|word| **word & !MAX_COUNT == empty) {
                    Some(word) => *word = empty | with_count(*word & MAX_COUNT),
                    None => budget.insert(words, index, empty | with_count(0)),
                }
            }
        }
    }

    fn move_into(&mut self, empty: Self, budget: &mut Budget) {
        let old = std::mem::replace(self, empty);
        if let Self::Raw(list) | Self::Sparse(_, list) = &old {
            budget.bytes = budget.bytes.saturating_sub(8 * list.capacity());
        }
        old.buckets()
            .into_iter()
            .for_each(|(value, count)| self.add_to_bucket(value.0, count, budget));
    }

    fn make_sparse(&mut self, bits: u32, budget: &mut Budget) {
        self.move_into(Self::Sparse(bits, Vec::new()), budget);
    }

    /// Adds buckets of `bits` leading bits. If this distribution is finer, it is first coarsened to match, so
    /// that the buckets' middles are not rounded a second time.
    fn add_buckets(&mut self, bits: u32, buckets: &[(Nanos, u64)], budget: &mut Budget) {
        if bits < self.bits() {
            self.make_sparse(bits, budget);
        }
        buckets.iter().for_each(|(value, count)| self.add_to_bucket(value.0, *count, budget));
    }

    /// Adds all of `other`.
    pub(super) fn absorb(&mut self, other: &Self, budget: &mut Budget) {
        match other {
            Self::Raw(values) => values.iter().for_each(|value| self.add_slowly(*value, budget)),
            _ => self.add_buckets(other.bits(), &other.buckets(), budget),
        }
    }

    pub(super) fn save(&self, out: &mut schema::Row) {
        if let Self::Raw(values) = self {
            out.durations.clone_from(values);
        } else {
            out.buckets =
                self.buckets().into_iter().flat_map(|(middle, count)| [middle.0, count]).collect();
            out.bucket_bits = self.bits().into();
        }
    }

    /// Adds the durations of a checkpoint's row.
    pub(super) fn restore(&mut self, saved: &schema::Row, budget: &mut Budget) {
        saved.durations.iter().for_each(|value| self.add_slowly(*value, budget));
        let buckets: Vec<_> =
            pairs(&saved.buckets).iter().map(|&[middle, count]| (Nanos(middle), count)).collect();
        if !buckets.is_empty() {
            self.add_buckets(
                saved.bucket_bits.clamp(1, DENSE_BITS.into()) as u32,
                &buckets,
                budget,
            );
        }
    }

    /// Each duration, or the middle of its bucket, with how often it occurred; shortest first.
    pub(super) fn buckets(&self) -> Vec<(Nanos, u64)> {
        match self {
            Self::Raw(values) => {
                let mut values = values.clone();
                values.sort_unstable();
                values.into_iter().map(|value| (Nanos(value), 1)).collect()
            }
            Self::Dense(counts) => {
                let used = (0..).zip(counts).filter(|(_, count)| **count > 0);
                used.map(|(bucket, count)| (middle_of(bucket, DENSE_BITS), *count)).collect()
            }
            Self::Sparse(bits, words) => words
                .iter()
                .map(|word| (middle_of(word >> COUNT_BITS, *bits), word & MAX_COUNT))
                .collect(),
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
            let (mut distribution, mut budget) = (Distribution::default(), Budget { dense_rows: histograms, ..Budget::default() });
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

        #[test]
        fn a_float_finds_the_same_dense_bucket(bits: u64, shift in 0..64) {
            // A value of all ones is the likeliest to be rounded up into the next bucket.
            for value in [bits >> shift, u64::MAX >> shift, 1u64 << shift, 0] {
                let expected = if value < 1 << 53 { bucket_of(value, DENSE_BITS) } else { value };
                prop_assert_eq!(DenseBucket::of(Nanos(value)), DenseBucket(expected));
            }
        }

        #[test]
        fn a_buckets_middle_is_within_the_stated_error(value: u64, shift in 0..64, bits in 1..=DENSE_BITS) {
            let value = value >> shift;
            let middle = middle_of(bucket_of(value, bits), bits).0;
            prop_assert!(middle.abs_diff(value) <= value >> bits);
            prop_assert_eq!(bucket_of(middle, bits), bucket_of(value, bits));
        }
    }
}
