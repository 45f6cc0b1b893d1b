//! What the packets of one writer share: interned texts, defaults, clocks and the levels of counters.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::clocks::{Clocks, SequenceClocks};
use super::schema::{event, interned, packet, track};
use super::tracks::thread_ids;
use super::wire::{Message, Value};

/// The bits of a packet's flags.
const CLEARS_STATE: u64 = 1;
const NEEDS_STATE: u64 = 2;

/// What a writer may clear.
#[derive(Default)]
pub(super) struct State<'a> {
    /// By table and id.
    texts: FxHashMap<(u32, u64), Message<'a>>,
    clock: Option<u64>,
    pub(super) track: Option<u64>,
    /// The tracks of the counters that come with each event: of integers, and of doubles.
    pub(super) extra_tracks: [Vec<u64>; 2],
    /// The level of each incremental counter, by its track.
    pub(super) levels: FxHashMap<u64, f64>,
}

impl<'a> State<'a> {
    /// Something that names itself `id` in a table of interned texts.
    pub(super) fn text(&self, table: u32, id: u64) -> Option<Cow<'a, str>> {
        self.texts.get(&(table, id)).map(|text| text.as_text())
    }
}

/// The tracks of the counters that come with an event, as `message` has them.
pub(super) fn extra_tracks(message: Message<'_>) -> [Vec<u64>; 2] {
    [event::EXTRA_TRACKS, event::EXTRA_DOUBLE_TRACKS].map(|it| message.numbers(it, false).collect())
}

#[derive(Default)]
pub(super) struct Sequence<'a> {
    pub(super) state: State<'a>,
    /// Whether no packet has been lost since the state was cleared.
    is_intact: bool,
    has_begun: bool,
    clocks: SequenceClocks,
    /// Before there were tracks, a sequence was a thread, whose events had times in microseconds.
    pub(super) thread: Option<(i32, i64)>,
    micros: i64,
}

impl<'a> Sequence<'a> {
    /// Takes what a packet says of its sequence; true if packets were lost before it.
    pub(super) fn update(&mut self, packet: Message<'a>, clocks: &Clocks) -> bool {
        let follows_loss = packet.is_set(packet::PREVIOUS_DROPPED);
        self.is_intact &= !follows_loss;
        let flags = packet.number(packet::SEQUENCE_FLAGS).unwrap_or(0);
        if flags & CLEARS_STATE != 0 || packet.is_set(packet::STATE_CLEARED) {
            (self.state, self.is_intact) = (State::default(), true);
        }
        for (field, value) in packet {
            let Value::Bytes(bytes) = value else { continue };
            let inner = Message(bytes);
            match field {
                packet::DEFAULTS => {
                    let of_events = inner.message(packet::TRACK_EVENT).unwrap_or_default();
                    self.state.clock = inner.number(packet::CLOCK_ID);
                    self.state.track = of_events.number(event::TRACK);
                    self.state.extra_tracks = extra_tracks(of_events);
                }
                packet::INTERNED_DATA => {
                    for table in
                        [interned::CATEGORIES, interned::NAMES, interned::KEYS, interned::TEXTS]
                    {
                        self.state.texts.extend(inner.messages(table).map(|entry| {
                            let id = entry.number(interned::ID).unwrap_or(0);
                            ((table, id), entry.message(interned::TEXT).unwrap_or_default())
                        }));
                    }
                }
                packet::CLOCK_SNAPSHOT => self.clocks.take_snapshot(inner, clocks),
                packet::THREAD_DESCRIPTOR => {
                    self.thread = Some(thread_ids(inner));
                    self.micros = inner.number(track::THREAD_TIME_US).unwrap_or(0) as i64;
                }
                _ => {}
            }
        }
        // The first packet of every sequence says that it follows a loss.
        std::mem::replace(&mut self.has_begun, true) && follows_loss
    }

    /// Whether a packet depends on earlier ones that were lost.
    pub(super) fn cannot_read(&self, packet: Message<'_>) -> bool {
        !self.is_intact && packet.number(packet::SEQUENCE_FLAGS).unwrap_or(0) & NEEDS_STATE != 0
    }

    /// The time of a packet, as [`SequenceClocks::time`] gives it. Each packet must be given once.
    pub(super) fn time_of(
        &mut self,
        packet: Message<'_>,
        clocks: &Clocks,
    ) -> Option<Result<i128, i128>> {
        if let Some(ticks) = packet.number(packet::TIMESTAMP) {
            let id = packet.number(packet::CLOCK_ID).or(self.state.clock);
            return (!packet.has(packet::CLOCK_SNAPSHOT))
                .then(|| self.clocks.time(id, ticks, clocks));
        }
        let event = packet.message(packet::TRACK_EVENT)?;
        let micros = match event.number(event::TIME_DELTA_US) {
            Some(step) => {
                self.micros = self.micros.wrapping_add(step as i64);
                self.micros
            }
            None => event.number(event::TIME_US)? as i64,
        };
        Some(Ok(1000 * i128::from(micros)))
    }
}
