//! The names and arguments that both formats give.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use tickscope_core::Nanos;
use tickscope_core::value::{Fields, Number, Stored};

use crate::model::{Catalog, Ending, Row, Shape, SiteIndex, Slice};

/// A poll has another name, so that a viewer's totals by name do not add polls to lifetimes.
pub(super) fn slice_name(row: &Row, is_poll: bool) -> String {
    format!("{}{}", row.name, if is_poll { " (poll)" } else { "" })
}

/// Viewers know a counter only by its name, so a second one of that name shows its domain too.
pub(super) fn counter_name(row: &Row, taken: &mut FxHashSet<Arc<str>>) -> String {
    let domain =
        if taken.insert(row.name.clone()) { String::new() } else { format!("{}/", row.domain) };
    let unit = row.unit.as_ref().map_or(String::new(), |unit| format!(" ({unit})"));
    format!("{domain}{}{unit}", row.name)
}

/// What we add to a slice's fields.
pub(super) fn figures_of(slice: &Slice<'_>) -> Vec<(&'static str, Stored<'static>)> {
    let number = |key, value| (key, Stored::Number(Number::Unsigned(value)));
    let delay = |delay: Nanos| (delay > Nanos::ZERO).then(|| number("wake_delay_ns", delay.0));
    let mut figures = Vec::new();
    match slice.shape {
        Shape::Frame { number: frame } => figures.push(number("frame", frame)),
        Shape::Poll { wake_delay, .. } => figures.extend(delay(wake_delay)),
        Shape::Lifetime(polling) => {
            figures.extend([number("busy_ns", polling.busy.0), number("polls", polling.polls)]);
            figures.extend(delay(polling.wake_delay));
        }
        Shape::Scope { .. } | Shape::Overhang => {}
    }
    match slice.ending {
        Ending::Finished => {}
        Ending::Cancelled => figures.push(("cancelled", Stored::Bool(true))),
        Ending::Unfinished => figures.push(("unfinished", Stored::Bool(true))),
    }
    figures
}

/// An event's fields, and then those of `ours` whose keys they leave free.
pub(super) fn arguments<'a>(
    catalog: &'a Catalog,
    site: SiteIndex,
    fields: Fields<'a>,
    ours: &'a [(&'a str, Stored<'a>)],
) -> impl Iterator<Item = (&'a str, Stored<'a>)> {
    let named =
        fields.filter_map(move |(key, value)| Some((catalog[site].keys.get(key)?.as_str(), value)));
    let taken = named.clone();
    named.chain(
        ours.iter().copied().filter(move |(key, _)| taken.clone().all(|(taken, _)| taken != *key)),
    )
}
