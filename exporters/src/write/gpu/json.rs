//! `gpu-json`. Names are whole, and no list is cut but those of the longest gaps and runs.

use tickscope_core::Nanos;
use tickscope_core::value::Number;

use super::names::{NO_LAUNCHER, Names, OUTSIDE};
use crate::analysis::gpu::{
    CriticalPath, DeviceFigures, DeviceId, Doing, Figures, IdleCause, Part, RankId, Selected,
    Usage, WorkKind,
};
use crate::model::RowIndex;
use crate::write::json::Json;

type Out = Vec<u8>;

fn times<const N: usize>(out: &mut Out, times: [(&str, Nanos); N]) {
    times.into_iter().for_each(|(key, time)| _ = out.key(&format!("{key}_ns")).integer(time.0));
}

fn counts<const N: usize>(out: &mut Out, counts: [(&str, u64); N]) {
    counts.into_iter().for_each(|(key, count)| _ = out.key(key).integer(count));
}

/// Adds the member `key`: an array with an object for each item.
fn objects<T>(
    out: &mut Out,
    key: &str,
    items: impl IntoIterator<Item = T>,
    write: impl Fn(&mut Out, T),
) {
    out.lines(key, items, |out, item| {
        write(out.raw("{"), item);
        out.raw("}");
    });
}

fn usage(out: &mut Out, usage: &Usage) {
    times(out, [("span", usage.span()), ("busy", usage.busy), ("idle", usage.idle())]);
    times(out, WorkKind::ALL.map(|kind| (kind.name(), usage.of(kind))));
    times(out, [("overlap", usage.overlap)]);
    times(
        out.key("idle_causes").raw("{"),
        IdleCause::ALL.map(|cause| (cause.name(), usage.idle_causes.of(cause))),
    );
    counts(out.raw("}"), [("count", usage.count), ("max_queue_depth", usage.queue_depth.0.into())]);
    out.key("mean_queue_depth").number(Number::Float(usage.queue_depth.1));
}

impl Names<'_> {
    fn json_row(&self, out: &mut Out, key: &str, row: Option<RowIndex>, otherwise: &str) {
        out.key(key).string(row.map_or(otherwise, |row| &self.catalog[row].name));
    }

    fn json_doing(&self, out: &mut Out, key: &str, doing: Doing) {
        self.json_row(out, key, doing.row, OUTSIDE);
        doing.inside.inspect(|row| self.json_row(out, "inside", Some(*row), ""));
    }

    fn json_rank(&self, out: &mut Out, rank: RankId) {
        let process = self.activity.process(rank, self.catalog);
        process.rank.inspect(|rank| _ = out.key("rank").integer((*rank).into()));
        out.key("pid").integer(process.pid.into());
    }

    fn json_device(&self, out: &mut Out, device: DeviceId) {
        let (rank, number) = self.activity.device(device);
        self.json_rank(out.key("device").integer(number.into()), rank);
    }
}

fn device(out: &mut Out, device: &DeviceFigures, names: &Names<'_>) {
    names.json_device(out, device.id);
    let process = names.activity.process(names.activity.device(device.id).0, names.catalog);
    usage(out.key("hardware").string(&process.hardware), &device.usage);
    objects(out, "streams", &device.streams, |out, (number, it)| {
        usage(out.key("stream").integer(*number), it)
    });
    objects(out, "longest_gaps", &device.gaps, |out, gap| {
        times(out, [("start", gap.start), ("duration", gap.duration)]);
        names.json_doing(out.key("cause").string(gap.cause.name()), "host", gap.host);
        names.json_row(out, "next", Some(gap.next.0), "");
        names.json_row(out, "next_launcher", gap.next.1, NO_LAUNCHER);
    });
    objects(out, "host_late", &device.host_gaps, |out, gaps| {
        names.json_doing(out, "host", gaps.host);
        times(out.key("gaps").integer(gaps.count), [("idle", gaps.time)]);
    });
}

