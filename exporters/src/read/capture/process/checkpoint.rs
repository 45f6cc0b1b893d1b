//! Stopping and going on in the middle of a process's blocks.

use tickscope_core::bytes::Reader;
use tickscope_core::capture::{Definition, Losses, SiteDefinition};
use tickscope_core::{Nanos, TrackId};

use super::ProcessReader;
use crate::analysis::Statistics;
use crate::checkpoint::{self, schema};
use crate::model::{
    Catalog, Counted, InProgress, Restoring, Saving, SiteIndex, Track, checked_count,
};
use crate::replay::{AnyModel, ThreadIndex};
use crate::sort::OrderBy;
use crate::text::quantity::Time;

/// A thread is forgotten this long after its exit. Its destructors, which may record, finish sooner.
const GONE_AFTER: Nanos = Nanos(2_000_000_000);

impl ProcessReader {
    /// Lets [`Self::checkpoint`] be called. The model must hold only this process, and no site yet.
    pub(in crate::read) fn prepare_for_checkpoints(&mut self) {
        self.checkpoints.definitions = Some(Vec::new());
    }

    pub(super) fn define_site(
        &mut self,
        site: &SiteDefinition<'_>,
        encoded: &[u8],
        model: &mut AnyModel<'_>,
    ) -> SiteIndex {
        let index = self.decoder.sites.define(site, &mut model.catalog);
        let definitions = self.checkpoints.definitions.as_mut();
        if let Some(definitions) = definitions.filter(|known| known.len() == index.position()) {
            definitions.push(encoded.into());
        }
        index
    }

