//! The blocks of one process.

mod checkpoint;

use rustc_hash::FxHashMap;
use tickscope_core::bytes::Reader;
use tickscope_core::capture::block::BlockKind;
use tickscope_core::capture::run::{self, Entries, Item};
use tickscope_core::capture::{
    self, ClockPair, Definition, Keys, Losses, SiteDefinition, Timebase, TrackDefinition,
};
use tickscope_core::choices::MarkerScope;
use tickscope_core::record::Record;
use tickscope_core::value::Fields;
use tickscope_core::{Kind, Nanos, SiteId, Ticks, TrackId};

use super::clock::ClockMap;
use super::order::{Consumer, Order};
use crate::model::{
    Gpus, Marker, Model, Pairing, Point, Process, ProcessIndex, Sink, SiteIndex, ThreadIndex, Track,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Ended {
    Finished,
    /// The process died, and was last known to be alive at this tick.
    Recovered(Ticks),
}

/// A site that the reader makes up.
fn unplaced(id: SiteId, kind: Kind) -> SiteDefinition<'static> {
    let (keys, budget) = (Keys::default(), Nanos::ZERO);
    SiteDefinition { id, kind, domain: "", name: "", origin: "", file: "", line: 0, keys, budget }
}

/// The catalog's site for each id.
#[derive(Debug, Default)]
struct Sites(Vec<Option<SiteIndex>>);

impl Sites {
    fn define(
        &mut self,
        definition: &SiteDefinition<'_>,
        model: &mut Model<impl Sink>,
    ) -> SiteIndex {
        let position = definition.id.0.min(SiteId::MAX.0) as usize;
        if self.0.len() <= position {
            self.0.resize(position + 1, None);
        }
        *self.0[position].get_or_insert_with(|| model.catalog.define_site(definition))
    }

    #[inline]
    fn get(&mut self, id: SiteId, model: &mut Model<impl Sink>) -> SiteIndex {
        match self.0.get(id.0 as usize) {
            Some(Some(site)) => *site,
            _ => self.stand_in(id, model),
        }
    }

    /// For a site whose definition was in a damaged block.
    #[cold]
    fn stand_in(&mut self, id: SiteId, model: &mut Model<impl Sink>) -> SiteIndex {
        let definition = SiteDefinition {
            domain: "(unknown)",
            name: &format!("site {}", id.0),
            ..unplaced(id, Kind::Scope)
        };
        self.define(&definition, model)
    }
}

/// Turns entries into calls of [`Pairing`].
#[derive(Debug)]
struct Decoder {
    clock: ClockMap,
    sites: Sites,
    pairing: Pairing,
    gpus: Gpus,
    counts_gaps: bool,
}

impl<S: Sink> Consumer for (&mut Decoder, &mut Model<S>) {
    fn consume(
        &mut self,
        thread: ThreadIndex,
        entries: &mut Entries<'_>,
        limit: Option<Ticks>,
    ) -> Option<Ticks> {
        let (Decoder { clock, sites, pairing, gpus, .. }, model) = (&mut *self.0, &mut *self.1);
        let must_wait = |ticks| limit.is_none_or(|limit| ticks > limit);
        // The site of the entries just before, if they were a scope with nothing inside.
        let (mut ahead, mut leaf) = (*entries, None);
        loop {
            let before = ahead;
            let Some((ticks, item)) = ahead.next() else {
                model.health.unreadable_bytes += ahead.rest.0.len() as u64;
                return None;
            };
            let latest_leaf = leaf.take();
            match item {
                Item::End => pairing.end(thread, clock.time(ticks), model),
                Item::Begin(id) => {
                    let site = sites.get(id, model);
                    let is_frame = model.catalog[site].kind == Kind::Frame;
                    if is_frame && must_wait(ticks) {
                        *entries = before;
                        return Some(ticks);
                    }
                    let start = clock.time(ticks);
                    let Some(end) = (if is_frame { None } else { ahead.next_if_end() }) else {
                        pairing.begin(thread, site, start, model);
                        continue;
                    };
                    pairing.leaf(thread, site, start, clock.time(end), model);
                    leaf = Some(id);
                    if leaf == latest_leaf
                        && model.sink.streak_limit(&model.catalog, site).is_some()
                    {
                        let next = |entries: &mut Entries<'_>| {
                            let (start, _) =
                                entries.next().filter(|(_, item)| *item == Item::Begin(id))?;
                            Some([clock.time(start), clock.time(entries.next_if_end()?)])
                        };
                        ahead = pairing.streak(thread, site, ahead, next, model);
                    }
                }
                Item::Record(code, payload) => match Record::decode(code, payload) {
                    Some(Record::Gpu { site, payload }) => {
                        let (site, track) = (sites.get(site, model), pairing.track(thread));
                        if gpus
                            .record(site, payload, track, |ticks| clock.time(ticks), model)
                            .is_none()
                        {
                            model.health.unreadable_bytes += payload.len() as u64;
                        }
                    }
                    Some(Record::ArrowEnd { arrow, at, is_head }) => {
                        model.arrow_end(
                            arrow,
                            Point { track: pairing.track(thread), time: clock.time(at) },
                            is_head,
                        );
                    }
                    Some(record) if Pairing::is_shared(&record) && must_wait(ticks) => {
                        *entries = before;
                        return Some(ticks);
                    }
                    Some(record) => {
                        let site_of = |id, model: &mut Model<S>| sites.get(id, model);
                        pairing.record(thread, record, clock.time(ticks), site_of, model);
                    }
                    None => model.health.unreadable_bytes += 1 + payload.len() as u64,
                },
            }
        }
    }

    fn gap(&mut self, thread: ThreadIndex) {
        self.1.health.gaps += u64::from(!self.0.counts_gaps);
        self.0.pairing.gap(thread, self.1);
    }
}

