//! Stopping and going on in the middle of a process's blocks.
//!
//! A checkpoint holds, in the encodings of [`crate::checkpoint`]:
//!
//! 1. its version; a list of the sites' definitions, each after its length; and a list of tracks,
//!    each its thread's id and its name;
//! 2. how many other threads there have been, and the highest track id;
//! 3. the clock, the losses as their block has them, the health, the call tree and the statistics;
//! 4. a list of threads: track id, position, state, and the time and the runs that it waits at;
//! 5. the calls, tasks, counters and frames in progress; the GPUs; and the operators.

use tickscope_core::bytes::Reader;
use tickscope_core::capture::{Definition, Losses, SiteDefinition};
use tickscope_core::{Nanos, TrackId};

use super::ProcessReader;
use crate::analysis::Statistics;
use crate::checkpoint::{Loader, Saver, VERSION};
use crate::model::{CallTree, Model, Sink, SiteIndex, ThreadIndex, Track};

/// A thread's destructors may record after it has said that it exits, but hardly for this long.
const GONE_AFTER: Nanos = Nanos(2_000_000_000);

#[derive(Debug)]
pub(super) struct Progress {
    /// Events or a checkpoint have been read, so any other checkpoint repeats them.
    pub(super) is_too_late: bool,
    /// The highest that a checkpoint knew of.
    pub(super) highest_track: TrackId,
    /// The pieces so far, joined, and their number.
    pieces: (Vec<u8>, u64),
    /// Each site's definition, in the catalog's order, if checkpoints are to be made.
    definitions: Option<Vec<Box<[u8]>>>,
}

impl Default for Progress {
    fn default() -> Self {
        Self {
            is_too_late: false,
            highest_track: TrackId(0),
            pieces: (Vec::new(), 0),
            definitions: None,
        }
    }
}

impl ProcessReader {
    /// Lets [`Self::checkpoint`] be called. The model must hold only this process, and no site yet.
    pub(in crate::read) fn prepare_for_checkpoints(&mut self) {
        self.checkpoints.definitions = Some(Vec::new());
    }

    pub(super) fn define_site(
        &mut self,
        site: &SiteDefinition<'_>,
        encoded: &[u8],
        model: &mut Model<impl Sink>,
    ) -> SiteIndex {
        let index = self.decoder.sites.define(site, model);
        let definitions = self.checkpoints.definitions.as_mut();
        if let Some(definitions) = definitions.filter(|known| known.len() == index.position()) {
            definitions.push(encoded.into());
        }
        index
    }

    /// The site and the start of every call that has not ended.
    pub(in crate::read) fn in_progress(&self) -> impl Iterator<Item = (SiteIndex, Nanos)> {
        self.decoder.pairing.in_progress()
    }

    /// The threads that a checkpoint keeps, in the order in which they came.
    fn present_threads(&self) -> Vec<(ThreadIndex, TrackId, u64)> {
        let (waiting, before) =
            (self.order.waiting(), self.decoder.clock.last().time.minus(GONE_AFTER));
        let mut threads: Vec<_> =
            self.tracks.iter().map(|(id, (thread, position))| (*thread, *id, *position)).collect();
        threads.retain(|(thread, ..)| {
            waiting.contains_key(thread) || !self.decoder.pairing.is_gone_since(*thread, before)
        });
        threads.sort_unstable();
        threads
    }

    /// How many threads a checkpoint would forget.
    pub(in crate::read) fn gone_threads(&self) -> usize {
        self.tracks.len() - self.present_threads().len()
    }

