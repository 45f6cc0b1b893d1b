//! Which functions get the attribute.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use tickscope_exporters::Filter;

use super::facts::Function;

/// The attribute, with each choice of its two words.
pub(crate) const ATTRIBUTES: [&str; 4] = [
    " #[::__tickscope::__private::automatic_profile] ",
    " #[::__tickscope::__private::automatic_profile(always)] ",
    " #[::__tickscope::__private::automatic_profile(has_span)] ",
    " #[::__tickscope::__private::automatic_profile(always, has_span)] ",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    /// It gets this text.
    Profiled(&'static str),
    /// It has a site already.
    Annotated,
    Trivial,
    Const,
    NotChosen,
}

/// What the user asked for.
#[derive(Clone, Debug, Default, Hash, Serialize, Deserialize)]
pub(crate) struct Rules {
    /// Globs that choose functions.
    pub(crate) functions: String,
    /// Globs of the functions that are neither left out as trivial nor throttled.
    pub(crate) always: String,
    /// Whether the workspace has tickscope. If not, a `#[profile]` or a `scope!` is another tool's.
    pub(crate) has_tickscope: bool,
}

/// Whether a rule matches as it would in `TICKSCOPE_FILTER`, or matches any run of the names in the path.
fn applies(rule: &str, krate: &str, name: &str) -> bool {
    let names = Vec::from_iter([krate].into_iter().chain(name.split("::")));
    let glob = rule.trim_start_matches('-').trim();
    let mut runs = (1..=names.len()).flat_map(|len| names.windows(len));
    Filter::applies(rule, krate, name) || runs.any(|run| Filter::matches(glob, &run.join("::")))
}

/// Whether `globs` keep the function; `None` if none of them matches. Those that do are added to `matched`.
fn keeps(globs: &str, [krate, name]: [&str; 2], matched: &mut BTreeSet<String>) -> Option<bool> {
    let rules = Vec::from_iter(Filter(globs).rules().filter(|rule| applies(rule, krate, name)));
    matched.extend(rules.iter().map(|rule| (*rule).to_owned()));
    rules.last().map(|rule| !rule.starts_with('-'))
}

impl Rules {
    pub(crate) fn each(&self) -> impl Iterator<Item = &str> {
        Filter(&self.functions).rules().chain(Filter(&self.always).rules())
    }

    /// `path` is the function's crate, and its name within that.
    pub(crate) fn judge(
        &self,
        function: &Function,
        path: [&str; 2],
        matched: &mut BTreeSet<String>,
    ) -> Verdict {
        let by_default =
            Filter(&self.functions).rules().next().is_none_or(|first| first.starts_with('-'));
        let is_chosen = keeps(&self.functions, path, matched).unwrap_or(by_default);
        let is_always = keeps(&self.always, path, matched) == Some(true) || function.is_test;
        if function.has_site && self.has_tickscope {
            Verdict::Annotated
        } else if !is_chosen && !is_always {
            Verdict::NotChosen
        } else if function.is_const {
            Verdict::Const
        } else if function.is_trivial && !is_always {
            Verdict::Trivial
        } else {
            Verdict::Profiled(
                ATTRIBUTES[usize::from(is_always) + 2 * usize::from(function.has_span)],
            )
        }
    }
}
