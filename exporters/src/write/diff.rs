//! A comparison as text, as Markdown for a pull request, or as JSON.

use std::sync::Arc;

use tickscope_core::Nanos;
use tickscope_core::value::{Number, Stored};

use super::json::Json;
use super::table::markdown_text;
use super::{Clock, columns};
use crate::analysis::diff::{
    Basis, Cause, Change, Comparison, Finding, Noise, PARTS, Timing, Verdict,
};
use crate::text::escape::{abridged, printable};
use crate::text::quantity::Count;

/// How many rows are listed of those that changed, and of the others.
const LISTED: (usize, usize) = (50, 5);
const HEADINGS: [&str; 10] = [
    "<verdict",
    "effect",
    "<measure",
    "before",
    "after",
    "change",
    "<interval",
    "calls",
    "per call",
    "<row",
];

/// Marks a finding whose times are not simply those of the table.
struct Footnote {
    mark: char,
    applies: fn(&Finding) -> bool,
    text: &'static str,
}

const FOOTNOTES: [Footnote; 3] = [
    Footnote {
        mark: '†',
        applies: |finding| finding.basis == Basis::Steady,
        text: "With the slowest calls capped, since those varied too much.",
    },
    Footnote {
        mark: '‡',
        applies: |finding| finding.basis == Basis::Paced,
        text: "With the slowest calls capped and at the pace of the other rows, since whole runs varied too much.",
    },
    Footnote {
        mark: '§',
        applies: |finding| finding.has_open_calls,
        text: "With unfinished calls, for as long as they had lasted.",
    },
];

fn word(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Slower => "slower",
        Verdict::Faster => "faster",
        Verdict::Appeared => "appeared",
        Verdict::Vanished => "vanished",
        Verdict::WithinNoise => "within noise",
        Verdict::Unclear => "unclear",
        Verdict::Unchanged => "unchanged",
    }
}

fn percent(change: f64) -> String {
    match change {
        10.0.. => format!("×{:.0}", (1.0 + change).min(1e9)),
        // An exact change may be tiny, and `+0.0%` would contradict `slower`.
        _ if (1e-9..0.0005).contains(&change.abs()) => {
            format!("{:+.*}%", (-change.abs().log10()).ceil() as usize - 2, 100.0 * change)
        }
        _ => format!("{:+.1}%", 100.0 * change),
    }
}

/// What people read, before it is laid out.
struct Report {
    found: String,
    /// The whole run, and any warning.
    summary: Vec<String>,
    lines: Vec<[String; 10]>,
    /// Why rows changed, where that was observed.
    causes: Vec<String>,
    remarks: Vec<String>,
}

fn signed(nanos: f64, clock: Clock) -> String {
    format!(
        "{}{}",
        if nanos < 0.0 { '-' } else { '+' },
        clock.show(Nanos(nanos.abs().round() as u64))
    )
}

fn cause(row: &Change, clock: Clock) -> Option<String> {
    let Cause { parts, main, function, reason } = &row.cause;
    let within = |(name, time): &(Arc<str>, f64)| {
        format!("{} in {}", signed(*time, clock), abridged(name, 120))
    };
    let rest = if row.is_async { "time off its thread, as in awaits" } else { "no single cause" };
    let mut said = Vec::from_iter(parts.map(|parts| {
        let each = PARTS
            .iter()
            .zip(parts)
            .map(|([key, _], time)| format!("{key} {}", signed(time, clock)));
        format!(
            "{} ({})",
            main.map_or(rest, |part| PARTS[part][1]),
            Vec::from_iter(each).join(", ")
        )
    }));
    said.extend(function.iter().chain(reason).map(within));
    (!said.is_empty()).then(|| format!("{}/{}: {}.", row.key.domain, row.key, said.join("; ")))
}

