//! A sequence of packets, which share their interned texts, a default track and a running clock.

use std::cmp::Reverse;
use std::ops::Range;

use rustc_hash::FxHashMap;
use tickscope_core::Nanos;
use tickscope_core::value::{Number, Stored};

use super::schema::{EventType, annotation, event, packet};
use crate::model::{Catalog, RowIndex};
use crate::write::protobuf::Message;
use crate::write::timeline::naming::slice_name;

/// Perfetto's own clock, and the first that a sequence may define.
const TRACE_CLOCK: u64 = 6;
const RUNNING_CLOCK: u64 = 64;
/// Past this many bytes of interned text, arguments and messages are written in full each time.
const MAX_INTERNED: usize = 1 << 20;

/// Each is its field in the interned data.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Table {
    Category = 1,
    Name = 2,
    Key = 3,
    Text = 29,
}

/// A slice that waits to be written in order of time.
struct Held {
    start: Nanos,
    end: Nanos,
    depth: u32,
    /// Where its name and arguments are among the bodies.
    body: Range<usize>,
}

#[derive(Default)]
pub(super) struct Sequence {
    id: u64,
    /// The running clock's time, if the sequence has one.
    now: Option<Nanos>,
    interned: FxHashMap<Table, FxHashMap<Box<str>, u64>>,
    interned_len: usize,
    /// The category and name of each row, and of its polls.
    labels: FxHashMap<(RowIndex, bool), (u64, u64)>,
    held: Vec<Held>,
    bodies: Vec<u8>,
}

impl Sequence {
    /// One with a `track` of its own gives its times as differences.
    pub(super) fn new(id: u64, track: Option<u64>, out: &mut Vec<u8>) -> Self {
        let sequence = Self { id, now: track.map(|_| Nanos::ZERO), ..Self::default() };
        sequence.packet(out, |out| {
            // Says that the sequence starts here.
            out.number(packet::SEQUENCE_FLAGS, 1);
            let Some(track) = track else { return };
            out.nested(packet::DEFAULTS, |out| {
                out.number(packet::CLOCK_ID, RUNNING_CLOCK)
                    .nested(packet::TRACK_EVENT, |out| _ = out.number(event::TRACK, track));
            });
            // Each clock's id, its time, and whether it runs on from packet to packet.
            out.nested(packet::CLOCK_SNAPSHOT, |out| {
                for clock in [TRACE_CLOCK, RUNNING_CLOCK] {
                    out.nested(1, |out| {
                        _ = out
                            .number(1, clock)
                            .number(2, 0)
                            .number(3, (clock == RUNNING_CLOCK).into())
                    });
                }
            });
        });
        sequence
    }

    #[inline(always)]
    pub(super) fn packet(&self, out: &mut Vec<u8>, fill: impl FnOnce(&mut Vec<u8>)) {
        out.nested(packet::ITSELF, |out| fill(out.number(packet::SEQUENCE, self.id)));
    }

    #[inline(always)]
    pub(super) fn event(
        &mut self,
        out: &mut Vec<u8>,
        time: Nanos,
        fill: impl FnOnce(&mut Vec<u8>),
    ) {
        let step = self.now.as_mut().map(|now| time.0.checked_sub(now.0).inspect(|_| *now = time));
        self.packet(out, |out| {
            out.number(packet::TIMESTAMP, step.flatten().unwrap_or(time.0));
            // The running clock cannot go back, as it would to the start of a long slice.
            if step == Some(None) {
                out.number(packet::CLOCK_ID, TRACE_CLOCK);
            }
            out.nested(packet::TRACK_EVENT, fill);
        });
    }

    /// The number that stands for `text`. A new one is first defined in `out`.
    pub(super) fn intern(&mut self, table: Table, text: &str, out: &mut Vec<u8>) -> u64 {
        let known = self.interned.entry(table).or_default();
        if let Some(number) = known.get(text) {
            return *number;
        }
        let number = known.len() as u64 + 1;
        known.insert(text.into(), number);
        self.interned_len += text.len() + 32;
        self.packet(out, |out| {
            out.nested(packet::INTERNED_DATA, |out| {
                _ = out.nested(table as u32, |out| _ = out.number(1, number).text(2, text))
            });
        });
        number
    }

