//! The blocks of one process.

mod checkpoint;

use rustc_hash::FxHashMap;
use tickscope_core::bytes::Reader;
use tickscope_core::capture::block::BlockKind;
use tickscope_core::capture::run;
use tickscope_core::capture::{
    self, ClockPair, Definition, Losses, Remark, SiteDefinition, Timebase, TrackDefinition,
};
use tickscope_core::choices::MarkerScope;
use tickscope_core::value::Fields;
use tickscope_core::{Kind, Nanos, SiteId, Ticks, TrackId};

use crate::model::{Counted, Drawn, Grouping, Marker, Point, Process, ProcessIndex, Track};
use crate::replay::stated::{Names, Stated};
use crate::replay::{AnyModel, ClockMap, Cores, Decoder, Merge, Replay, ThreadIndex, made_up_site};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Ended {
    Finished,
    /// The process died, and was last known to be alive at this tick.
    Recovered(Ticks),
}

/// How far reading and writing checkpoints has got.
#[derive(Debug, Default)]
struct Checkpoints {
    /// Events or a checkpoint have been read, so any other checkpoint repeats them.
    is_too_late: bool,
    /// The highest track id that a checkpoint knew of.
    highest_track: u32,
    /// The pieces of a checkpoint so far, joined, and their number.
    pieces: (Vec<u8>, u64),
    /// Each site's definition, in the catalog's order, if checkpoints are to be made.
    definitions: Option<Vec<Box<[u8]>>>,
    /// How the program told calls apart when it made its checkpoints.
    recorded_grouping: Grouping,
}

#[derive(Debug)]
pub(super) struct ProcessReader {
    index: ProcessIndex,
    #[cfg_attr(not(feature = "inputs"), allow(dead_code))]
    pub(super) nonce: u64,
    /// Every event before this has been read.
    pub(super) settled: Nanos,
    /// Each track's thread, and how many of its words have been read.
    tracks: FxHashMap<TrackId, (ThreadIndex, u64)>,
    merge: Merge,
    decoder: Decoder,
    losses: Losses,
    ended: Option<Ended>,
    checkpoints: Checkpoints,
    stated: Stated,
    cores: Cores,
}

impl ProcessReader {
    pub(super) fn new(start: &capture::Process<'_>, model: &mut AnyModel<'_>) -> Self {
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
        let recorded_grouping =
            Grouping { by: start.context.by.into(), per_entry: start.context.per_entry.into() };
        model.catalog.grouping = model.catalog.asked_grouping.or(&recorded_grouping);
        let (program, host) = (start.program.to_owned(), start.host.to_owned());
        let index = model.catalog.add_process(Process {
            pid: start.pid,
            hardware: start.context.hardware.to_owned(),
            part_of: start.context.part_of,
            rank: start.rank,
            timebase: start.timebase,
            nonce: start.nonce,
            started: start.started,
            program,
            host,
            start: offset,
            end: offset,
            observed: Default::default(),
        });
        model.count(Counted::Process(index));
        model.draw(Drawn::Process(index));
        let mut clock = ClockMap::new(start.origin, offset);
        clock.add(start.first_pair);
        Self {
            index,
            nonce: start.nonce,
            settled: offset,
            tracks: FxHashMap::default(),
            merge: Merge::default(),
            decoder: Decoder::new(clock, start.counts_gaps),
            losses: Losses::default(),
            ended: None,
            checkpoints: Checkpoints { recorded_grouping, ..Checkpoints::default() },
            stated: Stated::default(),
            cores: Cores::default(),
        }
    }

    pub(super) fn has_ended(&self) -> bool {
        self.ended.is_some()
    }

    /// How many words of each track have been read.
    #[cfg(feature = "inputs")]
    pub(super) fn positions(&self) -> FxHashMap<TrackId, u64> {
        self.tracks.iter().map(|(track, (_, position))| (*track, *position)).collect()
    }

