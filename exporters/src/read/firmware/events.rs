//! The frames of one start as a sequence of whole events, with what is missing marked and counted.

use tickscope_core::Ticks;
use tickscope_core::firmware::wire::Item;
use tickscope_core::firmware::{Context, Position, SiteNumber};

use super::boots::Placed;

/// No payload is longer than a byte can count.
const MAX_PAYLOAD: usize = 255;

#[derive(Clone, Copy, Debug)]
pub(super) struct Event<'a> {
    /// Counts the events that arrived.
    pub(super) serial: u64,
    pub(super) position: Position,
    pub(super) site: SiteNumber,
    pub(super) context: Context,
    pub(super) payload: &'a [u8],
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Entry<'a> {
    Event(Event<'a>),
    End(Position),
    Gap,
}

#[derive(Debug, Default)]
pub(super) struct BootTotals {
    pub(super) arrived: u64,
    /// Events that found the buffer full.
    pub(super) dropped: u64,
    /// Events that were overwritten, or were in frames that were lost.
    pub(super) missing: u64,
    /// Bytes of whole frames that made no sense.
    pub(super) malformed_bytes: u64,
}

/// How far a count that wraps has gone on; nothing if it is an earlier one.
fn advance(count: &mut u32, to: u32) -> u64 {
    let step = to.wrapping_sub(*count).cast_signed().max(0).cast_unsigned();
    *count = count.wrapping_add(step);
    step.into()
}

/// How far the frames of one start have been read.
#[derive(Debug, Default)]
pub(super) struct Walk {
    pub(super) totals: BootTotals,
    /// The time of the latest item.
    pub(super) latest: Ticks,
    next: Position,
    /// The counts of the next header.
    events: u32,
    dropped: u32,
    payload: Vec<u8>,
    /// After a gap, the start of a payload may be missing. Its event cannot be decoded, and counts as dropped.
    is_torn: bool,
}

impl Walk {
    pub(super) fn starting_at(origin: Ticks) -> Self {
        Self { latest: origin, ..Self::default() }
    }

    /// Shows `visit` every new entry of a frame, and its time.
    pub(super) fn take(
        &mut self,
        (frame, overlap): &Placed,
        mut visit: impl FnMut(Ticks, Entry<'_>),
    ) {
        let (header, mut items, totals) = (frame.header, frame.items(), &mut self.totals);
        totals.dropped += advance(&mut self.dropped, header.dropped);
        totals.missing += advance(&mut self.events, header.events);
        if *overlap == 0 && header.position != self.next {
            visit(self.latest, Entry::Gap);
            (self.next, self.is_torn) = (header.position, header.continues_event);
            self.payload.clear();
        }
        for (position, time, item) in items.by_ref().skip(*overlap) {
            (self.next, self.latest) = (position.plus(1), self.latest.max(time));
            match item {
                Item::Payload(bytes) => {
                    self.payload.extend(bytes.iter().take(MAX_PAYLOAD - self.payload.len()))
                }
                Item::Event(site, context) => {
                    self.events = self.events.wrapping_add(1);
                    if std::mem::take(&mut self.is_torn) {
                        totals.missing += 1;
                    } else {
                        let (serial, payload) = (totals.arrived, &self.payload[..]);
                        visit(
                            self.latest,
                            Entry::Event(Event { serial, position, site, context, payload }),
                        );
                        totals.arrived += 1;
                    }
                    self.payload.clear();
                }
                Item::End(position) => {
                    self.is_torn = false;
                    visit(self.latest, Entry::End(position));
                }
                Item::Silence => {}
            }
        }
        totals.malformed_bytes += items.rest.0.len() as u64;
    }
}
