//! Ticks to time, along straight lines between the recorded pairs.

use std::collections::VecDeque;

use tickscope_core::capture::ClockPair;
use tickscope_core::{Nanos, Ticks};

use crate::model::pairs;

/// A checkpoint needs only the pairs of events that are still to be read.
const SAVED_PAIRS: usize = 256;
/// Events come soon after their pairs, so old pairs can go.
const KEPT_PAIRS: usize = 4096;
const FRACTION_BITS: u32 = 32;

/// Nanoseconds per tick, in fixed point.
#[derive(Clone, Copy, Debug)]
struct Rate(u64);

impl Rate {
    fn between(from: ClockPair, to: ClockPair) -> Option<Self> {
        let nanos = u128::from(to.time.minus(from.time).0) << FRACTION_BITS;
        let rate = nanos.checked_div(to.ticks.0.saturating_sub(from.ticks.0).into())?;
        Some(Self(rate.try_into().unwrap_or(u64::MAX)))
    }

    #[inline]
    fn times(self, ticks: u64) -> Nanos {
        Nanos(((u128::from(ticks) * u128::from(self.0)) >> FRACTION_BITS) as u64)
    }
}

/// A part of one line, so short that its times need no wide or saturating arithmetic.
#[derive(Clone, Copy, Debug)]
pub(super) struct Segment {
    len: u64,
    rate: u64,
    /// The time at its start: the whole nanoseconds, and the fraction in fixed point.
    time: u64,
    fraction: u64,
}

impl Segment {
    /// Every segment starts before this time, and lasts less than `2^32` ns.
    pub(super) const LATEST: Nanos = Nanos(1 << 62);

    /// The part of it whose times are less than `end`.
    pub(super) fn before(self, end: Nanos) -> Self {
        let Ok(nanos) = u32::try_from(end.0.saturating_sub(self.time + 1)) else { return self };
        Self { len: self.len.min((u64::from(nanos) << FRACTION_BITS) / self.rate.max(1)), ..self }
    }

    /// The same as [`ClockMap::time`], for ticks that count from its start; `None` past its end.
    #[inline(always)]
    pub(super) fn time(&self, Ticks(along): Ticks) -> Option<u64> {
        (along < self.len)
            .then(|| self.time + ((along * self.rate + self.fraction) >> FRACTION_BITS))
    }
}

#[derive(Debug)]
pub(crate) struct ClockMap {
    /// Added to every time, to place this process on the shared timeline.
    offset: Nanos,
    first: ClockPair,
    pairs: VecDeque<ClockPair>,
    /// Over the whole recording; for ticks outside the pairs.
    overall: Rate,
    /// The line used last: its start, its length in ticks and its rate.
    line: (ClockPair, u64, Rate),
}

impl ClockMap {
    pub(crate) fn new(origin: Ticks, offset: Nanos) -> Self {
        let (first, overall) =
            (ClockPair { ticks: origin, time: offset }, Rate(1 << FRACTION_BITS));
        Self { offset, first, pairs: VecDeque::from([first]), overall, line: (first, 0, overall) }
    }

    pub(crate) fn add(&mut self, pair: ClockPair) {
        let pair = ClockPair { time: pair.time + self.offset, ..pair };
        let last = self.last();
        if pair.time <= last.time || pair.ticks == last.ticks {
            return;
        }
        if pair.ticks < last.ticks {
            // The counter was reset, as it may be when the machine sleeps. Its rate still holds.
            self.pairs.clear();
            (self.first, self.line.1) = (pair, 0);
        } else if self.pairs.len() == KEPT_PAIRS {
            self.pairs.pop_front();
        }
        self.pairs.push_back(pair);
        self.overall = Rate::between(self.first, pair).unwrap_or(self.overall);
    }

    /// The tick and the time of the first pair, and of the latest ones.
    pub(crate) fn saved(&self) -> Vec<u64> {
        let latest = self.pairs.iter().skip(self.pairs.len().saturating_sub(SAVED_PAIRS));
        [&self.first]
            .into_iter()
            .chain(latest)
            .flat_map(|pair| [pair.ticks.0, pair.time.0])
            .collect()
    }

