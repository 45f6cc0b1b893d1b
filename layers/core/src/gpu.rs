//! The payload of [`crate::record::Record::Gpu`]: a type and its values, all varints.
//!
//! | Type | Values |
//! |---|---|
//! | 0, [`Activity::Launch`] | id, ticks |
//! | 1, [`Activity::Call`] | caller, start, end |
//! | 2, [`Activity::Work`] | device, stream, start, end, origin, measurement, then a field list |
//! | 3, [`Activity::Untimed`] | count |
//! | 4, [`Activity::Queued`] | |
//! | 5, [`Activity::HeldBack`] | |
//! | 6, [`Activity::Complete`] | ticks |
//! | 7, [`Activity::Failed`] | |
//!
//! A *caller* is a thread id, then 1 for the runtime API or 0 for the driver's. An *origin* is 0; or 1
//! and a launch's id; or 2, a caller and ticks. A *measurement* is 0; or 1, duration, own time,
//! depth, and flags: 1 if recursive, 2 if interleaved.

use crate::bytes::{Reader, Writer};
use crate::value::Fields;
use crate::{CallId, Nanos, Ticks};

/// A GPU, by its ordinal in the process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DeviceId(pub u32);

/// The driver's number for a stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StreamId(pub u64);

/// A thread, as the user of one of CUDA's two APIs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Caller {
    /// The operating system's id for it.
    pub thread_id: u32,
    /// Whether it is the runtime API, and not the driver's.
    pub is_runtime: bool,
}

/// Where the arrow to a piece of work starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// Its launch was not recorded.
    Unknown,
    /// At an [`Activity::Launch`], which may come before or after it in the capture.
    Launch(CallId),
    /// At the start of an [`Activity::Call`].
    Call(Caller, Ticks),
}

/// What the device's own clock made of a scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Measurement {
    /// The time between its two events.
    pub duration: Nanos,
    /// That, less the scopes inside it.
    pub own: Nanos,
    /// How many scopes of its stream are around it.
    pub depth: u32,
    /// Whether one of those has its name.
    pub is_recursive: bool,
    /// Whether a later scope, from another thread, outlasts it.
    pub is_interleaved: bool,
}

/// A kernel, a copy or a scope on a stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Work<'a> {
    /// Where it ran.
    pub device: DeviceId,
    /// Its stream there.
    pub stream: StreamId,
    /// Its start, on the host's clock.
    pub start: Ticks,
    /// Its end, likewise.
    pub end: Ticks,
    /// What launched it.
    pub origin: Origin,
    /// Present if CUDA events timed the work. Statistics then use this; `start` and `end` are only for
    /// drawing.
    pub measurement: Option<Measurement>,
    /// Its fields.
    pub fields: Fields<'a>,
}

/// Something that a GPU or its driver did. The record's site names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the variants document their fields")]
pub enum Activity<'a> {
    /// The recording thread launched work, from inside a scope.
    Launch { id: CallId, at: Ticks },
    /// A thread called CUDA.
    Call { caller: Caller, start: Ticks, end: Ticks },
    /// A stream did something.
    Work(Work<'a>),
    /// So many pieces of work could not be timed.
    Untimed(u64),
    /// In place of a launch that has no scope around it, so that a crash leaves a count.
    Queued,
    /// From here on, CUPTI holds records back. A crash loses an unknown number of them.
    HeldBack,
    /// Every call and all work that ended before this time has been recorded. CUPTI reports in no order.
    Complete(Ticks),
    /// CUPTI has failed, so an unknown amount of work is missing.
    Failed,
}

