//! Repeating what is recorded to other tools. While one is on, every entry takes the slow path.

pub(crate) mod spans;
#[cfg_attr(not(feature = "itt"), path = "no_vtune.rs")]
pub(crate) mod vtune;
