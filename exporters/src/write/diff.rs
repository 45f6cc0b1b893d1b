//! A comparison as text, as Markdown for a pull request, or as JSON.

use tickscope_core::Nanos;
use tickscope_core::value::{Number, Stored};

use super::json::Json;
use super::table::markdown_text;
use super::{Clock, columns};
use crate::analysis::diff::{Basis, Change, Comparison, Verdict};
use crate::text::quantity::Count;

/// How many rows are listed of those that changed, and of those within noise.
const LISTED: (usize, usize) = (50, 5);
const HEADINGS: [&str; 9] = [
    "<verdict",
    "effect",
    "self before",
    "self after",
    "change",
    "<interval",
    "calls",
    "per call",
    "<row",
];

fn word(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Slower => "slower",
        Verdict::Faster => "faster",
        Verdict::Appeared => "appeared",
        Verdict::Vanished => "vanished",
        Verdict::WithinNoise => "within noise",
    }
}

fn percent(change: f64) -> String {
    match change {
        10.0.. => format!("×{:.0}", (1.0 + change).min(1e9)),
        _ => format!("{:+.1}%", 100.0 * change),
    }
}

/// What people read, before it is laid out.
struct Report {
    heading: [String; 2],
    lines: Vec<[String; 9]>,
    remarks: Vec<String>,
}

fn cells(row: &Change, clock: Clock) -> [String; 9] {
    let time = |nanos: f64| clock.show(Nanos(nanos.abs().round() as u64));
    let [before, after] = [0, 1]
        .map(|side| if row.counts[side] > 0.0 { time(row.times[side]) } else { "-".to_owned() });
    let mark = match row.basis {
        Basis::Plain => "",
        Basis::Steady => " †",
        Basis::Paced => " ‡",
    };
    let (change, interval) =
        row.change.map_or(("-".to_owned(), "-".to_owned()), |[change, low, high]| {
            (percent(change), format!("{} to {}{mark}", percent(low), percent(high)))
        });
    let [calls_before, calls_after] = row
        .counts
        .map(|count| format!("{count:.*}", usize::from(count.fract() != 0.0 && count < 100.0)));
    [
        word(row.verdict).to_owned(),
        format!("{}{}", if row.effect < 0.0 { '-' } else { '+' }, time(row.effect)),
        before,
        after,
        change,
        interval,
        if calls_before == calls_after {
            calls_before
        } else {
            format!("{calls_before} → {calls_after}")
        },
        row.causes().map_or("-".to_owned(), |[_, cost]| percent(cost)),
        format!("{}/{}", row.domain, row.name),
    ]
}

fn report(comparison: &Comparison<'_>) -> Report {
    let Comparison { sides: [before, after], whole, rows } = comparison;
    let clock = Clock::of(before.iter().chain(*after).flat_map(|run| &run.processes));
    let (changed, quiet) =
        rows.split_at(rows.partition_point(|row| row.verdict != Verdict::WithinNoise));
    let count = |verdict| {
        let count = changed.iter().filter(|row| row.verdict == verdict).count();
        (count > 0).then(|| format!("{count} {}", word(verdict)))
    };
    let counts: Vec<_> = [Verdict::Slower, Verdict::Faster, Verdict::Appeared, Verdict::Vanished]
        .into_iter()
        .filter_map(count)
        .collect();
    let found = if counts.is_empty() {
        "Every row is within noise".to_owned()
    } else {
        format!("Rows: {}", counts.join(", "))
    };
    let [verdict, _, run_before, run_after, change, interval, ..] = cells(whole, clock);
    let runs = |side: &[_]| Count(side.len() as u64, "run", "runs");

    let (recounted, rest): (Vec<_>, Vec<_>) = quiet.iter().partition(|row| row.has_new_count);
    let listed: Vec<_> = changed
        .iter()
        .chain(recounted)
        .take(LISTED.0)
        .chain(rest.into_iter().take(LISTED.1))
        .collect();
    let has = |basis| listed.iter().any(|row| row.basis == basis);
    let remarks = [
        (listed.len() < rows.len()).then(|| format!("{} not listed; --format json has them all.", Count((rows.len() - listed.len()) as u64, "more row is", "more rows are"))),
        has(Basis::Steady).then(|| "† With the slowest tenth of the calls capped, since those varied too much.".to_owned()),
        has(Basis::Paced).then(|| "‡ Against the pace of the other rows, since whole runs varied too much.".to_owned()),
        (before.len() + after.len() < 3).then(|| "One run a side cannot show the noise, so it is taken to be 10%. Give about five a side.".to_owned()),
    ];
    Report {
        heading: [
            format!("{found} ({} against {}).", runs(before), runs(after)),
            format!("The whole run: {run_before} → {run_after}, {change} ({interval}), {verdict}."),
        ],
        lines: listed.iter().map(|row| cells(row, clock)).collect(),
        remarks: remarks.into_iter().flatten().collect(),
    }
}

