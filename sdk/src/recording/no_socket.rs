//! Only Unix has the control socket.

use std::io;

pub(super) enum Socket {}

impl Socket {
    pub(super) fn open() -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