#[derive(Debug)]
pub(super) struct ProcessReader {
    index: ProcessIndex,
    pub(super) nonce: u64,
    /// Every event before this has been read.
    pub(super) settled: Nanos,
    /// Each track's thread, and how many of its words have been read.
    tracks: FxHashMap<TrackId, (ThreadIndex, u64)>,
    order: Order,
    decoder: Decoder,
    losses: Losses,
    ended: Option<Ended>,
    checkpoints: checkpoint::Progress,
}

impl ProcessReader {
    pub(super) fn new(start: &capture::Process<'_>, model: &mut Model<impl Sink>) -> Self {
        let started = model.starts.get(&start.nonce).copied().unwrap_or(start.started);
        // One with no wall clock starts at time zero.
        let epoch = if started == Nanos::ZERO {
            started
        } else {
            *model.catalog.epoch.get_or_insert(started)
        };
        let offset = started.minus(epoch) + start.delay;
        model.health.misplaced += u64::from(started < epoch);
        model.health.scope_cost = model.health.scope_cost.max(start.scope_cost);
        let (program, host) = (start.program.to_owned(), start.host.to_owned());
        let index = model.catalog.add_process(Process {
            pid: start.pid,
            rank: start.rank,
            timebase: start.timebase,
            nonce: start.nonce,
            started: start.started,
            program,
            host,
            start: offset,
            end: offset,
        });
        model.sink.process(&model.catalog, index);
        let mut clock = ClockMap::new(start.origin, offset);
        clock.add(start.first_pair);
        Self {
            index,
            nonce: start.nonce,
            settled: offset,
            tracks: FxHashMap::default(),
            order: Order::default(),
            decoder: Decoder {
                clock,
                sites: Sites::default(),
                pairing: Pairing::default(),
                gpus: Gpus::default(),
                counts_gaps: start.counts_gaps,
            },
            losses: Losses::default(),
            ended: None,
            checkpoints: checkpoint::Progress::default(),
        }
    }

    pub(super) fn has_ended(&self) -> bool {
        self.ended.is_some()
    }

    /// How many words of each track have been read.
    pub(super) fn positions(&self) -> FxHashMap<TrackId, u64> {
        self.tracks.iter().map(|(track, (_, position))| (*track, *position)).collect()
    }

