//! A profiled program reads only its own capture, and so is built without the other readers.

use std::io::Read;
use std::path::Path;

use tickscope_core::Nanos;

use super::{ReadError, ReadOptions};
use crate::model::{Model, Sink};

#[derive(Clone, Copy, Debug)]
pub(super) enum Format {}

impl Format {
    pub(super) fn of(_: &[u8], _: &ReadOptions) -> Option<Self> {
        None
    }

    pub(super) fn caution(self, _: &Path, _: &ReadOptions) -> Option<String> {
        match self {}
    }

    pub(super) fn started(self, _: impl Read) -> Result<Nanos, ReadError> {
        match self {}
    }

    pub(super) fn read(
        self,
        _: impl Read,
        _: &str,
        _: &ReadOptions,
        _: &mut Model<impl Sink>,
    ) -> Result<(), ReadError> {
        match self {}
    }
}
