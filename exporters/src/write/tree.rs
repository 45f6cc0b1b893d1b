//! The call tree as text, and as folded stacks.

use tickscope_core::Nanos;

use super::{Clock, columns_of};
use crate::analysis::tree::{Branch, Tree};
use crate::analysis::twigs::Twig;
use crate::model::Profile;
use crate::text::escape::printable;
use crate::text::templates;

/// Deeper calls count as their callers' own time, since each line repeats its whole chain.
pub(super) const MAX_FOLDED_DEPTH: usize = 256;
/// Deeper lines are indented no further, and give their depth instead.
const MAX_INDENT: usize = 40;

/// Stands for the caller of what ran with no scope open.
pub(super) const OUTSIDE: &str = "(outside scopes)";

pub(super) fn sampled(twigs: &[Twig]) -> Nanos {
    twigs.iter().map(|twig| twig.own).sum::<Nanos>()
}

pub(super) fn with_notes(mut text: String, tree: &Tree, notes: &[String]) -> String {
    for (index, note) in tree.notes().iter().chain(notes).enumerate() {
        text.extend([if index == 0 { "\n" } else { "" }, "note: ", note, "\n"]);
    }
    text
}

/// A table without its column `gpu`, unless the tree has GPU work.
pub(super) fn table<const N: usize>(
    tree: &Tree,
    headings: [&str; N],
    lines: Vec<[String; N]>,
) -> String {
    let is_shown = |heading: &&str| *heading != "gpu" || tree.has_gpu_work();
    let shown = headings.map(|heading| is_shown(&heading));
    let cells = |line: [String; N]| {
        line.into_iter().zip(shown).filter_map(|(cell, it)| it.then_some(cell)).collect()
    };
    columns_of(
        &Vec::from_iter(headings.into_iter().filter(is_shown)),
        lines.into_iter().map(cells).collect(),
    )
}

pub(super) fn unless_zero(time: Nanos, clock: Clock) -> String {
    if time == Nanos::ZERO { "-".to_owned() } else { clock.show(time) }
}

/// `tree`: every chain of callers, with the most time first.
pub fn text(profile: Profile<'_>) -> String {
    let (tree, clock) = (Tree::of(profile), Clock::of(profile.catalog.processes()));
    let outside = sampled(tree.twigs(None));
    let whole = (tree.sum_of_roots(|root| root.total) + outside).0.max(1) as f64;
    let short_names = templates::short_forms(profile.catalog.rows().iter().map(|row| &*row.name));
    let line = |count: String, [total, own, gpu]: [Nanos; 3], depth: usize, name: &str| {
        let number = if depth > MAX_INDENT { format!("({depth}) ") } else { String::new() };
        let name = format!("{}{number}{name}", "  ".repeat(depth.min(MAX_INDENT)));
        let share = format!("{:.1}%", 100.0 * total.0 as f64 / whole);
        [count, clock.show(total), clock.show(own), share, unless_zero(gpu, clock), name]
    };
    // Sampled functions have no count, and the tiny ones are only chance.
    let twig_lines = |branch: Option<&Branch>| {
        let twigs = tree.twigs(branch).iter().filter(|twig| twig.total.0 as f64 >= whole / 200.0);
        let depth = branch.map_or(1, |branch| branch.depth + 1);
        twigs.map(move |twig| {
            line(
                "~".to_owned(),
                [twig.total, twig.own, Nanos::ZERO],
                depth + twig.depth,
                &twig.name,
            )
        })
    };
    let mut lines = Vec::new();
    for branch in tree.branches() {
        let name = branch.name(profile.catalog);
        let name = short_names.get(&*name).unwrap_or(&name);
        lines.push(line(
            branch.count.to_string(),
            [branch.total, branch.own, branch.gpu],
            branch.depth,
            name,
        ));
        lines.extend(twig_lines(Some(branch)));
    }
    if twig_lines(None).next().is_some() {
        lines.push(line("~".to_owned(), [outside, Nanos::ZERO, Nanos::ZERO], 0, OUTSIDE));
        lines.extend(twig_lines(None));
    }
    with_notes(
        table(&tree, ["count", "total", "self", "share", "gpu", "<call tree"], lines),
        &tree,
        &profile.health.recording_notes(),
    )
}

/// A name as one frame of a folded stack. The format has no escapes, so whatever would split it, end it
/// in a count, make it a comment or mark it as kernel code gets a character that looks alike.
fn frame(name: &str) -> String {
    let mut frame =
        printable(name.trim()).replace(';', "；").replace("_[", "_［").replace("# ", "#\u{a0}");
    let is_number =
        |word: &str| word.chars().all(|character| character.is_ascii_digit() || character == '.');
    if let Some(space) = frame.rfind(' ').filter(|space| is_number(&frame[space + 1..])) {
        frame.replace_range(space..=space, "\u{a0}");
    }
    if frame.is_empty() { "(unnamed)".to_owned() } else { frame }
}

/// `folded`: each chain of callers, and its own nanoseconds.
pub(crate) fn folded(profile: Profile<'_>) -> String {
    let (tree, mut out, mut chain) = (Tree::of(profile), String::new(), Vec::new());
    let mut add = |depth: usize, name: &str, time: Nanos| {
        chain.truncate(depth);
        chain.push(frame(name));
        if time > Nanos::ZERO {
            out += &format!("{} {}\n", chain.join(";"), time.0);
        }
    };
    for branch in tree.branches().iter().filter(|branch| branch.depth < MAX_FOLDED_DEPTH) {
        let twigs = tree.twigs(Some(branch));
        let time = if branch.depth + 1 == MAX_FOLDED_DEPTH { branch.width } else { branch.own };
        add(branch.depth, &branch.name(profile.catalog), time.minus(sampled(twigs)));
        twigs.iter().for_each(|twig| add(branch.depth + 1 + twig.depth, &twig.name, twig.own));
    }
    add(0, OUTSIDE, Nanos::ZERO);
    tree.twigs(None).iter().for_each(|twig| add(1 + twig.depth, &twig.name, twig.own));
    out
}
