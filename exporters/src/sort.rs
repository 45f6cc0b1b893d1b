//! Sorting that compiles once.
//!
//! `std` compiles its whole sort again for each comparison, and those copies were a large part of a
//! user's build. Sorts on a hot path still use `std` directly.

use std::cmp::Ordering;

/// Stable sorts that share one copy of the algorithm.
pub trait OrderBy<T> {
    /// As `sort_by`.
    fn order_by(&mut self, compare: impl Fn(&T, &T) -> Ordering);

    /// As `sort_by_key`.
    fn order_by_key<K: Ord>(&mut self, key: impl Fn(&T) -> K) {
        self.order_by(|one, other| key(one).cmp(&key(other)));
    }
}

impl<T> OrderBy<T> for [T] {
    fn order_by(&mut self, compare: impl Fn(&T, &T) -> Ordering) {
        let swaps = swaps_to_sort(self.len(), &|one, other| compare(&self[one], &self[other]));
        for (index, other) in swaps.into_iter().enumerate() {
            self.swap(index, other);
        }
    }
}

/// The entries of a map in the order of their keys. A `BTreeMap` compiles to four times as much code.
pub fn by_key<K: Ord, V>(map: impl IntoIterator<Item = (K, V)>) -> Vec<(K, V)> {
    let mut entries = Vec::from_iter(map);
    entries.order_by(|one, other| one.0.cmp(&other.0));
    entries
}

/// For each index in turn, the one to swap it with.
#[inline(never)]
fn swaps_to_sort(len: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<usize> {
    if (1..len).all(|index| compare(index - 1, index).is_le()) {
        return Vec::new();
    }
    let mut sources: Vec<usize> = (0..len).collect();
    sources.sort_by(|one, other| compare(*one, *other));
    // Swaps move items that are still wanted, so this follows where each one is.
    let (mut index_of, mut item_at): (Vec<_>, Vec<_>) = ((0..len).collect(), (0..len).collect());
    for (index, source) in sources.iter_mut().enumerate() {
        *source = index_of[*source];
        (index_of[item_at[index]], item_at[*source]) = (*source, item_at[index]);
    }
    sources
}

#[cfg(test)]
mod tests {
    use super::OrderBy;

    proptest::proptest! {
        #[test]
        fn it_sorts_as_std_does(items: Vec<(u8, u32)>) {
            let (mut ours, mut expected) = (items.clone(), items);
            ours.order_by_key(|(key, _)| key % 16);
            expected.sort_by_key(|(key, _)| key % 16);
            proptest::prop_assert_eq!(ours, expected);
        }
    }
}
