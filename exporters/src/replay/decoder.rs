//! The loop over a thread's entries.

use tickscope_core::capture::run::{Entries, Item, Lengths};
use tickscope_core::record::Record;
use tickscope_core::{Kind, SpanId, Ticks};

use super::clock::ClockMap;
use super::gpu::Gpus;
use super::model::{AnyModel, Model};
use super::pairing::{Pairing, ThreadIndex};
use super::sites::Sites;
use crate::model::{Point, Sink};

/// A record ends a batch, so where records are closer together than this a batch would not pay for its start.
const ENTRIES_BEFORE_BATCH: usize = 6;

/// What it takes to turn one process's entries into events.
#[derive(Debug)]
pub struct Decoder {
    pub(crate) clock: ClockMap,
    pub(crate) sites: Sites,
    pub(crate) pairing: Pairing,
    pub(crate) gpus: Gpus,
    /// Whether the recording counts what its gaps lost among the dropped events.
    counts_gaps: bool,
}

impl Decoder {
    pub(crate) fn new(clock: ClockMap, counts_gaps: bool) -> Self {
        let (sites, pairing, gpus) = Default::default();
        Self { clock, sites, pairing, gpus, counts_gaps }
    }

    /// Entries of `thread` are missing here.
    pub(super) fn gap(&mut self, thread: ThreadIndex, model: &mut AnyModel<'_>) {
        model.health.gaps += u64::from(!self.counts_gaps);
        self.pairing.gap(thread, model);
    }

    /// Takes a record, which may stand for two. If the second is later than `limit`, this gives its time, and
    /// must be given the same record again.
    #[inline(never)]
    fn split(
        &mut self,
        thread: ThreadIndex,
        record: Record<'_>,
        ticks: Ticks,
        limit: Option<Ticks>,
        model: &mut AnyModel<'_>,
    ) -> Option<Ticks> {
        match record {
            Record::SpanBegin { site, gap, step, fields } => {
                let (span, is_made) = self.pairing.span_pairs(thread).begin(step);
                if !is_made {
                    let made = Record::SpanNew { site, span, parent: SpanId(0), fields };
                    self.record(thread, made, ticks, model);
                }
                let entered = Ticks(ticks.0.saturating_add(gap.0));
                if limit.is_none_or(|limit| entered > limit) {
                    self.pairing.span_pairs(thread).stop_before_entry(span);
                    return Some(entered);
                }
                self.record(thread, Record::SpanEnter { site, span }, entered, model);
            }
            Record::SpanEnd { step } => {
                let span = self.pairing.span_pairs(thread).end(step);
                self.record(thread, Record::SpanExit { span }, ticks, model);
                self.record(thread, Record::SpanClose { span }, ticks, model);
            }
            Record::SpanIdsReset => *self.pairing.span_pairs(thread) = Default::default(),
            _ => self.record(thread, record, ticks, model),
        }
        None
    }

    #[inline(never)]
    fn record(
        &mut self,
        thread: ThreadIndex,
        record: Record<'_>,
        ticks: Ticks,
        model: &mut AnyModel<'_>,
    ) {
        let Self { clock, sites, pairing, gpus, .. } = self;
        let track = pairing.track(thread);
        if let Record::Gpu { site, payload } = record {
            let site = sites.get(site, &mut model.catalog);
            if gpus.record(site, payload, track, &mut |ticks| clock.time(ticks), model).is_none() {
                model.health.unreadable_bytes += payload.len() as u64;
            }
        } else if let Record::ArrowEnd { arrow, at, is_head } = record {
            model.arrow_end(arrow, Point { track, time: clock.time(at) }, is_head);
        } else if let Record::Interrupted { since } = record {
            pairing.interrupted(thread, [since, ticks].map(|ticks| clock.time(ticks)), model);
        } else {
            pairing.record(
                thread,
                record,
                clock.time(ticks),
                |id, model| sites.get(id, &mut model.catalog),
                model,
            );
        }
    }
}

/// A [`Model`] as readers see it, whatever its sink.
pub trait Replay {
    /// The model.
    fn model(&mut self) -> &mut AnyModel<'_>;

    /// Replays entries until a shared record is later than `limit`, and returns that record's time; `None` if
    /// all entries were replayed. With no limit, it stops at the first shared record.
    fn replay(
        &mut self,
        decoder: &mut Decoder,
        thread: ThreadIndex,
        entries: &mut Entries<'_>,
        limit: Option<Ticks>,
    ) -> Option<Ticks>;
}

impl<S: Sink> Replay for Model<S> {
    fn model(&mut self) -> &mut AnyModel<'_> {
        self
    }

    fn replay(
        &mut self,
        decoder: &mut Decoder,
        thread: ThreadIndex,
        entries: &mut Entries<'_>,
        limit: Option<Ticks>,
    ) -> Option<Ticks> {
        let model = self;
        let must_wait = |ticks| limit.is_none_or(|limit| ticks > limit);
        let (mut ahead, mut since_record) = (*entries, ENTRIES_BEFORE_BATCH);
        loop {
            let Decoder { clock, sites, pairing, .. } = &mut *decoder;
            let before = ahead;
            let Some((ticks, item)) = ahead.next() else {
                model.health.unreadable_bytes += ahead.rest.0.len() as u64;
                return None;
            };
            since_record = if matches!(item, Item::Record(..)) { 0 } else { since_record + 1 };
            match item {
                Item::End => pairing.end(thread, clock.time(ticks), model),
                Item::Begin(id) => {
                    let has_ids = model.numbers_calls();
                    if since_record > ENTRIES_BEFORE_BATCH
                        && model.catalog.window.is_whole()
                        && !has_ids
                    {
                        let after = pairing.batch(thread, before, clock, sites, model);
                        if after.rest.0.len() < before.rest.0.len() {
                            ahead = after;
                            continue;
                        }
                        since_record = 0;
                    }
                    let site = sites.get(id, &mut model.catalog);
                    let is_frame = model.catalog[site].kind == Kind::Frame;
                    if is_frame && must_wait(ticks) {
                        *entries = before;
                        return Some(ticks);
                    }
                    let start = clock.time(ticks);
                    let Some(end) = (if is_frame || has_ids {
                        None
                    } else {
                        ahead.next_if_end(Lengths::Regular)
                    }) else {
                        pairing.begin(thread, site, start, model);
                        continue;
                    };
                    pairing.leaf(thread, site, start, clock.time(end), model);
                }
                Item::Record(code, payload) => match Record::decode(code, payload) {
                    Some(record) if Pairing::is_shared(&record) && must_wait(ticks) => {
                        *entries = before;
                        return Some(ticks);
                    }
                    Some(record) => {
                        if let Some(later) = decoder.split(thread, record, ticks, limit, model) {
                            *entries = before;
                            return Some(later);
                        }
                    }
                    None => model.health.unreadable_bytes += 1 + payload.len() as u64,
                },
            }
        }
    }
}
