//! A fine clock that a coarse one keeps true.

use core::marker::PhantomData;

use super::Clock;
use super::cell::{DoubleWord, Word};

/// A `Fast` counter that may stop or wrap while the core sleeps, kept true by a `Slow` timer that runs on, such
/// as an RTC. It counts at `FAST_HZ`.
///
/// Both are read at every event. Where `Slow` shows that more time has passed than `Fast` counted, by over one
/// of its own ticks, its figure is taken. So short scopes keep their cycles, and a sleep is right to one slow tick.
/// The low 32 bits of `Slow` must not go round between two readings.
#[derive(Debug)]
pub struct PairedClock<Fast, Slow, const FAST_HZ: u32, const SLOW_HZ: u32>(
    PhantomData<(Fast, Slow)>,
);

/// The latest readings of the two clocks, and the time so far. A program installs only one clock.
#[repr(C)]
struct Readings {
    fast: Word,
    slow: Word,
    time: DoubleWord,
}

static LATEST: Readings =
    Readings { fast: Word::zero(), slow: Word::zero(), time: DoubleWord::zero() };

/// The ticks of `C` since `latest`, which is brought up to date.
#[inline(always)]
fn advance<C: Clock>(latest: &Word) -> u32 {
    let (now, before) = (C::now() as u32, latest.get());
    latest.set(now);
    now.wrapping_sub(before) & (u64::MAX >> (64 - C::BITS)) as u32
}

impl<Fast: Clock, Slow: Clock, const FAST_HZ: u32, const SLOW_HZ: u32>
    PairedClock<Fast, Slow, FAST_HZ, SLOW_HZ>
{
    /// Fast ticks in a slow one, rounded up.
    const WHOLE_RATIO: u32 = {
        assert!(0 < SLOW_HZ && SLOW_HZ <= FAST_HZ, "`SLOW_HZ` must be from 1 to `FAST_HZ`");
        FAST_HZ.div_ceil(SLOW_HZ)
    };
    /// As many fractional bits as leave the ratio 32 bits wide.
    const FRACTION_BITS: u32 = Self::WHOLE_RATIO.leading_zeros();
    const RATIO: u64 = ((FAST_HZ as u64) << Self::FRACTION_BITS) / SLOW_HZ as u64;
}

impl<Fast: Clock, Slow: Clock, const FAST_HZ: u32, const SLOW_HZ: u32> Clock
    for PairedClock<Fast, Slow, FAST_HZ, SLOW_HZ>
{
    const BITS: u32 = 64;

    fn start() -> bool {
        let counts = Fast::start() | Slow::start();
        advance::<Fast>(&LATEST.fast);
        advance::<Slow>(&LATEST.slow);
        counts
    }

    #[inline]
    fn now() -> u64 {
        let (mut ticks, slow) =
            (advance::<Fast>(&LATEST.fast).into(), advance::<Slow>(&LATEST.slow));
        // One slow tick says nothing, and most events are closer together than that.
        if slow > 1 {
            let by_slow = (u64::from(slow) * Self::RATIO) >> Self::FRACTION_BITS;
            if by_slow > ticks + u64::from(Self::WHOLE_RATIO) {
                ticks = by_slow;
            }
        }
        LATEST.time.set(LATEST.time.get().wrapping_add(ticks));
        LATEST.time.get()
    }

    fn resume() -> bool {
        // `Slow` has covered for a stop of `Fast`.
        Fast::resume();
        Slow::resume()
    }
}