/// For a terminal.
pub fn text(comparison: &Comparison<'_>) -> String {
    let Report { heading, lines, remarks } = report(comparison);
    let remarks =
        if remarks.is_empty() { String::new() } else { format!("\n{}\n", remarks.join("\n")) };
    format!("{}\n\n{}{remarks}", heading.join("\n"), columns(HEADINGS, lines))
}

/// For a pull request.
pub fn markdown(comparison: &Comparison<'_>) -> String {
    let Report { heading: [found, whole], lines, remarks } = report(comparison);
    let line = |cells: &[String]| format!("| {} |\n", cells.join(" | "));
    let mut out = format!("**{found}** {whole}\n\n");
    out += &line(&HEADINGS.map(|heading| heading.trim_start_matches('<').to_owned()));
    out += &line(
        &HEADINGS.map(|heading| if heading.starts_with('<') { "---" } else { "--:" }.to_owned()),
    );
    out.extend(lines.iter().map(|cells| line(&cells.each_ref().map(|cell| markdown_text(cell)))));
    out.extend(remarks.iter().map(|remark| format!("\n{remark}\n")));
    out
}

fn figures(out: &mut Vec<u8>, row: &Change) {
    let add = |out: &mut Vec<u8>, keys: &[&str], values: &[f64]| {
        keys.iter()
            .zip(values)
            .for_each(|(key, value)| _ = out.key(key).number(Number::Float(*value)))
    };
    out.key("verdict").string(word(row.verdict));
    add(
        out,
        &["effect_ns", "before_ns", "after_ns", "count_before", "count_after"],
        &[row.effect, row.times[0], row.times[1], row.counts[0], row.counts[1]],
    );
    row.change.iter().for_each(|change| add(out, &["change", "change_low", "change_high"], change));
    row.causes().iter().for_each(|causes| add(out, &["count_change", "cost_change"], causes));
    out.key("count_changed").value(Stored::Bool(row.has_new_count));
    out.key("basis").string(match row.basis {
        Basis::Plain => "plain",
        Basis::Steady => "steady",
        Basis::Paced => "paced",
    });
}

/// For programs, with every row.
pub fn json(comparison: &Comparison<'_>) -> Vec<u8> {
    let mut out = b"{".to_vec();
    out.key("runs_before")
        .integer(comparison.sides[0].len() as u64)
        .key("runs_after")
        .integer(comparison.sides[1].len() as u64);
    figures(out.key("run").raw("{"), &comparison.whole);
    out.raw("}").lines("rows", &comparison.rows, |out, row| {
        out.raw("{")
            .key("domain")
            .string(&row.domain)
            .key("name")
            .string(&row.name)
            .key("kind")
            .string(row.kind.name());
        figures(out, row);
        out.raw("}");
    });
    out.raw("}\n");
    out
}
