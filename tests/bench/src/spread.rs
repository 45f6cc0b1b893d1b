//! A figure as it is published: the median and the range of all its runs.

use std::fmt;

/// Displays as `median (least–most)`, to three digits unless a precision is given.
#[derive(Clone, Copy)]
pub struct Spread {
    pub median: f64,
    pub least: f64,
    pub most: f64,
}

impl Spread {
    /// Of at least one value.
    pub fn of(values: impl IntoIterator<Item = f64>) -> Self {
        let mut values: Vec<_> = values.into_iter().collect();
        values.sort_by(f64::total_cmp);
        let count = values.len();
        let median = (values[(count - 1) / 2] + values[count / 2]) / 2.0;
        Self { median, least: values[0], most: values[count - 1] }
    }
}

impl fmt::Display for Spread {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let three_digits = (2.0 - self.median.abs().log10().floor()).clamp(0.0, 3.0) as usize;
        let decimals = out.precision().unwrap_or(three_digits);
        let [median, least, most] =
            [self.median, self.least, self.most].map(|value| format!("{value:.decimals$}"));
        if least == most {
            return out.write_str(&median);
        }
        // A dash beside a minus sign is hard to read.
        let between = if self.least < 0.0 { " to " } else { "–" };
        write!(out, "{median} ({least}{between}{most})")
    }
}
