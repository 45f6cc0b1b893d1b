//! A session's files: choosing them, locking them, and keeping what a crash left in them.

pub(crate) mod claim;
pub(crate) mod crashed;
pub(crate) mod plan;