fn cells(row: &Change, finding: &Finding, clock: Clock) -> [String; 10] {
    let time = |nanos: f64| clock.show(Nanos(nanos.abs().round() as u64));
    let [before, after] = [0, 1].map(|side| {
        let has_calls = row.counts[side] + row.unfinished[side] > 0.0;
        if has_calls { time(finding.times[side]) } else { "-".to_owned() }
    });
    let marks = FOOTNOTES.iter().filter(|note| (note.applies)(finding));
    let interval = match (finding.change, finding.noise) {
        (None, _) => "-".to_owned(),
        (_, Noise::Unknown) => "noise unknown".to_owned(),
        (Some([_, low, high]), _) if high - low < 1e-6 => "exact".to_owned(),
        (Some([_, low, high]), _) => format!("{} to {}", percent(low), percent(high)),
    };
    let [calls_before, calls_after] = row
        .counts
        .map(|count| format!("{count:.*}", usize::from(count.fract() != 0.0 && count < 100.0)));
    [
        word(finding.verdict).to_owned(),
        signed(finding.effect, clock),
        marks.fold(finding.measure.name().to_owned(), |name, note| format!("{name} {}", note.mark)),
        before,
        after,
        finding.change.map_or("-".to_owned(), |[change, ..]| percent(change)),
        interval,
        if calls_before == calls_after {
            calls_before
        } else {
            format!("{calls_before} → {calls_after}")
        },
        row.causes(finding).map_or("-".to_owned(), |[_, cost]| percent(cost)),
        format!("{}/{}", row.key.domain, row.key),
    ]
}

/// The main finding, and any other change that it does not account for.
fn shown(row: &Change) -> impl Iterator<Item = &Finding> {
    /// Two measures whose changes in a call are within this ratio tell the same story.
    const ALIKE: f64 = 1.2;
    let cost = |finding: &Finding| row.causes(finding).map(|[_, cost]| 1.0 + cost);
    let is_news = move |finding: &&Finding| {
        let is_alike = cost(finding)
            .zip(cost(row.main()))
            .is_some_and(|(one, other)| one.max(other) <= ALIKE * one.min(other));
        finding.verdict.is_change() && (finding.verdict != row.main().verdict || !is_alike)
    };
    [row.main()].into_iter().chain(row.findings[1..].iter().filter(is_news))
}

fn remark_on_noise(comparison: &Comparison<'_>) -> Option<String> {
    match comparison.noise {
        Noise::Measured => {
            let rows = comparison.rows.iter().chain([&comparison.whole]);
            rows.flat_map(shown).any(|finding| finding.noise == Noise::Unknown).then(|| {
                "Where the noise is unknown, the runs vary too much for an interval, but even the \
                 nearest two are far apart."
                    .to_owned()
            })
        }
        Noise::Stated(noise) => Some(format!("The noise is stated as {}%.", (100.0 * noise) as f32)),
        Noise::Cycles => Some(
            "Cycles are taken as exact. If they vary between runs, give more runs, or state --noise."
                .to_owned(),
        ),
        Noise::Unknown => Some(format!(
            "So few runs cannot show the noise, so a change counts only if it is over {:.0}% and adds \
             much time. Give about five runs a side, or state --noise.",
            100.0 * comparison.far
        )),
    }
}

/// A warning, if the two sides are known to have run on different hardware.
pub fn hardware_warning(comparison: &Comparison<'_>) -> Option<String> {
    let [before, after] = comparison.hardware().map(|names| Vec::from_iter(names).join("; "));
    comparison.has_other_hardware().then(|| {
        format!("The two sides ran on different hardware: {before} before, and {after} after.")
    })
}