    /// Adds a text that may never come again to `body`, under one of two fields.
    pub(super) fn add_text(
        &mut self,
        table: Table,
        text: &str,
        [interned, inline]: [u32; 2],
        body: &mut Vec<u8>,
        out: &mut Vec<u8>,
    ) {
        if self.interned_len < MAX_INTERNED
            || self.interned.get(&table).is_some_and(|known| known.contains_key(text))
        {
            body.number(interned, self.intern(table, text, out));
        } else {
            body.text(inline, text);
        }
    }

    #[inline]
    pub(super) fn add_label(
        &mut self,
        catalog: &Catalog,
        row: RowIndex,
        is_poll: bool,
        body: &mut Vec<u8>,
        out: &mut Vec<u8>,
    ) {
        let (category, name) = self.labels.get(&(row, is_poll)).copied().unwrap_or_else(|| {
            let name = self.intern(Table::Name, &slice_name(&catalog[row].name, is_poll), out);
            let label = (self.intern(Table::Category, &catalog[row].domain, out), name);
            *self.labels.entry((row, is_poll)).or_insert(label)
        });
        body.number(event::CATEGORY, category).number(event::NAME, name);
    }

    /// The same for a name that may never come again.
    pub(super) fn add_own_label(
        &mut self,
        domain: &str,
        name: &str,
        body: &mut Vec<u8>,
        out: &mut Vec<u8>,
    ) {
        body.number(event::CATEGORY, self.intern(Table::Category, domain, out));
        self.add_text(Table::Name, name, [event::NAME, event::INLINE_NAME], body, out);
    }

    pub(super) fn add_argument(
        &mut self,
        (key, value): (&str, Stored<'_>),
        body: &mut Vec<u8>,
        out: &mut Vec<u8>,
    ) {
        body.nested(event::ANNOTATION, |body| {
            body.number(annotation::NAME, self.intern(Table::Key, key, out));
            match value {
                Stored::Bool(truth) => _ = body.number(annotation::BOOL, truth.into()),
                Stored::Number(Number::Unsigned(value)) => {
                    _ = body.number(annotation::UNSIGNED, value)
                }
                Stored::Number(Number::Negative(value)) => {
                    _ = body.number(annotation::SIGNED, value as u64)
                }
                Stored::Number(Number::Float(value)) => _ = body.double(annotation::DOUBLE, value),
                Stored::Text(text) => self.add_text(
                    Table::Text,
                    text,
                    [annotation::TEXT, annotation::INLINE_TEXT],
                    body,
                    out,
                ),
            }
        });
    }

    pub(super) fn hold(&mut self, start: Nanos, end: Nanos, depth: u32, body: &[u8]) {
        self.held.push(Held {
            start,
            end,
            depth,
            body: self.bodies.len()..self.bodies.len() + body.len(),
        });
        self.bodies.extend_from_slice(body);
    }

    /// Writes the held slices, sorted by start. They arrived as they ended, but among equal times a viewer
    /// nests slices by their order in the file. Depths count overhanging scopes too, so they only break ties.
    pub(super) fn release(&mut self, out: &mut Vec<u8>) {
        let (mut held, bodies) = (std::mem::take(&mut self.held), std::mem::take(&mut self.bodies));
        held.sort_by_key(|slice| (slice.start, Reverse(slice.end), slice.depth));
        let mut open = Vec::<&Held>::new();
        for next in held.iter().map(Some).chain([None]) {
            let is_over = |slice: &mut &Held| next.is_none_or(|next| slice.end <= next.start);
            while let Some(ended) = open.pop_if(is_over) {
                self.event(out, ended.end, |out| {
                    _ = out.number(event::TYPE, EventType::End as u64)
                });
            }
            let Some(slice) = next else { break };
            // An arrow can be tied to an instant, but not to a slice that has ended.
            let is_instant = slice.start == slice.end;
            let sort = if is_instant { EventType::Instant } else { EventType::Begin };
            self.event(out, slice.start, |out| {
                out.number(event::TYPE, sort as u64).extend_from_slice(&bodies[slice.body.clone()])
            });
            open.extend((!is_instant).then_some(slice));
        }
    }
}
