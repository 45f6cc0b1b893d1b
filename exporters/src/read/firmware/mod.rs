//! The stream that firmware drains, named by the ELF file that made it.

use std::io::Read;

use super::{ReadError, ReadOptions};
use crate::model::{Model, Sink};

/// Whether a file that starts with these bytes is a stream.
pub(super) fn is_stream(_start: &[u8], _options: &ReadOptions) -> bool {
    false
}

pub(super) fn read(
    _stream: impl Read,
    _options: &ReadOptions,
    _model: &mut Model<impl Sink>,
) -> Result<(), ReadError> {
    Err(ReadError::Invalid("firmware streams cannot be read".to_owned()))
}
