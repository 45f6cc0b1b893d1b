//! Any other format as the bytes of a capture, so that every input takes the same way to the model and
//! can be saved as one.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use tickscope_core::bytes::{MAX_VARINT, Writer, prefix};
use tickscope_core::capture::block::{self, BlockKind};
use tickscope_core::capture::run::{self, RunHeader};
use tickscope_core::capture::{
    ClockPair, Context, Definition, Keys, Losses, Process, Remark, SIGNATURE, SiteDefinition,
    Timebase, TrackDefinition, VERSION,
};
use tickscope_core::pool::{CHUNK_WORDS, Entry, Window, Word};
use tickscope_core::record::{MAX_FIELD_BYTES, Record};
use tickscope_core::{Kind, Nanos, SiteId, Ticks, TrackId};

use super::{CaptureReader, InputEnd, ReadError};
use crate::replay::Replay;

/// The longest name, in bytes.
const MAX_NAME: usize = 4096;
/// The clock pair that gives the rate lies this many seconds on, so that every event is before it.
const CLOCK_SPAN: u64 = 1 << 28;

/// A process of another format.
#[derive(Clone, Copy, Debug, Default)]
pub struct Source<'a> {
    /// The same only for the same recording, which is then counted once. A hash of its content will do.
    pub nonce: u64,
    /// Its process id, or zero.
    pub pid: u32,
    /// Its program's name.
    pub program: &'a str,
    /// Its machine's name.
    pub host: &'a str,
    /// Its rank in a job.
    pub rank: Option<u32>,
    /// When it began, since the Unix epoch; or zero, to begin at time zero.
    pub started: Nanos,
    /// The tick at which it began.
    pub origin: Ticks,
    /// Ticks in a second; `None` to show them as cycles.
    pub rate: Option<u64>,
    /// Whether tickscope's own recorder took its times. Its entries must then all be stated.
    pub is_measured: bool,
    /// How long after `started` it is placed.
    pub delay: Nanos,
    /// Whether all that its gaps lost is counted among the dropped.
    pub counts_gaps: bool,
    /// Its hardware, and what else is known of it.
    pub context: Context<'a>,
}

#[derive(Debug, Default)]
struct TrackEncoder {
    words: Vec<u64>,
    position: u64,
    base: Ticks,
    window: Window,
}

/// Writes one process. Each track's entries must be given in order of time.
pub struct Transcoder<'m> {
    /// Without one, the capture is kept in `bytes`.
    model: Option<&'m mut dyn Replay>,
    bytes: Vec<u8>,
    reader: CaptureReader,
    /// The first error of the reader, which only a fault in this module could cause.
    result: Result<(), ReadError>,
    buffer: Vec<u8>,
    sites: u32,
    /// How many bytes of stated entries have been given.
    stated: u64,
    tracks: Vec<TrackEncoder>,
    remarks: BTreeMap<(Remark, String), u64>,
    /// The checksums of the names that were too long.
    shortened: BTreeSet<u32>,
    /// What the input says it lost.
    pub losses: Losses,
}

impl<'m> Transcoder<'m> {
    /// Adds the process to `model`.
    pub fn new(source: Source<'_>, model: &'m mut dyn Replay) -> Self {
        Self::with_model(source, Some(model))
    }

    pub(super) fn with_model(source: Source<'_>, model: Option<&'m mut dyn Replay>) -> Self {
        const SECOND: u64 = 1_000_000_000;
        let Source {
            nonce,
            pid,
            program,
            host,
            rank,
            started,
            origin,
            rate,
            is_measured,
            delay,
            counts_gaps,
            context,
        } = source;
        let mut transcoder = Self {
            model,
            bytes: Vec::new(),
            reader: CaptureReader::default(),
            result: Ok(()),
            buffer: vec![0; block::HEADER_LEN + run::MAX_RUN_LEN.max(8 * MAX_NAME)],
            sites: 0,
            stated: 0,
            tracks: Vec::new(),
            remarks: BTreeMap::new(),
            shortened: BTreeSet::new(),
            losses: Losses::default(),
        };
        let preamble = [&SIGNATURE[..], &VERSION.to_le_bytes()].concat();
        transcoder.buffer[..preamble.len()].copy_from_slice(&preamble);
        transcoder.pass_on(preamble.len());
        let ticks_per_second = rate.unwrap_or(SECOND).max(1);
        let seconds = CLOCK_SPAN.min((u64::MAX - origin.0) / ticks_per_second);
        let program = &transcoder.shorten(program);
        let process = Process {
            nonce,
            pid,
            started,
            origin,
            first_pair: ClockPair {
                ticks: Ticks(origin.0 + seconds * ticks_per_second),
                time: Nanos(seconds * SECOND),
            },
            scope_cost: Nanos::ZERO,
            program,
            host: prefix(host, MAX_NAME),
            rank,
            timebase: match rate {
                None => Timebase::Cycles,
                Some(_) if is_measured => Timebase::Measured,
                Some(_) => Timebase::Given,
            },
            delay,
            counts_gaps,
            context: Context {
                hardware: prefix(context.hardware, MAX_NAME),
                by: prefix(context.by, MAX_NAME),
                per_entry: prefix(context.per_entry, MAX_NAME),
                ..context
            },
        };
        transcoder.block(BlockKind::PROCESS, |out| process.encode(out));
        transcoder
    }

