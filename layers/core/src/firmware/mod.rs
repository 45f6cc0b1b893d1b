//! Recording on a microcontroller: **site → ring → frame**.
//!
//! A [`site`] is described only in the ELF. Its events go into a [`Ring`] of fixed-size slots, which
//! is quick, and draining packs the slots into [`wire`] frames, which are small.

mod cell;
pub mod payload;
mod ring;
mod rolled;
mod scratch;
pub mod site;
mod slot;
pub mod wire;

pub use ring::{Ring, Ticket};

/// A counter that firmware is timed by.
///
/// ```
/// # use tickscope_core::firmware::Clock;
/// # fn read_timer() -> u16 { 0 }
/// struct Timer;
///
/// impl Clock for Timer {
///     const BITS: u32 = 16;
///
///     fn now() -> u64 {
///         read_timer().into()
///     }
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a clock of this target",
    note = "Cortex-M has `SysTickClock` and `DwtClock`, and RISC-V has `McycleClock`; for any other timer, implement `tickscope::firmware::Clock`"
)]
pub trait Clock {
    /// The counter's width, from 1 to 64. It counts up, and wraps to zero.
    const BITS: u32;

    /// Sets it going if it is not, and tells whether it counts. It is called before the first event.
    fn start() -> bool {
        true
    }

    /// Reads it. This is called with interrupts masked, and must not itself be profiled.
    fn now() -> u64;
}

/// What recording needs of a processor.
pub trait Processor {
    /// Runs `work` with interrupts masked.
    fn masked<R>(work: impl FnOnce(Context) -> R) -> R;

    /// The identity of the running firmware. It may be slow, and is asked for once.
    fn build() -> BuildId;
}

/// What was running: zero for the main program, or else a number for the interrupt, below 512. On
/// Arm that is the exception's number, and on RISC-V one more than its code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Context(pub u32);

impl Context {
    /// Not an interrupt.
    pub const MAIN: Self = Self(0);
}

/// A site's place in the ELF's table, from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SiteNumber(pub u32);

/// How many slots were filled since the start, modulo [`Position::MODULUS`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Position(u32);

impl Position {
    /// Where positions start again from zero.
    pub const MODULUS: u32 = 1 << 30;

    /// The position after `count` slots.
    #[inline]
    pub const fn after(count: u32) -> Self {
        Self(count % Self::MODULUS)
    }

    /// The position `slots` later.
    #[must_use]
    pub const fn plus(self, slots: u32) -> Self {
        Self::after(self.0.wrapping_add(slots))
    }

    /// The position `slots` earlier.
    #[must_use]
    pub const fn minus(self, slots: u32) -> Self {
        Self::after(self.0.wrapping_sub(slots))
    }

    /// How many slots later this is than `earlier`.
    #[inline]
    pub const fn since(self, earlier: Self) -> u32 {
        self.minus(earlier.0).0
    }
}

/// A checksum of a firmware's code and of its sites. The firmware works it out from its flash and
/// the reader from the ELF, so it needs no step after linking, and builds stay reproducible.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BuildId(pub u32);

impl BuildId {
    /// From the size of [`site::SECTION`], and the whole little-endian words of `.text`.
    #[inline]
    pub fn of(table_size: u32, code: impl Iterator<Item = u32>) -> Self {
        let mix = |sum: u32, word: u32| (sum ^ word).wrapping_mul(0x9e37_79b1).rotate_left(13);
        // Never zero, which the ring takes for not yet known.
        Self(code.inspect(|_| rolled::keep_rolled()).fold(table_size, mix).max(1))
    }
}
