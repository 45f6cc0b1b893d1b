//! What ties a scope's end to its begin.

/// What a scope's guard remembers. Two words, so that it travels in registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Token {
    pub(crate) serial: u64,
    /// The serial number of the enclosing scope. If this scope was not recorded, it is instead a key
    /// for finding the `tracing` span that was emitted for it.
    pub(crate) outer: u64,
}

impl Token {
    pub(crate) const NONE: Self = Self { serial: 0, outer: 0 };
    pub(crate) const MUTING: u64 = u64::MAX;
    pub(crate) const ONLY_EMITTED: u64 = u64::MAX - 1;

    #[inline(always)]
    pub(crate) fn is_none(self) -> bool {
        self.serial == 0
    }

    #[inline(always)]
    pub(crate) fn is_recorded(self) -> bool {
        (1..Self::ONLY_EMITTED).contains(&self.serial)
    }
}
