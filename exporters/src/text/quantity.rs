//! Times, sizes and counts as people write them.

use std::fmt;

use tickscope_core::Nanos;
use tickscope_core::value::Number;

/// Shows `value` in the largest of `units` that leaves it at least 1, to three digits.
fn scaled(out: &mut fmt::Formatter<'_>, value: u64, step: f64, units: &[&str]) -> fmt::Result {
    let (mut scaled, mut unit) = (value as f64, 0);
    while scaled >= step - 0.5 && unit + 1 < units.len() {
        (scaled, unit) = (scaled / step, unit + 1);
    }
    let decimals = match scaled {
        _ if unit == 0 => 0,
        ..9.995 => 2,
        ..99.95 => 1,
        _ => 0,
    };
    write!(out, "{scaled:.decimals$}{}", units[unit])
}

/// A duration, shown as `12.3ms`.
#[derive(Clone, Copy, Debug)]
pub struct Time(pub Nanos);

impl fmt::Display for Time {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        scaled(out, self.0.0, 1000.0, &["ns", "µs", "ms", "s"])
    }
}

/// A size, shown as `1.50 MiB`.
#[derive(Clone, Copy, Debug)]
pub struct Bytes(pub u64);

impl fmt::Display for Bytes {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        scaled(out, self.0, 1024.0, &[" B", " KiB", " MiB", " GiB", " TiB"])
    }
}

/// A number with its words in the singular and the plural.
#[derive(Clone, Copy, Debug)]
pub struct Count(pub u64, pub &'static str, pub &'static str);

impl fmt::Display for Count {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}", self.0, if self.0 == 1 { self.1 } else { self.2 })
    }
}

/// Dimensions, shown as `576×5`; none as `scalar`.
#[derive(Clone, Copy, Debug)]
pub struct Shape<'a>(pub &'a [usize]);

impl fmt::Display for Shape<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some((first, rest)) = self.0.split_first() else { return out.write_str("scalar") };
        write!(out, "{first}")?;
        rest.iter().try_for_each(|size| write!(out, "×{size}"))
    }
}

/// A finite number, exactly, in a form that is also JSON.
#[derive(Clone, Copy, Debug)]
pub struct Exact(pub Number);

impl fmt::Display for Exact {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Number::Unsigned(value) => value.fmt(out),
            Number::Negative(value) => value.fmt(out),
            Number::Float(value) => write!(out, "{value:?}"),
        }
    }
}

/// A number and one of `units`, in any letter case, as a multiple of the smallest.
fn parse(text: &str, units: &[(&str, u64)]) -> Option<u64> {
    let text = text.trim();
    let (number, unit) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    let number: f64 = number.parse().ok()?;
    let factor = units.iter().find(|(name, _)| name.eq_ignore_ascii_case(unit.trim()));
    let factor =
        factor.map(|(_, factor)| *factor).or((number == 0.0 && unit.is_empty()).then_some(0))?;
    let value = (number * factor as f64).round();
    (value < u64::MAX as f64).then_some(value as u64)
}

/// The forms that [`parse_duration`] takes.
pub const DURATION_FORMS: &str = "a number with ns, us, ms, s, min or h, such as 250ms";

/// Reads `250ms` or `1.5 s`.
pub fn parse_duration(text: &str) -> Option<Nanos> {
    const SECOND: u64 = 1_000_000_000;
    let units = [
        ("ns", 1),
        ("us", 1000),
        ("µs", 1000),
        ("ms", 1_000_000),
        ("s", SECOND),
        ("m", 60 * SECOND),
        ("min", 60 * SECOND),
        ("h", 3600 * SECOND),
    ];
    parse(text, &units).map(Nanos)
}

/// The forms that [`parse_size`] takes.
pub const SIZE_FORMS: &str = "a number of bytes, or with KiB, MiB, GiB, kB, MB or GB, such as 8MiB";

/// Reads `8MiB`, `2 GB` or `4096`.
pub fn parse_size(text: &str) -> Option<u64> {
    let units = [
        ("", 1),
        ("b", 1),
        ("k", 1 << 10),
        ("kib", 1 << 10),
        ("m", 1 << 20),
        ("mib", 1 << 20),
        ("g", 1 << 30),
        ("gib", 1 << 30),
        ("kb", 1000),
        ("mb", 1_000_000),
        ("gb", 1_000_000_000),
    ];
    parse(text, &units)
}

/// Reads `48MHz` or `100e6`, as hertz.
pub fn parse_rate(text: &str) -> Option<u64> {
    let units = [("hz", 1), ("khz", 1000), ("mhz", 1_000_000), ("ghz", 1_000_000_000)];
    let plain = text
        .trim()
        .parse::<f64>()
        .ok()
        .filter(|rate| *rate < u64::MAX as f64)
        .map(|rate| rate as u64);
    plain.or_else(|| parse(text, &units)).filter(|rate| *rate > 0)
}

/// Reads `on`, `true` or `1`, and `off`, `false` or `0`.
pub fn parse_switch(text: &str) -> Option<bool> {
    match text.trim().to_ascii_lowercase().as_str() {
        "on" | "true" | "1" => Some(true),
        "off" | "false" | "0" => Some(false),
        _ => None,
    }
}

/// Reads `off` as no value, and anything else with `parse`.
pub fn or_off<T>(text: &str, parse: impl Fn(&str) -> Option<T>) -> Option<Option<T>> {
    if parse_switch(text) == Some(false) { Some(None) } else { parse(text).map(Some) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_keep_three_digits_across_units() {
        let shown = [0, 999, 1000, 9_996, 999_499, 999_500, 1_234_567_890, 7_200_000_000_000]
            .map(|nanos| Time(Nanos(nanos)).to_string());
        assert_eq!(
            shown,
            ["0ns", "999ns", "1.00µs", "10.0µs", "999µs", "1.00ms", "1.23s", "7200s"]
        );
    }

    #[test]
    fn durations_need_a_unit_and_sizes_do_not() {
        assert_eq!(parse_duration(" 1.5 S "), Some(Nanos(1_500_000_000)));
        assert_eq!(parse_duration("0"), Some(Nanos(0)));
        assert_eq!(parse_size("8MiB"), Some(8 << 20));
        assert_eq!(parse_size("4096"), Some(4096));
        for bad in ["", "5", "ms", "-1s", "1e3s", "1..2s", "99999999999h"] {
            assert_eq!(parse_duration(bad), None, "{bad}");
        }
    }
}
