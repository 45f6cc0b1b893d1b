//! A build without Parquet, as the SDK's is. A session leaves that output to the `tickscope` program.

use std::io;

use super::Appender;
use crate::files::Status;
use crate::model::{Call, Catalog, Health, ProcessIndex};

pub(crate) struct ParquetWriter;

impl ParquetWriter {
    pub(crate) fn new(_: Appender) -> Self {
        Self
    }

    pub(crate) fn process(&mut self, _: ProcessIndex) {}

    pub(crate) fn call(&mut self, _: &Call<'_>) {}

    pub(crate) fn write_if_full(&mut self, _: &Catalog) {}

    pub(crate) fn finish(self, _: &Catalog, _: &Health) -> io::Result<Status> {
        Err(io::Error::other("only `tickscope export` writes Parquet, from a capture"))
    }
}