    pub(crate) fn restore(&mut self, saved: &[u64]) {
        for &[ticks, time] in pairs(saved) {
            self.add(ClockPair { ticks: Ticks(ticks), time: Nanos(time) });
        }
    }

    pub(crate) fn last(&self) -> ClockPair {
        self.pairs.back().copied().unwrap_or(self.first)
    }

    #[inline]
    pub(crate) fn time(&mut self, ticks: Ticks) -> Nanos {
        let (start, length, rate) = self.line;
        let along = ticks.0.wrapping_sub(start.ticks.0);
        if along < length {
            start.time + rate.times(along)
        } else {
            self.time_on_another_line(ticks)
        }
    }

    /// The segment from `ticks` on, if that is on the line used last.
    #[inline]
    pub(super) fn segment_from(&self, ticks: Ticks) -> Option<Segment> {
        let (start, length, rate) = self.line;
        let along = ticks.0.wrapping_sub(start.ticks.0);
        let len = length.checked_sub(along)?.min((1 << 62) >> rate.0.max(1).ilog2());
        let nanos = u128::from(along) * u128::from(rate.0);
        let time = u128::from(start.time.0) + (nanos >> FRACTION_BITS);
        let fraction = nanos as u64 & ((1 << FRACTION_BITS) - 1);
        let segment = Segment { len, rate: rate.0, time: time as u64, fraction };
        (time < Segment::LATEST.0.into()).then_some(segment)
    }

    #[cold]
    fn time_on_another_line(&mut self, ticks: Ticks) -> Nanos {
        let after = self.pairs.partition_point(|pair| pair.ticks <= ticks);
        let Some(&start) = after.checked_sub(1).and_then(|index| self.pairs.get(index)) else {
            let earliest = self.pairs.front().copied().unwrap_or(self.first);
            return earliest
                .time
                .minus(self.overall.times(earliest.ticks.0.saturating_sub(ticks.0)));
        };
        let mut rate = self.overall;
        if let Some(&end) = self.pairs.get(after) {
            rate = Rate::between(start, end).unwrap_or(rate);
            self.line = (start, end.ticks.0 - start.ticks.0, rate);
        }
        start.time + rate.times(ticks.0 - start.ticks.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pair(ticks: u64, time: u64) -> ClockPair {
        ClockPair { ticks: Ticks(ticks), time: Nanos(time) }
    }

    #[test]
    fn follows_a_changing_rate_and_extends_the_overall_one() {
        let mut clock = ClockMap::new(Ticks(1000), Nanos(7));
        clock.add(pair(3000, 1000));
        clock.add(pair(9000, 2000));
        let times = [2000, 3000, 6001, 13_000, 0].map(|ticks| clock.time(Ticks(ticks)).0);
        assert_eq!(times, [507, 1007, 1507, 3007, 0]);
    }

    proptest::proptest! {
        #[test]
        fn a_segment_agrees_with_its_clock(numbers: [u64; 5], shifts in proptest::array::uniform5(0..64)) {
            let [offset, ticks, time, from, further] = std::array::from_fn(|at| numbers[at] >> shifts[at]);
            let mut clock = ClockMap::new(Ticks(0), Nanos(offset));
            clock.add(pair(ticks, time));
            clock.time(Ticks(from));
            let at = Ticks(from.wrapping_add(further));
            if let Some(found) = clock.segment_from(Ticks(from)).and_then(|segment| segment.time(Ticks(further))) {
                proptest::prop_assert_eq!(Nanos(found), clock.time(at));
            }
        }
    }

    #[test]
    fn goes_on_after_the_counter_is_reset() {
        let mut clock = ClockMap::new(Ticks(1_000_000), Nanos(0));
        clock.add(pair(1_002_000, 1000));
        clock.add(pair(400, 5000));
        assert_eq!([200, 600].map(|ticks| clock.time(Ticks(ticks)).0), [4900, 5100]);
    }
}