    /// `None` if the block is malformed or of an unknown kind.
    pub(super) fn block(
        &mut self,
        kind: BlockKind,
        payload: &[u8],
        target: &mut dyn Replay,
    ) -> Option<()> {
        let (input, model) = (&mut Reader(payload), target.model());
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
                    let ((header, entries), model) = (run::decode(input)?, target.model());
                    let unnamed = TrackDefinition { id: header.track, thread_id: 0, name: "" };
                    self.checkpoints.is_too_late = true;
                    // A checkpoint forgot this thread as exited, but a late destructor has recorded on it.
                    // That is not a gap.
                    let is_back = header.track.0 <= self.checkpoints.highest_track
                        && !self.tracks.contains_key(&header.track);
                    let (thread, position) = self.track(unnamed, model);
                    if header.position < *position {
                        model.health.unreadable_bytes += entries.rest.0.len() as u64;
                        continue;
                    }
                    let (thread, after_gap) = (*thread, header.position > *position && !is_back);
                    *position = header.position.saturating_add(header.words.into());
                    self.merge.add(thread, entries, after_gap, &mut self.decoder, target);
                }
                self.decoder.pairing.keep_within_limit(payload.len(), target.model());
            }
            BlockKind::CLOCK => {
                self.decoder.clock.add(ClockPair::decode(input)?);
                model.catalog[self.index].end = self.decoder.clock.last().time;
            }
            BlockKind::SETTLED => {
                let settled = Ticks(input.varint()?);
                self.settled = self.decoder.clock.time(settled);
                self.merge.release(settled, &mut self.decoder, target);
                let is_held = |thread| self.merge.holds(thread);
                self.decoder.pairing.settle_observations(self.settled, is_held, target.model());
            }
            BlockKind::OBSERVATIONS => {
                let thread_of = |track| self.tracks.get(&track).map(|(thread, _)| *thread);
                self.decoder.pairing.observe(input, self.index, thread_of, model)?
            }
            BlockKind::LOAD => {
                let Decoder { clock, sites, pairing, .. } = &mut self.decoder;
                let track_of = |id| self.tracks.get(&id).map(|(thread, _)| pairing.track(*thread));
                self.cores.take(input, self.index, (clock, sites), track_of, model)?
            }
            BlockKind::LOSSES => self.take_losses(Losses::decode(input)?, model),
            BlockKind::CHECKPOINT => self.take_piece(input, model)?,
            BlockKind::STATED => self.stated.take_piece(input)?,
            BlockKind::PART => {}
            BlockKind::THROTTLED => {
                while !input.is_empty() {
                    let id = SiteId(input.varint32().filter(|id| *id <= SiteId::MAX.0)?);
                    let site = self.decoder.sites.get(id, &mut model.catalog);
                    model.catalog.note_throttled(model.catalog[site].row);
                }
            }
            BlockKind::SNAPSHOT => self.mark_snapshot(Nanos(input.varint()?), input.text()?, model),
            BlockKind::SKIPPED => {
                let (count, what) = (input.varint()?, input.text()?);
                let counts = match Remark::decode(input) {
                    Remark::Skipped => &mut model.health.skipped,
                    Remark::Uncounted => &mut model.health.uncounted,
                    Remark::Ambiguous => &mut model.health.ambiguous,
                };
                let sum = counts.entry(what.to_owned()).or_default();
                *sum = sum.saturating_add(count);
            }
            BlockKind::END => self.ended = Some(Ended::Finished),
            BlockKind::RECOVERED => self.ended = Some(Ended::Recovered(Ticks(input.varint()?))),
            _ => return None,
        }
        Some(())
    }

    /// `losses` are all so far.
    fn take_losses(&mut self, losses: Losses, model: &mut AnyModel<'_>) {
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
    fn mark_snapshot(&mut self, time: Nanos, reason: &str, model: &mut AnyModel<'_>) {
        let site = model.catalog.define_site(&SiteDefinition {
            domain: "tickscope",
            name: "snapshot",
            ..made_up_site(SiteId(0), Kind::Marker)
        });
        model.catalog.snapshot = Some((time + model.catalog[self.index].start, reason.to_owned()));
        self.ended = Some(Ended::Finished);
        let Some(thread) = self.tracks.values().map(|(thread, _)| *thread).min() else { return };
        let at = Point {
            track: self.decoder.pairing.track(thread),
            time: time + model.catalog[self.index].start,
        };
        let (message, scope, fields) = (Some(reason), MarkerScope::Process, Fields(&[]));
        model.marker(&Marker { site, at, message, scope, is_counted: false, group: None, fields });
    }

    fn track(
        &mut self,
        definition: TrackDefinition<'_>,
        model: &mut AnyModel<'_>,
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

    pub(super) fn finish(mut self, is_live: bool, target: &mut dyn Replay) {
        self.merge.release(Ticks(u64::MAX), &mut self.decoder, target);
        let model = target.model();
        let Decoder { mut clock, mut sites, pairing, gpus, .. } = self.decoder;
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
        let clocked = match process.timebase {
            Timebase::Measured => clock.last().time,
            _ if process.is_firmware() => process.end,
            _ => process.start,
        };
        let was_cut_off = self.ended.map_or(!is_live, |ended| matches!(ended, Ended::Recovered(_)));
        let end = clocked.max(pairing.latest()).max(alive).max(gpus.finish(was_cut_off, model));
        model.catalog[self.index].end = end;
        let names = Names {
            process: self.index,
            site: &mut |id, catalog| sites.get(id, catalog),
            track: &|id| self.tracks.get(&id).map(|(thread, _)| pairing.track(*thread)),
        };
        self.stated.replay(names, &self.checkpoints.recorded_grouping, model);
        pairing.finish(end, model);
    }
}