    /// `None` if the block is malformed or of an unknown kind.
    pub(super) fn block(
        &mut self,
        kind: BlockKind,
        payload: &[u8],
        model: &mut Model<impl Sink>,
    ) -> Option<()> {
        let input = &mut Reader(payload);
        match kind {
            BlockKind::DEFINITIONS => {
                while !input.is_empty() {
                    let bytes = input.sized()?;
                    match Definition::decode(bytes) {
                        Some(Definition::Site(site)) => _ = self.define_site(&site, bytes, model),
                        Some(Definition::Track(track)) => _ = self.track(track, model),
                        None => model.health.unreadable_bytes += bytes.len() as u64,
                    }
                }
            }
            BlockKind::EVENTS => {
                while !input.is_empty() {
                    let (header, entries) = run::decode(input)?;
                    let unnamed = TrackDefinition { id: header.track, thread_id: 0, name: "" };
                    self.checkpoints.is_too_late = true;
                    // A thread that a checkpoint took for gone has run one more destructor.
                    let is_back = header.track <= self.checkpoints.highest_track
                        && !self.tracks.contains_key(&header.track);
                    let (thread, position) = self.track(unnamed, model);
                    if header.position < *position {
                        model.health.unreadable_bytes += entries.rest.0.len() as u64;
                        continue;
                    }
                    let (thread, after_gap) = (*thread, header.position > *position && !is_back);
                    *position = header.position.saturating_add(header.words.into());
                    self.order.add(
                        thread,
                        entries,
                        after_gap,
                        &mut (&mut self.decoder, &mut *model),
                    );
                }
            }
            BlockKind::CLOCK => {
                self.decoder.clock.add(ClockPair::decode(input)?);
                model.catalog[self.index].end = self.decoder.clock.last().time;
            }
            BlockKind::SETTLED => {
                let settled = Ticks(input.varint()?);
                self.settled = self.decoder.clock.time(settled);
                self.order.release(settled, &mut (&mut self.decoder, model));
            }
            BlockKind::LOSSES => self.take_losses(Losses::decode(input)?, model),
            BlockKind::CHECKPOINT => self.take_piece(input, model)?,
            BlockKind::PART => {}
            BlockKind::SNAPSHOT => self.mark_snapshot(Nanos(input.varint()?), input.text()?, model),
            BlockKind::SKIPPED => {
                let count = input.varint()?;
                let sum = model.health.skipped.entry(input.text()?.to_owned()).or_default();
                *sum = sum.saturating_add(count);
            }
            BlockKind::END => self.ended = Some(Ended::Finished),
            BlockKind::RECOVERED => self.ended = Some(Ended::Recovered(Ticks(input.varint()?))),
            _ => return None,
        }
        Some(())
    }

    /// `losses` are all so far.
    fn take_losses<S>(&mut self, losses: Losses, model: &mut Model<S>) {
        let health = &mut model.health;
        health.has_own_drops |=
            losses.dropped > 0 && model.catalog[self.index].timebase == Timebase::Measured;
        let before = std::mem::replace(&mut self.losses, losses);
        health.dropped =
            health.dropped.saturating_add(losses.dropped.saturating_sub(before.dropped));
        health.cut_fields =
            health.cut_fields.saturating_add(losses.cut_fields.saturating_sub(before.cut_fields));
        health.waited += losses.waited.minus(before.waited);
    }

    /// Ends a snapshot, and shows on the timeline why it was taken.
    fn mark_snapshot(&mut self, time: Nanos, reason: &str, model: &mut Model<impl Sink>) {
        let site = model.catalog.define_site(&SiteDefinition {
            domain: "tickscope",
            name: "snapshot",
            ..unplaced(SiteId(0), Kind::Marker)
        });
        self.ended = Some(Ended::Finished);
        let Some(thread) = self.tracks.values().map(|(thread, _)| *thread).min() else { return };
        let at = Point {
            track: self.decoder.pairing.track(thread),
            time: time + model.catalog[self.index].start,
        };
        let (message, scope, fields) = (Some(reason), MarkerScope::Process, Fields(&[]));
        model.sink.marker(
            &model.catalog,
            &Marker { site, at, message, scope, is_counted: false, fields },
        );
    }

    fn track(
        &mut self,
        definition: TrackDefinition<'_>,
        model: &mut Model<impl Sink>,
    ) -> &mut (ThreadIndex, u64) {
        self.tracks.entry(definition.id).or_insert_with(|| {
            let name = match definition.name {
                "" => format!("thread {}", definition.id.0),
                name => name.to_owned(),
            };
            let track = Track { process: self.index, thread_id: definition.thread_id, name };
            let timebase = model.catalog[self.index].timebase;
            (self.decoder.pairing.add_thread(model.catalog.add_track(track), timebase), 0)
        })
    }

    pub(super) fn finish(mut self, is_live: bool, model: &mut Model<impl Sink>) {
        self.order.release(Ticks(u64::MAX), &mut (&mut self.decoder, &mut *model));
        let Decoder { mut clock, pairing, gpus, .. } = self.decoder;
        let mut alive = Nanos::ZERO;
        match self.ended {
            Some(Ended::Finished) => {}
            Some(Ended::Recovered(ticks)) => {
                alive = clock.time(ticks);
                model.health.recovered += 1;
            }
            None if is_live => model.health.still_running += 1,
            None => model.health.cut_short += 1,
        }
        // The clock pair of a converted recording gives only its rate.
        let process = &model.catalog[self.index];
        let clocked =
            if process.timebase == Timebase::Measured { clock.last().time } else { process.start };
        let was_cut_off = self.ended.map_or(!is_live, |ended| matches!(ended, Ended::Recovered(_)));
        let end = clocked.max(pairing.latest()).max(alive).max(gpus.finish(was_cut_off, model));
        model.catalog[self.index].end = end;
        pairing.finish(end, model);
    }
}
