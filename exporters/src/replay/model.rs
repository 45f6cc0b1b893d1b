//! What readers read into.

use std::collections::HashMap;

use rustc_hash::FxHashMap;
use tickscope_core::value::Fields;
use tickscope_core::{CallId, Nanos};

use super::operators::Operators;
use crate::model::{
    Call, CallTree, Catalog, Counted, Drawn, GroupIndex, Health, Limits, Lineage, Marker, Point,
    Profile, RowIndex, Sink, SiteIndex, TrackIndex,
};

/// The state of reading, and the sink that takes the events. Several recordings may share one.
#[derive(Debug, Default)]
pub struct Model<S: ?Sized> {
    /// The names so far.
    pub catalog: Catalog,
    /// What has been amiss so far.
    pub health: Health,
    /// Corrected wall-clock starts of recordings, by their nonce.
    pub starts: HashMap<u64, Nanos>,
    /// Present if the callers of each call are wanted.
    pub tree: Option<CallTree>,
    /// Bounds on memory.
    pub limits: Limits,
    /// The id of the latest call, if calls are to have ids and parents. They then come in no batches.
    pub(crate) latest_id: Option<u64>,
    pub(crate) operators: Operators,
    /// The one end so far of each arrow that may lead to another process.
    arrows: FxHashMap<CallId, Point>,
    /// Takes the events.
    pub sink: S,
}

/// A model with any sink. Only the loop over scopes is compiled again for each type of sink.
pub type AnyModel<'a> = Model<dyn Sink + 'a>;

impl<S> Model<S> {
    /// A model with nothing read yet.
    pub fn new(sink: S) -> Self {
        let (catalog, health, starts, limits, operators, arrows) = Default::default();
        Self {
            catalog,
            health,
            starts,
            tree: None,
            latest_id: None,
            limits,
            operators,
            arrows,
            sink,
        }
    }
}

impl<S: ?Sized> Model<S> {
    /// Places recordings by these starts in place of their own.
    pub fn align(&mut self, starts: HashMap<u64, Nanos>) {
        self.catalog.epoch = starts.values().filter(|start| **start > Nanos::ZERO).min().copied();
        self.starts = starts;
    }

    #[inline(always)]
    pub(super) fn numbers_calls(&self) -> bool {
        self.latest_id.is_some()
    }

    /// An id for a call; zero unless calls are numbered.
    #[inline(always)]
    pub(super) fn new_id(&mut self) -> u64 {
        self.latest_id.as_mut().map_or(0, |latest| {
            *latest += 1;
            *latest
        })
    }

    /// The lineage of a new call that has no parent.
    pub(super) fn root_on(&mut self, track: TrackIndex) -> Lineage {
        Lineage { track: Some(track), id: self.new_id(), parent: 0 }
    }

    /// The names, the call tree and the health.
    pub fn profile(&self) -> Profile<'_> {
        Profile {
            catalog: &self.catalog,
            tree: self.tree.as_ref(),
            health: &self.health,
            samples: &[],
            launched: &[],
        }
    }
}

impl<S: Sink + ?Sized> Model<S> {
    /// Passes on the operators that could still get pieces, for figures that are wanted now.
    pub fn count_waiting_operators(&mut self) {
        self.operators.pass_on_all(&self.catalog, self.sink.as_dyn());
    }
}

impl AnyModel<'_> {
    /// The group of a call of `site` with these fields.
    pub(super) fn group_of(&mut self, site: SiteIndex, fields: &[u8]) -> Option<GroupIndex> {
        self.catalog.group_of(site, Fields(fields), self.limits.field_bytes)
    }

    /// Counts a call of `row` that does not nest.
    pub(super) fn note_misnested(&mut self, row: RowIndex) {
        let row = &self.catalog[row];
        self.health.misnested += 1;
        self.health.name_misnested(|| format!("{}/{}", row.domain, row.name));
    }

    /// Counts a call, if it starts in the window.
    pub(super) fn call(&mut self, call: &Call<'_>) {
        if self.catalog.window.contains(call.start) {
            self.sink.call(call);
        }
    }

    pub(crate) fn count(&mut self, event: Counted<'_>) {
        self.sink.count(&self.catalog, event);
    }

    pub(crate) fn draw(&mut self, event: Drawn<'_>) {
        self.sink.draw(&self.catalog, event);
    }

    /// A marker is both counted and drawn.
    pub(crate) fn marker(&mut self, marker: &Marker<'_>) {
        if self.catalog.window.contains(marker.at.time) {
            self.count(Counted::Marker(marker));
        }
        self.draw(Drawn::Marker(marker));
    }

    /// Takes one end of an arrow, and draws it once it has both.
    pub(super) fn arrow_end(&mut self, arrow: CallId, at: Point, is_head: bool) {
        if !self.sink.wants().edges {
            return;
        }
        let Some(other) = self.arrows.remove(&arrow) else {
            self.arrows.insert(arrow, at);
            return;
        };
        let (tail, head) = if is_head { (other, at) } else { (at, other) };
        if tail.time <= head.time {
            self.draw(Drawn::Flow(tail, head));
        }
    }
}
