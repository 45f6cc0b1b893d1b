//! The thread that turns chunks into a capture.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use tickscope_core::bytes::{MAX_VARINT, Reader, Writer};
use tickscope_core::capture::block::{self, BlockKind};
use tickscope_core::capture::{Definition, Losses, run};
use tickscope_core::{Nanos, SiteId};

use super::Throttle;
use crate::buffer::Drain;
use crate::observe::Observer;
use crate::platform::clock;
use crate::record;
use crate::record::registry::{self, Recorder};
use crate::record::site::State;

/// How long a partly filled chunk may stay unread.
const ROUND_PERIOD: Duration = Duration::from_millis(50);
/// The same where threads are observed, since observations do not survive a crash until they are stored.
const OBSERVED_ROUND_PERIOD: Duration = Duration::from_millis(20);
/// A round that is due within this time starts at once, which spares a wake-up.
const SOON: Duration = Duration::from_millis(3);
/// How often an idle program's capture gets a clock pair.
const IDLE_CLOCK_PERIOD: Nanos = Nanos(1_000_000_000);
const EVENTS_BLOCK_LEN: usize = 128 << 10;

/// Where the collector puts the capture.
pub trait CaptureSink: Send {
    /// Stores the next bytes of the capture, which are whole blocks. False if they are lost.
    fn append(&mut self, bytes: &[u8]) -> bool;
}

/// Blocks that will go out together. Each is made in its place, in bytes that are reused.
#[derive(Default)]
pub(crate) struct Blocks {
    bytes: Vec<u8>,
    len: usize,
}

impl Blocks {
    /// Appends a block whose payload `encode` writes in at most `max_len` bytes.
    pub(crate) fn push(
        &mut self,
        kind: BlockKind,
        max_len: usize,
        encode: impl FnOnce(&mut Writer<'_>),
    ) {
        let end = self.len + block::HEADER_LEN + max_len;
        self.bytes.resize(end.max(self.bytes.len()), 0);
        self.len += block::frame(&mut self.bytes[self.len..end], kind, encode);
    }

    pub(crate) fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}

pub(crate) struct Collector {
    recorder: Arc<Recorder>,
    sink: Box<dyn CaptureSink>,
    observer: Option<Observer>,
    /// When the recording began, on [`clock::monotonic`].
    origin: Nanos,
    drain: Drain,
    pending: Blocks,
    reported: Losses,
    last_pair: Nanos,
    /// The latest round had events, so the next must write a `SETTLED` block that covers them.
    unsettled: bool,
    events_seen: bool,
    throttle: Throttle,
}

impl Collector {
    pub(crate) fn new(
        recorder: Arc<Recorder>,
        sink: Box<dyn CaptureSink>,
        observer: Option<Observer>,
        origin: Nanos,
        throttle: Throttle,
    ) -> Self {
        Self {
            recorder,
            sink,
            observer,
            origin,
            drain: Drain::default(),
            pending: Blocks::default(),
            reported: Losses::default(),
            last_pair: Nanos::ZERO,
            unsettled: false,
            events_seen: false,
            throttle,
        }
    }

    /// Collects until the pool is closed, and says whether anything was recorded. `None` if the
    /// collector or its sink panicked: what the capture lacks is then still in the pool.
    pub(crate) fn run(mut self) -> Option<bool> {
        let recorder = Arc::clone(&self.recorder);
        let collect = || loop {
            let last = self.wait_for_round();
            self.round(last);
            if last {
                return self.events_seen;
            }
            recorder.pool.grow_if_low();
        };
        catch_unwind(AssertUnwindSafe(collect))
            .inspect_err(|_| recorder.pool.give_up_on_collector())
            .ok()
    }

    /// True if the round is the last. The observer goes on looking meanwhile.
    fn wait_for_round(&mut self) -> bool {
        let pool = &self.recorder.pool;
        let Some(observer) = &mut self.observer else {
            return pool.wait_for_work(ROUND_PERIOD).is_closed;
        };
        let due = Instant::now() + OBSERVED_ROUND_PERIOD;
        loop {
            let left = due.saturating_duration_since(Instant::now());
            let waking = pool.wait_for_work(left.min(observer.patience()));
            observer.look();
            if waking.is_closed || waking.is_wanted || Instant::now() + SOON >= due {
                return waking.is_closed;
            }
        }
    }

    /// Adds what has been observed. That is after the snapshot, so it covers every event in it.
    fn push_observations(&mut self, has_events: bool) {
        let Some(observer) = &mut self.observer else { return };
        let (until, report) = observer.report(registry::is_paused());
        let mut rest = Reader(&report);
        if rest.is_empty() && !has_events {
            return;
        }
        loop {
            let start = rest.0;
            while start.len() - rest.0.len() < EVENTS_BLOCK_LEN && rest.sized().is_some() {}
            let piece = &start[..start.len() - rest.0.len()];
            self.pending.push(BlockKind::OBSERVATIONS, MAX_VARINT + piece.len(), |out| {
                out.varint(until.0);
                out.bytes(piece);
            });
            if rest.is_empty() || piece.is_empty() {
                return;
            }
        }
    }

