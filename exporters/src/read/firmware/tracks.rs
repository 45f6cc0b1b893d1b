//! Writes a firmware's capture: a track for each context, and the load of its cores.

use std::collections::BTreeMap;
use std::sync::Arc;

use tickscope_core::bytes::{Writer, prefix};
use tickscope_core::capture::block::BlockKind;
use tickscope_core::capture::load;
use tickscope_core::firmware::Context;
use tickscope_core::record::Record;
use tickscope_core::{SiteId, Ticks, TrackId};

use super::elf::Firmware;
use crate::read::transcode::Transcoder;

/// The longest text in an entry of the load, and how many bytes of entries make a block.
const MAX_TEXT: usize = 1024;
const LOAD_BLOCK_LEN: usize = 16 << 10;
/// An operator's output comes at once or not at all, so its end waits through no more interruptions than this.
const MAX_WAITING: usize = 64;

pub(super) struct Track {
    pub(super) id: TrackId,
    /// How many scopes it has begun.
    pub(super) begun: u64,
    /// An operator's end waits for the track's next event, which may be its output.
    pub(super) waiting_end: Option<(Ticks, SiteId, u64)>,
    /// The interruptions since that end.
    waiting: Vec<[Ticks; 2]>,
}

pub(super) struct Tracks<'m> {
    pub(super) out: Transcoder<'m>,
    pub(super) firmware: Arc<Firmware>,
    tracks: BTreeMap<u32, Track>,
    load: Vec<u8>,
}

impl<'m> Tracks<'m> {
    pub(super) fn new(out: Transcoder<'m>, firmware: Arc<Firmware>) -> Self {
        Self { out, firmware, tracks: BTreeMap::new(), load: Vec::new() }
    }

    pub(super) fn contexts(&self) -> Vec<Context> {
        self.tracks.keys().copied().map(Context).collect()
    }

    /// The track of `context`, after writing any operator's end that was waiting on it. `output` is recorded
    /// first, if it belongs to that operator.
    pub(super) fn with_output(
        &mut self,
        context: Context,
        output: Option<(SiteId, &[u8])>,
    ) -> &mut Track {
        let track = self.tracks.entry(context.0).or_insert_with(|| {
            let id =
                self.out.track(&self.firmware.track_name(context), context.0.saturating_add(1));
            Track { id, begun: 0, waiting_end: None, waiting: Vec::new() }
        });
        if let Some((time, ended, later_begins)) = track.waiting_end.take() {
            if let Some((site, description)) = output.filter(|(site, _)| *site == ended) {
                self.out.record(
                    track.id,
                    time,
                    Record::Operands { site, is_output: true, description },
                );
            }
            self.out.record(track.id, time, Record::EndOf { later_begins });
            for [since, until] in track.waiting.drain(..) {
                self.out.record(track.id, until, Record::Interrupted { since });
            }
        }
        track
    }

    pub(super) fn get(&mut self, context: Context) -> &mut Track {
        self.with_output(context, None)
    }

    pub(super) fn record(&mut self, context: Context, time: Ticks, record: Record<'_>) {
        let track = self.get(context).id;
        self.out.record(track, time, record);
    }

    /// Interrupts had the core of `context` between these times.
    pub(super) fn interrupted(&mut self, context: Context, [since, until]: [Ticks; 2]) {
        match self.tracks.get_mut(&context.0) {
            Some(track) if track.waiting_end.is_some() && track.waiting.len() < MAX_WAITING => {
                track.waiting.push([since, until])
            }
            _ => self.record(context, until, Record::Interrupted { since }),
        }
    }

    pub(super) fn add_load(&mut self, entry: load::Entry<'_>) {
        let entry = match entry {
            load::Entry::Runner { kind, core, site, context } => {
                load::Entry::Runner { kind, core, site, context: prefix(context, MAX_TEXT) }
            }
            load::Entry::Note(text) => load::Entry::Note(prefix(text, MAX_TEXT)),
            other => other,
        };
        let has_text = matches!(entry, load::Entry::Runner { .. } | load::Entry::Note(_));
        let start = self.load.len();
        self.load.resize(start + 64 + usize::from(has_text) * MAX_TEXT, 0);
        let mut out = Writer::new(&mut self.load[start..]);
        entry.encode(&mut out);
        let end = start + out.position();
        self.load.truncate(end);
        if end >= LOAD_BLOCK_LEN {
            self.flush_load();
        }
    }

    fn flush_load(&mut self) {
        self.out.block(BlockKind::LOAD, |out| out.bytes(&self.load));
        self.load.clear();
    }

    /// Passes on all that has happened up to `time`.
    pub(super) fn flush(&mut self, time: Ticks) {
        self.contexts().into_iter().for_each(|context| _ = self.get(context));
        self.add_load(load::Entry::Until(time));
        self.flush_load();
    }
}
