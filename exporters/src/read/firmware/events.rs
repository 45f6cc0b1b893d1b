//! The frames of one start as a sequence of whole events, with what is missing marked and counted.

use tickscope_core::Ticks;
use tickscope_core::firmware::wire::Item;
use tickscope_core::firmware::{Context, Position, SiteNumber};

use super::boots::Boot;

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
    /// Events that found the buffer full, or were in frames that were lost.
    pub(super) dropped: u64,
    /// Bytes of whole frames that made no sense.
    pub(super) malformed_bytes: u64,
    pub(super) clock_is_stuck: bool,
}

/// How far a count that wraps has gone on; nothing if it is an earlier one.
fn advance(count: &mut u32, to: u32) -> u64 {
    let step = to.wrapping_sub(*count).cast_signed().max(0).cast_unsigned();
    *count = count.wrapping_add(step);
    step.into()
}

/// Shows `visit` every entry and its time.
pub(super) fn walk(boot: &Boot<'_>, mut visit: impl FnMut(Ticks, Entry<'_>)) -> BootTotals {
    let mut tally = BootTotals::default();
    let (mut next, mut latest, mut events, mut dropped) =
        (Position::default(), boot.origin(), 0, 0);
    let mut payload = Vec::new();
    // After a gap, the start of a payload may be missing. Its event cannot be decoded, and counts as dropped.
    let mut is_whole = true;
    for (header, mut items, overlap) in boot.frames.iter().copied() {
        tally.clock_is_stuck |= header.clock_is_stuck;
        tally.dropped +=
            advance(&mut dropped, header.dropped) + advance(&mut events, header.events);
        if overlap == 0 && header.position != next {
            visit(latest, Entry::Gap);
            (next, is_whole) = (header.position, !header.continues_event);
            payload.clear();
        }
        for (position, time, item) in items.by_ref().skip(overlap) {
            (next, latest) = (position.plus(1), latest.max(time));
            match item {
                Item::Payload(bytes) => {
                    payload.extend(bytes.iter().take(MAX_PAYLOAD - payload.len()));
                }
                Item::Event(site, context) => {
                    events = events.wrapping_add(1);
                    if std::mem::replace(&mut is_whole, true) {
                        let (serial, payload) = (tally.arrived, &payload[..]);
                        visit(
                            latest,
                            Entry::Event(Event { serial, position, site, context, payload }),
                        );
                        tally.arrived += 1;
                    } else {
                        tally.dropped += 1;
                    }
                    payload.clear();
                }
                Item::End(position) => {
                    is_whole = true;
                    visit(latest, Entry::End(position));
                }
                Item::Silence => {}
            }
        }
        tally.malformed_bytes += items.rest.0.len() as u64;
    }
    tally
}
