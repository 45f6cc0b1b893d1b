//! Flame graphs: `inferno`'s as a file of its own, and buttons for the report, which a keyboard can
//! reach and a theme can colour.

use std::cmp::Reverse;
use std::fmt::Write;
use std::hash::BuildHasher;

use inferno::flamegraph::{self, Options};
use rustc_hash::FxBuildHasher;
use tickscope_core::Nanos;

use super::name::name;
use crate::analysis::tree::{Branch, Tree};
use crate::analysis::twigs::Twig;
use crate::model::Profile;
use crate::sort::OrderBy;
use crate::text::quantity::Count;
use crate::write::{Clock, tree};

const MAX_BOXES: usize = 1200;
const MAX_DEPTH: usize = 100;
/// Where the hues of scopes start, those of GPU work, and those of sampled functions.
const WARM: u64 = 10;
const GREEN: u64 = 95;
const COOL: u64 = 175;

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

/// What a box stands for.
#[derive(Clone, Copy)]
enum Subject<'a> {
    Scope(&'a Branch),
    Function(&'a Twig),
    /// The caller of the functions that ran with no scope open.
    Outside,
}

/// The depth and the width of every box, each before those below it.
fn layout(tree: &Tree) -> Vec<(usize, Nanos, Subject<'_>)> {
    let functions = |branch: Option<&Branch>| {
        let depth = branch.map_or(1, |branch| branch.depth + 1);
        tree.twigs(branch)
            .iter()
            .map(move |twig| (depth + twig.depth, twig.total, Subject::Function(twig)))
    };
    let mut all = Vec::new();
    for branch in tree.branches() {
        all.push((branch.depth, branch.width, Subject::Scope(branch)));
        all.extend(functions(Some(branch)));
    }
    all.push((0, crate::write::tree::sampled(tree.twigs(None)), Subject::Outside));
    all.extend(functions(None));
    all
}

/// Callers are above what they call. Empty if there are no scopes and no samples.
pub(super) fn boxes(profile: Profile<'_>, clock: Clock) -> String {
    let tree = Tree::of(profile);
    let all = layout(&tree);
    let whole = all
        .iter()
        .filter(|(depth, ..)| *depth == 0)
        .map(|(_, width, _)| width.0 as f64)
        .sum::<f64>()
        .max(1.0);
    let mut shown: Vec<_> = all
        .into_iter()
        .enumerate()
        .filter(|(_, (depth, width, _))| *width > Nanos::ZERO && *depth < MAX_DEPTH)
        .collect();
    // Among equals a caller comes first, so no box is kept without its caller.
    shown.order_by_key(|(_, (_, width, _))| Reverse(*width));
    let left_out = shown.len().saturating_sub(MAX_BOXES) as u64;
    shown.truncate(MAX_BOXES);
    shown.order_by_key(|(place, _)| *place);

    // Where the next box goes at each depth.
    let (mut out, mut starts, mut depths, mut has_functions) = (String::new(), vec![0.0], 0, false);
    for (_, (depth, time, subject)) in shown {
        starts.truncate(depth + 1);
        let (start, width) = (starts[depth], time.0 as f64 / whole);
        starts[depth] += width;
        starts.push(start);
        depths = depths.max(depth + 1);
        let (name, [total, own], count, first_hue) = match subject {
            Subject::Scope(branch) => {
                let count = Count(branch.count, "call", "calls").to_string();
                let hue = if profile.catalog[branch.row].is_on_device() { GREEN } else { WARM };
                (name(&branch.name(profile.catalog)), [branch.total, branch.own], count, hue)
            }
            Subject::Function(twig) => {
                (name(&twig.name), [twig.total, twig.own], "sampled".to_owned(), COOL)
            }
            Subject::Outside => {
                (tree::OUTSIDE.to_owned(), [time, Nanos::ZERO], "sampled".to_owned(), COOL)
            }
        };
        has_functions |= first_hue == COOL;
        let hue = first_hue + FxBuildHasher.hash_one(&name) % 45;
        _ = writeln!(
            out,
            r#"<button style="--x:{start:.7};--w:{width:.7};--d:{depth};--h:{hue}" title="{name}: {} ({:.1}%), self {}, {count}">{name}</button>"#,
            clock.show(total),
            100.0 * width,
            clock.show(own),
        );
    }
    if out.is_empty() {
        return out;
    }
    let mut hint =
        "Choose a box to zoom in. Arrow keys move between boxes, and Escape zooms out.".to_owned();
    if has_functions {
        hint += " Blue boxes are functions that samples found.";
    }
    if tree.has_gpu_work() {
        hint += " Green boxes are GPU work, under what launched it.";
    }
    if left_out > 0 {
        _ = write!(hint, " {} left out.", Count(left_out, "narrow box is", "narrow boxes are"));
    }
    format!(
        r#"<p class="hint" id="flame-status" aria-live="polite">{hint}</p><div class="scroll"><div id="flame" role="group" aria-label="Flame graph" style="--depths:{depths}">{out}</div></div>"#
    )
}
