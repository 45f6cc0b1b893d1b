//! Perfetto's traces. One of ours carries its capture, which is read in place of its events. Of any other, the
//! track events are read.

mod annotations;
mod clocks;
mod events;
mod packets;
mod schema;
mod sequence;
mod tracks;
mod wire;

use std::io::Read;
use std::ops::ControlFlow;

use tickscope_core::Nanos;

use super::chrome::Converted;
use super::{CaptureReader, InputEnd, ReadError};
use crate::checkpoint::wire::push_varint;
use crate::files::capture::{Identity, START_LEN};
use crate::replay::Replay;
pub(super) use packets::is_start;
use packets::{Skipped, count};
use schema::{OTHER_DATA, own, packet, stats};
use wire::Message;

/// Where reading is, among traces that may have been joined with `cat`.
#[derive(Clone, Copy, Default, PartialEq)]
enum Part {
    #[default]
    Foreign,
    /// In a trace of ours, which began at this length of what is kept, and has shown no capture so far.
    Own(usize),
    /// In one that has.
    Captured,
}

/// All of a file but the traces that carry their captures.
#[derive(Default)]
struct Kept {
    part: Part,
    /// A list of packets.
    packets: Vec<u8>,
    /// Whether a trace of ours is among them.
    has_own: bool,
    /// How many chunks the tracer last said it had lost.
    lost_chunks: u64,
}

impl Kept {
    fn end_part(&mut self, next: Part) {
        self.has_own |= matches!(std::mem::replace(&mut self.part, next), Part::Own(_));
    }

    /// Takes a packet. If that holds a piece of a capture, gives the piece, and whether it is the first.
    fn take(&mut self, packet: Message<'_>, skipped: &mut Skipped) -> Option<(Vec<u8>, bool)> {
        let own = packet.message(packet::OWN).unwrap_or_default();
        if own.text(own::START).is_some_and(|text| text == own::SIGNATURE) {
            self.end_part(Part::Own(self.packets.len()));
        } else if self.part != Part::Foreign && own.has(own::END) {
            self.end_part(Part::Foreign);
        } else if let Some(piece) = own.message(own::CAPTURE).filter(|_| self.part != Part::Foreign)
        {
            let before = std::mem::replace(&mut self.part, Part::Captured);
            if let Part::Own(start) = before {
                self.packets.truncate(start);
            }
            let piece = packets::inflated(piece.0).inspect_err(|what| count(skipped, what));
            return Some((piece.unwrap_or_default(), before != Part::Captured));
        } else if self.part != Part::Captured {
            self.keep(packet, skipped);
        }
        None
    }

    fn keep(&mut self, packet: Message<'_>, skipped: &mut Skipped) {
        let other = |(field, _)| OTHER_DATA.iter().find(|(fields, _)| fields.contains(&field));
        { packet }.find_map(other).inspect(|(_, what)| count(skipped, what));
        if let Some(stats) = packet.message(packet::TRACE_STATS) {
            let lost = |buffer: Message<'_>| {
                [stats::CHUNKS_OVERWRITTEN, stats::CHUNKS_DISCARDED]
                    .map(|it| buffer.number(it).unwrap_or(0))
            };
            self.lost_chunks =
                stats.messages(stats::BUFFER).flat_map(lost).fold(0, u64::saturating_add);
        }
        // Kernel events are most of a system's trace, and nothing depends on them.
        if !packet.has(packet::FTRACE_EVENTS) {
            push_varint(&mut self.packets, u64::from(packet::ITSELF) << 3 | 2);
            push_varint(&mut self.packets, packet.0.len() as u64);
            self.packets.extend_from_slice(packet.0);
        }
    }

    /// `None` if it has no track event, and is not ours.
    fn converted(mut self) -> Option<Converted> {
        self.end_part(Part::Foreign);
        let packets = Message(&self.packets);
        let has_events = packets.messages(packet::ITSELF).any(|it| it.has(packet::TRACK_EVENT));
        let mut converted =
            (has_events || self.has_own).then(|| events::convert(packets, self.has_own))?;
        converted.skip("chunks of packets that the tracer's full buffer lost", self.lost_chunks);
        Some(converted)
    }
}

/// When the trace began, since the Unix epoch; zero if it does not say.
pub(super) fn started(bytes: &mut dyn Read) -> Result<Nanos, ReadError> {
    let (mut kept, mut capture) = (Kept::default(), Vec::new());
    packets::each(bytes, &mut Skipped::new(), &mut |packet, skipped| {
        let Some((piece, _)) = kept.take(packet, skipped) else { return ControlFlow::Continue(()) };
        capture.extend(piece);
        let is_enough = capture.len() as u64 >= START_LEN || Identity::of_start(&capture).is_some();
        if is_enough { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    let own = Identity::of_start(&capture).map(|identity| identity.started);
    Ok(own.or_else(|| Some(kept.converted()?.started())).unwrap_or_default())
}

fn nothing_to_read(skipped: &Skipped) -> ReadError {
    let others = Vec::from_iter(skipped.iter().map(|(what, count)| format!("{what} ({count})")));
    let others =
        if others.is_empty() { String::new() } else { format!(", only {}", others.join(", ")) };
    ReadError::Invalid(format!(
        "it is a Perfetto trace with no track events{others}; if its slices come from atrace or another source, \
         Perfetto's `traceconv json FILE out.json` converts them to a Chrome trace"
    ))
}

pub(super) fn read(
    bytes: &mut dyn Read,
    name: &str,
    model: &mut dyn Replay,
) -> Result<(), ReadError> {
    let (mut kept, mut skipped) = (Kept::default(), Skipped::new());
    let (mut capture, mut result) = (None::<CaptureReader>, Ok(()));
    packets::each(bytes, &mut skipped, &mut |packet, skipped| {
        if let Some((piece, is_first)) = kept.take(packet, skipped) {
            let earlier =
                capture.take_if(|_| is_first).map_or(Ok(()), |it| it.finish(InputEnd::Over, model));
            result = earlier.and_then(|()| capture.get_or_insert_default().feed(&piece, model));
        }
        if result.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    let has_capture = capture.is_some();
    result.and_then(|()| capture.map_or(Ok(()), |it| it.finish(InputEnd::Over, model))).map_err(
        |error| match error {
            ReadError::NotACapture(_) => ReadError::NoStart,
            error => error,
        },
    )?;
    match kept.converted() {
        Some(mut converted) => {
            skipped.into_iter().for_each(|(what, count)| converted.skip(what, count));
            converted.read(name, model)
        }
        None if has_capture => {
            for (what, count) in skipped {
                let sum = model.model().health.skipped.entry(what.to_owned()).or_default();
                *sum = sum.saturating_add(count);
            }
            Ok(())
        }
        None => Err(nothing_to_read(&skipped)),
    }
}
