//! `nvprof`: GPU activities and API calls, in that tool's layout.

use std::cmp::Reverse;
use std::fmt::Write;

use tickscope_core::{Kind, Nanos};

use crate::analysis::{RowSummary, Summary};
use crate::sort::OrderBy;
use crate::text::escape::printable;

const HEADINGS: [&str; 8] = ["Type", "Time(%)", "Time", "Calls", "Avg", "Min", "Max", "Name"];

pub(crate) fn render(summary: &Summary) -> String {
    let prefix = match &summary.processes[..] {
        [process] => format!("=={}== ", process.pid),
        _ => "======== ".to_owned(),
    };
    let mut out = format!("{prefix}Profiling result:\n");
    line(&mut out, HEADINGS);

    let rows = || summary.rows.iter().filter(|row| row.count > 0);
    if !section(&mut out, "GPU activities:", rows().filter(|row| row.kind == Kind::Gpu)) {
        out += "No kernels were profiled.\n";
    }
    let calls = rows().filter(|row| row.kind == Kind::Api && row.domain.starts_with("cuda"));
    if !section(&mut out, "API calls:", calls) {
        out += "No API activities were profiled.\n";
    }
    for note in summary.health.recording_notes() {
        _ = writeln!(out, "{prefix}Warning: {note}");
    }
    out
}

/// False if there are no rows.
fn section<'a>(
    out: &mut String,
    mut title: &str,
    rows: impl Iterator<Item = &'a RowSummary>,
) -> bool {
    let mut rows: Vec<_> = rows.collect();
    rows.order_by_key(|row| (Reverse(row.total), &row.name));
    // Own times, so that work inside a scope counts once towards the whole.
    let whole = rows.iter().map(|row| row.own.0 as f64).sum::<f64>().max(1.0);
    for row in &rows {
        let share = format!("{:.2}%", 100.0 * row.total.0 as f64 / whole);
        let [total, mean, min, max] = [row.total, row.mean, row.min, row.max].map(time);
        let (title, calls) = (std::mem::take(&mut title), row.count.to_string());
        line(out, [title, &share, &total, &calls, &mean, &min, &max, &printable(&row.name)]);
    }
    !rows.is_empty()
}

fn line(out: &mut String, [kind, share, total, calls, mean, min, max, name]: [&str; 8]) {
    _ = writeln!(
        out,
        "{kind:>16} {share:>8} {total:>9} {calls:>9} {mean:>9} {min:>9} {max:>9}  {name}"
    );
}

/// Eight characters, unit included; or whole nanoseconds.
fn time(time: Nanos) -> String {
    let (scale, unit) = match time.0 {
        ..1_000 => return format!("{}ns", time.0),
        1_000..999_995 => (1e3, "us"),
        999_995..999_995_000 => (1e6, "ms"),
        _ => (1e9, "s"),
    };
    let mut texts =
        (0..=5).rev().map(|decimals| format!("{:.decimals$}{unit}", time.0 as f64 / scale));
    texts.find(|text| text.len() <= 8).unwrap_or_else(|| format!("{}s", time.0 / 1_000_000_000))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_keep_their_width_where_they_round_up() {
        let nanos =
            [999, 1_000, 99_999, 999_994, 999_995, 9_999_999, 1_234_567_890, 3_600_000_000_000];
        let expected = [
            "999ns", "1.0000us", "99.999us", "999.99us", "1.0000ms", "10.000ms", "1.23457s",
            "3600.00s",
        ];
        assert_eq!(nanos.map(|nanos| time(Nanos(nanos))), expected);
    }
}
