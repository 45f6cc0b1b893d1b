//! The buffer between recording and draining.

use core::marker::PhantomData;

use super::cell::{DoubleWord, Flag, Word};
use super::rolled::opaque;
use super::slot::{self, Slot};
use super::wire::{CLOCK_IS_STUCK, FrameWriter, MAY_REPEAT, number};
use super::{Clock, Position, Processor, SiteNumber};

/// What an event or an end may need: its own slot, and one for a long silence before it.
const TIMED_SLOTS: u32 = 2;

/// Names an event, so that it can be ended. An end is thereby never paired with the wrong begin,
/// whatever was lost between them and in whatever order guards are dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ticket(u32);

impl Ticket {
    /// For an event that was not recorded.
    pub const NONE: Self = Self(0);

    /// Where its event is in the stream.
    #[inline]
    pub fn position(self) -> Option<Position> {
        (self != Self::NONE).then_some(Position::after(self.0 >> 2))
    }
}

/// `SLOTS` slots of 8 bytes, and their bookkeeping. It starts as all zeros, and so takes no flash.
#[derive(Debug)]
// Cortex-M0 reaches only the first bytes of a structure in one instruction.
#[repr(C)]
pub struct Ring<P, C, const SLOTS: usize> {
    /// The clock has been started and `idle` is zero, so the usual way to time a slot will do.
    is_steady: Flag,
    is_started: Flag,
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

impl<P: Processor, C: Clock, const SLOTS: usize> Ring<P, C, SLOTS> {
    /// An empty ring.
    #[allow(clippy::new_without_default, reason = "it is only ever a static")]
    pub const fn new() -> Self {
        const { assert!(matches!(C::BITS, 1..=64), "a clock's `BITS` must be from 1 to 64") };
        Self {
            is_steady: Flag::clear(),
            is_started: Flag::clear(),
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
    #[inline(always)]
    pub fn begin(&self, site: SiteNumber) -> Ticket {
        // All that is unusual is left to a call at the very end, so this needs no stack frame.
        let ticket = P::masked(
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
        );
        ticket.unwrap_or_else(|| self.record(site, &[], true))
    }

    /// Ends a scope. There is always room for that.
    #[inline(always)]
    pub fn end(&self, ticket: Ticket) {
        if ticket != Ticket::NONE {
            P::masked(
                #[inline(always)]
                |_| {
                    let value = self.usual_delta().unwrap_or_else(|| self.any_delta());
                    self.push(Slot { head: ticket.0, value });
                    self.taken.set(self.taken.get().wrapping_sub(TIMED_SLOTS - 1));
                },
            );
        }
    }

    /// Records an event and its payload, both or neither. If it `opens` a scope, it must be ended.
    #[inline(always)]
    pub fn record(&self, site: SiteNumber, payload: &[u8], opens: bool) -> Ticket {
        Self::record_head(slot::site_bits(site), payload, opens, self)
    }

    /// Takes the site's bits, which are its address, so that no caller has to compute its number.
    /// `ring` comes last so that no caller has to move its own arguments between registers.
    #[inline(never)]
    fn record_head(site: u32, payload: &[u8], opens: bool, ring: &Self) -> Ticket {
        let for_end = opaque(opens.into()) as u32 * TIMED_SLOTS;
        let slots = opaque((slot::slots_for(payload) + 1 + for_end) as usize) as u32;
        P::masked(|context| {
            // One more must be free, for a silence.
            let taken = ring.taken.get().wrapping_add(slots);
            if taken >= SLOTS as u32 {
                ring.numbers[number::DROPPED].add(1);
                ring.has_news.set(true);
                ring.catch_up();
                return Ticket::NONE;
            }
            ring.taken.set(taken);
            let mut rest = payload;
            while !rest.is_empty() {
                ring.push(Slot::take_payload(&mut rest));
            }
            ring.push(Slot { head: site | slot::context_bits(context), value: ring.any_delta() })
        })
    }

    /// Reads the clock, so that a wrap is not missed.
    #[inline(always)]
    pub fn keep_time(&self) {
        P::masked(|_| self.catch_up());
    }

    /// Gives `sink` all that was recorded before this call, a frame at a time.
    ///
    /// Slots are freed only once the sink has returned. So a drain that interrupts another, as one
    /// in a panic handler may, sends the same slots again and loses none.
    #[inline(always)]
    pub fn drain(&self, sink: &mut impl FnMut(&[u8])) {
        let (flags, sent) = (&self.numbers[number::FLAGS], &self.numbers[number::POSITION]);
        let limit = P::masked(|_| {
            self.catch_up();
            self.written.get()
        });
        if self.numbers[number::BUILD].get() == 0 {
            self.numbers[number::BUILD].set(P::build().0);
        }
        // A sink that records, or drops, must not keep the drain going for ever.
        let mut has_news = self.has_news.get();
        self.has_news.set(false);
        while core::mem::take(&mut has_news) || is_before(sent.get(), limit) {
            let first = sent.get();
            let mut frame = FrameWriter::new(&self.numbers);
            frame.start();
            while is_before(frame.numbers[number::POSITION], limit) && frame.has_room() {
                let [head, value] = &self.slots[frame.numbers[number::POSITION] as usize % SLOTS];
                frame.slot(Slot { head: head.get(), value: value.get() });
            }
            // If another drain has run meanwhile, these slots may have been filled again.
            let is_current = P::masked(|_| {
                flags.set(flags.get() | MAY_REPEAT);
                sent.get() == first
            });
            if is_current {
                sink(frame.finish());
            }
            P::masked(|_| {
                if sent.get() == first {
                    let moved = self.numbers.iter().zip(&frame.numbers).take(number::DROPPED);
                    moved.for_each(|(number, next)| number.set(*next));
                    self.taken.add(first.wrapping_sub(sent.get()));
                }
                flags.set(flags.get() & !MAY_REPEAT);
            });
        }
    }

    #[inline(always)]
    fn push(&self, slot: Slot) -> Ticket {
        let written = self.written.get();
        self.written.set(written.wrapping_add(1));
        let [head, value] = &self.slots[written as usize % SLOTS];
        head.set(slot.head);
        value.set(slot.value);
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
        let was_started = self.is_started.get();
        if !was_started {
            self.is_started.set(true);
            self.numbers[number::FLAGS].set(if C::start() { 0 } else { CLOCK_IS_STUCK });
        }
        let (now, elapsed) = self.read_clock(C::BITS > 32);
        self.last_reading.set(now);
        if was_started {
            self.idle.set(self.idle.get().wrapping_add(elapsed));
        }
        self.is_steady.set(false);
    }

    /// The low half of the ticks since the latest slot. The high half goes into a slot of its own.
    #[inline(never)]
    fn any_delta(&self) -> u32 {
        self.catch_up();
        let ticks = self.idle.get();
        self.idle.set(0);
        self.is_steady.set(true);
        if ticks >> 32 != 0 {
            self.taken.add(1);
            self.push(Slot::silence((ticks >> 32) as u32));
        }
        ticks as u32
    }
}

/// Compares counts that wrap.
#[inline(always)]
fn is_before(count: u32, limit: u32) -> bool {
    limit.wrapping_sub(count).cast_signed() > 0
}
