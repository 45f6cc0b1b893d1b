//! The cells of the tables that people read, before they are laid out.

use std::borrow::Cow;

use tickscope_core::capture::Timebase;
use tickscope_core::value::Number;
use tickscope_core::{Kind, Nanos};

use super::columns::{Column, Part, preempted, shown_in};
use super::firmware;
use super::notes::{is_in_cycles, remarks};
use crate::analysis::{Function, RowSummary, Summary};
use crate::text::escape::{abridged, printable};
use crate::text::quantity::{Bytes, Count, Exact, Time};
use crate::text::reason::InWords;

/// How many groups of a row are listed, unless the user asks for another number.
const GROUPS: usize = 20;
/// The same for its functions.
const FUNCTIONS: usize = 8;
/// How many of the hottest functions are listed, and how many that were inlined into each.
const HOTTEST: (usize, usize) = (10, 3);
/// A table with more rows than this lists the waits of only those that waited.
const ROWS_WITH_ALL_WAITS: usize = 12;
/// How many rows have their slowest call listed, unless the user asks for all.
const ROWS_WITH_SLOWEST: usize = 5;
/// How many bytes of a slow call's fields are shown.
const MAX_FIELDS_LEN: usize = 300;

pub(crate) struct Line<'a> {
    pub(crate) domain: &'a str,
    pub(crate) name: Cow<'a, str>,
    /// Present if the line is about one group of the row before it.
    pub(crate) group: Option<Box<str>>,
    /// What to know about the row, as it follows the name, such as ` (2 unfinished)`.
    pub(crate) remarks: Box<str>,
    /// The cells, joined by newlines. A string for each cell would take 70 MB at the limit of names.
    cells: Box<str>,
}

impl<'a> Line<'a> {
    fn new(domain: &'a str, name: &'a str, cells: &[String]) -> Self {
        let cells: Vec<_> = cells.iter().map(|cell| printable(cell)).collect();
        Self {
            domain,
            name: name.into(),
            group: None,
            remarks: Box::default(),
            cells: cells.join("\n").into(),
        }
    }

    fn with_remarks(self, remarks: impl IntoIterator<Item = String>) -> Self {
        match remarks.into_iter().collect::<Vec<_>>().join(", ").as_str() {
            "" => self,
            remarks => Self { remarks: format!(" ({remarks})").as_str().into(), ..self },
        }
    }

    /// Its name, for formats that do not indent.
    pub(crate) fn full_name(&self) -> String {
        self.group
            .as_ref()
            .map_or(self.name.to_string(), |group| format!("{}{{{group}}}", self.name))
    }

    pub(crate) fn cells(&self) -> impl Iterator<Item = &str> {
        self.cells.split('\n')
    }
}

pub(crate) struct Section<'a> {
    /// Heads the column of names.
    pub(crate) title: &'static str,
    pub(crate) columns: Vec<&'static str>,
    pub(crate) lines: Vec<Line<'a>>,
}

/// How to show a summary's times. Cycles are shown whole, since one more or less may matter.
fn times_of(summary: &Summary) -> fn(Nanos) -> String {
    match is_in_cycles(summary) {
        true => |cycles| cycles.0.to_string(),
        false => |nanos| Time(nanos).to_string(),
    }
}

fn line(row: &RowSummary, cells: Vec<String>) -> Line<'_> {
    Line::new(&row.domain, &row.name, &cells)
}

/// What was recorded, and for how long.
pub(crate) fn heading(summary: &Summary) -> String {
    let processes = summary.processes.iter().filter(|process| process.part_of.is_none());
    let who = match &Vec::from_iter(processes)[..] {
        [process] if process.pid == 0 && process.rank.is_none() => process.program.clone(),
        [process] => format!("{} ({})", process.program, process.label()),
        processes => Count(processes.len() as u64, "process", "processes").to_string(),
    };
    // Say "tracks" if they may not all be threads: GPU streams, or the lanes of another format.
    let has_others = summary.rows.iter().any(|row| row.kind == Kind::Gpu)
        || summary.processes.iter().any(|process| process.timebase != Timebase::Measured);
    let (one, many) = if has_others { ("track", "tracks") } else { ("thread", "threads") };
    format!(
        "{who}: {}{}, {}",
        times_of(summary)(summary.duration()),
        if is_in_cycles(summary) { " cycles" } else { "" },
        Count(summary.threads as u64, one, many)
    )
}

