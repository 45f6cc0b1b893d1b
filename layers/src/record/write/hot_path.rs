//! The hot path: entries go straight into the armed chunk, or nothing is done and the caller takes the slow path.
//!
//! Each function checks the [gate](crate::record::thread::gate), takes it, reads the clock, writes, publishes and
//! opens the gate again. The chunk's window is checked against the clock's, which also finds a chunk that is closed.

#![allow(unsafe_code)]

use tickscope_core::SiteId;
use tickscope_core::pool::{Entry, Word};

use crate::buffer::{CAPACITY, Chunk, Room, UntimedEntry};
use crate::platform::clock;
use crate::record::site::Ticket;
use crate::record::thread::local::Local;
use crate::record::thread::token::Token;

/// Where the payload of a record of a scope starts: after its first word and its site.
const PAYLOAD: usize = 2;

/// How much of a record's payload has been written, after its site.
#[derive(Clone, Copy)]
pub(crate) struct Payload {
    pub(crate) numbers: usize,
    pub(crate) field_len: usize,
}

impl Payload {
    /// What the record with this code starts with.
    #[inline(always)]
    fn entry(self, code: u8) -> Entry {
        Entry::Record { code, numbers: 1 + self.numbers, field_len: self.field_len }
    }
}

/// The low half of the clock, if `chunk` can take that time.
#[inline(always)]
fn now_in(chunk: Chunk) -> Option<u64> {
    let (window, low) = clock::counter_halves();
    chunk.is_in(window).then_some(low)
}

impl Local {
    /// Adds a begin, or else an end, at the present time, if the gate is open below `limit`, and `allows` agrees.
    #[inline(always)]
    fn write_word<R>(
        &self,
        (begin, limit): (Option<Word>, u32),
        allows: impl FnOnce() -> bool,
        then: impl FnOnce() -> R,
    ) -> Option<R> {
        if !self.gate.is_open_below(limit) {
            return None;
        }
        self.gate.take();
        let chunk = self.armed.get();
        let Some(low) = allows().then(|| now_in(chunk)).flatten() else {
            self.gate.give_back();
            return None;
        };
        // SAFETY: this thread holds any armed chunk but `NONE`, which is in no window. No limit exceeds `CAPACITY`,
        // and the spare words after that take what signal handlers added between the check and the taking.
        let index = unsafe { chunk.push_unchecked(begin, low) };
        let result = then();
        self.gate.open_at(index);
        Some(result)
    }

    #[inline(always)]
    pub(super) fn write_begin(&self, ticket: Ticket) -> Option<Token> {
        self.write_word((Some(ticket.0), ticket.limit()), || true, || self.nesting.begin())
    }

    /// Ends the scope of `token`, if it is the innermost.
    #[inline(always)]
    pub(super) fn write_end(&self, token: Token) -> bool {
        let (nesting, end) = (&self.nesting, (None, CAPACITY as u32));
        self.write_word(end, || nesting.is_innermost(token), || nesting.end_innermost()).is_some()
    }

    /// Runs `write` with the open gate taken. It is given the chunk and its end, and gives the new end.
    #[inline(always)]
    fn with_chunk<R>(&self, write: impl FnOnce(Chunk, usize) -> Option<(usize, R)>) -> Option<R> {
        self.gate.take();
        let chunk = self.armed.get();
        let start = chunk.end();
        let Some((end, result)) = write(chunk, start) else {
            self.gate.open_at(start);
            return None;
        };
        chunk.publish(end);
        chunk.fetch_ahead_of(end);
        self.gate.open_at(end);
        Some(result)
    }

    #[inline(always)]
    fn is_ready(&self) -> bool {
        self.gate.is_open() || self.reopen()
    }

    /// Adds any entry.
    #[inline(always)]
    pub(super) fn write(&self, entry: UntimedEntry<'_>) -> bool {
        self.write_all([entry], || ()).is_some()
    }

