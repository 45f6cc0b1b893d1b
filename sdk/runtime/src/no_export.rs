//! A build that writes only captures has no export thread.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use tickscope_core::session::Settings;
use tickscope_exporters::Destination;
use tickscope_layers::CaptureSink;

use crate::files::plan::Placed;
use crate::spool::{CaptureFile, Ended, Spool, SpoolWriter};

pub(crate) struct Exporter;

impl Exporter {
    pub(crate) fn start(
        _: &Settings,
        spool: &Arc<Spool>,
        _: &[Placed],
        captures: Vec<CaptureFile>,
        _: Vec<Destination>,
    ) -> (Self, Box<dyn CaptureSink>) {
        (Self, Box::new(SpoolWriter::new(Arc::clone(spool), captures, false)))
    }

    pub(crate) fn set_budgets(&self, _: &Settings) {}

    pub(crate) fn status(&self) -> String {
        String::new()
    }

    pub(crate) fn snapshot(&self) -> Option<Result<PathBuf, String>> {
        None
    }

    pub(crate) fn dump(&self) -> Option<Vec<(usize, io::Error)>> {
        None
    }

    pub(crate) fn finish(self, _: &Settings) -> Ended {
        Ended::default()
    }
}