    /// Every call and every poll that has not ended.
    pub(in crate::read) fn in_progress<'a>(
        &'a self,
        catalog: &'a Catalog,
    ) -> impl Iterator<Item = InProgress<'a>> {
        self.decoder.pairing.in_progress(catalog)
    }

    /// Every open call, counted as unfinished.
    pub(in crate::read) fn open_calls(&self, catalog: &Catalog) -> Statistics {
        let (mut open, pairing) = (Statistics::default(), &self.decoder.pairing);
        pairing.count_open(catalog[self.index].end.max(pairing.latest()), catalog, &mut open);
        open
    }

    /// The threads that a checkpoint keeps, in the order in which they came.
    fn present_threads(&self) -> Vec<(ThreadIndex, TrackId, u64)> {
        let (waiting, before) =
            (self.merge.waiting(), self.decoder.clock.last().time.minus(GONE_AFTER));
        let mut threads: Vec<_> =
            self.tracks.iter().map(|(id, (thread, position))| (*thread, *id, *position)).collect();
        threads.retain(|(thread, ..)| {
            waiting.contains_key(thread) || !self.decoder.pairing.is_gone_since(*thread, before)
        });
        threads.order_by_key(|(thread, ..)| *thread);
        threads
    }

    /// How many threads a checkpoint would forget.
    pub(in crate::read) fn gone_threads(&self) -> usize {
        self.tracks.len() - self.present_threads().len()
    }

    /// A checkpoint of all that has been read, with `statistics` for its figures.
    pub(in crate::read) fn checkpoint(
        &self,
        model: &AnyModel<'_>,
        statistics: &Statistics,
    ) -> Vec<u8> {
        let (catalog, saving) = (&model.catalog, &mut Saving::new(&model.catalog));
        let Losses { dropped, waited, cut_fields } = self.losses;
        let mut out = schema::Checkpoint {
            highest_track_id: self
                .tracks
                .keys()
                .map(|id| id.0)
                .fold(self.checkpoints.highest_track, u32::max)
                .into(),
            clock: self.decoder.clock.saved(),
            health: schema::Health { dropped, waited, cut_fields, ..Default::default() },
            statistics: statistics.saved(saving),
            gpus: self.decoder.gpus.saved(),
            ..Default::default()
        };
        for definition in self.checkpoints.definitions.iter().flatten() {
            out.sites.push(schema::Site { definition: definition.to_vec() });
        }
        model
            .health
            .clone()
            .beside(&mut out.health)
            .into_iter()
            .for_each(|(count, saved)| *saved = *count);
        let misnested = model.health.misnested_rows.iter();
        out.health.misnested_rows =
            misnested.map(|text| schema::Name { text: text.clone() }).collect();
        catalog.save_groups(saving, &mut out);
        model.tree.iter().for_each(|tree| tree.save(saving, &mut out));
        let waiting = self.merge.waiting();
        for (thread, id, position) in self.present_threads() {
            let mut saved = self.decoder.pairing.saved_thread(thread, saving);
            (saved.track_id, saved.position) = (id.0.into(), position);
            saved.waits_at = waiting.get(&thread).map(|tick| tick.0);
            self.merge.save_runs(thread, &mut saved);
            out.threads.push(saved);
        }
        self.decoder.pairing.save_shared(saving, &mut out);
        model.operators.save(saving, &mut out);
        self.decoder.pairing.save_observations(catalog, &mut out);

        // Only now is it known which tracks are mentioned.
        for Track { thread_id, name, .. } in saving.tracks.iter().map(|track| &catalog[*track]) {
            out.tracks.push(schema::Track { thread_id: (*thread_id).into(), name: name.clone() });
        }
        out.gone_threads =
            (catalog.gone_threads + catalog.tracks().len() - saving.tracks.len()) as u64;
        checkpoint::encode(&out)
    }

    /// Takes the payload of a checkpoint's block.
    pub(super) fn take_piece(
        &mut self,
        input: &mut Reader<'_>,
        model: &mut AnyModel<'_>,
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
    pub(in crate::read) fn resume(&mut self, bytes: &[u8], model: &mut AnyModel<'_>) -> Option<()> {
        self.checkpoints.is_too_late = true;
        let mut saved = checkpoint::decode(bytes)?;
        let (process, offset) = (self.index, model.catalog[self.index].start);
        let (sites, tracks, paths, groups, regrouped) = Default::default();
        let restoring = &mut Restoring { process, offset, sites, tracks, paths, groups, regrouped };
        for site in std::mem::take(&mut saved.sites).items() {
            let encoded = site?.definition;
            let Definition::Site(definition) = Definition::decode(&encoded)? else { return None };
            let site = self.define_site(&definition, &encoded, model);
            restoring.sites.push((site, model.catalog[site].row));
        }
        for track in saved.tracks.items() {
            let schema::Track { thread_id, name } = track?;
            let thread_id = thread_id.try_into().ok()?;
            restoring.tracks.push(model.catalog.add_track(Track { process, thread_id, name }));
        }
        model.catalog.gone_threads =
            model.catalog.gone_threads.saturating_add(saved.gone_threads.try_into().ok()?);
        self.checkpoints.highest_track = saved.highest_track_id.try_into().ok()?;

        self.decoder.clock.restore(&saved.clock);
        let until = self.decoder.clock.last().time;
        model.catalog[process].end = until;
        model.health.events_from = model.health.events_from.max(until);
        let schema::Health { dropped, waited, cut_fields, .. } = saved.health;
        self.take_losses(Losses { dropped, waited, cut_fields }, model);
        for (count, saved) in model.health.beside(&mut saved.health) {
            *count = count.saturating_add(checked_count(*saved));
        }
        for name in saved.health.misnested_rows.items() {
            let text = name?.text;
            model.health.name_misnested(|| text);
        }
        let (grouping, window) = (&model.catalog.grouping, model.catalog.window);
        let recorded = &self.checkpoints.recorded_grouping;
        let is_regrouped = !grouping.fields().eq(recorded.fields());
        let is_counted = window.contains(offset) && window.contains(until);
        let has_calls = saved.statistics.rows.items().flatten().any(|row| row.count > 0);
        let unmet = [
            (
                is_regrouped && is_counted,
                "--by puts its calls in the group (other); record with TICKSCOPE_BY",
            ),
            (
                grouping.per_entry != recorded.per_entry,
                "--per-entry does not apply to it; record with TICKSCOPE_PER_ENTRY",
            ),
            (!is_counted && window.from < until, "the window leaves all of it out"),
        ];
        for (_, effect) in unmet.into_iter().filter(|(applies, _)| *applies && has_calls) {
            let kept =
                format!("of the first {} only statistics were kept, so {effect}", Time(until));
            model.health.unmet.insert(kept);
        }
        restoring.add_groups(&saved, is_regrouped, &mut model.catalog, model.limits.field_bytes)?;
        restoring.add_tree(&saved, is_counted, &mut model.tree)?;
        restoring.check(&saved.statistics)?;
        if !is_counted {
            saved.statistics =
                schema::Statistics { since: Some(until.minus(offset)), ..Default::default() };
        }
        model.count(Counted::Checkpoint(&saved.statistics, restoring, until));
        for thread in saved.threads.items() {
            let thread = thread?;
            let index = self.decoder.pairing.restore_thread(&thread, restoring)?;
            self.tracks.insert(TrackId(thread.track_id.try_into().ok()?), (index, thread.position));
            self.merge.restore_runs(index, &thread)?;
        }
        self.decoder.pairing.restore_shared(&saved, restoring)?;
        self.decoder.pairing.number_open(model);
        let thread_of = |track| self.tracks.get(&track).map(|(thread, _)| *thread);
        self.decoder.pairing.restore_observations(&saved, restoring, thread_of, model)?;
        self.decoder.gpus.restore(&saved.gpus, restoring);
        model.operators.restore(&saved, restoring)
    }
}
