//! Flame graphs: `inferno`'s as a file of its own, and buttons for the report, which a keyboard can
//! reach and a theme can colour.

use std::fmt::Write;
use std::hash::BuildHasher;

use inferno::flamegraph::{self, Options};
use rustc_hash::FxBuildHasher;

use super::name;
use crate::analysis::tree::Tree;
use crate::model::Model;
use crate::write::{Clock, tree};

const MAX_BOXES: usize = 1200;
const MAX_DEPTH: usize = 100;

pub(crate) fn flame_graph<S>(model: &Model<S>) -> Result<Vec<u8>, String> {
    let (stacks, mut svg, mut options) = (tree::folded(model), Vec::new(), Options::default());
    if stacks.is_empty() {
        return Err("a flame graph needs scopes, and the recording has none".to_owned());
    }
    let processes = model.catalog.processes();
    options.title =
        crate::write::printable(processes.first().map_or("", |process| &process.program))
            .into_owned();
    options.count_name = if Clock::of(processes).is_in_cycles { "cycles" } else { "ns" }.to_owned();
    options.subtitle =
        Some(model.health.recording_notes().join("; ")).filter(|notes| !notes.is_empty());
    options.deterministic = true;
    // XML cannot hold these two.
    let stacks = stacks.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    flamegraph::from_lines(&mut options, stacks.lines(), &mut svg)
        .map_err(|error| error.to_string())?;
    Ok(svg)
}

/// Callers are above what they call. Empty if there are no scopes.
pub(super) fn boxes<S>(model: &Model<S>, clock: Clock) -> String {
    let tree = Tree::of(model);
    let whole = tree.total().0.max(1) as f64;
    let mut totals: Vec<_> = tree.branches().iter().map(|branch| branch.total).collect();
    totals.sort_unstable_by(|one, other| other.cmp(one));
    let smallest = totals.get(MAX_BOXES).copied().unwrap_or_default();

    // Where the next box goes at each depth.
    let (mut out, mut starts, mut depths) = (String::new(), vec![0.0], 0);
    for branch in
        tree.branches().iter().filter(|branch| branch.total > smallest && branch.depth < MAX_DEPTH)
    {
        starts.truncate(branch.depth + 1);
        let (start, width) = (starts[branch.depth], branch.total.0 as f64 / whole);
        starts[branch.depth] += width;
        starts.push(start);
        depths = depths.max(branch.depth + 1);
        let row = &model.catalog[branch.row];
        let (name, hue) = (name(&row.name), 10 + FxBuildHasher.hash_one(&row.name) % 45);
        _ = writeln!(
            out,
            r#"<button style="--x:{start:.7};--w:{width:.7};--d:{};--h:{hue}" title="{name}: {} ({:.1}%), self {}, {} calls">{name}</button>"#,
            branch.depth,
            clock.show(branch.total),
            100.0 * width,
            clock.show(branch.own),
            branch.count,
        );
    }
    if out.is_empty() {
        return out;
    }
    let hint = "Choose a box to zoom in. Arrow keys move between boxes, and Escape zooms out.";
    format!(
        r#"<p class="hint" id="flame-status" aria-live="polite">{hint}</p><div id="flame" role="group" aria-label="Flame graph" style="--depths:{depths}">{out}</div>"#
    )
}
