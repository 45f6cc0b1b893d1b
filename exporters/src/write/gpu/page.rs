//! The report for people, before it is laid out as text, Markdown or HTML.

use std::cmp::Reverse;

use tickscope_core::Nanos;

use super::names::{Names, share, time};
use super::path::PathText;
use super::tables::{self, Table};
use crate::analysis::gpu::{Activity, DeviceFigures, Figures, IdleCause, Selected, WorkKind};
use crate::analysis::graph::Query;
use crate::sort::OrderBy;
use crate::text::quantity::Count;

/// How many devices get a sentence of their own.
const DESCRIBED_DEVICES: usize = 4;

pub(crate) struct Page {
    /// What stands out.
    pub(crate) sentences: Vec<String>,
    /// None is empty.
    pub(crate) tables: Vec<Table>,
    pub(crate) path: PathText,
}

fn describe(DeviceFigures { id, usage, .. }: &DeviceFigures, names: &Names<'_>) -> String {
    let (span, idle, communication) =
        (usage.span(), usage.idle(), usage.of(WorkKind::Communication));
    let mut text =
        format!("{} was busy for {} of {}", names.device(*id), share(usage.busy, span), time(span));
    let cause = IdleCause::ALL.into_iter().max_by_key(|cause| usage.idle_causes.of(*cause));
    if let Some(cause) = cause.filter(|_| idle > Nanos::ZERO) {
        let words = match cause {
            IdleCause::Host => "the host had not launched its next work",
            IdleCause::Latency => "it was between one kernel and the next",
            IdleCause::Wait => "work that was launched waited for something else",
            IdleCause::Unknown => "the recording does not say why",
        };
        text += &format!(
            ". For {} of the {} that it was idle, {words}",
            share(usage.idle_causes.of(cause), idle),
            time(idle)
        );
    }
    if communication > Nanos::ZERO {
        text +=
            &format!(". Compute hid {} of its communication", share(usage.overlap, communication));
    }
    text + "."
}

fn on_ranks(Figures { collectives, .. }: &Figures, names: &Names<'_>) -> String {
    let all = Count(collectives.count, "collective", "collectives");
    match collectives.straggler() {
        Some((device, it)) => format!(
            "The others wait for {}: it came last to {} of {all}, which cost them {} in all.",
            names.device(device),
            it.was_last,
            time(it.waited_for)
        ),
        None if collectives.count > 0 => format!("No one device holds up the others in their {all}."),
        None => "The devices have no collectives in common, so the recording does not show who waits for whom.".to_owned(),
    }
}

/// What is to be said about all its figures, beside [`Activity::notes`].
pub(super) fn notes(activity: &Activity, figures: &Figures) -> Vec<String> {
    let collectives = &figures.collectives;
    let unmatched = (collectives.count > 0 && collectives.unmatched > 0).then(|| {
        format!(
            "{} no match on another device in the same step, and so no part in who waits for whom",
            Count(collectives.unmatched, "communication kernel has", "communication kernels have")
        )
    });
    unmatched.into_iter().chain(activity.notes_on_paths()).collect()
}

impl Page {
    /// `top` is how many lines a table may have.
    pub(crate) fn new(
        Selected { figures, path }: &Selected,
        query: &Query,
        names: &Names<'_>,
        top: usize,
    ) -> Self {
        let mut devices = Vec::from_iter(&figures.devices);
        if devices.len() > DESCRIBED_DEVICES {
            devices.order_by_key(|device| Reverse(device.usage.idle()));
        }
        let mut sentences =
            Vec::from_iter(devices.iter().take(DESCRIBED_DEVICES).map(|it| describe(it, names)));
        sentences.extend((devices.len() > 1).then(|| on_ranks(figures, names)));
        sentences.extend(devices.is_empty().then(|| "This step launched no GPU work.".to_owned()));

        let mut steps = Vec::from_iter(names.activity.steps().filter(|_| query.frame.is_none()));
        let left_out = steps.len().saturating_sub(top);
        if left_out > 0 {
            steps.order_by_key(|(_, duration)| Reverse(*duration));
        }
        let steps = Vec::from_iter(
            steps.iter().take(top).filter_map(|(number, _)| names.activity.step(*number)),
        );

        let mut tables = tables::of_devices(figures, names, top);
        tables.extend(tables::of_launches(figures, names, top));
        tables.extend([
            tables::of_ranks(figures, names, top),
            tables::of_steps(&steps, left_out, names),
        ]);
        tables.retain(|table| !table.lines.is_empty());
        Self { sentences, tables, path: PathText::new(path, &query.what_if, names, top) }
    }
}
