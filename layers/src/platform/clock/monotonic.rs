//! The operating system's steady clock.

use std::sync::OnceLock;
use std::time::Instant;

use tickscope_core::Nanos;

/// Time since this was first called.
pub(crate) fn monotonic() -> Nanos {
    static FIRST_CALL: OnceLock<Instant> = OnceLock::new();
    FIRST_CALL.get_or_init(Instant::now).elapsed().into()
}
