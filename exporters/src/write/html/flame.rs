//! Flame graphs: `inferno`'s as a file of its own, and buttons for the report, which a keyboard can
//! reach and a theme can colour.

use std::cmp::Reverse;
use std::fmt::Write;
use std::hash::BuildHasher;

use inferno::flamegraph::{self, Options};
use rustc_hash::FxBuildHasher;
use tickscope_core::Nanos;

use super::name::name;
use crate::analysis::tree::Tree;
use crate::model::Profile;
use crate::sort::OrderBy;
use crate::text::quantity::Count;
use crate::write::{Clock, tree};

const MAX_BOXES: usize = 1200;
const MAX_DEPTH: usize = 100;

pub(crate) fn flame_graph(profile: Profile<'_>) -> Result<Vec<u8>, String> {
    let (stacks, mut svg, mut options) = (tree::folded(profile), Vec::new(), Options::default());
    if stacks.is_empty() {
        return Err("a flame graph needs scopes, and the recording has none".to_owned());
    }
    let processes = profile.catalog.processes();
    options.title =
        crate::text::escape::printable(processes.first().map_or("", |process| &process.program))
            .into_owned();
    options.count_name = if Clock::of(processes).is_in_cycles { "cycles" } else { "ns" }.to_owned();
    options.subtitle =
        Some(profile.health.recording_notes().join("; ")).filter(|notes| !notes.is_empty());
    options.deterministic = true;
    flamegraph::from_lines(&mut options, stacks.lines(), &mut svg)
        .map_err(|error| error.to_string())?;
    Ok(svg)
}

/// Callers are above what they call. Empty if there are no scopes.
pub(super) fn boxes(profile: Profile<'_>, clock: Clock) -> String {
    let tree = Tree::of(profile);
    let whole = tree.sum_of_roots(|root| root.width).0.max(1) as f64;
    let branches = tree.branches().iter().enumerate();
    let mut shown: Vec<_> = branches
        .filter(|(_, branch)| branch.width > Nanos::ZERO && branch.depth < MAX_DEPTH)
        .collect();
    // Among equals a caller comes first, so no box is kept without its caller.
    shown.order_by_key(|(_, branch)| Reverse(branch.width));
    let left_out = shown.len().saturating_sub(MAX_BOXES) as u64;
    shown.truncate(MAX_BOXES);
    shown.order_by_key(|(place, _)| *place);

    // Where the next box goes at each depth.
    let (mut out, mut starts, mut depths) = (String::new(), vec![0.0], 0);
    for (_, branch) in shown {
        starts.truncate(branch.depth + 1);
        let (start, width) = (starts[branch.depth], branch.width.0 as f64 / whole);
        starts[branch.depth] += width;
        starts.push(start);
        depths = depths.max(branch.depth + 1);
        let name = name(&branch.name(profile.catalog));
        let hue = 10 + FxBuildHasher.hash_one(&name) % 45;
        _ = writeln!(
            out,
            r#"<button style="--x:{start:.7};--w:{width:.7};--d:{};--h:{hue}" title="{name}: {} ({:.1}%), self {}, {}">{name}</button>"#,
            branch.depth,
            clock.show(branch.total),
            100.0 * width,
            clock.show(branch.own),
            Count(branch.count, "call", "calls"),
        );
    }
    if out.is_empty() {
        return out;
    }
    let mut hint =
        "Choose a box to zoom in. Arrow keys move between boxes, and Escape zooms out.".to_owned();
    if left_out > 0 {
        _ = write!(hint, " {} left out.", Count(left_out, "narrow box is", "narrow boxes are"));
    }
    format!(
        r#"<p class="hint" id="flame-status" aria-live="polite">{hint}</p><div id="flame" role="group" aria-label="Flame graph" style="--depths:{depths}">{out}</div>"#
    )
}
