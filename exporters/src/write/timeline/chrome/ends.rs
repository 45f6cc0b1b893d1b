//! What a trace says before each process, and at its end.

use std::collections::BTreeMap;
use std::iter::empty;

use tickscope_core::Nanos;
use tickscope_core::value::Stored;

use super::sites::{Sites, begin_statement, label_of};
use super::text::Text;
use crate::model::stated::{FORMAT, Fact};
use crate::model::{CallTree, Catalog, Process, Step};
use crate::write::json::Json;
use crate::write::timeline::naming::{HEALTH_CATEGORY, note_name};
use crate::write::timeline::trace::Closing;

/// Adds the `tickscope` of the event that names a process. Nonces are text, since they may not fit the
/// integers of a viewer.
pub(super) fn describe_process(catalog: &Catalog, process: &Process, out: &mut Vec<u8>) {
    out.raw(r#","tickscope":{"format":"#).integer(FORMAT);
    let epoch = catalog.epoch.filter(|_| process.started > Nanos::ZERO).unwrap_or_default();
    out.key("epoch_ns").integer(epoch.0).key("start_ns").integer(process.start.0);
    out.key("pid").integer(process.pid.into()).key("timebase").integer(process.timebase as u64);
    out.key("nonce").string(&process.nonce.to_string());
    process.part_of.inspect(|nonce| _ = out.key("part_of").string(&nonce.to_string()));
    process.rank.inspect(|rank| _ = out.key("rank").integer((*rank).into()));
    let texts = [
        ("program", &process.program),
        ("host", &process.host),
        ("hardware", &process.hardware),
        ("by", &catalog.grouping.by),
        ("per_entry", &catalog.grouping.per_entry),
    ];
    for (key, text) in texts.into_iter().filter(|(_, text)| !text.is_empty()) {
        out.key(key).string(text);
    }
    out.raw("}");
}

fn write_tree(catalog: &Catalog, tree: &CallTree, sites: &mut Sites, text: &mut Text) {
    for (place, path) in tree.paths().iter().enumerate() {
        if !text.has_room() {
            return;
        }
        let site = sites.of_row(catalog, path.row, &mut text.pending);
        let group =
            if let Step::Calls(Some(group)) = path.step { Some(&catalog[group]) } else { None };
        text.statement("path", sites.pid, group.iter().flat_map(|group| group.fields.iter()));
        text.state(Fact::Site, site);
        path.parent().inspect(|parent| text.state(Fact::Parent, *parent as u64));
        let corrections = tree.corrections(place);
        let figures = [
            (Fact::Count, path.count),
            (Fact::Total, path.total.0),
            (Fact::Overlap, corrections.overlap.0),
            (Fact::ListedElsewhere, corrections.listed_elsewhere.0),
            (Fact::LeftBehind, corrections.left_behind.0),
        ];
        figures.into_iter().for_each(|(fact, value)| text.state_unless(fact, value, 0));
        text.flag(Fact::Adopted, path.step == Step::Adopted);
        text.flag(Fact::Title, group.is_some_and(|group| group.is_title));
        text.flag(Fact::Other, group.is_some_and(|group| group.is_other()));
    }
}

/// States how long each process ran, and the named allocations that are live.
pub(super) fn write_state(closing: &Closing<'_>, pids: &[u32], sites: &mut Sites, text: &mut Text) {
    for (process, pid) in closing.catalog.processes().iter().zip(pids) {
        let (start, end) = closing.covered(process);
        text.statement("extent", *pid, empty());
        text.state(Fact::Time, start.0);
        text.state(Fact::Length, end.minus(start).0);
    }
    for (_, live) in closing.summary.allocations.iter().filter(|_| closing.left_out == 0) {
        let site = sites.of_row(closing.catalog, live.device, &mut text.pending);
        text.statement("allocation", sites.pid, [("name", Stored::Text(&live.name))].into_iter());
        text.state(Fact::Site, site);
        text.state(Fact::Requested, live.requested);
        text.state(Fact::Bytes, live.actual);
        text.flag(Fact::Reused, live.is_reused);
    }
}

/// Shows each note as a slice over the whole trace, on a lane of the first process.
fn show_health(notes: &[String], extent: (Nanos, Nanos), pid: u32, out: &mut Vec<u8>) {
    const ONLY_SHOWN: &str = r#","tickscope":{"health":true}"#;

    for (number, note) in (1..).zip(notes) {
        let label = label_of(&note_name(note), HEALTH_CATEGORY);
        for (phase, time) in [("b", extent.0), ("e", extent.1)] {
            out.raw(",\n{\"ph\":\"").raw(phase).raw("\",").extend(&label);
            out.raw(r#""pid":"#).integer(pid.into()).key("tid").integer(pid.into());
            out.key("ts").micros(time).raw(r#","id2":{"local":""#).integer(number);
            out.raw("\"}").raw(ONLY_SHOWN).raw("}");
        }
    }
}

fn write_counts(key: &str, counts: &BTreeMap<String, u64>, out: &mut Vec<u8>) {
    if !counts.is_empty() {
        out.key(key).raw("{");
        counts.iter().for_each(|(what, count)| _ = out.key(what).integer(*count));
        out.raw("}");
    }
}

/// Ends a trace with its call tree and its health. `first` is the id of its first process.
pub(super) fn write_end(closing: &Closing<'_>, first: u32, sites: &mut Sites, text: &mut Text) {
    let Closing { catalog, summary, left_out, .. } = *closing;
    let mut health = summary.health.clone();
    let is_whole = !text.is_full && left_out == 0 && health.events_from == Nanos::ZERO;
    let mut tree = closing.tree.filter(|_| is_whole);
    tree.inspect(|tree| write_tree(catalog, tree, sites, text));
    if !text.has_room() {
        text.pending.clear();
        tree = None;
    }

    let full = "this trace stops early, at TICKSCOPE_MAX_JSON; the capture has the rest";
    let notes = text.is_full.then(|| full.to_owned()).into_iter().chain(closing.notes.to_vec());
    let (notes, is_full, out) = (notes.collect::<Vec<_>>(), text.is_full, &mut text.pending);
    if !notes.is_empty() {
        show_health(&notes, closing.extent(), first, out);
        // chrome://tracing shows a process's labels beside its name.
        out.raw(",\n").raw(r#"{"ph":"M","name":"process_labels","pid":"#);
        out.integer(first.into()).raw(r#","args":{"labels":"#).string(&notes.join("; "));
        out.key("health").raw("{");
        let amiss = health.figures().into_iter().filter(|(_, figure)| *figure > 0);
        amiss.for_each(|(key, figure)| _ = out.key(key).integer(figure));
        out.raw("}}}");
    }

    begin_statement(out, "end", sites.pid).key("threads").integer(summary.threads as u64);
    let own = [
        ("scope_cost_ns", health.scope_cost.0),
        ("own_drops", health.has_own_drops.into()),
        ("left_out", left_out),
        ("full", is_full.into()),
        ("events_from_ns", health.events_from.0),
        ("tree", tree.is_some().into()),
        ("tree_left_out", tree.map_or(0, |tree| tree.left_out)),
        ("tree_orphans", tree.map_or(0, |tree| tree.orphans)),
    ];
    let counts = health.stated_counts().map(|(key, count)| (key, *count));
    for (key, count) in own.into_iter().chain(counts).filter(|(_, count)| *count > 0) {
        out.key(key).integer(count);
    }
    write_counts("skipped", &health.skipped, out);
    write_counts("uncounted", &health.uncounted, out);
    write_counts("ambiguous", &health.ambiguous, out);
    out.key("misnested_rows").raw("[");
    health.misnested_rows.iter().for_each(|name| _ = out.next_item().string(name));
    out.raw("]").key("overlapping_rows").raw("[");
    let overlapping = (0..).zip(catalog.rows()).filter(|(_, row)| row.overlaps_itself);
    overlapping.for_each(|(position, _)| _ = out.next_item().integer(position));
    if health.throttled > 0 {
        out.raw("]").key("throttled_rows").raw("[");
        let throttled = (0..).zip(catalog.rows()).filter(|(_, row)| row.is_throttled);
        throttled.for_each(|(position, _)| _ = out.next_item().integer(position));
    }
    out.raw("]}}");
}
