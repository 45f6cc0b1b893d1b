//! Sets of moments.

use tickscope_core::Nanos;

/// Intervals that do not touch, in order.
#[derive(Debug, Default)]
pub(super) struct Intervals(Vec<[Nanos; 2]>);

impl Intervals {
    /// Adds one that starts no earlier than any before.
    pub(super) fn add(&mut self, start: Nanos, end: Nanos) {
        match self.0.last_mut() {
            Some([_, latest]) if start <= *latest => *latest = end.max(*latest),
            _ => self.0.push([start, end]),
        }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = [Nanos; 2]> {
        self.0.iter().copied()
    }

    pub(super) fn length(&self) -> Nanos {
        self.iter().map(|[start, end]| end.minus(start)).sum()
    }

    /// The time that is in both.
    pub(super) fn shared_with(&self, other: &Self) -> Nanos {
        let shared = self.iter().flat_map(|[start, end]| {
            let later = other.0[other.0.partition_point(|it| it[1] <= start)..].iter();
            later
                .take_while(move |it| it[0] < end)
                .map(move |it| it[1].min(end).minus(it[0].max(start)))
        });
        shared.sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn lengths_are_counts_of_moments(mut lists: [Vec<(u8, u8)>; 2]) {
            let [(one, in_one), (other, in_other)] = lists.each_mut().map(|list| {
                list.sort_unstable();
                let (mut set, mut moments) = (Intervals::default(), std::collections::BTreeSet::new());
                for (start, end) in list.iter().map(|it| (u64::from(it.0), u64::from(it.0) + u64::from(it.1 % 8))) {
                    set.add(Nanos(start), Nanos(end));
                    moments.extend(start..end);
                }
                (set, moments)
            });
            proptest::prop_assert_eq!(one.length().0, in_one.len() as u64);
            proptest::prop_assert_eq!(one.shared_with(&other).0, (&in_one & &in_other).len() as u64);
        }
    }
}
