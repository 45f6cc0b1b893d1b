//! Samples of stacks, as they were taken, so that a reader with the symbols can unwind them later.
//!
//! When memory is short, the rows with the most samples keep every second one, which then stands for both.

use rustc_hash::FxHashMap;
use tickscope_core::Nanos;

use crate::checkpoint::schema;
use crate::model::{Restoring, RowIndex, Saving, StackSample, checked_count};
use crate::sort::by_key;

fn bytes(sample: &StackSample) -> usize {
    2 * size_of::<StackSample>() + sample.stack.len()
}

#[derive(Debug, Default)]
struct RowSamples {
    kept: Vec<StackSample>,
    /// The latest takes the weight of those after it, until it has this much.
    least_weight: Nanos,
}

#[derive(Debug, Default)]
pub(in crate::analysis) struct Samples {
    rows: FxHashMap<Option<RowIndex>, RowSamples>,
    bytes: usize,
    /// Those of rows that came when every row was down to one.
    pub(in crate::analysis) left_out: u64,
    is_full: bool,
}

impl Samples {
    pub(in crate::analysis) fn add(&mut self, sample: StackSample, max_bytes: usize) {
        if self.is_full && !self.rows.contains_key(&sample.row) {
            self.left_out += 1;
            return;
        }
        let row = self.rows.entry(sample.row).or_default();
        match row.kept.last_mut() {
            Some(last)
                if self.is_full
                    || last.weight < row.least_weight && last.process == sample.process =>
            {
                last.weight += sample.weight
            }
            _ => {
                self.bytes += bytes(&sample);
                row.kept.push(sample);
            }
        }
        while self.bytes > max_bytes && !self.is_full {
            self.thin();
        }
    }

    fn thin(&mut self) {
        let most = self.rows.values().map(|row| row.kept.len()).max().unwrap_or(0);
        self.is_full = most <= 1;
        for row in self.rows.values_mut().filter(|row| row.kept.len() > most / 2) {
            let (mut total, before) = (Nanos::ZERO, std::mem::take(&mut row.kept));
            for pair in before.chunks(2) {
                let weight = pair.iter().map(|sample| sample.weight).sum::<Nanos>();
                row.kept.push(StackSample { weight, ..pair[0].clone() });
                self.bytes -= pair.get(1).map_or(0, bytes);
                total += weight;
            }
            row.least_weight = Nanos(total.0 / row.kept.len() as u64);
        }
    }

    /// By row.
    pub(in crate::analysis) fn all(&self) -> impl Iterator<Item = &StackSample> {
        by_key(&self.rows).into_iter().flat_map(|(_, row)| &row.kept)
    }

    pub(in crate::analysis) fn absorb(&mut self, other: &Self, max_bytes: usize) {
        self.left_out = self.left_out.saturating_add(other.left_out);
        other.all().for_each(|sample| self.add(sample.clone(), max_bytes));
    }

    pub(in crate::analysis) fn save(&self, saving: &Saving, out: &mut schema::Statistics) {
        out.samples_left_out = self.left_out;
        for &StackSample { row, path, time, weight, ref stack, .. } in self.all() {
            let (row, path, stack) = (row.map(|row| saving.row(row)), path.saved(), stack.to_vec());
            out.samples.push(schema::StackSample { row, path, time, weight, stack });
        }
    }

    pub(in crate::analysis) fn restore(
        &mut self,
        saved: &schema::Statistics,
        restoring: &Restoring,
        max_bytes: usize,
    ) {
        self.left_out = self.left_out.saturating_add(checked_count(saved.samples_left_out));
        for schema::StackSample { row, path, time, weight, stack } in
            saved.samples.items().flatten()
        {
            let Some(path) = restoring.path(path) else { continue };
            let (row, time) = (row.and_then(|row| restoring.row(row)), restoring.moment(time));
            self.add(
                StackSample {
                    process: restoring.process,
                    row,
                    path,
                    time,
                    weight,
                    stack: stack.into(),
                },
                max_bytes,
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::PathId;

    #[test]
    fn thinning_keeps_the_whole_weight_the_shares_and_rare_rows() {
        let (mut samples, mut random) = (Samples::default(), 1u64);
        for number in 0..100_000 {
            random = random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            let row = (number % 10_000 == 0).then(RowIndex::default);
            let (time, stack) = (Nanos(number), [u8::from(random >> 62 == 0); 100].into());
            let (process, path, weight) = (Default::default(), PathId::ROOT, Nanos(1));
            samples.add(StackSample { process, row, path, time, weight, stack }, 500_000);
        }
        let weight = |is_it: fn(&&StackSample) -> bool| {
            samples.all().filter(is_it).map(|it| it.weight.0).sum::<u64>()
        };
        assert!(samples.all().map(bytes).sum::<usize>() <= 500_000);
        assert_eq!(weight(|_| true), 100_000);
        assert!((22_000..28_000).contains(&weight(|sample| sample.stack[0] == 1)));
        assert_eq!(samples.all().filter(|sample| sample.row.is_some()).count(), 10);
    }
}