    /// All that has been read, with `totals` for its figures.
    pub(in crate::read) fn checkpoint<S>(&self, model: &Model<S>, totals: &Statistics) -> Vec<u8> {
        let (catalog, out) = (&model.catalog, &mut Saver::new(&model.catalog));
        self.decoder.clock.save(out);
        out.put(&(self.losses.dropped, self.losses.waited, self.losses.cut_fields));
        model.health.save(out);
        model.tree.as_ref().unwrap_or(&CallTree::default()).save(out);
        out.put(totals);
        let (threads, waiting) = (self.present_threads(), self.order.waiting());
        out.put(&threads.len());
        for (thread, id, position) in threads {
            out.put(&(id, position));
            self.decoder.pairing.save_thread(thread, out);
            out.put(&waiting.get(&thread).copied());
            waiting.contains_key(&thread).then(|| self.order.save_runs(thread, out));
        }
        self.decoder.pairing.save_shared(out);
        out.put(&self.decoder.gpus);
        model.save_operators(out);

        // Only now is it known which tracks are mentioned.
        let (rest, tracks) = (std::mem::take(&mut out.bytes), std::mem::take(&mut out.tracks));
        let definitions = self.checkpoints.definitions.as_deref().unwrap_or_default();
        out.put(&(VERSION, definitions.len()));
        definitions.iter().for_each(|definition| out.put_bytes(definition));
        out.put(&tracks.len());
        for track in &tracks {
            out.put(&catalog[*track].thread_id);
            out.put(&catalog[*track].name);
        }
        let highest =
            self.tracks.keys().copied().fold(self.checkpoints.highest_track, TrackId::max);
        out.put(&(catalog.gone_threads + catalog.tracks().len() - tracks.len(), highest));
        out.bytes.extend(rest);
        std::mem::take(&mut out.bytes)
    }

    /// Takes the payload of a checkpoint's block.
    pub(super) fn take_piece(
        &mut self,
        input: &mut Reader<'_>,
        model: &mut Model<impl Sink>,
    ) -> Option<()> {
        if self.checkpoints.is_too_late {
            return Some(());
        }
        let (place, count) = (input.varint()?, input.varint()?);
        let (bytes, taken) = &mut self.checkpoints.pieces;
        (place == *taken).then(|| bytes.extend_from_slice(input.0))?;
        *taken += 1;
        if *taken < count {
            return Some(());
        }
        let bytes = std::mem::take(bytes);
        self.resume(&bytes, model)
    }

    /// Goes on from a checkpoint; `None` if it is malformed.
    pub(in crate::read) fn resume(
        &mut self,
        checkpoint: &[u8],
        model: &mut Model<impl Sink>,
    ) -> Option<()> {
        self.checkpoints.is_too_late = true;
        let (process, offset) = (self.index, model.catalog[self.index].start);
        let (sites, tracks, paths) = Default::default();
        let input =
            &mut Loader { input: Reader(checkpoint), process, offset, sites, tracks, paths };
        input.take::<u64>().filter(|version| *version == VERSION)?;
        for _ in 0..input.take::<usize>()? {
            let encoded = input.input.sized()?;
            let Definition::Site(definition) = Definition::decode(encoded)? else { return None };
            let site = self.define_site(&definition, encoded, model);
            input.sites.push((site, model.catalog[site].row));
        }
        for (thread_id, name) in input.take::<Vec<_>>()? {
            input.tracks.push(model.catalog.add_track(Track { process, thread_id, name }));
        }
        model.catalog.gone_threads = model.catalog.gone_threads.saturating_add(input.take()?);
        self.checkpoints.highest_track = input.take()?;

        self.decoder.clock.load(input)?;
        let until = self.decoder.clock.last().time;
        model.catalog[process].end = until;
        model.health.events_from = model.health.events_from.max(until);
        let (dropped, waited, cut_fields) = input.take()?;
        self.take_losses(Losses { dropped, waited, cut_fields }, model);
        model.health.add_saved(input)?;
        CallTree::add_saved(&mut model.tree, input)?;
        model.sink.earlier(&input.take()?, until);
        for _ in 0..input.take::<usize>()? {
            let (id, position) = input.take()?;
            let thread = self.decoder.pairing.load_thread(input)?;
            self.tracks.insert(id, (thread, position));
            if let Some(waits_at) = input.take()? {
                self.order.load_runs(thread, waits_at, input)?;
            }
        }
        self.decoder.pairing.load_shared(input)?;
        self.decoder.gpus = input.take()?;
        model.load_operators(input)
    }
}
