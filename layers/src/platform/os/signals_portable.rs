//! `std` has no signals, so none is held back.

/// Does nothing.
pub fn hold_stop_signals() {}

/// Always false.
pub fn has_stop_signal() -> bool {
    false
}

/// Does nothing.
pub fn release_stop_signals() {}
