//! The buffer between recording and draining.

use core::marker::PhantomData;

use super::cell::{DoubleWord, Flag, Word};
use super::outbox::{Frame, Outbox};
use super::rolled::{of_unknown_length, opaque};
use super::slot::{self, Content, Slot};
use super::wire::{
    CLOCK_IS_STUCK, CLOCK_WAS_STOPPED, CONTINUES_EVENT, FrameWriter, KEEPS_TIME, MAY_REPEAT,
    PERIOD, number,
};
use super::{BuildId, Clock, Position, Processor, SiteNumber};

/// What an event or an end may need: its own slot, and one for a long silence before it.
const TIMED_SLOTS: u32 = 2;
/// How many slots a large ring frees beyond what an event needs, so that few events have to do it.
const OVERWRITTEN_AT_ONCE: u32 = 64;
/// How often one event makes room that interrupts then take, before it is dropped.
const MAX_OVERWRITES: u32 = 3;

/// Names an event, so that it can be ended. An end is thereby never paired with the wrong begin,
/// whatever was lost between them and in whatever order guards are dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ticket(u32);

impl Ticket {
    /// For an event that was not recorded.
    pub const NONE: Self = Self(0);

    /// For keeping it in an atomic.
    #[inline(always)]
    pub const fn to_bits(self) -> u32 {
        self.0
    }

    /// The inverse of [`Ticket::to_bits`].
    #[inline(always)]
    pub const fn from_bits(bits: u32) -> Self {
        Self(bits)
    }

    /// Where its event is in the stream.
    #[inline]
    pub fn position(self) -> Option<Position> {
        (self != Self::NONE).then_some(Position::after(self.0 >> 2))
    }
}

/// `SLOTS` slots of 8 bytes, and their bookkeeping. It starts as all zeros, and so takes no flash.
///
/// When it is full it drops new events, or if it `OVERWRITES` its oldest. [`super::dump`] relies on its layout.
#[derive(Debug)]
// Cortex-M0 reaches only the first bytes of a structure in one instruction.
#[repr(C)]
pub struct Ring<P, C, const SLOTS: usize, const OVERWRITES: bool = false> {
    /// The clock has been started and `idle` is zero, so the usual way to time a slot will do.
    is_steady: Flag,
    /// More has been dropped since the latest frame.
    has_news: Flag,
    written: Word,
    /// Slots that are filled, or kept for the ends of open scopes.
    taken: Word,
    last_reading: DoubleWord,
    /// Ticks from the latest slot up to `last_reading`.
    idle: DoubleWord,
    /// The numbers for the next frame's header. The position among them is that of the first unsent slot.
    numbers: [Word; number::COUNT],
    slots: [[Word; 2]; SLOTS],
    platform: PhantomData<fn() -> (P, C)>,
}