fn report(comparison: &Comparison<'_>) -> Report {
    let Comparison { sides: [before, after], whole, rows, .. } = comparison;
    let clock = Clock::of(before.iter().chain(*after).flat_map(|run| &run.processes));
    let (changed, quiet) =
        rows.split_at(rows.partition_point(|row| row.main().verdict.is_change()));
    let count = |verdict| {
        let count = changed.iter().filter(|row| row.main().verdict == verdict).count();
        (count > 0).then(|| format!("{count} {}", word(verdict)))
    };
    let counts: Vec<_> = [Verdict::Slower, Verdict::Faster, Verdict::Appeared, Verdict::Vanished]
        .into_iter()
        .filter_map(count)
        .collect();
    let all_are = |verdict| rows.iter().all(|row| row.main().verdict == verdict);
    let found = match [Verdict::WithinNoise, Verdict::Unchanged].into_iter().find(|it| all_are(*it))
    {
        Some(verdict) => format!("Every row is {}", word(verdict)),
        None if counts.is_empty() => "No row clearly changed".to_owned(),
        None => format!("Rows: {}", counts.join(", ")),
    };
    let [verdict, _, _, run_before, run_after, change, interval, ..] =
        cells(whole, whole.main(), clock);
    let subject =
        if before[0].timing == Timing::Cpu { "CPU time in all rows" } else { "The whole run" };
    let run = format!("{subject}: {run_before} → {run_after}, {change} ({interval}), {verdict}.");
    let runs = |side: &[_]| Count(side.len() as u64, "run", "runs");

    // A row that fails the gate is listed however far down it is.
    let (recounted, rest): (Vec<_>, Vec<_>) = quiet.iter().partition(|row| row.has_new_count);
    let listed: Vec<_> = (changed.iter().chain(recounted).enumerate())
        .filter_map(|(place, row)| (place < LISTED.0 || row.main().fails).then_some(row))
        .chain(rest.into_iter().take(LISTED.1))
        .collect();
    let lines = || listed.iter().flat_map(|row| shown(row).map(move |finding| (*row, finding)));
    let unlisted = Count((rows.len() - listed.len()) as u64, "more row is", "more rows are");
    let unlisted =
        (unlisted.0 > 0).then(|| format!("{unlisted} not listed; --format json has them all."));
    let footnotes = FOOTNOTES
        .iter()
        .filter(|note| lines().any(|(_, finding)| (note.applies)(finding)))
        .map(|note| format!("{} {}", note.mark, note.text));
    Report {
        found: format!("{found} ({} against {}).", runs(before), runs(after)),
        summary: [run]
            .into_iter()
            .chain(on_interrupts(comparison))
            .chain(hardware_warning(comparison))
            .collect(),
        lines: lines().map(|(row, finding)| cells(row, finding, clock)).collect(),
        causes: listed.iter().filter_map(|row| cause(row, clock)).collect(),
        remarks: unlisted.into_iter().chain(footnotes).chain(remark_on_noise(comparison)).collect(),
    }
}

/// For a terminal.
pub fn text(comparison: &Comparison<'_>) -> String {
    let Report { found, summary, lines, causes, remarks } = report(comparison);
    let remarks =
        Vec::from_iter(causes.iter().map(|cause| printable(cause).to_string()).chain(remarks));
    let summary: String = summary.iter().map(|line| format!("{}\n", printable(line))).collect();
    let remarks =
        if remarks.is_empty() { String::new() } else { format!("\n{}\n", remarks.join("\n")) };
    format!("{found}\n{summary}\n{}{remarks}", columns(HEADINGS, lines))
}

/// For a pull request.
pub fn markdown(comparison: &Comparison<'_>) -> String {
    let Report { found, summary, lines, causes, remarks } = report(comparison);
    let line = |cells: &[String]| format!("| {} |\n", cells.join(" | "));
    let mut out = format!("**{found}** {}\n\n", summary[0]);
    out.extend(summary[1..].iter().map(|warning| format!("{}\n\n", markdown_text(warning))));
    out += &line(&HEADINGS.map(|heading| heading.trim_start_matches('<').to_owned()));
    out += &line(
        &HEADINGS.map(|heading| if heading.starts_with('<') { "---" } else { "--:" }.to_owned()),
    );
    out.extend(lines.iter().map(|cells| line(&cells.each_ref().map(|cell| markdown_text(cell)))));
    out.extend(causes.iter().map(|cause| format!("\n{}\n", markdown_text(cause))));
    out.extend(remarks.iter().map(|remark| format!("\n{remark}\n")));
    out
}