    /// The same, unless the gate would have to be opened. It calls nothing, and so saves no registers.
    #[inline(always)]
    pub(super) fn write_if_open(&self, entry: UntimedEntry<'_>) -> bool {
        self.gate.is_open() && self.write_through_open_gate([entry], || ()).is_some()
    }

    /// Adds entries for one read of the clock, and runs `then`.
    #[inline(always)]
    pub(super) fn write_all<const N: usize, R>(
        &self,
        entries: [UntimedEntry<'_>; N],
        then: impl FnOnce() -> R,
    ) -> Option<R> {
        if self.is_ready() { self.write_through_open_gate(entries, then) } else { None }
    }

    #[inline(always)]
    fn write_through_open_gate<const N: usize, R>(
        &self,
        entries: [UntimedEntry<'_>; N],
        then: impl FnOnce() -> R,
    ) -> Option<R> {
        self.with_chunk(
            #[inline(always)]
            |chunk, mut end| {
                let words = entries[0].words() + entries.get(1).map_or(0, |entry| entry.words());
                const { assert!(N <= 2) };
                if end + words > CAPACITY {
                    return None;
                }
                let low = now_in(chunk)? as u32;
                end = chunk.put(end, entries[0], low);
                if let Some(second) = entries.get(1) {
                    end = chunk.put(end, *second, low);
                }
                Some((end, then()))
            },
        )
    }

    /// Adds an entry at the time of the one before.
    #[inline(always)]
    pub(super) fn write_untimed(&self, entry: UntimedEntry<'_>) -> bool {
        let write = |chunk: Chunk, end| {
            chunk.has_room_for(entry.words()).then(|| (chunk.put(end, entry, Word::UNTIMED), ()))
        };
        self.is_ready() && self.with_chunk(write).is_some()
    }

    /// Begins a scope, with a record of the same site whose payload `describe` writes straight into the chunk. That
    /// must run none of the program's code. It comes before the clock is read.
    #[inline(always)]
    pub(super) fn write_begin_before(
        &self,
        (site, code): (SiteId, u8),
        describe: impl FnOnce(&mut [u64]) -> Option<Payload>,
    ) -> Option<Token> {
        self.in_place(|chunk, room, words_left| {
            let record = describe(&mut room[1 + PAYLOAD..])?.entry(code);
            let words = Some(1 + record.words()).filter(|words| *words <= words_left)?;
            let low = now_in(chunk)? as u32;
            let start =
                [Word::new(Entry::Begin(site), low).0, Word::new(record, low).0, site.0.into()];
            room[..1 + PAYLOAD].copy_from_slice(&start);
            Some((words, self.nesting.begin()))
        })
    }

    /// The same for a last record and the end of the innermost scope. The clock is read first.
    #[inline(always)]
    pub(super) fn write_end_after(
        &self,
        token: Token,
        (site, code): (SiteId, u8),
        describe: impl FnOnce(&mut [u64]) -> Option<Payload>,
    ) -> Option<()> {
        self.in_place(|chunk, room, words_left| {
            let low = now_in(chunk).filter(|_| self.nesting.is_innermost(token))? as u32;
            let record = describe(&mut room[PAYLOAD..])?.entry(code);
            *room.get_mut(record.words()).filter(|_| record.words() < words_left)? =
                Word::new(Entry::End, low).0;
            room[..PAYLOAD].copy_from_slice(&[Word::new(record, low).0, site.0.into()]);
            self.nesting.end_innermost();
            Some((record.words() + 1, ()))
        })
    }

    /// Lets `write` put entries together in the chunk. It is told how many words are left, and
    /// gives how many it used.
    #[inline(always)]
    fn in_place<R>(
        &self,
        write: impl FnOnce(Chunk, &mut Room, usize) -> Option<(usize, R)>,
    ) -> Option<R> {
        if !self.is_ready() {
            return None;
        }
        self.with_chunk(|chunk, start| {
            // SAFETY: this thread holds any armed chunk but `NONE`, which is full. Handlers are shut out.
            let (words, result) =
                unsafe { chunk.fill(start, |room| write(chunk, room, CAPACITY - start)) }?;
            Some((start + words, result))
        })
    }
}
