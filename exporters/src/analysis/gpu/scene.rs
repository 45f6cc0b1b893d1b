//! All that is known of the hosts and devices of some recordings, joined up.

use rustc_hash::FxHashMap;

use super::collect::Collector;
use super::hosts::Hosts;
use super::ids::RankId;
use super::steps::Steps;
use super::waits::Waits;
use super::work::Devices;
use crate::model::{Catalog, ProcessIndex, TrackIndex};
use crate::sort::OrderBy;

#[derive(Debug)]
pub(super) struct Scene {
    /// The processes that have GPU work, whether or not a launcher gave them ranks.
    pub(super) ranks: Vec<ProcessIndex>,
    pub(super) hosts: Hosts,
    pub(super) devices: Devices,
    pub(super) steps: Steps,
    pub(super) waits: Waits,
}

impl Scene {
    pub(super) fn new(collected: &Collector, catalog: &Catalog) -> Self {
        // In PyTorch's traces, each device is a part of its process.
        let by_nonce: FxHashMap<_, _> = (catalog.processes().iter().enumerate())
            .map(|(position, process)| (process.nonce, ProcessIndex::at(position)))
            .collect();
        let owner = |track: TrackIndex| {
            let process = catalog[track].process;
            catalog[process]
                .part_of
                .and_then(|nonce| by_nonce.get(&nonce).copied())
                .unwrap_or(process)
        };
        let mut ranks = Vec::from_iter(collected.work.iter().map(|work| owner(work.event.track)));
        ranks.dedup();
        ranks.order_by_key(|process| (catalog[*process].rank, *process));
        ranks.dedup();
        let places: FxHashMap<_, _> = ranks
            .iter()
            .enumerate()
            .map(|(place, process)| (*process, RankId::at(place)))
            .collect();
        let by_track = (0..catalog.tracks().len())
            .map(|track| places.get(&owner(TrackIndex::at(track))).copied());
        let by_track = Vec::from_iter(by_track);
        let rank_of = &|track: TrackIndex| by_track[track.position()];

        let mut hosts = Hosts::new(&collected.host, catalog, rank_of);
        let mut devices = Devices::new(collected, &hosts, catalog, rank_of);
        let steps = Steps::new(&collected.frames, catalog.window, &hosts, &mut devices);
        let launches = devices.work.iter().filter_map(|work| work.launch);
        let calls =
            hosts.slices.iter().filter(|slice| slice.is_call() && !slice.role.is_dispensable());
        let mut threads = Vec::from_iter(
            (launches.map(|launch| hosts.slices[launch].thread))
                .chain(steps.steps.iter().map(|step| step.thread))
                .chain(calls.map(|call| call.thread)),
        );
        threads.dedup();
        hosts.add_segments(ranks.len(), threads.into_iter());
        let records = collected.sync_records.iter();
        let records =
            Vec::from_iter(records.filter_map(|(track, it)| Some((rank_of(*track)?, *it))));
        let waits = Waits::new(&hosts, &devices, &records);
        Self { ranks, hosts, devices, steps, waits }
    }
}
