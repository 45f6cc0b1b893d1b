//! What differs between processors and operating systems.

pub(crate) mod clock;
pub mod os;
pub(crate) mod sync;