/// The sections that have lines.
pub(crate) fn sections(summary: &Summary) -> Vec<Section<'_>> {
    let is_marker = |row: &RowSummary| row.kind == Kind::Marker;
    let markers =
        of_columns(summary, "markers", &shown_in(Part::Calls)[..1], is_marker, &|_| Vec::new());
    let all = [
        load(summary),
        budgets(summary),
        calls(summary),
        polling(summary),
        waits(summary),
        hottest(summary),
        functions(summary),
        oldest_open(summary),
        slowest(summary, summary.detail.all_slowest.then_some(usize::MAX)),
        frames(summary),
        heap(summary),
        spread(summary),
        counters(summary),
        markers,
    ];
    all.into_iter().filter(|section| !section.lines.is_empty()).collect()
}

/// A line for each row and group that `is_listed`, with the remarks that `remarks_on` gives.
fn of_columns<'a>(
    summary: &'a Summary,
    title: &'static str,
    columns: &[(&'static str, &Column)],
    is_listed: fn(&RowSummary) -> bool,
    remarks_on: &dyn Fn(&RowSummary) -> Vec<String>,
) -> Section<'a> {
    let (time, mut lines) = (times_of(summary), Vec::new());
    for row in summary.rows.iter().filter(|row| is_listed(row)) {
        let line_of = |figures: &RowSummary| {
            let leading = figures.leading();
            let cells = columns.iter().map(|(_, column)| column.show(&leading, &time));
            line(row, cells.collect()).with_remarks(remarks_on(figures))
        };
        lines.push(line_of(row));
        let mut groups =
            row.groups.iter().map(|group| &group.figures).filter(|group| is_listed(group));
        for group in groups.by_ref().take(summary.detail.top.unwrap_or(GROUPS)) {
            lines.push(Line { group: Some((*group.name).into()), ..line_of(group) });
        }
        let rest = Count(groups.count() as u64, "more group", "more groups");
        if rest.0 > 0 {
            let blank = line(row, vec![String::new(); columns.len()]);
            lines.push(Line { group: Some(format!("and {rest}").into()), ..blank });
        }
    }
    Section { title, columns: columns.iter().map(|(heading, _)| *heading).collect(), lines }
}

/// The call of each row that has been open for longest.
fn oldest_open(summary: &Summary) -> Section<'_> {
    let time = times_of(summary);
    let lines = summary.rows.iter().filter_map(|row| {
        let fields = printable(&row.oldest_open_fields.abridged(MAX_FIELDS_LEN)).into_owned();
        Some(line(row, vec![time(row.oldest_open?)]).with_remarks([fields]))
    });
    Section { title: "oldest open calls", columns: vec!["open for"], lines: lines.collect() }
}

/// All that are kept of the first `rows` rows; or with `None`, the slowest call of the first few rows whose
/// calls have fields.
fn slowest(summary: &Summary, rows: Option<usize>) -> Section<'_> {
    let (time, is_all) = (times_of(summary), rows.is_some());
    let (rows, calls) = rows.map_or((ROWS_WITH_SLOWEST, 1), |rows| (rows, usize::MAX));
    let is_listed = |row: &&RowSummary| match row.slowest.first() {
        Some(call) => is_all || row.count > 1 && row.kind != Kind::Frame && !call.fields.is_empty(),
        None => false,
    };
    let lines = summary.rows.iter().filter(is_listed).take(rows).flat_map(|row| {
        row.slowest.iter().take(calls).map(move |call| {
            let process =
                row.spread.as_ref().map(|_| summary.processes[call.process.position()].label());
            let fields = (!call.fields.is_empty()).then(|| call.fields.abridged(MAX_FIELDS_LEN));
            let remarks =
                process.into_iter().chain(fields).map(|text| printable(&text).into_owned());
            line(row, vec![time(call.duration), time(call.start)]).with_remarks(remarks)
        })
    });
    Section { title: "slowest calls", columns: vec!["took", "at"], lines: lines.collect() }
}

fn load(summary: &Summary) -> Section<'_> {
    let (time, is_shown) = (times_of(summary), firmware::shows_load(summary));
    let lines = summary.load.iter().filter(|_| is_shown).map(|line| {
        Line::new(
            firmware::heading_of(line, summary),
            &line.name,
            &firmware::load_cells(line, time),
        )
        .with_remarks(line.remark().map(|remark| printable(&remark).into_owned()))
    });
    Section { title: "CPU load", columns: firmware::LOAD_COLUMNS.into(), lines: lines.collect() }
}

fn budgets(summary: &Summary) -> Section<'_> {
    let time = times_of(summary);
    let lines = summary.rows.iter().filter_map(|row| {
        let (budget, overruns) = **row.budget.as_ref()?;
        let at = if overruns.count > 0 { time(overruns.worst.1) } else { "-".to_owned() };
        Some(line(
            row,
            vec![time(budget), overruns.count.to_string(), time(row.max.max(overruns.worst.0)), at],
        ))
    });
    Section {
        title: "budgets",
        columns: vec!["budget", "overruns", "longest", "at"],
        lines: lines.collect(),
    }
}

