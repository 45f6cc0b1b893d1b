//! The names and arguments that both formats give.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use tickscope_core::Nanos;
use tickscope_core::value::{Fields, Number, Stored};

use crate::model::stated::Fact;
use crate::model::{Catalog, Ending, Row, Shape, SiteIndex, Slice};

/// The category of the slices that show the notes on health.
pub(crate) const HEALTH_CATEGORY: &str = "tickscope.health";

/// The name of the slice that shows `note`.
pub(super) fn note_name(note: &str) -> String {
    format!("⚠ {note}")
}

/// A poll has another name, so that a viewer's totals by name do not add polls to lifetimes.
pub(super) fn slice_name(name: &str, is_poll: bool) -> String {
    format!("{name}{}", if is_poll { " (poll)" } else { "" })
}

/// The name of a slice whose fields give it another than its row's.
#[inline]
pub(super) fn own_name(catalog: &Catalog, slice: &Slice<'_>) -> Option<String> {
    let title = catalog[slice.site].title(slice.fields)?;
    Some(slice_name(&title, matches!(slice.shape, Shape::Poll { .. })))
}

/// A call's fields are shown once, and not again with each poll.
pub(super) fn shown_fields<'a>(slice: &Slice<'a>) -> Fields<'a> {
    if matches!(slice.shape, Shape::Poll { .. }) { Fields(&[]) } else { slice.fields }
}

/// Viewers know a counter only by its name, so a second one of that name shows its domain too.
pub(super) fn counter_name(row: &Row, taken: &mut FxHashSet<Arc<str>>) -> String {
    let domain =
        if taken.insert(row.name.clone()) { String::new() } else { format!("{}/", row.domain) };
    let unit = row.unit.as_ref().map_or(String::new(), |unit| format!(" ({unit})"));
    format!("{domain}{}{unit}", row.name)
}

/// What we add to a slice's fields.
pub(super) fn figures_of(slice: &Slice<'_>) -> Vec<(Fact, Stored<'static>)> {
    let number = |key, value| (key, Stored::Number(Number::Unsigned(value)));
    let delay = |delay: Nanos| (delay > Nanos::ZERO).then(|| number(Fact::WakeDelay, delay.0));
    let mut figures = Vec::new();
    match slice.shape {
        Shape::Frame { number: frame } => figures.push(number(Fact::Frame, frame)),
        Shape::Poll { wake_delay, .. } => figures.extend(delay(wake_delay)),
        Shape::Lifetime(polling) => {
            figures
                .extend([number(Fact::Busy, polling.busy.0), number(Fact::Polls, polling.polls)]);
            figures.extend(delay(polling.wake_delay));
        }
        Shape::Scope { .. } | Shape::Overhang => {}
    }
    match slice.ending {
        Ending::Finished => {}
        Ending::Cancelled => figures.push((Fact::Cancelled, Stored::Bool(true))),
        Ending::Unfinished => figures.push((Fact::Unfinished, Stored::Bool(true))),
    }
    figures
}

/// Whether `fact` can be an argument of a slice of `site`, with no doubt that it is not a field.
pub(super) fn is_free(fact: Fact, catalog: &Catalog, site: SiteIndex) -> bool {
    catalog[site].keys.iter().all(|key| key != fact.key())
}

/// An event's fields, and then those of `ours` whose keys its site leaves free.
pub(super) fn arguments<'a>(
    catalog: &'a Catalog,
    site: SiteIndex,
    fields: Fields<'a>,
    ours: &'a [(Fact, Stored<'a>)],
) -> impl Iterator<Item = (&'a str, Stored<'a>)> {
    let free = ours.iter().filter(move |(fact, _)| is_free(*fact, catalog, site));
    catalog.arguments(site, fields).iter().chain(free.map(|(fact, value)| (fact.key(), *value)))
}
