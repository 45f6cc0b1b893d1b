//! Where in a sampled stack its scope is. A scope does not record that, since it would cost every call.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::model::{Catalog, Frame, INLINED_CODE, NamedSample, Row};

/// A function that this many of a scope's samples have, in percent, is taken to be outside it or to hold it.
const NEARLY_ALL: usize = 95;

/// A function's own name, with no module, closure or type arguments.
fn bare(mut path: &str) -> &str {
    while let Some((outer, _)) = path.rsplit_once("::{") {
        path = outer;
    }
    if path.ends_with('>')
        && let Some(start) = path.find("::<").or(path.find('<').filter(|start| *start > 0))
    {
        path = &path[..start];
    }
    path.rsplit("::").next().unwrap_or(path)
}

/// The frame of the function that `row` is in, if its name or its source shows it.
fn home(frames: &[Frame], row: &Row, catalog: &Catalog) -> Option<usize> {
    let (name, source) = (bare(row.function_path()), catalog.source(row));
    let lines_below = |frame: &Frame| {
        let ((file, line), (row_file, row_line)) = frame.source.as_ref().zip(source)?;
        line.checked_sub(row_line).filter(|_| file.ends_with(row_file))
    };
    let by_name = frames.iter().rposition(|frame| !frame.is_library && bare(&frame.name) == name);
    // A guard lasts from its line to the end of its block, and its function is outside all that it calls.
    let by_line =
        || (0..frames.len()).filter_map(|place| Some((lines_below(&frames[place])?, place))).min();
    by_name.or_else(|| by_line().filter(|(lines, _)| *lines < 50).map(|(_, place)| place))
}

/// Sets `outside` in samples that all have one path in the call tree.
pub(super) fn mark_outside(samples: &mut [NamedSample], catalog: &Catalog) {
    let mut counts = FxHashMap::<_, usize>::default();
    for sample in &*samples {
        let names: FxHashSet<_> = sample.frames.iter().map(|frame| frame.name.clone()).collect();
        names.into_iter().for_each(|name| *counts.entry(name).or_default() += 1);
    }
    let least = (samples.len() * NEARLY_ALL).div_ceil(100);
    for NamedSample { sample, frames, outside } in samples {
        let home = sample.row.and_then(|row| home(frames, &catalog[row], catalog));
        let is_shared = |frame: &Frame| !frame.is_library && counts[&frame.name] >= least;
        *outside = match (sample.row, home) {
            (None, _) => frames
                .iter()
                .position(|frame| {
                    !frame.is_library && !matches!(&*frame.name, "_start" | "main" | INLINED_CODE)
                })
                .unwrap_or(0),
            (_, Some(home)) => home + 1,
            // The last function that all share may be the scope's own or its only callee, and so stays.
            (_, None) => frames
                .iter()
                .rposition(is_shared)
                .map_or(0, |place| place + usize::from(&*frames[place].name == INLINED_CODE)),
        };
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_bare_name_has_no_module_closure_or_arguments() {
        let paths = [
            "a::b::run",
            "a::run::{{closure}}",
            "<a::B<T> as c::D>::run",
            "a::run::<u8>",
            "run<a::B>",
            "a::run::{closure#0}",
        ];
        assert_eq!(paths.map(super::bare), ["run"; 6]);
    }
}
