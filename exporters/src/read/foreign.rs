//! The formats of other tools and of firmware.

use std::io::Read;

use super::{ReadError, ReadOptions, firmware};
use crate::model::{Model, Sink};

#[derive(Clone, Copy, Debug)]
pub(super) enum Format {
    Firmware,
}

impl Format {
    pub(super) fn of(start: &[u8], options: &ReadOptions) -> Option<Self> {
        firmware::is_stream(start, options).then_some(Self::Firmware)
    }

    pub(super) fn read(
        self,
        bytes: impl Read,
        _name: &str,
        options: &ReadOptions,
        model: &mut Model<impl Sink>,
    ) -> Result<(), ReadError> {
        match self {
            Self::Firmware => firmware::read(bytes, options, model),
        }
    }
}