/// Whether any row's figures are net of interrupts.
fn has_net(summary: &Summary) -> bool {
    summary.rows.iter().any(|row| row.net.is_some())
}

fn calls(summary: &Summary) -> Section<'_> {
    let title = match (is_in_cycles(summary), has_net(summary)) {
        (true, true) => "calls, in net cycles",
        (true, false) => "calls, in cycles",
        (false, true) => "calls, net of interrupts",
        (false, false) => "calls",
    };
    let mut columns = shown_in(Part::Calls);
    columns.extend(preempted().filter(|_| has_net(summary)));
    // A firmware's tasks never end, and have their figures under the load and under `async`.
    let is_listed: fn(&RowSummary) -> bool = match summary.is_of_firmware() {
        true => |row| row.kind != Kind::Marker && (row.count > 0 || row.polling.is_none()),
        false => |row| row.kind != Kind::Marker,
    };
    let remarks_on = |row: &RowSummary| {
        let kind =
            (row.kind != Kind::Scope && row.group.is_none()).then(|| row.kind.name().to_owned());
        kind.into_iter().chain(remarks(row)).collect()
    };
    of_columns(summary, title, &columns, is_listed, &remarks_on)
}

fn polling(summary: &Summary) -> Section<'_> {
    let has_delays = summary
        .rows
        .iter()
        .flat_map(|row| &row.polling)
        .any(|polling| polling.wake_delay > Nanos::ZERO);
    let mut columns = shown_in(Part::Async);
    columns.retain(|(_, column)| has_delays || !column.is_wake_delay());
    columns.extend(preempted().filter(|_| has_net(summary)));
    of_columns(summary, "async", &columns, |row| row.polling.is_some(), &|_| Vec::new())
}

fn waits(summary: &Summary) -> Section<'_> {
    let chief_reason = |row: &RowSummary| {
        let (causes, split) = row.causes.as_ref().zip(row.split())?;
        let blocked =
            causes.blocked_in.first().filter(|blocked| blocked.time.0 >= split.whole().0 / 20)?;
        let name =
            blocked.name.as_ref().map(|name| format!(" {}", printable(name))).unwrap_or_default();
        Some(format!("{} in {}{name}", Time(blocked.time), InWords(blocked.reason)))
    };
    let is_listed: fn(&RowSummary) -> bool = match summary.rows.len() {
        // The other tables have all that there is to say.
        _ if summary.is_of_firmware() => |_| false,
        ..=ROWS_WITH_ALL_WAITS => |row| row.split().is_some(),
        _ => |row| {
            row.split()
                .is_some_and(|split| split.whole().minus(split.cpu).0 > split.whole().0 / 100)
        },
    };
    of_columns(summary, "waits", &shown_in(Part::Waits), is_listed, &|row| {
        Vec::from_iter(chief_reason(row))
    })
}

const SAMPLED: [&str; 3] = ["CPU", "share", "samples"];

fn sampled_cells(samples: u64, time: Nanos, all: Nanos) -> [String; 3] {
    let share = 100.0 * time.0 as f64 / all.0.max(1) as f64;
    [Time(time).to_string(), format!("{share:.1}%"), samples.to_string()]
}

/// What samples found, whatever the row. Once rows are throttled, self times no longer rank the functions.
fn hottest(summary: &Summary) -> Section<'_> {
    let mut lines = Vec::new();
    if summary.health.throttled > 0 {
        let (functions, inlined) = (summary.causes.hottest(), summary.causes.hottest_inlined());
        let all = functions.iter().map(|function| function.time).sum::<Nanos>();
        let is_notable = |function: &&Function| function.time.0 >= all.0 / 100;
        let line = |function: &Function| {
            Line::new("samples", "", &sampled_cells(function.samples, function.time, all))
        };
        let name = |function: &Function| abridged(&function.name, MAX_FIELDS_LEN);
        for host in functions.iter().take_while(is_notable).take(HOTTEST.0) {
            lines.push(Line { name: name(host).into(), ..line(host) });
            let inside = inlined.iter().filter(|it| it.inlined_into.as_ref() == Some(&host.name));
            lines.extend(inside.take_while(is_notable).take(HOTTEST.1).map(|function| {
                Line {
                    name: name(host).into(),
                    group: Some(name(function).into()),
                    ..line(function)
                }
                .with_remarks(["inlined".to_owned()])
            }));
        }
    }
    Section { title: "hottest functions", columns: SAMPLED.into(), lines }
}

