//! The numbers that say where an event was made, and where it is in the stream.

/// What was running: zero for the main program, or else a number for the interrupt, below 512. On
/// Arm that is the exception's number, and on RISC-V one more than its code. Where two cores record,
/// that number is below [`Context::SECOND_CORE`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Context(pub u32);

impl Context {
    /// Not an interrupt.
    pub const MAIN: Self = Self(0);
    /// What the second core adds to each of its contexts.
    pub const SECOND_CORE: u32 = 256;
}

/// A site's place in the ELF's table, from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SiteNumber(pub u32);

/// What a [`SiteNumber`] past the table says of an executor's task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TaskEvent {
    /// A poll begins; or with a payload, the task is spawned or is done.
    Run = 2,
    /// It is woken.
    Wake = 3,
}

impl SiteNumber {
    /// How many low bits of a task's address a number holds. The ELF has the rest.
    pub const TASK_ADDRESS_BITS: u32 = 21;
    const TASK_SHIFT: u32 = Self::TASK_ADDRESS_BITS - 2;

    /// The number for the task at `address`. With it, a poll needs no payload, and so costs what a scope does.
    #[inline(always)]
    pub const fn of_task(event: TaskEvent, address: u32) -> Self {
        Self((event as u32) << Self::TASK_SHIFT | (address % (1 << Self::TASK_ADDRESS_BITS)) >> 2)
    }

    /// The inverse of [`SiteNumber::of_task`], with the address's low bits.
    pub const fn task(self) -> Option<(TaskEvent, u32)> {
        let address = (self.0 % (1 << Self::TASK_SHIFT)) << 2;
        match self.0 >> Self::TASK_SHIFT {
            2 => Some((TaskEvent::Run, address)),
            3 => Some((TaskEvent::Wake, address)),
            _ => None,
        }
    }
}

/// How many slots were filled since the start, modulo [`Position::MODULUS`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Position(pub(super) u32);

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