    fn round(&mut self, last: bool) {
        let recorder = Arc::clone(&self.recorder);
        let Recorder { pool, header, .. } = &*recorder;
        recorder.round.fetch_add(1, Ordering::SeqCst);
        let settled = clock::now();
        let has_events = self.drain.snapshot(pool);
        // Read the definitions after the snapshot, so that they cover every site and track in it.
        let highest_site = SiteId(recorder.highest_site.load(Ordering::Acquire));
        let definitions_mark = self.push_definitions();
        self.push_observations(has_events);
        let pair = clock::pair(self.origin);
        header.note_alive(pair.ticks);
        header.add(record::take_stray_losses());

        let is_due = pair.time.minus(self.last_pair) >= IDLE_CLOCK_PERIOD;
        let is_news = self.pending.len > 0 || header.losses() != self.reported;
        let is_written = has_events || self.unsettled || is_due || is_news || last;
        if is_written {
            self.pending.push(BlockKind::CLOCK, 2 * MAX_VARINT, |out| pair.encode(out));
            self.last_pair = pair.time;
        }
        self.throttle.learn_sites(recorder.session, highest_site);
        while self.push_events(run::site_bits(highest_site)) {
            self.flush();
            self.drain.free(pool);
            self.observer.iter_mut().for_each(Observer::look);
        }
        if has_events && !last {
            self.throttle_sites(pair.time);
        }
        if is_written {
            let losses = header.losses();
            if std::mem::replace(&mut self.reported, losses) != losses {
                self.pending.push(BlockKind::LOSSES, 3 * MAX_VARINT, |out| losses.encode(out));
            }
            self.pending.push(BlockKind::SETTLED, MAX_VARINT, |out| out.varint(settled.0));
            if last {
                self.pending.push(BlockKind::END, 0, |_| ());
            }
            self.flush();
        }
        header.definitions_stored(definitions_mark);
        recorder.round.fetch_add(1, Ordering::SeqCst);
        self.drain.free(pool);
        self.unsettled = has_events;
        self.events_seen |= has_events;
    }

    fn push_definitions(&mut self) -> u64 {
        let mut payload = Vec::new();
        let mark = self.recorder.header.read_definitions(|definition| {
            if let Some(observer) = &mut self.observer
                && let Some(Definition::Track(track)) = Definition::decode(definition)
            {
                observer.name_track(track.thread_id, track.id);
            }
            let mut length = [0; MAX_VARINT];
            let mut out = Writer::new(&mut length);
            out.varint(definition.len() as u64);
            payload.extend_from_slice(out.into_written());
            payload.extend_from_slice(definition);
        });
        if !payload.is_empty() {
            self.pending.push(BlockKind::DEFINITIONS, payload.len(), |out| out.bytes(&payload));
        }
        mark
    }

    /// Packs one block of the snapshot. True if more is left.
    fn push_events(&mut self, site_bits: u32) -> bool {
        let (mut done, start) = (false, self.pending.len);
        self.pending.push(BlockKind::EVENTS, EVENTS_BLOCK_LEN, |out| {
            let count =
                &mut |run: &run::RunHeader, words: &[u64]| self.throttle.count(run.track, words);
            done = self.drain.pack(site_bits, out, count)
        });
        if self.pending.len == start + block::HEADER_LEN {
            self.pending.len = start;
        }
        !done
    }

    /// Switches off the sites that are called too often. The capture says so first, in case of a crash.
    fn throttle_sites(&mut self, now: Nanos) {
        let sites = self.throttle.choose(now);
        if sites.is_empty() {
            return;
        }
        self.pending.push(BlockKind::THROTTLED, sites.len() * MAX_VARINT, |out| {
            sites.iter().for_each(|(id, _)| out.varint(id.0.into()));
        });
        self.flush();
        sites.iter().for_each(|(_, site)| site.set(State::Off));
    }

    fn flush(&mut self) {
        if !self.sink.append(self.pending.as_bytes()) {
            let dropped = count_starts(self.pending.as_bytes());
            self.recorder.header.add(Losses { dropped, ..Losses::default() });
        }
        self.pending.len = 0;
    }
}

/// How many scopes, polls, markers and samples `blocks` hold.
fn count_starts(mut blocks: &[u8]) -> u64 {
    let mut count = 0;
    while let block::Parsed::Block(kind, payload) = block::parse(blocks) {
        blocks = &blocks[block::HEADER_LEN + payload.len()..];
        let mut runs = Reader(if kind == BlockKind::EVENTS { payload } else { &[] });
        while let Some((_, entries)) = run::decode(&mut runs) {
            count += entries.filter(|(_, item)| item.starts_something()).count() as u64;
        }
    }
    count
}