impl<P: Processor, C: Clock, const SLOTS: usize, const OVERWRITES: bool>
    Ring<P, C, SLOTS, OVERWRITES>
{
    /// An empty ring.
    #[allow(clippy::new_without_default, reason = "it is only ever a static")]
    pub const fn new() -> Self {
        const { assert!(matches!(C::BITS, 1..=64), "a clock's `BITS` must be from 1 to 64") };
        Self {
            is_steady: Flag::clear(),
            has_news: Flag::clear(),
            written: Word::zero(),
            taken: Word::zero(),
            last_reading: DoubleWord::zero(),
            idle: DoubleWord::zero(),
            numbers: [const { Word::zero() }; number::COUNT],
            slots: [const { [Word::zero(), Word::zero()] }; SLOTS],
            platform: PhantomData,
        }
    }

    /// Opens a scope, and keeps room for its end.
    pub fn begin(&self, site: SiteNumber) -> Ticket {
        self.try_begin(site).unwrap_or_else(|| self.record(site, &[], true))
    }

    /// The same, unless anything is unusual. With that left to a call at the very end, a begin needs no stack frame.
    #[inline(always)]
    pub fn try_begin(&self, site: SiteNumber) -> Option<Ticket> {
        P::masked(
            #[inline(always)]
            |context| {
                let taken = self.taken.get().wrapping_add(1 + TIMED_SLOTS);
                (taken < SLOTS as u32).then_some(())?;
                let value = self.usual_delta()?;
                self.taken.set(taken);
                Some(self.push(Slot {
                    head: slot::site_bits(site) | slot::context_bits(context),
                    value,
                }))
            },
        )
    }

    /// Ends a scope. There is always room for that.
    #[inline(always)]
    pub fn end(&self, ticket: Ticket) {
        if ticket != Ticket::NONE {
            P::masked(
                #[inline(always)]
                |_| {
                    self.taken.set(self.taken.get().wrapping_sub(TIMED_SLOTS - 1));
                    match self.usual_delta() {
                        Some(value) => self.push(Slot { head: ticket.0, value }),
                        None => self.push_at_any_time(ticket.0),
                    };
                },
            );
        }
    }

    /// Records an event and its payload, both or neither. If it `opens` a scope, it must be ended.
    #[inline(always)]
    pub fn record(&self, site: SiteNumber, payload: &[u8], opens: bool) -> Ticket {
        let (for_payload, for_end) =
            (slot::slots_for(payload), opaque(opens.into()) as u32 * TIMED_SLOTS);
        let slots = opaque((for_payload + 1 + for_end) as usize) as u32;
        let mut tries = if OVERWRITES && slots < SLOTS as u32 { MAX_OVERWRITES } else { 0 };
        let (mut position, ticket) = loop {
            let stored = P::masked(|context| {
                // One more must be free, for a silence.
                let taken = self.taken.get().wrapping_add(slots);
                if taken >= SLOTS as u32 {
                    if !OVERWRITES || tries == 0 {
                        self.numbers[number::DROPPED].add(1);
                        self.has_news.set(true);
                        self.catch_up();
                    }
                    return None;
                }
                self.taken.set(taken);
                // The payload is copied with interrupts unmasked. Until then a drain stops at this hole.
                let written = self.written.get();
                self.store(written, Slot::hole_of(for_payload));
                let after_payload = written.wrapping_add(for_payload);
                self.written.set(after_payload);
                Some((
                    after_payload,
                    self.push_at_any_time(slot::site_bits(site) | slot::context_bits(context)),
                ))
            });
            match stored {
                Some(stored) => break stored,
                None if !OVERWRITES || tries == 0 => return Ticket::NONE,
                None => tries = if self.overwrite_oldest(slots) { tries - 1 } else { 0 },
            }
        };
        // Backwards, so that the hole is the last to be filled.
        Slot::of_payload(payload, |slot| {
            position = position.wrapping_sub(1);
            let [head, value] = self.words(position);
            value.set(slot.value);
            P::fence();
            head.set(slot.head);
        });
        ticket
    }

    /// Frees the oldest slots, `needed` and some more, and says whether it may have made room. The next frame's
    /// header then tells the reader what it has missed.
    #[inline(never)]
    fn overwrite_oldest(&self, needed: u32) -> bool {
        let (mut next, written) =
            P::masked(|_| (self.numbers.each_ref().map(Word::get), self.written.get()));
        let [flags, position, events, low, high, ..] = &mut next;
        let (first, mut time) = (*position, u64::from(*high) << 32 | u64::from(*low));
        let batch = needed + (SLOTS as u32 / 16).min(OVERWRITTEN_AT_ONCE);
        let (limit, mut after_extra) =
            (first.wrapping_add(batch.min(written.wrapping_sub(first))), None);
        while *position != limit {
            let slot = self.load(*position);
            match slot.content() {
                Content::Event(..) if slot.hole().is_some() => break,
                Content::Event(..) => {
                    (*events, time) =
                        (events.wrapping_add(1), time.wrapping_add(slot.value.into()));
                }
                Content::End(_) => time = time.wrapping_add(slot.value.into()),
                Content::Extra => {
                    time = time.wrapping_add(u64::from(slot.silence_count()) << 32);
                    after_extra = Some(position.wrapping_add(1));
                }
            }
            *position = position.wrapping_add(1);
        }
        (*low, *high) = (time as u32, (time >> 32) as u32);
        *flags = *flags & !CONTINUES_EVENT | u32::from(after_extra == Some(*position));
        P::masked(|_| {
            // What a sink is sending stays, since a drain that interrupts it must send that again.
            let is_sending = self.numbers[number::FLAGS].get() & MAY_REPEAT != 0;
            let is_overtaken = self.numbers[number::POSITION].get() != first;
            let can_free = !is_overtaken && !is_sending && next[number::POSITION] != first;
            if can_free {
                self.free(&next);
            }
            can_free || is_overtaken
        })
    }

    /// Reads the clock, so that a wrap is not missed.
    #[inline(always)]
    pub fn keep_time(&self) {
        P::masked(|_| {
            self.catch_up();
            self.raise(KEEPS_TIME);
        });
    }

    /// Gives `sink` all that was recorded before this call, a frame at a time.
    ///
    /// Slots are freed only once the sink has returned. So a drain that interrupts another, as one
    /// in a panic handler may, sends the same slots again and loses none.
    #[inline(always)]
    pub fn drain(&self, sink: &mut impl FnMut(&[u8])) {
        let sent = &self.numbers[number::POSITION];
        // A sink that records, or drops, must not keep the drain going for ever.
        let (mut limit, mut has_more) = self.start_draining();
        has_more |= is_before(sent.get(), limit);
        while has_more {
            let first = sent.get();
            let mut frame = FrameWriter::new();
            self.fill(&mut frame, &mut limit);
            // If another drain has run meanwhile, these slots may have been filled again.
            P::masked(|_| self.raise(MAY_REPEAT));
            if sent.get() == first {
                sink(frame.finish());
            }
            has_more = P::masked(|_| {
                if sent.get() == first {
                    self.free(&frame.numbers);
                }
                self.end_sending();
                is_before(sent.get(), limit)
            });
        }
    }

    /// Offers `sink` what was recorded before this call, until it takes nothing more. Says whether it took all.
    ///
    /// A frame waits in `outbox` until the sink has the last of it, and only then are its slots freed. So a
    /// [`Ring::drain`] in a fault handler still sends them.
    #[inline(always)]
    pub fn try_drain(&self, outbox: &Outbox, sink: &mut impl FnMut(&[u8]) -> usize) -> bool {
        let sent = &self.numbers[number::POSITION];
        let send_all = |waiting: &mut Frame| {
            let (mut limit, mut has_news) = self.start_draining();
            let is_done = loop {
                if waiting.taken == waiting.len {
                    if !core::mem::take(&mut has_news) && !is_before(sent.get(), limit) {
                        break true;
                    }
                    waiting.first = sent.get();
                    let mut frame = FrameWriter::new();
                    self.fill(&mut frame, &mut limit);
                    waiting.next = frame.numbers;
                    let bytes = frame.finish();
                    waiting.bytes.iter_mut().zip(bytes).for_each(|(kept, byte)| *kept = *byte);
                    (waiting.taken, waiting.len) = (0, bytes.len() as u8);
                }
                let is_current = P::masked(|_| {
                    self.raise(MAY_REPEAT);
                    sent.get() == waiting.first
                });
                // A frame that something else has overtaken is finished if it was begun, and else made again.
                let is_wanted = is_current || waiting.taken > 0;
                let rest =
                    waiting.bytes.get(waiting.taken.into()..waiting.len.into()).unwrap_or_default();
                let taken = if is_wanted { sink(rest).min(rest.len()) } else { rest.len() };
                waiting.taken = waiting.taken.wrapping_add(taken as u8);
                P::masked(|_| {
                    let is_sent = is_wanted && waiting.taken == waiting.len;
                    if is_sent && is_before(sent.get(), waiting.next[number::POSITION]) {
                        self.free(&waiting.next);
                    }
                    self.end_sending();
                });
                if taken == 0 {
                    break false;
                }
            };
            if has_news {
                self.has_news.set(true);
            }
            is_done
        };
        outbox.with::<P, _>(send_all).unwrap_or(false)
    }

    /// The position that a drain goes up to, and whether it must send a frame even if that has no slot.
    #[inline(always)]
    fn start_draining(&self) -> (u32, bool) {
        P::masked(|_| {
            self.catch_up();
            if C::resume() {
                self.raise(CLOCK_WAS_STOPPED);
                self.has_news.set(true);
            }
            let has_news = self.has_news.get();
            self.has_news.set(false);
            (self.written.get(), has_news)
        })
    }

    /// Writes a frame of the slots before `limit`. A hole becomes the limit, since its writer may be suspended.
    #[inline(always)]
    fn fill(&self, frame: &mut FrameWriter, limit: &mut u32) {
        // A drain that interrupts this only sets the checksum back to an earlier pass.
        let build = &self.numbers[number::BUILD];
        build.set(P::next_build(BuildId(build.get())).0);
        frame.start(&self.numbers, Word::get);
        while is_before(frame.numbers[number::POSITION], *limit) && frame.has_room() {
            let slot = self.load(frame.numbers[number::POSITION]);
            if slot.hole().is_some() {
                return *limit = frame.numbers[number::POSITION];
            }
            frame.slot(slot);
        }
    }

    /// Frees the slots before the frame whose numbers are `next`.
    #[inline(always)]
    fn free(&self, next: &[u32; number::COUNT]) {
        self.taken.add(self.numbers[number::POSITION].get().wrapping_sub(next[number::POSITION]));
        let moved = self.numbers.iter().zip(of_unknown_length(&next[..number::DROPPED]));
        moved.for_each(|(number, next)| number.set(*next));
    }

    #[inline(always)]
    fn raise(&self, flag: u32) {
        let flags = &self.numbers[number::FLAGS];
        flags.set(flags.get() | flag);
    }

    #[inline(always)]
    fn end_sending(&self) {
        let flags = &self.numbers[number::FLAGS];
        flags.set(flags.get() & !MAY_REPEAT);
    }

    #[inline(always)]
    fn words(&self, position: u32) -> &[Word; 2] {
        &self.slots[position as usize % SLOTS]
    }

    #[inline(always)]
    fn load(&self, position: u32) -> Slot {
        let [head, value] = self.words(position);
        let head = head.get();
        P::fence();
        Slot { head, value: value.get() }
    }

    #[inline(always)]
    fn store(&self, position: u32, slot: Slot) {
        let [head, value] = self.words(position);
        head.set(slot.head);
        value.set(slot.value);
    }

    /// The slot is stored before it is counted, for a debugger that stops the core in between.
    #[inline(always)]
    fn push(&self, slot: Slot) -> Ticket {
        let written = self.written.get();
        self.store(written, slot);
        self.written.set(written.wrapping_add(1));
        Ticket(slot::end_head(written))
    }

    /// A reading of the clock, and the ticks since the last one that was kept. Unless it `is_wide`,
    /// only their low half is right.
    #[inline(always)]
    fn read_clock(&self, is_wide: bool) -> (u64, u64) {
        let now = C::now();
        let last =
            if is_wide { self.last_reading.get() } else { self.last_reading.low.get().into() };
        (now, now.wrapping_sub(last) & (u64::MAX >> (64 - C::BITS)))
    }

    /// The ticks since the latest slot, unless there is more to do than to subtract.
    #[inline(always)]
    fn usual_delta(&self) -> Option<u32> {
        self.is_steady.get().then_some(())?;
        let (now, elapsed) = self.read_clock(false);
        (C::BITS <= 32 || (now >> 32) as u32 == self.last_reading.high.get()).then_some(())?;
        self.last_reading.low.set(now as u32);
        Some(elapsed as u32)
    }

    #[inline(never)]
    fn catch_up(&self) {
        let build = self.numbers[number::BUILD].get();
        // Only the first call finds none.
        if build == 0 {
            let stuck = if C::start() { 0 } else { CLOCK_IS_STUCK };
            self.numbers[number::FLAGS].set(stuck | C::period() & PERIOD);
            self.numbers[number::BUILD].set(P::first_build().0);
        }
        let (now, elapsed) = self.read_clock(C::BITS > 32);
        self.last_reading.set(now);
        if opaque(build as usize) != 0 {
            self.idle.set(self.idle.get().wrapping_add(elapsed));
        }
        self.is_steady.set(false);
    }

    /// Adds an event or an end, with the low half of the ticks since the latest slot. The high half goes into a
    /// slot of its own.
    #[inline(never)]
    fn push_at_any_time(&self, head: u32) -> Ticket {
        self.catch_up();
        let ticks = self.idle.get();
        self.idle.set(0);
        self.is_steady.set(true);
        if ticks >> 32 != 0 {
            self.taken.add(1);
            self.push(Slot::silence((ticks >> 32) as u32));
        }
        self.push(Slot { head, value: ticks as u32 })
    }
}

/// Compares counts that wrap.
#[inline(always)]
fn is_before(count: u32, limit: u32) -> bool {
    limit.wrapping_sub(count).cast_signed() > 0
}
