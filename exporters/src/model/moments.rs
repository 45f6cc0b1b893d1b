//! Records that take no time: markers, samples, arrows and named allocations.

use rustc_hash::FxHashMap;
use tickscope_core::choices::MarkerScope;
use tickscope_core::value::{Fields, Number, Stored};
use tickscope_core::{CallId, Nanos};

use super::{Allocation, Marker, Model, Point, RowIndex, Sink, SiteIndex};
use crate::checkpoint::saved;

#[derive(Debug, Default)]
pub(super) struct Moments {
    levels: FxHashMap<RowIndex, Level>,
    arrows: FxHashMap<CallId, Point>,
}

/// A counter's latest change so far.
#[derive(Debug, Default)]
struct Level {
    change: u64,
    time: Nanos,
}

saved!(Moments { levels } .. { arrows: FxHashMap::default() });
saved!(Level { change, time as moment });

pub(super) fn marker(site: SiteIndex, at: Point, fields: Fields<'_>, model: &mut Model<impl Sink>) {
    let Model { catalog, sink, .. } = model;
    let text = |wanted: Option<usize>| {
        { fields }.find_map(|(key, value)| match value {
            Stored::Text(text) if Some(key) == wanted => Some(text),
            _ => None,
        })
    };
    let scope = match text(catalog[site].keys.iter().position(|key| key == MarkerScope::KEY)) {
        Some("global") => MarkerScope::Global,
        Some("thread") | None => MarkerScope::Thread,
        Some(_) => MarkerScope::Process,
    };
    let message = text(catalog[site].message_key);
    sink.marker(catalog, &Marker { site, at, message, fields, scope, is_counted: true });
}

pub(super) fn sample(
    site: SiteIndex,
    at: Point,
    mut fields: Fields<'_>,
    model: &mut Model<impl Sink>,
) {
    match fields.next() {
        Some((_, Stored::Number(value))) if value.to_f64().is_finite() => {
            model.sink.sample(&model.catalog, model.catalog[site].row, at, value);
        }
        _ => model.health.bad_samples += 1,
    }
}

pub(super) fn allocation(
    site: SiteIndex,
    id: CallId,
    fields: Fields<'_>,
    model: &mut Model<impl Sink>,
) {
    let device = model.catalog[site].row;
    let mut allocation =
        Allocation { device, name: String::new(), requested: 0, actual: 0, is_reused: false };
    for field in fields {
        match field {
            (0, Stored::Text(name)) => allocation.name = name.to_owned(),
            (1, Stored::Number(Number::Unsigned(bytes))) => allocation.requested = bytes,
            (2, Stored::Number(Number::Unsigned(bytes))) => allocation.actual = bytes,
            (3, Stored::Bool(is_reused)) => allocation.is_reused = is_reused,
            _ => {}
        }
    }
    model.sink.allocation(id, Some(allocation));
}

impl Moments {
    /// A sample that knows its place among its counter's changes. One that was recorded late is moved
    /// to just before the newer one, so that the last value is always the true one.
    pub(super) fn level(
        &mut self,
        site: SiteIndex,
        change: u64,
        mut at: Point,
        fields: Fields<'_>,
        model: &mut Model<impl Sink>,
    ) {
        let Level { change: latest, time } =
            self.levels.entry(model.catalog[site].row).or_default();
        at.time =
            if change < *latest { time.minus(Nanos(1)) } else { at.time.max(*time + Nanos(1)) };
        if change >= *latest {
            (*latest, *time) = (change, at.time);
        }
        sample(site, at, fields, model);
    }

    /// Each end of an arrow is a marker, so that a viewer has something to tie it to.
    pub(super) fn arrow(
        &mut self,
        site: SiteIndex,
        id: CallId,
        is_end: bool,
        at: Point,
        model: &mut Model<impl Sink>,
    ) {
        let (fields, scope) = (Fields(&[]), MarkerScope::Thread);
        model.sink.marker(
            &model.catalog,
            &Marker { site, at, message: None, fields, scope, is_counted: !is_end },
        );
        if !is_end {
            if model.sink.wants().edges {
                self.arrows.insert(id, at);
            }
        } else if let Some(from) = self.arrows.remove(&id).filter(|from| from.time < at.time) {
            model.sink.flow(&model.catalog, from, at);
        }
    }
}

impl<S: Sink> Model<S> {
    /// Takes one end of an arrow, and draws it once it has both.
    pub(crate) fn arrow_end(&mut self, arrow: CallId, at: Point, is_head: bool) {
        if !self.sink.wants().edges {
            return;
        }
        let Some(other) = self.arrows.remove(&arrow) else {
            self.arrows.insert(arrow, at);
            return;
        };
        let (tail, head) = if is_head { (other, at) } else { (at, other) };
        if tail.time <= head.time {
            self.sink.flow(&self.catalog, tail, head);
        }
    }
}
