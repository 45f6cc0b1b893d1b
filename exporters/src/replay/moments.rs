//! Records that take no time: markers, samples, arrows and named allocations.

use rustc_hash::FxHashMap;
use tickscope_core::choices::MarkerScope;
use tickscope_core::value::{Fields, Number, Stored};
use tickscope_core::{CallId, Nanos};

use super::model::AnyModel;
use crate::checkpoint::schema::{self, Checkpoint};
use crate::model::{
    Allocation, Counted, Drawn, Marker, Point, Restoring, RowIndex, Sample, Saving, SiteIndex,
};

#[derive(Debug, Default)]
pub(super) struct Moments {
    levels: FxHashMap<RowIndex, LatestChange>,
    arrows: FxHashMap<CallId, Point>,
}

/// A counter's latest change so far.
#[derive(Debug, Default)]
struct LatestChange {
    change: u64,
    time: Nanos,
}

pub(super) fn marker(site: SiteIndex, at: Point, fields: Fields<'_>, model: &mut AnyModel<'_>) {
    let group = model.group_of(site, fields.0);
    let catalog = &model.catalog;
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
    model.marker(&Marker { site, at, message, fields, scope, is_counted: true, group });
}

pub(super) fn sample(site: SiteIndex, at: Point, mut fields: Fields<'_>, model: &mut AnyModel<'_>) {
    match fields.next() {
        Some((_, Stored::Number(value))) if value.to_f64().is_finite() => {
            let sample = Sample { row: model.catalog[site].row, at, value };
            if model.catalog.window.contains(at.time) {
                model.count(Counted::Sample(sample));
            }
            model.draw(Drawn::Sample(sample));
        }
        _ => model.health.bad_samples += 1,
    }
}

pub(super) fn allocation(
    site: SiteIndex,
    id: CallId,
    fields: Fields<'_>,
    model: &mut AnyModel<'_>,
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
    model.count(Counted::Allocation(id, Some(allocation)));
}

impl Moments {
    pub(super) fn save(&self, saving: &Saving, out: &mut Checkpoint) {
        for (&row, &LatestChange { change, time }) in &self.levels {
            out.counter_changes.push(schema::CounterChange { row: saving.row(row), change, time });
        }
    }

    pub(super) fn restore(&mut self, saved: &Checkpoint, restoring: &Restoring) -> Option<()> {
        for latest in saved.counter_changes.items() {
            let schema::CounterChange { row, change, time } = latest?;
            self.levels
                .insert(restoring.row(row)?, LatestChange { change, time: restoring.moment(time) });
        }
        Some(())
    }

    /// Takes a sample that carries its sequence number among its counter's changes. A sample that was
    /// recorded late is moved to just before the newer one, so that the counter's last value is right.
    pub(super) fn level(
        &mut self,
        site: SiteIndex,
        change: u64,
        mut at: Point,
        fields: Fields<'_>,
        model: &mut AnyModel<'_>,
    ) {
        let LatestChange { change: latest, time } =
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
        model: &mut AnyModel<'_>,
    ) {
        let (fields, scope) = (Fields(&[]), MarkerScope::Thread);
        model.marker(&Marker {
            site,
            at,
            message: None,
            fields,
            scope,
            is_counted: !is_end,
            group: None,
        });
        if !is_end {
            // An arrow that is never ended must not take memory for ever.
            if model.sink.wants().edges && self.arrows.len() < model.limits.open_bytes / 256 {
                self.arrows.insert(id, at);
            }
        } else if let Some(from) = self.arrows.remove(&id).filter(|from| from.time < at.time) {
            model.draw(Drawn::Flow(from, at));
        }
    }
}