fn add_numbers<const N: usize>(out: &mut Vec<u8>, keys: [&str; N], values: Option<[f64; N]>) {
    for (key, value) in keys.into_iter().zip(values.into_iter().flatten()) {
        out.key(key).number(Number::Float(value));
    }
}

fn add_finding(out: &mut Vec<u8>, finding: &Finding) {
    let Finding { effect, times: [before, after], change, .. } = *finding;
    out.key("verdict").string(word(finding.verdict));
    add_numbers(out, ["effect_ns", "before_ns", "after_ns"], Some([effect, before, after]));
    add_numbers(out, ["change", "change_low", "change_high"], change);
    out.key("basis").string(match finding.basis {
        Basis::Plain => "plain",
        Basis::Steady => "steady",
        Basis::Paced => "paced",
    });
    out.key("noise").string(match finding.noise {
        Noise::Measured => "measured",
        Noise::Stated(_) => "stated",
        Noise::Cycles => "cycles",
        Noise::Unknown => "unknown",
    });
    out.key("with_unfinished").value(Stored::Bool(finding.has_open_calls));
    out.key("fails").value(Stored::Bool(finding.fails));
}

fn add_row(out: &mut Vec<u8>, row: &Change) {
    out.key("measure").string(row.main().measure.name());
    add_finding(out, row.main());
    add_numbers(out, ["count_before", "count_after"], Some(row.counts));
    add_numbers(out, ["unfinished_before", "unfinished_after"], Some(row.unfinished));
    add_numbers(out, ["count_change", "cost_change"], row.causes(row.main()));
    out.key("count_changed").value(Stored::Bool(row.has_new_count));
    let Cause { parts, main, function, reason } = &row.cause;
    main.inspect(|part| _ = out.key("cause").string(PARTS[*part][0]));
    add_numbers(out, ["cpu_change_ns", "blocked_change_ns", "preempted_change_ns"], *parts);
    for (keys, found) in [
        (["function", "function_change_ns"], function),
        (["blocked_in", "blocked_in_change_ns"], reason),
    ] {
        found.iter().for_each(|(name, time)| {
            _ = out.key(keys[0]).string(name).key(keys[1]).number(Number::Float(*time))
        });
    }
}

/// For programs, with every row.
pub fn json(comparison: &Comparison<'_>) -> Vec<u8> {
    let mut out = b"{".to_vec();
    out.key("runs_before")
        .integer(comparison.sides[0].len() as u64)
        .key("runs_after")
        .integer(comparison.sides[1].len() as u64);
    for (key, names) in ["hardware_before", "hardware_after"].into_iter().zip(comparison.hardware())
    {
        out.key(key).raw("[");
        names.into_iter().for_each(|name| _ = out.next_item().string(name));
        out.raw("]");
    }
    out.key("time").string(if comparison.sides[0][0].timing == Timing::Cpu {
        "cpu"
    } else {
        "wall"
    });
    out.key("hardware_differs").value(Stored::Bool(comparison.has_other_hardware()));
    add_row(out.key("run").raw("{"), &comparison.whole);
    out.raw("}").lines("rows", &comparison.rows, |out, row| {
        out.raw("{").key("domain").string(&row.key.domain).key("name").string(&row.key.name);
        row.key.group.iter().for_each(|group| _ = out.key("group").string(group));
        add_row(out.key("kind").string(row.key.kind.name()), row);
        out.key("measures").raw("{");
        for finding in &row.findings {
            add_finding(out.key(finding.measure.name()).raw("{"), finding);
            out.raw("}");
        }
        out.raw("}}");
    });
    out.raw("}\n");
    out
}

/// Says so if times are net of a firmware's interrupts.
fn on_interrupts(comparison: &Comparison<'_>) -> Option<String> {
    let runs = || comparison.sides.into_iter().flatten();
    let sentence = match runs().all(|run| run.is_of_firmware()) {
        true => "Times are net of interrupts, and idle time is left out.",
        false => {
            "Only some of the runs are net of interrupts; export the others again from their streams."
        }
    };
    runs().any(|run| run.is_of_firmware()).then(|| sentence.to_owned())
}
