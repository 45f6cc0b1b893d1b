//! A figure over time, in one line of text.

use tickscope_exporters::Nanos;

use crate::top::figures::{Figures, Period};
use crate::top::history::{Interval, SeriesId};

const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
/// A sparkline of the recent past covers this many windows, so that a change has something to stand against.
const WINDOWS: u64 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Measure {
    Rate,
    P99,
    Level,
}

/// How much of the run the sparklines of `period` cover.
pub(super) fn span(figures: &Figures, period: Period) -> Nanos {
    match period {
        Period::Recent => figures.duration.min(Nanos(figures.window.0.saturating_mul(WINDOWS))),
        Period::Whole => figures.duration,
    }
}

/// The value of a cell from `start` to `end`, given the intervals that reach into it.
fn value<'a>(
    intervals: impl Iterator<Item = &'a Interval>,
    [start, end]: [f64; 2],
    id: SeriesId,
    measure: Measure,
) -> Option<f64> {
    match measure {
        Measure::Level => intervals.last()?.levels.get(&id).copied(),
        Measure::P99 => {
            intervals.filter_map(|one| one.rows.get(&id)?.p99).max().map(|time| time.0 as f64)
        }
        Measure::Rate => {
            let calls = intervals.map(|interval| {
                let row = interval.rows.get(&id);
                let count = row.map(|row| row.count).or((!interval.is_partial).then_some(0))?;
                let (from, to) = (interval.start.0 as f64, interval.end.0 as f64);
                let part =
                    if to > from { (to.min(end) - from.max(start)) / (to - from) } else { 1.0 };
                Some(count as f64 * part)
            });
            calls
                .sum::<Option<f64>>()
                .map(|calls| 1e9 * calls / (end - start))
                .filter(|rate| *rate > 0.0)
        }
    }
}

/// The line, `width` cells long, and its highest value. Bars stand on zero, or on the lowest value if that is
/// negative. A cell with no call is blank.
pub(super) fn draw(
    figures: &Figures,
    id: Option<SeriesId>,
    measure: Measure,
    period: Period,
    width: usize,
) -> (String, Option<f64>) {
    let now = figures.intervals.last().map_or(0.0, |last| last.end.0 as f64);
    let step = span(figures, period).0.max(1) as f64 / width as f64;
    let cell = |place: usize| {
        let [start, end] = [place, place + 1].map(|edge| now - step * (width - edge) as f64);
        let intervals = figures.intervals.iter().map(|interval| &**interval);
        let inside = |one: &&Interval| one.end.0 as f64 > start && (one.start.0 as f64) < end;
        value(intervals.filter(inside), [start, end], id?, measure)
    };
    let values: Vec<_> = (0..width).map(cell).collect();
    let high = values.iter().flatten().copied().reduce(f64::max);
    let low = values.iter().flatten().copied().fold(0.0, f64::min);
    // Halves, so that the widest range of doubles does not overflow.
    let range = (high.unwrap_or(0.0) / 2.0 - low / 2.0).max(f64::MIN_POSITIVE);
    let bar =
        |value: f64| BARS[((7.0 * ((value / 2.0 - low / 2.0) / range)).round() as usize).min(7)];
    (values.into_iter().map(|value| value.map_or(' ', bar)).collect(), high)
}
