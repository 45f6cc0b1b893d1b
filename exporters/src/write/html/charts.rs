//! The report's small pictures.

use std::fmt::Write;

use tickscope_core::Nanos;

use super::trends::{Series, Slot};
use crate::text::escape::markup;
use crate::write::Clock;

const BARS: usize = 24;

/// A row's durations, from the shortest to the longest on a log scale.
pub(super) fn histogram(durations: &[(Nanos, u64)], clock: Clock) -> String {
    let (Some((first, _)), Some((last, _))) = (durations.first(), durations.last()) else {
        return String::new();
    };
    let log = |time: Nanos| (time.0.max(1) as f64).ln();
    let mut bars = [0u64; BARS];
    for (time, count) in durations {
        let place = if last > first {
            (log(*time) - log(*first)) / (log(*last) - log(*first))
        } else {
            0.5
        };
        bars[((place * BARS as f64) as usize).min(BARS - 1)] += count;
    }
    let (tallest, mut path) = (bars.into_iter().max().unwrap_or(1) as f64, String::new());
    for (place, count) in bars.into_iter().enumerate().filter(|(_, count)| *count > 0) {
        // Even one call in a million shows, since the tail is what one looks for.
        _ = write!(path, "M{} 18v-{:.0}", 4 * place + 2, 2.0 + 16.0 * count as f64 / tallest);
    }
    let label = format!("from {} to {}", clock.show(*first), clock.show(*last));
    format!(
        r#"<svg class="bars" viewBox="0 0 96 18" role="img"><title>{label}</title><path d="{path}"/></svg>"#
    )
}

/// How a series is drawn and labelled.
pub(super) struct Chart<'a> {
    pub(super) title: &'a str,
    /// A counter keeps its value until the next. A frame stands on the axis.
    pub(super) is_counter: bool,
    pub(super) show_value: &'a dyn Fn(f64) -> String,
    pub(super) show_place: &'a dyn Fn(u64) -> String,
    /// Where the axis ends, if not with the series.
    pub(super) end: Option<u64>,
}

impl Chart<'_> {
    pub(super) fn draw(&self, series: &Series) -> String {
        let filled =
            || series.slots.iter().enumerate().filter_map(|(place, slot)| Some((place, (*slot)?)));
        let (low, high) = filled().fold((0.0f64, 0.0f64), |(low, high), (_, slot)| {
            (low.min(slot.min), high.max(slot.max))
        });
        // Halves, so that the widest range of doubles does not overflow.
        let y = |value: f64| {
            100.0 * ((high / 2.0 - value / 2.0) / (high / 2.0 - low / 2.0).max(f64::MIN_POSITIVE))
        };
        let last = (series.slots.len() as u64).saturating_mul(series.width).saturating_sub(1);
        let (end, mut path) = (self.end.unwrap_or(last), String::new());
        let width = if self.is_counter {
            end.max(last) as f64 / series.width as f64
        } else {
            series.slots.len() as f64
        };
        for (place, Slot { min, max, last }) in filled() {
            _ = match (self.is_counter, path.is_empty()) {
                (true, true) => write!(path, "M{place} {:.1}V{:.1}V{:.1}", y(min), y(max), y(last)),
                (true, false) => {
                    write!(path, "H{place}V{:.1}V{:.1}V{:.1}", y(min), y(max), y(last))
                }
                (false, _) => write!(path, "M{place} 100V{:.1}h.9V100z", y(max)),
            };
        }
        let (class, rest) = if self.is_counter {
            ("line", format!("H{width:.1}"))
        } else {
            ("area", String::new())
        };
        let (title, [low, high]) = (markup(self.title), [low, high].map(self.show_value));
        let [from, to] = [0, end].map(self.show_place);
        format!(
            "<figure><figcaption>{title}</figcaption><div class=\"axis y\"><span>{high}</span><span>{low}</span></div>\
             <svg class=\"{class}\" viewBox=\"0 -2 {width:.1} 104\" preserveAspectRatio=\"none\" role=\"img\" \
             aria-label=\"{title}, between {low} and {high}\"><path d=\"{path}{rest}\"/></svg>\
             <div class=\"axis x\"><span>{from}</span><span>{to}</span></div></figure>\n"
        )
    }
}
