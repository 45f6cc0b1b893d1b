//! The report's tables, before they are laid out.

use std::cmp::Reverse;

use tickscope_core::Nanos;

use super::names::{Names, share, time};
use crate::analysis::gpu::{Figures, IdleCause, Part, StepFigures, Usage, WorkKind};
use crate::sort::OrderBy;
use crate::text::quantity::{Bytes, Time};
use crate::write::columns_of;

/// How many streams of a device are listed.
const STREAMS: usize = 12;

pub(crate) struct Table {
    pub(crate) title: &'static str,
    /// A `<` in front aligns a column left.
    pub(crate) headings: Vec<&'static str>,
    pub(crate) lines: Vec<Vec<String>>,
    /// How many lines there was no room for.
    pub(crate) left_out: usize,
}

impl Table {
    pub(super) fn new<const N: usize>(
        title: &'static str,
        headings: [&'static str; N],
        lines: impl Iterator<Item = [String; N]>,
        top: usize,
    ) -> Self {
        let mut lines = Vec::from_iter(lines.map(Vec::from));
        let left_out = lines.len().saturating_sub(top);
        lines.truncate(top);
        Self { title, headings: headings.into(), lines, left_out }
    }

    pub(crate) fn remark(&self) -> Option<String> {
        (self.left_out > 0).then(|| format!("and {} more", self.left_out))
    }

    pub(crate) fn text(&self) -> String {
        let remark = self.remark().map(|remark| remark + "\n");
        format!(
            "{}\n{}{}",
            self.title,
            columns_of(&self.headings, self.lines.clone()),
            remark.unwrap_or_default()
        )
    }

    /// Removes a column that has nothing to show.
    fn without_empty(mut self, heading: &str) -> Self {
        let column = self.headings.iter().position(|it| *it == heading);
        if let Some(column) =
            column.filter(|column| self.lines.iter().all(|line| line[*column] == "-"))
        {
            self.headings.remove(column);
            self.lines.iter_mut().for_each(|line| _ = line.remove(column));
        }
        self
    }
}

/// Each device, and under it its busiest streams.
fn usages<'a>(figures: &'a Figures, names: &Names<'_>) -> Vec<(String, &'a Usage)> {
    let mut lines = Vec::new();
    for device in &figures.devices {
        let mut streams = Vec::from_iter(&device.streams);
        streams.order_by_key(|(_, usage)| Reverse(usage.busy));
        // The only stream of a device would repeat its line.
        let shown = if streams.len() == 1 || figures.devices.len() > 4 { 0 } else { STREAMS };
        lines.push((names.device(device.id), &device.usage));
        lines.extend(
            streams.iter().take(shown).map(|(number, usage)| (format!("  stream {number}"), usage)),
        );
    }
    lines
}

pub(super) fn of_devices(figures: &Figures, names: &Names<'_>, top: usize) -> Vec<Table> {
    let usages = usages(figures, names);
    let times = usages.iter().map(|(name, usage)| {
        let [compute, communication, memory] = WorkKind::ALL.map(|kind| time(usage.of(kind)));
        let hidden = share(usage.overlap, usage.of(WorkKind::Communication));
        let [span, busy, idle] = [usage.span(), usage.busy, usage.idle()].map(time);
        [
            name.clone(),
            usage.count.to_string(),
            span,
            busy,
            idle,
            compute,
            communication,
            hidden,
            memory,
        ]
    });
    let causes = usages.iter().map(|(name, usage)| {
        let [host, latency, wait, unknown] =
            IdleCause::ALL.map(|cause| time(usage.idle_causes.of(cause)));
        let (deepest, mean) = usage.queue_depth;
        [
            name.clone(),
            time(usage.idle()),
            host,
            latency,
            wait,
            unknown,
            format!("{mean:.1}"),
            deepest.to_string(),
        ]
    });

    let of_all = || figures.devices.iter().map(|device| (names.device(device.id), device));
    let mut gaps = Vec::from_iter(
        of_all().flat_map(|(name, it)| it.gaps.iter().map(move |gap| (name.clone(), gap))),
    );
    gaps.order_by_key(|(_, gap)| Reverse(gap.duration));
    let gaps = gaps.into_iter().take(top).map(|(device, gap)| {
        let (at, cause, next) = (
            Time(gap.start).to_string(),
            gap.cause.name().to_owned(),
            gap.next.1.unwrap_or(gap.next.0),
        );
        [device, at, time(gap.duration), cause, names.doing(gap.host), names.row(next)]
    });
    let late = of_all().flat_map(|(name, it)| {
        it.host_gaps.iter().map(move |gaps| (name.clone(), it.usage.idle(), gaps))
    });
    let mut late = Vec::from_iter(late);
    late.order_by_key(|(.., gaps)| Reverse(gaps.time));
    let late = late.into_iter().map(|(device, idle, gaps)| {
        [
            device,
            gaps.count.to_string(),
            time(gaps.time),
            share(gaps.time, idle),
            names.doing(gaps.host),
        ]
    });
    vec![
        Table::new(
            "Where the time went",
            [
                "<device",
                "count",
                "span",
                "busy",
                "idle",
                "compute",
                "communication",
                "hidden",
                "memory",
            ],
            times,
            usize::MAX,
        )
        .without_empty("hidden"),
        Table::new(
            "Why it was idle",
            ["<device", "idle", "host late", "latency", "wait", "unknown", "mean queue", "deepest"],
            causes,
            usize::MAX,
        )
        .without_empty("unknown"),
        Table::new(
            "What the host did while it was late",
            ["<device", "gaps", "idle", "of idle", "<host"],
            late,
            top,
        ),
        Table::new(
            "The longest gaps",
            ["<device", "at", "length", "<cause", "<host", "<ended by"],
            gaps,
            top,
        ),
    ]
}