fn figures(out: &mut Out, figures: &Figures, names: &Names<'_>) {
    objects(out, "devices", &figures.devices, |out, it| device(out, it, names));
    objects(out, "launchers", &figures.launchers, |out, it| {
        names.json_row(out, "name", it.row, NO_LAUNCHER);
        it.row.inspect(|row| _ = out.key("domain").string(&names.catalog[*row].domain));
        counts(out, [("gpu_ns", it.time.0), ("launches", it.launches), ("count", it.count)]);
    });
    objects(out, "launch_calls", &figures.launch_calls, |out, it| {
        names.json_row(out, "name", Some(it.row), "");
        counts(
            out,
            [
                ("calls", it.delays.len() as u64),
                ("delayed", it.delayed),
                ("slow", it.slow),
                ("short", it.short),
            ],
        );
        times(out, [("call", it.time), ("delay", it.delays.iter().copied().sum())]);
        times(
            out,
            [
                ("delay_p50", it.delay(50)),
                ("delay_p99", it.delay(99)),
                ("delay_max", it.delay(100)),
            ],
        );
    });
    objects(out, "host_waits", &figures.host_waits, |out, it| {
        names.json_doing(out, "name", it.host);
        out.key("cause").string(it.cause.name()).key("calls").integer(it.count);
        times(out, [("call", it.time), ("waited", it.waited)]);
    });
    objects(out, "pageable_copies", &figures.pageable_copies, |out, it| {
        names.json_row(out, "name", Some(it.row), "");
        names.json_row(out, "launcher", it.launcher, NO_LAUNCHER);
        counts(
            out,
            [
                ("count", it.count),
                ("bytes", it.bytes),
                ("gpu_ns", it.time.0),
                ("call_ns", it.call_time.0),
            ],
        );
    });
    objects(out, "short_runs", &figures.short_runs, |out, it| {
        names.json_device(out, it.device);
        names.json_row(out.key("count").integer(it.count), "inside", it.inside, NO_LAUNCHER);
        names.json_row(out, "first_launcher", it.first_launcher, NO_LAUNCHER);
        times(out, [("start", it.start), ("gpu", it.time), ("call", it.call_time)]);
    });
    let collectives = &figures.collectives;
    if collectives.count > 0 {
        counts(
            out.key("collectives").raw("{"),
            [("count", collectives.count), ("unmatched", collectives.unmatched)],
        );
        objects(out, "devices", &collectives.devices, |out, (device, it)| {
            names.json_device(out, *device);
            times(
                out.key("came_last").integer(it.was_last),
                [("others_waited", it.waited_for), ("waited", it.waited)],
            );
        });
        out.raw("}");
    }
    if let Some((device, _)) = collectives.straggler() {
        names.json_device(out.key("straggler").raw("{"), device);
        out.raw("}");
    }
}

fn parts(out: &mut Out, path: &CriticalPath, names: &Names<'_>) {
    names.json_rank(out, path.rank);
    times(out, [("start", path.start), ("critical_path", path.duration)]);
    times(out, Part::ALL.map(|part| (part.name(), path.time_in(part))));
}

/// Adds the members that describe a path, apart from its stretches.
pub(crate) fn path(out: &mut Out, path: &CriticalPath, names: &Names<'_>) {
    path.step.inspect(|(_, number)| _ = out.key("frame").integer(*number));
    parts(out, path, names);
    if let Some(after) = path.what_if {
        times(out.key("what_if").raw("{"), [("critical_path", after)]);
        path.all_steps.inspect(|[before, after]| {
            times(out, [("all_steps_before", *before), ("all_steps", *after)])
        });
        out.raw("}");
    }
    objects(out, "contributors", &path.contributors, |out, it| {
        names.json_row(out, "name", it.row, &names.on_path(it.part, None));
        times(out.key("part").string(it.part.name()), [("on_critical_path", it.time)]);
        it.if_doubled.inspect(|after| times(out, [("critical_path_if_halved", *after)]));
    });
}

/// Adds all members but the notes. `step` is the one that was asked for, if any.
pub(super) fn render(out: &mut Out, selected: &Selected, step: Option<u64>, names: &Names<'_>) {
    figures(out, &selected.figures, names);
    let numbers = names
        .activity
        .steps()
        .map(|(number, _)| number)
        .filter(|it| step.is_none_or(|step| step == *it));
    objects(out, "steps", numbers.filter_map(|number| names.activity.step(number)), |out, step| {
        names.json_row(out.key("step").integer(step.number), "name", Some(step.row), "");
        times(out, [("start", step.start), ("duration", step.duration)]);
        objects(out, "critical_paths", &step.paths, |out, path| parts(out, path, names));
        figures(out, &step.figures, names);
    });
    path(out.key("critical_path").raw("{"), &selected.path, names);
    out.raw("}");
}