/// The functions in the self time of the rows that have a notable part of the samples.
fn functions(summary: &Summary) -> Section<'_> {
    let rows = summary.rows.iter().flat_map(|row| {
        row.causes.iter().map(|causes| (&*row.domain, &*row.name, &causes.functions))
    });
    let rows: Vec<_> =
        rows.chain([("samples", "outside scopes", &summary.causes.outside_scopes)]).collect();
    let whole = |functions: &[Function]| {
        functions.iter().fold((0, Nanos::ZERO), |sum, it| (sum.0 + it.samples, sum.1 + it.time))
    };
    let all = rows.iter().map(|(.., functions)| whole(functions).1).sum::<Nanos>();
    let cells = |(samples, time)| sampled_cells(samples, time, all);
    let mut lines = Vec::new();
    for (domain, name, functions) in rows {
        let is_notable = |function: &&Function| function.time.0 >= all.0 / 100;
        if !functions.is_empty() && whole(functions).1.0 >= all.0 / 100 {
            lines.push(Line::new(domain, name, &cells(whole(functions))));
        }
        for function in
            functions.iter().take_while(is_notable).take(summary.detail.top.unwrap_or(FUNCTIONS))
        {
            let line = Line::new(domain, name, &cells((function.samples, function.time)));
            let remark = function.inlined_into.as_ref().map(|_| "inlined".to_owned());
            lines.push(
                Line { group: Some(abridged(&function.name, MAX_FIELDS_LEN).into()), ..line }
                    .with_remarks(remark),
            );
        }
    }
    Section { title: "functions in self time", columns: SAMPLED.into(), lines }
}

fn frames(summary: &Summary) -> Section<'_> {
    let time = times_of(summary);
    let lines = summary.rows.iter().filter_map(|row| {
        let frames = row.frames.as_ref()?;
        let mut cells = vec![match is_in_cycles(summary) {
            true if frames.per_second > 0.0 => format!("{:.0}", 1e9 / frames.per_second),
            true => "-".to_owned(),
            false => format!("{:.1}", frames.per_second),
        }];
        cells.extend(
            frames
                .slowest
                .iter()
                .map(|(number, duration)| format!("#{number} {}", time(*duration))),
        );
        cells.resize(4, "-".to_owned());
        Some(line(row, cells))
    });
    Section {
        title: "frames",
        columns: vec![
            if is_in_cycles(summary) { "period" } else { "per second" },
            "slowest",
            "second",
            "third",
        ],
        lines: lines.collect(),
    }
}

fn heap(summary: &Summary) -> Section<'_> {
    of_columns(summary, "heap", &shown_in(Part::Heap), |row| row.heap.allocations > 0, &|_| {
        Vec::new()
    })
}

fn spread(summary: &Summary) -> Section<'_> {
    /// A process with this many times the median total stands out.
    const STRAGGLER: f64 = 1.5;
    let time = times_of(summary);
    let lines = summary.rows.iter().filter_map(|row| {
        let spread = row.spread.as_ref().filter(|spread| spread.is_of_peers(&summary.processes))?;
        let [(_, min), (_, median), (slowest, max)] = spread.extremes();
        let (ratio, slowest) =
            (max.0 as f64 / median.0.max(1) as f64, summary.processes[slowest.position()].label());
        let cells = vec![
            spread.totals.len().to_string(),
            time(min),
            time(median),
            time(max),
            format!("{ratio:.2}"),
            slowest,
        ];
        Some(line(row, cells).with_remarks((ratio >= STRAGGLER).then(|| "straggler".to_owned())))
    });
    let columns = vec!["processes", "min", "median", "max", "max/median", "slowest"];
    Section { title: "total by process", columns, lines: lines.collect() }
}

/// An integer exactly, and a double to six digits.
fn short_number(number: Number) -> String {
    match number {
        Number::Float(value) => {
            Exact(Number::Float(format!("{value:.5e}").parse().unwrap_or(value)))
        }
        integer => Exact(integer),
    }
    .to_string()
}

fn counters(summary: &Summary) -> Section<'_> {
    let lines = summary.counters.iter().map(|counter| {
        let mut cells = vec![counter.samples.to_string()];
        let is_size = counter.kind == Kind::Memory;
        let show = |number: Number| {
            if is_size { Bytes(number.to_f64() as u64).to_string() } else { short_number(number) }
        };
        cells.extend(
            [counter.min, Number::Float(counter.mean), counter.max, counter.last].map(show),
        );
        let remarks =
            counter.unit.iter().filter(|_| !is_size).map(|unit| printable(unit).into_owned());
        Line::new(&counter.domain, &counter.name, &cells).with_remarks(remarks)
    });
    Section {
        title: "counters",
        columns: vec!["samples", "min", "mean", "max", "last"],
        lines: lines.collect(),
    }
}
