//! A session between its start and its end.

mod lines;
#[cfg(not(unix))]
mod no_socket;
mod running;
mod signals;
#[cfg(unix)]
mod socket;
mod steering;

#[cfg(not(unix))]
use no_socket as socket;
pub(crate) use running::{Callbacks, Running};
