//! For processors whose counter is not known here.

#[inline]
pub(super) fn read() -> u64 {
    super::monotonic().0
}

#[inline(always)]
pub(super) fn read_halves() -> (u64, u64) {
    let count = read();
    (count >> 32, count & u64::from(u32::MAX))
}

pub(super) fn is_trusted() -> bool {
    true
}
