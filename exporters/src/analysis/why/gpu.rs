//! Findings about GPUs: why one is idle, which rank the others wait for, and what keeps one busy.

use tickscope_core::{Kind, Nanos};

use super::case::{Case, percent, short};
use super::finding::Finding;
use crate::analysis::RowSummary;
use crate::analysis::gpu::{Activity, DeviceFigures, Doing, Figures, IdleCause, WorkKind};
use crate::model::{Row, RowIndex};
use crate::text::quantity::{Bytes, Count};

/// Less than this, or than this part of a device's time in percent, is not worth a finding.
const LEAST_COST: Nanos = Nanos(1_000_000);
const LEAST_PERCENT: u64 = 5;
/// A device that computes for this much of its time is what limits the program.
const BOUND_PERCENT: u64 = 85;
/// Gaps that are shorter than this on average come from the cost of launching, and not from one slow call.
const LONG_GAP: Nanos = Nanos(200_000);

struct Rules<'c, 'a> {
    case: &'c mut Case<'a>,
    activity: &'a Activity,
    figures: &'c Figures,
}

fn matters(cost: Nanos, device: &DeviceFigures) -> bool {
    cost >= LEAST_COST && percent(cost, device.usage.span()) >= LEAST_PERCENT
}

impl Rules<'_, '_> {
    fn device(&self, device: &DeviceFigures) -> String {
        self.activity.device_name(device.id, self.case.catalog)
    }

    /// As `20.0ms, 12% of its time`.
    fn cost(&self, cost: Nanos, device: &DeviceFigures) -> String {
        format!("{}, {}% of its time", self.case.time(cost), percent(cost, device.usage.span()))
    }

    fn doing(&self, Doing { row, inside }: Doing) -> String {
        let inside = inside.map(|row| format!(" in {}", self.case.name(row)));
        row.map_or("code outside any scope".to_owned(), |row| self.case.name(row))
            + &inside.unwrap_or_default()
    }

    /// Of several devices with the same finding, the one where it costs the most speaks for all.
    fn report(&mut self, kind: &'static str, row: Option<RowIndex>, cost: Nanos, texts: [&str; 2]) {
        self.case.explained.extend(row);
        let finding = self.case.report(kind, row, cost, texts).clone();
        let findings = &mut self.case.findings;
        let is_like =
            |it: &Finding| (it.kind, &it.row, &it.advice) == (kind, &finding.row, &finding.advice);
        if let Some(first) = findings[..findings.len() - 1].iter().position(is_like) {
            findings.pop();
            if findings[first].cost < cost {
                findings[first] = finding;
            }
        }
    }

    /// A sentence on the call that most often empties the queue, if the host spends much time in one.
    fn on_waits(&self, device: &DeviceFigures) -> String {
        let waits = self.figures.host_waits.iter().filter(|waits| waits.cause.empties_queue());
        let most =
            waits.max_by_key(|waits| waits.waited).filter(|waits| matters(waits.waited, device));
        let text = most.map(|it| {
            let (count, time) = (Count(it.count, "time", "times"), self.case.time(it.waited));
            format!(
                " The host cannot get ahead, since it waits for the GPU {count} in {}, for {time}.",
                self.doing(it.host)
            )
        });
        text.unwrap_or_default()
    }

    fn host_is_late(&mut self, device: &DeviceFigures) {
        let (mut rest, mut most) = (device.during_launches, None);
        for gaps in &device.host_gaps {
            if !matters(gaps.time, device) || gaps.time.0 / gaps.count < LONG_GAP.0 {
                (rest, most) = ((rest.0 + gaps.count, rest.1 + gaps.time), most.or(Some(gaps)));
                continue;
            }
            let text = format!(
                "{} was idle for {}, while the host was in {} ({}).{}",
                self.device(device),
                self.cost(gaps.time, device),
                self.doing(gaps.host),
                Count(gaps.count, "gap", "gaps"),
                self.on_waits(device),
            );
            let advice = "Make that faster, do it once, or do it on another thread while the GPU still has work queued.";
            self.report("gpu_idle", gaps.host.row, gaps.time, [&text, advice]);
        }
        if !matters(rest.1, device) {
            return;
        }
        let most = most.map(|gaps| gaps.host);
        let calls = &self.figures.launch_calls;
        let (short, all) =
            calls.iter().fold((0, 0), |sum, it| (sum.0 + it.short, sum.1 + it.delays.len()));
        let text = format!(
            "{} was idle for {}, in {} while it waited for the next launch{}. \
             {short} of {all} launches took longer than their work.{}",
            self.device(device),
            self.cost(rest.1, device),
            Count(rest.0, "gap", "gaps"),
            most.map(|host| format!("; most of all with the host in {}", self.doing(host)))
                .unwrap_or_default(),
            self.on_waits(device),
        );
        let advice = "Launch less often: fuse small kernels, use larger batches or a CUDA graph, and do not wait \
                      for the GPU between launches.";
        self.case.explained.extend(calls.iter().map(|it| it.row));
        self.report("gpu_idle", most.and_then(|host| host.row), rest.1, [&text, advice]);
    }

    fn queued_work_waits(&mut self, device: &DeviceFigures) {
        let [latency, wait] =
            [IdleCause::Latency, IdleCause::Wait].map(|cause| device.usage.idle_causes.of(cause));
        let latency = latency.minus(device.during_launches.1);
        if matters(latency, device) {
            let text = format!(
                "{} was idle for {}, in the latency between {} that were already queued.",
                self.device(device),
                self.cost(latency, device),
                Count(device.usage.count, "kernel or copy", "kernels and copies"),
            );
            self.report(
                "gpu_idle",
                None,
                latency,
                [&text, "Fuse small kernels, or run independent ones on several streams."],
            );
        }
        if matters(wait, device) {
            let text = format!(
                "{} was idle for {}, although its next work had been launched.",
                self.device(device),
                self.cost(wait, device)
            );
            let advice = "`tickscope gpu` lists the longest gaps. Look for a slow launch, an event of another device, \
                          or another process on the GPU.";
            self.report("gpu_idle", None, wait, [&text, advice]);
        }
    }