    /// A name that is too long ends in a checksum of all of it, so that it stays apart from others.
    fn shorten<'a>(&mut self, name: &'a str) -> Cow<'a, str> {
        if name.len() <= MAX_NAME {
            return name.into();
        }
        let checksum = crc32fast::hash(name.as_bytes());
        self.shortened.insert(checksum);
        let ending = format!("…{checksum:08x}");
        [prefix(name, MAX_NAME - ending.len()), &ending].concat().into()
    }

    pub(super) fn block(&mut self, kind: BlockKind, encode: impl FnOnce(&mut Writer<'_>)) {
        let len = block::frame(&mut self.buffer, kind, encode);
        self.pass_on(len);
    }

    fn pass_on(&mut self, len: usize) {
        match &mut self.model {
            None => self.bytes.extend(&self.buffer[..len]),
            Some(model) if self.result.is_ok() => {
                self.result = self.reader.feed(&self.buffer[..len], *model)
            }
            Some(_) => {}
        }
    }

    /// What has been written since the last call, where there is no model to take it.
    pub(super) fn take_bytes(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.bytes)
    }

    fn define(&mut self, definition: Definition<'_>) {
        let mut encoded = [0; 6 * MAX_NAME];
        let mut out = Writer::new(&mut encoded);
        definition.encode(&mut out);
        let encoded = out.into_written();
        self.block(BlockKind::DEFINITIONS, |out| {
            out.varint(encoded.len() as u64);
            out.bytes(encoded);
        });
    }

    /// Adds a site that is known only by its name. The caller keeps it for its next use.
    pub fn site(&mut self, kind: Kind, domain: &str, name: &str, keys: &[&str]) -> SiteId {
        let mut encoded = [0; MAX_NAME];
        let mut out = Writer::new(&mut encoded);
        keys.iter().for_each(|key| out.text(key));
        let keys = Keys(out.into_written());
        self.located_site(SiteDefinition {
            id: SiteId(0),
            kind,
            domain,
            name,
            origin: "",
            file: "",
            line: 0,
            keys,
            budget: Nanos::ZERO,
        })
    }

    /// Adds a site, whose id is chosen here. Past the highest id, all are the same.
    pub fn located_site(&mut self, site: SiteDefinition<'_>) -> SiteId {
        if self.sites == SiteId::MAX.0 {
            self.skip("names past the limit", 1);
            return SiteId::MAX;
        }
        self.sites += 1;
        let [domain, name, origin, file] =
            &[site.domain, site.name, site.origin, site.file].map(|text| self.shorten(text));
        let keys = Keys(&site.keys.0[..site.keys.0.len().min(MAX_NAME)]);
        self.define(Definition::Site(SiteDefinition {
            id: SiteId(self.sites),
            domain,
            name,
            origin,
            file,
            keys,
            ..site
        }));
        SiteId(self.sites)
    }

    /// Adds a thread.
    pub fn track(&mut self, name: &str, thread_id: u32) -> TrackId {
        self.tracks.push(TrackEncoder::default());
        let id = TrackId(self.tracks.len() as u32);
        let name = &self.shorten(name);
        self.define(Definition::Track(TrackDefinition { id, thread_id, name }));
        id
    }

    /// Passes on the entries that a track has so far.
    pub(super) fn flush(&mut self, id: TrackId) {
        let track = &mut self.tracks[id.0 as usize - 1];
        if track.words.is_empty() {
            return;
        }
        let mut words = std::mem::take(&mut track.words);
        let (position, base, site_bits) =
            (track.position, track.base, run::site_bits(SiteId(self.sites)));
        track.position += words.len() as u64;
        let header = RunHeader { track: id, position, words: words.len() as u32, base, site_bits };
        self.block(BlockKind::EVENTS, |out| {
            _ = run::encode(&header, Window::of(base), &words, out)
        });
        words.clear();
        self.tracks[id.0 as usize - 1].words = words;
    }

    /// Adds the first word of an entry, and gives the words to add the rest to.
    fn push(&mut self, id: TrackId, time: Ticks, entry: Entry) -> &mut Vec<u64> {
        let track = &self.tracks[id.0 as usize - 1];
        if track.words.len() + Entry::Window.words() + entry.words() > CHUNK_WORDS
            || time.0.saturating_sub(track.base.0) >= Word::TIME_RANGE
        {
            self.flush(id);
        }
        let track = &mut self.tracks[id.0 as usize - 1];
        if track.words.is_empty() {
            (track.base, track.window) = (time, Window::of(time));
        }
        track.words.extend(track.window.words_for(entry, time));
        &mut track.words
    }

    /// Begins a scope, a frame or an operator.
    pub fn begin(&mut self, track: TrackId, time: Ticks, site: SiteId) {
        self.push(track, time, Entry::Begin(site));
    }

    /// Ends the innermost.
    pub fn end(&mut self, track: TrackId, time: Ticks) {
        self.push(track, time, Entry::End);
    }

    /// Adds any other entry. Bytes past the longest field list are cut, and that is counted.
    pub fn record(&mut self, track: TrackId, time: Ticks, record: Record<'_>) {
        let mut parts = record.parts();
        self.losses.cut_fields += u64::from(parts.fields.len() > MAX_FIELD_BYTES);
        parts.fields = &parts.fields[..parts.fields.len().min(MAX_FIELD_BYTES)];
        let padded =
            |bytes: &[u8]| bytes.iter().rev().fold(0, |word, byte| word << 8 | u64::from(*byte));
        let words = self.push(track, time, parts.entry());
        words.extend(parts.numbers());
        words.extend(parts.fields.chunks(8).map(padded));
    }

    /// Adds entries that are paired already, as `replay::stated` has them.
    pub(super) fn state(&mut self, entries: &[u8]) {
        for piece in entries.chunks(7 * MAX_NAME) {
            let before = self.stated;
            self.stated += piece.len() as u64;
            self.block(BlockKind::STATED, |out| {
                out.varint(before);
                out.bytes(piece);
            });
        }
    }

    /// Says that entries of `track` are missing here. What is open on it becomes unfinished.
    pub fn gap(&mut self, track: TrackId) {
        self.flush(track);
        self.tracks[track.0 as usize - 1].position += 1;
    }

    /// Counts what the input holds and the model does not, under a plural such as `flow steps`.
    pub fn skip(&mut self, what: &str, count: u64) {
        self.remark(Remark::Skipped, what, count);
    }

    /// Counts anything that the user should know about the input.
    pub fn remark(&mut self, remark: Remark, what: &str, count: u64) {
        if count > 0 {
            *self.remarks.entry((remark, what.to_owned())).or_default() += count;
        }
    }

    /// Promises that no later entry is before `time`. Records that threads share are held in memory until
    /// they are settled.
    pub fn settle(&mut self, time: Ticks) {
        (1..=self.tracks.len() as u32).for_each(|id| self.flush(TrackId(id)));
        self.block(BlockKind::SETTLED, |out| out.varint(time.0));
    }

    /// Passes on the losses and the remarks so far.
    pub(super) fn report(&mut self) {
        let losses = self.losses;
        self.block(BlockKind::LOSSES, |out| losses.encode(out));
        for ((remark, what), count) in std::mem::take(&mut self.remarks) {
            self.block(BlockKind::SKIPPED, |out| {
                out.varint(count);
                out.text(prefix(&what, MAX_NAME - MAX_VARINT));
                out.varint(remark as u64);
            });
        }
    }

    /// Writes the last blocks.
    pub(super) fn close(&mut self) {
        self.settle(Ticks(u64::MAX));
        self.skip(&format!("ends of names over {MAX_NAME} bytes"), self.shortened.len() as u64);
        self.report();
        self.block(BlockKind::END, |_| ());
    }

    /// Ends the process. What is open becomes unfinished.
    pub fn finish(mut self) -> Result<(), ReadError> {
        self.close();
        self.result?;
        self.model.map_or(Ok(()), |model| self.reader.finish(InputEnd::Over, model))
    }
}