pub(super) fn of_launches(figures: &Figures, names: &Names<'_>, top: usize) -> Vec<Table> {
    let all: Nanos = figures.launchers.iter().map(|launcher| launcher.time).sum();
    let launchers = figures.launchers.iter().map(|it| {
        [
            time(it.time),
            share(it.time, all),
            it.launches.to_string(),
            it.count.to_string(),
            names.launcher(it.row),
        ]
    });
    let calls = figures.launch_calls.iter().map(|it| {
        let [count, delayed, slow, short] =
            [it.delays.len() as u64, it.delayed, it.slow, it.short].map(|it| it.to_string());
        let [median, p99, max] = [50, 99, 100].map(|percent| Time(it.delay(percent)).to_string());
        [count, time(it.time), median, p99, max, delayed, slow, short, names.row(it.row)]
    });
    let waits = figures.host_waits.iter().map(|it| {
        [
            it.count.to_string(),
            time(it.time),
            time(it.waited),
            it.cause.name().to_owned(),
            names.doing(it.host),
        ]
    });
    let copies = figures.pageable_copies.iter().map(|it| {
        let (count, bytes) = (it.count.to_string(), Bytes(it.bytes).to_string());
        [
            count,
            bytes,
            time(it.time),
            time(it.call_time),
            names.row(it.row),
            names.launcher(it.launcher),
        ]
    });
    let runs = figures.short_runs.iter().take(top.min(5)).map(|it| {
        let (device, at) = (names.device(it.device), Time(it.start).to_string());
        let from = || format!("from {} on", names.launcher(it.first_launcher));
        let place = it.inside.map_or_else(from, |row| format!("in {}", names.row(row)));
        [device, at, it.count.to_string(), time(it.time), time(it.call_time), place]
    });
    vec![
        Table::new(
            "GPU time by launcher",
            ["GPU time", "share", "launches", "count", "<launcher"],
            launchers,
            top,
        ),
        Table::new(
            "Launches",
            [
                "calls",
                "in calls",
                "delay p50",
                "p99",
                "max",
                "delayed",
                "slow",
                "short work",
                "<call",
            ],
            calls,
            top,
        ),
        Table::new(
            "Calls that made the host wait",
            ["calls", "in calls", "for the GPU", "<cause", "<call"],
            waits,
            top,
        ),
        Table::new(
            "Copies with pageable memory",
            ["count", "bytes", "GPU time", "in calls", "<copy", "<launcher"],
            copies,
            top,
        ),
        Table::new(
            "Runs of work shorter than its launches",
            ["<device", "at", "count", "GPU time", "in calls", "<where"],
            runs,
            top,
        ),
    ]
}

pub(super) fn of_ranks(figures: &Figures, names: &Names<'_>, top: usize) -> Table {
    let mut devices = figures.collectives.devices.clone();
    devices.order_by_key(|(_, it)| Reverse(it.waited_for));
    let lines = devices.iter().map(|(device, it)| {
        [names.device(*device), it.was_last.to_string(), time(it.waited_for), time(it.waited)]
    });
    Table::new(
        "Who waits in collectives",
        ["<device", "came last", "others waited", "it waited"],
        lines,
        top,
    )
}

/// With several devices, a step's times are means over them.
pub(super) fn of_steps(steps: &[StepFigures], left_out: usize, names: &Names<'_>) -> Table {
    let lines = steps.iter().map(|step| {
        let (devices, path) =
            (&step.figures.devices, step.paths.iter().max_by_key(|path| path.duration));
        let mean = |of: &dyn Fn(&Usage) -> Nanos| {
            Nanos(
                devices.iter().map(|device| of(&device.usage)).sum::<Nanos>().0
                    / devices.len().max(1) as u64,
            )
        };
        let [compute, communication, memory] =
            WorkKind::ALL.map(|kind| mean(&|usage| usage.of(kind)));
        let (length, on_host) =
            path.map(|path| (path.duration, path.time_in(Part::Host))).unwrap_or_default();
        let straggler = step.figures.collectives.straggler();
        [
            step.number.to_string(),
            time(step.duration),
            time(mean(&Usage::idle)),
            time(compute),
            time(communication),
            share(mean(&|usage| usage.overlap), communication),
            time(memory),
            time(length),
            share(on_host, length),
            straggler.map_or("-".to_owned(), |(device, _)| names.device(device)),
        ]
    });
    let headings = [
        "step",
        "frame",
        "idle",
        "compute",
        "communication",
        "hidden",
        "memory",
        "critical path",
        "on the host",
        "<waited for",
    ];
    let title = if left_out > 0 { "The slowest steps" } else { "Steps" };
    Table { left_out, ..Table::new(title, headings, lines, usize::MAX) }
        .without_empty("hidden")
        .without_empty("<waited for")
}
