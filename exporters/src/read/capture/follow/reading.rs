//! The figures of a recording while it is being read.

use std::fs::File;
use std::sync::Arc;

use tickscope_core::Nanos;

use crate::analysis::{RowSummary, Statistics, Summary};
use crate::model::{
    Call, CallTree, Catalog, CopiesNothing, CountSink, Counted, DrawsNothing, Ending, Grouping,
    NamedFields, PlainScope, Profile, RowIndex,
};
use crate::read::ReadError;
use crate::read::capture::{CaptureReader, InputEnd};
use crate::replay::{Model, Replay};
use crate::sort::OrderBy;

/// How many open calls are listed, oldest first.
const MAX_OPEN: usize = 1000;

/// A call or a poll that has not ended.
#[derive(Clone, Debug)]
pub struct OpenCall {
    /// That of its row.
    pub domain: Arc<str>,
    /// That of its row.
    pub name: Arc<str>,
    /// How long it has been open.
    pub age: Nanos,
    /// Whether it is one poll, and not a whole call.
    pub is_poll: bool,
    /// Its fields.
    pub fields: NamedFields,
}

/// Statistics, and the oldest calls that the end of the recording left open.
#[derive(Default)]
struct Counts {
    statistics: Statistics,
    unfinished: Vec<(RowIndex, Nanos, NamedFields)>,
}

impl DrawsNothing for Counts {}
impl CopiesNothing for Counts {}

impl CountSink for Counts {
    #[inline]
    fn call(&mut self, call: &Call) {
        if call.ending == Ending::Unfinished {
            self.unfinished.push((call.row, call.duration, call.arguments.into()));
            if self.unfinished.len() >= 2 * MAX_OPEN {
                self.unfinished.order_by_key(|(_, age, _)| std::cmp::Reverse(*age));
                self.unfinished.truncate(MAX_OPEN);
            }
        }
        self.statistics.call(call);
    }

    fn count_batch(&mut self, batch: &[PlainScope]) {
        self.statistics.count_batch(batch);
    }

    fn count(&mut self, catalog: &Catalog, event: Counted<'_>) {
        self.statistics.count(catalog, event);
    }
}

/// A recording, as far as it has been read.
pub struct Reading {
    model: Model<Counts>,
    /// `None` once the recording is over.
    reader: Option<CaptureReader>,
    /// About how far the bytes that were there at first reach, or zero if that is not known.
    pub expected_end: Nanos,
    /// How many bytes are known to be waiting.
    pub unread: u64,
}

impl Reading {
    /// One that has read nothing.
    pub fn new(grouping: Grouping) -> Self {
        let mut model = Model::new(Counts::default());
        (model.tree, model.catalog.asked_grouping) = (Some(CallTree::new(model.limits)), grouping);
        Self { model, reader: Some(CaptureReader::default()), expected_end: Nanos::ZERO, unread: 0 }
    }

    /// One of a file in any format, all of which `read` reads.
    pub fn of_whole(
        grouping: Grouping,
        read: impl FnOnce(&mut dyn Replay) -> Result<(), ReadError>,
    ) -> Result<Self, ReadError> {
        let mut reading = Self { reader: None, ..Self::new(grouping) };
        read(&mut reading.model).map(|()| reading)
    }

    /// Takes the next bytes of a capture, and calls `on_round` after each round of the collector.
    pub fn feed(&mut self, bytes: &[u8], on_round: &mut dyn FnMut(&Self)) -> Result<(), ReadError> {
        let Some(reader) = &mut self.reader else { return Ok(()) };
        let mut pending = std::mem::take(&mut reader.partial);
        pending.extend_from_slice(bytes);
        let mut taken = 0;
        while let Some(reader) = &mut self.reader {
            let settled =
                |reader: &CaptureReader| reader.process.as_ref().map(|process| process.settled);
            let before = settled(reader);
            let Some(len) = reader.take_front(&pending[taken..], &mut self.model)? else {
                pending.drain(..taken);
                reader.partial = pending;
                break;
            };
            taken += len;
            if before.is_some() && settled(reader) != before {
                on_round(self);
            }
        }
        Ok(())
    }

    /// Whether it has had only whole, undamaged blocks.
    pub(super) fn is_whole(&self) -> bool {
        self.model.health.unreadable_bytes == 0
            && self.reader.as_ref().is_none_or(|reader| reader.partial.is_empty())
    }

    /// Whether the capture's last block has come.
    pub(super) fn has_ended(&self) -> bool {
        let process = self.reader.as_ref().and_then(|reader| reader.process.as_ref());
        process.is_some_and(|process| process.has_ended())
    }

    /// Takes what a crash left in one of `pools`, and ends the open calls as unfinished.
    pub(super) fn finish(&mut self, pools: Vec<File>) -> Result<(), ReadError> {
        let Some(mut reader) = self.reader.take() else { return Ok(()) };
        reader.recover(pools.into_iter(), &mut self.model)?;
        reader.finish(InputEnd::Over, &mut self.model)
    }

    /// No more bytes will come, so the open calls are unfinished.
    pub fn end(&mut self) -> Result<(), ReadError> {
        self.finish(Vec::new())
    }

    /// The time that it has reached.
    pub fn now(&self) -> Nanos {
        self.model.catalog.processes().iter().map(|process| process.end).max().unwrap_or_default()
    }

    /// The names, the call tree and the health.
    pub fn profile(&self) -> Profile<'_> {
        self.model.profile()
    }

    /// The running totals.
    pub fn statistics(&self) -> &Statistics {
        &self.model.sink.statistics
    }

    /// The figures so far, with the calls that are open. A firmware's are net of its interrupts.
    pub fn summary(&self) -> Summary {
        let Model { catalog, health, sink, .. } = &self.model;
        let open =
            self.reader.as_ref().map(|reader| reader.open_calls(catalog)).unwrap_or_default();
        let mut summary = sink.statistics.summary_with(&open, catalog, health);
        summary.rows.iter_mut().for_each(RowSummary::make_net);
        summary
    }

    /// The oldest of the calls and polls that are open, or were when the recording ended.
    pub fn open_calls(&self) -> Vec<OpenCall> {
        let (catalog, now) = (&self.model.catalog, self.now());
        let open_call = |row: RowIndex, age, is_poll, fields| {
            let (domain, name) = (catalog[row].domain.clone(), catalog[row].name.clone());
            OpenCall { domain, name, age, is_poll, fields }
        };
        let mut calls: Vec<_> = match &self.reader {
            Some(reader) => {
                let mut open: Vec<_> = reader
                    .process
                    .iter()
                    .flat_map(|process| process.in_progress(catalog))
                    .collect();
                open.order_by_key(|call| call.start);
                let oldest = open.into_iter().take(MAX_OPEN).map(|call| {
                    let fields = catalog.arguments(call.site, call.fields).into();
                    open_call(catalog[call.site].row, now.minus(call.start), call.is_poll, fields)
                });
                oldest.collect()
            }
            None => (self.model.sink.unfinished.iter())
                .map(|(row, age, fields)| open_call(*row, *age, false, fields.clone()))
                .collect(),
        };
        calls.order_by_key(|call| std::cmp::Reverse(call.age));
        calls.truncate(MAX_OPEN);
        calls
    }
}
