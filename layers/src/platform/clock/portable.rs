//! For processors whose counter is not known here.

#[inline]
pub(super) fn read() -> u64 {
    super::monotonic().0
}

pub(super) fn is_trusted() -> bool {
    true
}
