//! Each operator's median time over the frames of a recording.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use rustc_hash::FxHashMap;
use tickscope_core::Nanos;

use super::nesting::Shown;

/// How many times are kept, at 24 bytes each. Past that, half of the frames go.
const MAX_TIMES: usize = 1 << 21;
/// However large the frames are, no fewer than about half this many stay.
const MIN_FRAMES: usize = 16;

/// One operator's times in one frame.
#[derive(Clone, Copy, Debug)]
struct Timed {
    key: u64,
    duration: Nanos,
    busy: Nanos,
}

/// The times of the frames whose operators are no longer kept.
#[derive(Debug, Default)]
pub(super) struct History {
    frames: Vec<(u64, Vec<Timed>)>,
    times: usize,
    seen: u64,
    /// How often half of the frames have gone.
    halvings: u32,
}

/// Which frames the medians are over.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sample {
    pub(crate) used: u64,
    pub(crate) complete: u64,
}

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

/// An operator is the same in each frame if it has the same type and name, and as many such before it.
/// Its order number would not do: threads start their operators in a different order each time.
fn timed(frame: &[Shown<'_>]) -> Vec<Timed> {
    let mut counts = FxHashMap::<u64, u64>::default();
    let one = |&Shown { operator, duration, busy, .. }: &Shown<'_>| {
        let name = hash((operator.row, &operator.name));
        let count = counts.entry(name).or_default();
        *count += 1;
        Timed { key: name.wrapping_add(*count), duration, busy }
    };
    frame.iter().map(one).collect()
}

/// Of an even number of times, the mean of the middle two.
fn median(mut times: Vec<u64>) -> Option<Nanos> {
    times.sort_unstable();
    let upper = *times.get(times.len() / 2)?;
    Some(Nanos(times[(times.len() - 1) / 2].midpoint(upper)))
}

/// Frames are picked by a hash, since every second one would be biased if the work alternates.
fn survives(number: u64, halvings: u32) -> bool {
    hash(number).trailing_zeros() >= halvings
}

impl History {
    pub(super) fn add(&mut self, number: u64, frame: &[Shown<'_>]) {
        self.add_within(MAX_TIMES, number, || timed(frame));
    }

    fn add_within(&mut self, max_times: usize, number: u64, times: impl FnOnce() -> Vec<Timed>) {
        // A frame's own entry takes as much room as two times.
        let weight = |times: &[Timed]| times.len() + 2;
        self.seen += 1;
        if !survives(number, self.halvings) {
            return;
        }
        let times = times();
        self.times += weight(&times);
        self.frames.push((number, times));
        if self.times > max_times && self.frames.len() > MIN_FRAMES {
            self.halvings += 1;
            self.frames.retain(|(number, _)| survives(*number, self.halvings));
            self.times = self.frames.iter().map(|(_, times)| weight(times)).sum();
        }
    }

    /// Gives the operators of `drawn` their median times over these frames and the `recent` ones. Returns in
    /// how many frames each was found.
    pub(super) fn apply<'a>(
        &self,
        recent: impl Iterator<Item = Vec<Shown<'a>>>,
        drawn: &mut [Shown<'_>],
    ) -> (Vec<u64>, Sample) {
        let recent: Vec<_> = recent.map(|frame| timed(&frame)).collect();
        let places: FxHashMap<_, _> =
            timed(drawn).iter().enumerate().map(|(place, timed)| (timed.key, place)).collect();
        let mut found = vec![(Vec::new(), Vec::new()); drawn.len()];
        for timed in self.frames.iter().map(|(_, times)| times).chain(&recent).flatten() {
            if let Some(place) = places.get(&timed.key) {
                found[*place].0.push(timed.duration.0);
                found[*place].1.push(timed.busy.0);
            }
        }
        let counts = found.iter().map(|(durations, _)| durations.len() as u64).collect();
        for (shown, (durations, busy)) in drawn.iter_mut().zip(found) {
            shown.duration = median(durations).unwrap_or(shown.duration);
            shown.busy = median(busy).unwrap_or(shown.busy);
        }
        let recent = recent.len() as u64;
        (counts, Sample { used: self.frames.len() as u64 + recent, complete: self.seen + recent })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_run_keeps_a_bounded_and_even_sample() {
        let mut history = History::default();
        for number in 0..100_000 {
            let duration = Nanos(number);
            history.add_within(3000, number, || vec![Timed { key: 0, duration, busy: duration }]);
        }
        let numbers: Vec<_> = history.frames.iter().map(|(number, _)| *number).collect();
        let odd = numbers.iter().filter(|number| *number % 2 == 1).count();
        assert!((400..=1000).contains(&numbers.len()) && history.seen == 100_000);
        assert!((40..60).contains(&(100 * odd / numbers.len())), "{odd} of {}", numbers.len());
        assert!((45_000..55_000).contains(&median(numbers).unwrap().0));
    }
}