impl<'a> Activity<'a> {
    /// Appends its bytes.
    pub fn encode(&self, out: &mut Writer<'_>) {
        let mut put = |numbers: &[u64]| numbers.iter().for_each(|number| out.varint(*number));
        match *self {
            Self::Launch { id, at } => put(&[0, id.0, at.0]),
            Self::Call { caller, start, end } => {
                put(&[1, caller.thread_id.into(), caller.is_runtime.into(), start.0, end.0]);
            }
            Self::Work(Work { device, stream, start, end, origin, measurement, fields }) => {
                put(&[2, device.0.into(), stream.0, start.0, end.0]);
                match origin {
                    Origin::Unknown => put(&[0]),
                    Origin::Launch(id) => put(&[1, id.0]),
                    Origin::Call(caller, at) => {
                        put(&[2, caller.thread_id.into(), caller.is_runtime.into(), at.0])
                    }
                }
                match measurement {
                    None => put(&[0]),
                    Some(Measurement { duration, own, depth, is_recursive, is_interleaved }) => {
                        let flags = u64::from(is_recursive) | u64::from(is_interleaved) << 1;
                        put(&[1, duration.0, own.0, depth.into(), flags]);
                    }
                }
                out.bytes(fields.0);
            }
            Self::Untimed(count) => put(&[3, count]),
            Self::Queued => put(&[4]),
            Self::HeldBack => put(&[5]),
            Self::Complete(until) => put(&[6, until.0]),
            Self::Failed => put(&[7]),
        }
    }

    /// `None` if it is malformed, or of an unknown type.
    pub fn decode(payload: &'a [u8]) -> Option<Self> {
        let input = &mut Reader(payload);
        Some(match input.varint()? {
            0 => Self::Launch { id: CallId(input.varint()?), at: ticks(input)? },
            1 => Self::Call { caller: caller(input)?, start: ticks(input)?, end: ticks(input)? },
            2 => Self::Work(Work {
                device: DeviceId(input.varint32()?),
                stream: StreamId(input.varint()?),
                start: ticks(input)?,
                end: ticks(input)?,
                origin: match input.varint()? {
                    0 => Origin::Unknown,
                    1 => Origin::Launch(CallId(input.varint()?)),
                    2 => Origin::Call(caller(input)?, ticks(input)?),
                    _ => return None,
                },
                measurement: if input.varint()? == 0 { None } else { Some(measurement(input)?) },
                fields: Fields(input.0),
            }),
            3 => Self::Untimed(input.varint()?),
            4 => Self::Queued,
            5 => Self::HeldBack,
            6 => Self::Complete(ticks(input)?),
            7 => Self::Failed,
            _ => return None,
        })
    }
}

fn ticks(input: &mut Reader<'_>) -> Option<Ticks> {
    input.varint().map(Ticks)
}

fn caller(input: &mut Reader<'_>) -> Option<Caller> {
    Some(Caller { thread_id: input.varint32()?, is_runtime: input.varint()? != 0 })
}

fn measurement(input: &mut Reader<'_>) -> Option<Measurement> {
    let (duration, own) = (Nanos(input.varint()?), Nanos(input.varint()?));
    let (depth, flags) = (input.varint32()?, input.varint()?);
    Some(Measurement {
        duration,
        own,
        depth,
        is_recursive: flags & 1 != 0,
        is_interleaved: flags & 2 != 0,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_activity_comes_back_and_no_part_of_one_does() {
        let (caller, start, end) =
            (Caller { thread_id: 70_000, is_runtime: true }, Ticks(1 << 50), Ticks(u64::MAX));
        let measured = Measurement {
            duration: Nanos(900),
            own: Nanos(4),
            depth: 2,
            is_recursive: false,
            is_interleaved: true,
        };
        let work = |origin, measurement| {
            let (device, stream, fields) = (DeviceId(1), StreamId(300), Fields(&[]));
            Activity::Work(Work { device, stream, start, end, origin, measurement, fields })
        };
        for activity in [
            Activity::Launch { id: CallId(257), at: start },
            Activity::Call { caller, start, end },
            work(Origin::Unknown, None),
            work(Origin::Launch(CallId(5)), Some(measured)),
            work(Origin::Call(caller, start), None),
            Activity::Untimed(3),
            Activity::Queued,
            Activity::HeldBack,
            Activity::Complete(start),
            Activity::Failed,
        ] {
            let mut buffer = [0; 128];
            let mut out = Writer::new(&mut buffer);
            activity.encode(&mut out);
            let bytes = out.into_written();
            assert_eq!(Activity::decode(bytes), Some(activity));
            assert!((0..bytes.len()).all(|length| Activity::decode(&bytes[..length]).is_none()));
        }
    }
}
