//! The formats of other tools and of firmware.

use std::io::Read;

use super::{ReadError, ReadOptions, firmware, profinfer, text};
use crate::model::{Model, Sink};

#[derive(Clone, Copy, Debug)]
pub(super) enum Format {
    Firmware,
    ProfInfer,
}

impl Format {
    pub(super) fn of(start: &[u8], options: &ReadOptions) -> Option<Self> {
        if firmware::is_stream(start, options) {
            return Some(Self::Firmware);
        }
        profinfer::is_start(&text::start_of(start)).then_some(Self::ProfInfer)
    }

    /// What the user should know before trusting the result.
    pub(super) fn caution(self, options: &ReadOptions) -> Option<&'static str> {
        let lacks_table = matches!(self, Self::ProfInfer) && options.ops.is_none();
        lacks_table.then_some("operators are named as in llama.cpp b4743; for any other version, give its table with --ops")
    }

    pub(super) fn read(
        self,
        bytes: impl Read,
        name: &str,
        options: &ReadOptions,
        model: &mut Model<impl Sink>,
    ) -> Result<(), ReadError> {
        match self {
            Self::Firmware => firmware::read(bytes, options, model),
            Self::ProfInfer => profinfer::read(bytes, name, options, model),
        }
    }
}
