//! Scanning a trace on one thread while another takes its events.
//!
//! Events pass in batches through a short queue, in the order of the file. So the result is that of one
//! thread, and memory stays bounded.

use std::io::Read;
use std::sync::mpsc;
use std::thread;

use super::document::{self, Document};
use super::event::{Event, Member};
use super::scan::{Cursor, Stop, Value};
use crate::read::ReadError;

/// A batch is handed over once it takes this many bytes. Smaller ones would cost more wake-ups.
const BATCH_BYTES: usize = 512 << 10;
const QUEUED_BATCHES: usize = 2;

/// Where a member's value is in the text of its event.
#[derive(Clone, Copy)]
struct Place {
    member: Member,
    start: u32,
    end: u32,
}

/// Events that have been taken apart.
#[derive(Default)]
struct Batch {
    text: Vec<u8>,
    places: Vec<Place>,
    /// Each event's share of `text` and of `places`.
    lens: Vec<(usize, usize)>,
}

impl Batch {
    fn bytes(&self) -> usize {
        self.text.len() + size_of_val(&self.places[..]) + size_of_val(&self.lens[..])
    }

    /// Adds the event whose `{` has been passed, or nothing if that fails.
    #[inline(always)]
    fn add(&mut self, cursor: &mut Cursor<'_>) -> Result<(), Stop> {
        let (text, first_place) = (cursor.rest(), self.places.len());
        let taken = |cursor: &Cursor<'_>| text.len() - cursor.rest().len();
        loop {
            match cursor.member() {
                Ok(Some((key, value))) => {
                    let Some(member) = Member::of_key(key) else { continue };
                    // The scanner never holds anything near 4 GiB.
                    let (end, len) = (taken(cursor) as u32, value.0.len() as u32);
                    self.places.push(Place { member, start: end - len, end });
                }
                Ok(None) => break,
                Err(stop) => {
                    self.places.truncate(first_place);
                    return Err(stop);
                }
            }
        }
        self.text.extend_from_slice(&text[..taken(cursor)]);
        self.lens.push((taken(cursor), self.places.len() - first_place));
        Ok(())
    }

    /// Shows `visit` each event, and forgets them.
    fn drain(&mut self, visit: &mut impl FnMut(&Event<'_>)) {
        let (mut text, mut places) = (&self.text[..], &self.places[..]);
        for (text_len, places_len) in self.lens.drain(..) {
            let mut event = Event::default();
            for &Place { member, start, end } in &places[..places_len] {
                event.set(member, Value(&text[start as usize..end as usize]));
            }
            visit(&event);
            (text, places) = (&text[text_len..], &places[places_len..]);
        }
        self.text.clear();
        self.places.clear();
    }
}

/// Shows `visit` every whole event, on a second thread if there is a core for one.
pub(super) fn read(
    mut bytes: impl Read,
    mut visit: impl FnMut(&Event<'_>) + Send,
) -> Result<Document, ReadError> {
    let has_cores = thread::available_parallelism().is_ok_and(|cores| cores.get() > 1);
    let read = has_cores.then(|| on_two_threads(&mut bytes, &mut visit)).flatten();
    read.unwrap_or_else(|| on_one_thread(&mut bytes, &mut visit))
}

fn on_one_thread(
    bytes: &mut dyn Read,
    visit: &mut impl FnMut(&Event<'_>),
) -> Result<Document, ReadError> {
    document::read(bytes, |cursor: &mut Cursor<'_>| Event::read(cursor).map(|event| visit(&event)))
}

/// `None`, with nothing read, if no thread can be started.
fn on_two_threads(
    bytes: &mut dyn Read,
    visit: &mut (impl FnMut(&Event<'_>) + Send),
) -> Option<Result<Document, ReadError>> {
    thread::scope(|threads| {
        let (full, to_visit) = mpsc::sync_channel::<Batch>(QUEUED_BATCHES);
        let (emptied, to_reuse) = mpsc::channel();
        let work = move || {
            for mut batch in to_visit {
                batch.drain(visit);
                // One that has grown for a huge event gives its memory back.
                if batch.text.capacity().max(batch.places.capacity()) <= 4 * BATCH_BYTES {
                    _ = emptied.send(batch);
                }
            }
        };
        thread::Builder::new().spawn_scoped(threads, work).ok()?;
        let mut batch = Batch::default();
        let document = document::read(bytes, |cursor: &mut Cursor<'_>| {
            if batch.bytes() >= BATCH_BYTES {
                _ = full.send(std::mem::take(&mut batch));
                batch = to_reuse.try_recv().unwrap_or_default();
            }
            batch.add(cursor)
        });
        _ = full.send(batch);
        Some(document)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each event, and what was found beside them.
    fn outcome(trace: &[u8], is_threaded: bool) -> (Vec<String>, String) {
        let mut events = Vec::new();
        let visit = &mut |event: &Event<'_>| events.push(format!("{event:?}"));
        let document = match is_threaded {
            true => on_two_threads(&mut { trace }, visit).unwrap(),
            false => on_one_thread(&mut { trace }, visit),
        };
        let found = document.map(|document| {
            (document.is_cut_off, document.malformed.map(|it| (it.count, it.place)))
        });
        (events, format!("{found:?}"))
    }

    #[test]
    fn two_threads_find_the_events_and_the_damage_that_one_does() {
        let mut seed = 1u64;
        let mut below = |limit: usize| {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (seed >> 33) as usize % limit
        };
        let mut trace = b"[".to_vec();
        for time in 0..6000 {
            let (padding, last) = ("x".repeat(below(800)), ["id", "s", "name", "other"][below(4)]);
            let start = format!(r#"{{"ph":"X", "name":"a\"b","ts":{time},"pad":"{padding}""#);
            trace.extend(format!(r#"{start},"args":{{"n":[1]}},"{last}": 7}},"#).bytes());
        }
        assert!(trace.len() > (QUEUED_BATCHES + 2) * BATCH_BYTES);
        for damaged_bytes in [0, 2000] {
            for _ in 0..damaged_bytes {
                let at = 1 + below(trace.len() - 1);
                trace[at] = b"\"{}:,"[below(5)];
            }
            let (events, found) = outcome(&trace, true);
            assert_eq!(events.len() == 6000, damaged_bytes == 0);
            assert!(events.len() > 1000, "{found}");
            assert!((events, found) == outcome(&trace, false));
        }
    }
}
