//! Only Unix has the control socket.

use std::io;

pub(crate) enum Socket {}

impl Socket {
    pub(crate) fn open<C>(_: C) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