    /// False if there is none.
    fn straggler(&mut self) -> bool {
        let (collectives, devices) = (&self.figures.collectives, &self.figures.devices);
        let Some((id, it)) = collectives.straggler() else { return false };
        let each = Nanos(it.waited_for.0 / (collectives.devices.len() as u64 - 1));
        let Some(device) = devices.iter().find(|device| device.id == id && matters(each, device))
        else {
            return false;
        };
        let text = format!(
            "The other devices wait for {}. It came last to {} of {}, and each of them waited about {} for it.",
            self.device(device),
            it.was_last,
            Count(collectives.count, "collective", "collectives"),
            self.case.time(each),
        );
        let advice = "Give it no more work than the others, and check its input and its hardware; `tickscope diff` \
                      compares its trace with another's.";
        self.report("straggler", None, it.waited_for, [&text, advice]);
        true
    }

    fn exposed_communication(&mut self, device: &DeviceFigures, has_straggler: bool) {
        let all = device.usage.of(WorkKind::Communication);
        let waited = self
            .figures
            .collectives
            .devices
            .iter()
            .find(|(id, _)| has_straggler && *id == device.id);
        let exposed =
            all.minus(device.usage.overlap).minus(waited.map_or(Nanos::ZERO, |(_, it)| it.waited));
        if matters(exposed, device) {
            let text = format!(
                "{} communicated for {}, with no compute beside it. Compute hides {}% of its communication.",
                self.device(device),
                self.cost(exposed, device),
                percent(device.usage.overlap, all),
            );
            let advice = "Start collectives earlier, on a stream of their own, or send less. Some of this may be \
                          waiting for other ranks, which their traces together would show.";
            self.report("communication", None, exposed, [&text, advice]);
        }
    }

    fn is_the_limit(&mut self) {
        let (devices, launchers) = (&self.figures.devices, &self.figures.launchers);
        let computes = |device: &DeviceFigures| {
            percent(device.usage.of(WorkKind::Compute), device.usage.span())
        };
        let least = devices.iter().map(computes).min().filter(|least| *least >= BOUND_PERCENT);
        let Some((least, most)) =
            least.zip(launchers.first().filter(|most| most.time >= LEAST_COST))
        else {
            return;
        };
        let is_kernel = |row: &&RowSummary| row.kind == Kind::Gpu;
        let Some(kernel) =
            self.case.summary.rows.iter().filter(is_kernel).max_by_key(|row| row.own)
        else {
            return;
        };
        let all: Nanos = launchers.iter().map(|launcher| launcher.time).sum();
        let launcher = most.row.map(|row| {
            format!("{} launches {}% of its work. ", self.case.name(row), percent(most.time, all))
        });
        let text = format!(
            "The GPU computes for {least}% of its time, so a faster host would gain little. {}The largest kernel, with \
             {}%, is {}.",
            launcher.unwrap_or_default(),
            percent(kernel.own, all),
            short(&kernel.name),
        );
        let row = most.row.or(kernel.position.map(RowIndex::at));
        let cost = if most.row.is_some() { most.time } else { kernel.own };
        self.case.explained.extend(kernel.position.map(RowIndex::at));
        let advice = "Make that work cheaper; `tickscope gpu --what-if NAME=2` tells what twice its speed would gain.";
        self.report("gpu_bound", row, cost, [&text, advice]);
    }

    fn pageable_copies(&mut self) {
        let (copies, devices) = (&self.figures.pageable_copies, &self.figures.devices);
        let time: Nanos = copies.iter().map(|it| it.time).sum();
        let span: Nanos = devices.iter().map(|device| device.usage.span()).sum();
        let Some(most) =
            copies.first().filter(|_| time >= LEAST_COST && percent(time, span) >= LEAST_PERCENT)
        else {
            return;
        };
        let text = format!(
            "Copies of {} with pageable memory took {}, {}% of the GPU's time{}.",
            Bytes(copies.iter().fold(0, |sum, it| it.bytes.saturating_add(sum))),
            self.case.time(time),
            percent(time, span),
            most.launcher
                .map(|row| format!("; most of all in {}", self.case.name(row)))
                .unwrap_or_default(),
        );
        self.case.explained.extend(copies.iter().map(|it| it.row));
        let advice = "Copy from and to pinned memory, which is faster and does not block the host.";
        self.report("pageable_copy", most.launcher.or(Some(most.row)), time, [&text, advice]);
    }
}

pub(super) fn gpus(case: &mut Case<'_>) {
    let Some(activity) = case.summary.gpu.as_deref() else { return };
    let (figures, catalog) = (&activity.figures(case.catalog), case.catalog);
    // None of these is a hot function: waiting for a GPU, communicating, or PyTorch's notes on a stream.
    case.explained.extend(activity.waiting_rows());
    let rows = case.rows.iter().map(|(row, _)| *row);
    let is_told = |row: &Row| {
        row.is_on_device()
            && (row.kind != Kind::Gpu || WorkKind::of(row) == WorkKind::Communication)
    };
    case.explained.extend(rows.filter(|row| is_told(&catalog[*row])));

    let mut rules = Rules { case, activity, figures };
    let has_straggler = rules.straggler();
    for device in &figures.devices {
        rules.host_is_late(device);
        rules.queued_work_waits(device);
        rules.exposed_communication(device, has_straggler);
    }
    rules.pageable_copies();
    rules.is_the_limit();
}
