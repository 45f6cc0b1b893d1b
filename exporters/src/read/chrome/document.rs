//! Finding the events in a file: a bare array, or the `traceEvents` of an object.

use std::io::Read;

use super::event::Event;
use super::hardware;
use super::recover::{self, Next};
use super::scan::{Cursor, MAX_EVENT, Refusal, Source, Stop, Value};
use crate::read::ReadError;

/// What a file has beside its events.
#[derive(Default)]
pub(super) struct Document {
    pub(super) is_cut_off: bool,
    /// What its times count from, since the Unix epoch.
    pub(super) base_time: i64,
    /// Its parts that hold data of other sorts.
    pub(super) skipped: Vec<&'static str>,
    pub(super) malformed: Option<Malformed>,
    /// Its processor or its devices, in words.
    pub(super) hardware: String,
    /// Its rank in a job of PyTorch.
    pub(super) rank: Option<u32>,
}

/// The events that could not be taken apart.
pub(super) struct Malformed {
    pub(super) count: u64,
    /// The line and the column where the first starts.
    pub(super) place: (u64, u64),
    /// What is wrong with the first.
    pub(super) error: ReadError,
    /// One of them was the last of its array.
    was_last: bool,
}

/// Reads an event whose `{` has been passed. If it fails it must keep nothing, since it may be run again
/// with more bytes.
pub(super) trait TakeEvent: FnMut(&mut Cursor<'_>) -> Result<(), Stop> {}

impl<F: FnMut(&mut Cursor<'_>) -> Result<(), Stop>> TakeEvent for F {}

fn starts_event(members: &[u8]) -> bool {
    Event::read(&mut Cursor::new(members))
        .is_ok_and(|event| matches!(event.phase.0, [b'"', _, b'"']))
}

/// Steps over bytes that are no event, and counts them; false if the file ends in them.
#[cold]
fn skip_damage(
    source: &mut Source<impl Read>,
    refusal: Refusal,
    malformed: &mut Option<Malformed>,
) -> Result<bool, ReadError> {
    let bytes = source.ahead()?;
    let (next, is_rest_of_file) = (recover::next(bytes, starts_event), bytes.len() <= MAX_EVENT);
    let len = match next {
        Next::Event(len) | Next::End(len) => len,
        Next::Nothing => bytes.len(),
    };
    let count = recover::events_in(&bytes[..len]);
    let looks_closed = matches!(bytes.trim_ascii_end(), [.., b'}' | b']']);
    let (ahead, cause) = match (refusal, next) {
        (Refusal::Wrong(ahead, cause), _) => (ahead, cause),
        (Refusal::FileEnds, Next::Event(_)) => (0, "an event has no end"),
        (Refusal::FileEnds, Next::End(_)) if looks_closed => (0, "an event has no end"),
        (Refusal::FileEnds, _) => return Ok(false),
    };
    let malformed = malformed.get_or_insert_with(|| Malformed {
        count: 0,
        place: source.line_and_column(),
        error: source.error(ahead, cause),
        was_last: false,
    });
    let is_lost = match next {
        Next::Event(_) => false,
        // Finding an end reads far ahead, so it is done only once.
        Next::End(_) => std::mem::replace(&mut malformed.was_last, true),
        Next::Nothing => !is_rest_of_file,
    };
    if is_lost {
        return Err(source.error(ahead, cause));
    }
    malformed.count += count;
    source.pass(len);
    Ok(next != Next::Nothing)
}

/// Reads an array whose `[` has been passed; false if the file ends first.
fn events(
    source: &mut Source<impl Read>,
    malformed: &mut Option<Malformed>,
    take: &mut impl TakeEvent,
) -> Result<bool, ReadError> {
    loop {
        let next = source.try_take(|cursor| {
            let first = cursor.peek()?;
            // A crash can leave zeros where the rest was to go.
            if !matches!(first, b'{' | b',' | b']' | 0) {
                return Err(Stop::Wrong("expected an event, which is an object, so this is no Chrome trace or is damaged"));
            }
            cursor.advance();
            if first == b'{' {
                take(cursor)?;
            }
            Ok(first)
        })?;
        match next {
            Ok(b'{' | b',') => {}
            Ok(last) => return Ok(last == b']'),
            Err(refusal) if skip_damage(source, refusal, malformed)? => {}
            Err(_) => return Ok(false),
        }
    }
}

/// Steps past the next byte, and gives it.
fn byte(source: &mut Source<impl Read>) -> Result<Option<u8>, ReadError> {
    source.take(|cursor| cursor.peek().inspect(|_| cursor.advance()))
}

/// Shows `find` the next value without taking it, unless it is malformed or too long.
fn look_at<T>(
    source: &mut Source<impl Read>,
    find: impl Fn(Value<'_>) -> Option<T>,
) -> Result<Option<T>, ReadError> {
    Ok(source.try_take(|cursor| Ok(find(cursor.clone().value()?)))?.ok().flatten())
}

/// Reads an object whose `{` has been passed; false if the file ends first.
fn object(
    source: &mut Source<impl Read>,
    document: &mut Document,
    take: &mut impl TakeEvent,
) -> Result<bool, ReadError> {
    let mut has_events = false;
    let is_whole = loop {
        let Some(key) = source.take(|cursor| Ok(cursor.key()?.map(<[u8]>::to_vec)))? else {
            break false;
        };
        let goes_on = match key.as_deref() {
            None => break true,
            Some(b"traceEvents") => {
                has_events = true;
                match byte(source)? {
                    Some(b'[') => events(source, &mut document.malformed, take)?,
                    Some(_) => return Err(source.error(0, "traceEvents must be an array")),
                    None => false,
                }
            }
            Some(b"baseTimeNanoseconds") => {
                let base = source.take(|cursor| Ok(cursor.value()?.scaled(0)))?;
                document.base_time = base.flatten().unwrap_or(0);
                base.is_some()
            }
            Some(b"distributedInfo") => {
                document.rank =
                    look_at(source, |info| info.get("rank").scaled(0)?.try_into().ok())?;
                source.skip_value()?
            }
            Some(key) if hardware::is_described_by(key) => {
                if let Some(hardware) = look_at(source, hardware::of)? {
                    document.hardware = hardware;
                }
                source.skip_value()?
            }
            Some(other) => {
                let with_data = ["systemTraceEvents", "samples", "powerTraceAsString"];
                document
                    .skipped
                    .extend(with_data.into_iter().find(|known| known.as_bytes() == other));
                source.skip_value()?
            }
        };
        if !goes_on {
            break false;
        }
    };
    match (has_events, is_whole) {
        (true, _) => Ok(is_whole),
        (_, true) => {
            Err(source.error(0, "the object ends with no traceEvents, so it is no Chrome trace"))
        }
        _ => Err(source.error(
            0,
            "the file ends before any traceEvents, so it is no Chrome trace or is cut off",
        )),
    }
}

/// Has `take` read every event.
pub(super) fn read(bytes: impl Read, mut take: impl TakeEvent) -> Result<Document, ReadError> {
    let (mut source, mut document) = (Source::new(bytes), Document::default());
    let is_whole = match byte(&mut source)? {
        Some(b'[') => events(&mut source, &mut document.malformed, &mut take)?,
        _ => object(&mut source, &mut document, &mut take)?,
    };
    document.is_cut_off = !is_whole;
    if is_whole && byte(&mut source)?.is_some() {
        document.skipped.push("text after the end of the trace");
    }
    Ok(document)
}
