//! The export thread: it reads the capture as it grows, and makes every other output.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::Sender;

use tickscope_exporters::analysis::Summary;
use tickscope_exporters::read::{CaptureReader, Ending, READ_SIZE, ReadError};
use tickscope_exporters::write::file::OutputFile;
use tickscope_exporters::{Destination, Export, ExportOptions, Exported};

use super::pace::Pace;
use super::prelude::*;
use super::spool::Spool;

/// Something to do once the capture so far has been read.
#[derive(Debug)]
pub(super) enum Request {
    Summary {
        resets: bool,
        answer: Sender<Summary>,
    },
    /// The answer is the outputs that failed, by their place among the destinations.
    Dump(Sender<Vec<(usize, io::Error)>>),
    /// Only in flight mode. The answer is its path, or why there is none.
    Snapshot(Sender<Result<PathBuf, String>>),
}

pub(super) struct Follower {
    spool: Arc<Spool>,
    capture: Option<OutputFile>,
}

impl Follower {
    pub(super) fn new(spool: Arc<Spool>, capture: Option<OutputFile>) -> Self {
        spool.set_followed(true);
        Self { spool, capture }
    }

    /// With no destinations it reads only when it is asked to, and gives `None`.
    pub(super) fn run(
        self,
        destinations: Vec<Destination>,
        options: ExportOptions,
    ) -> Result<Option<Exported>, ReadError> {
        let has_outputs = !destinations.is_empty();
        let (mut model, mut reader) =
            (Export::start(destinations, options), CaptureReader::default());
        let (mut buffer, mut position, mut pace) = (Vec::new(), 0, Pace::default());
        loop {
            let available = self.spool.wait(has_outputs);
            if available.is_complete && !has_outputs {
                return Ok(None);
            }
            while let Some(capture) = self.capture.as_ref().filter(|_| position < available.stored)
            {
                buffer.resize((available.stored - position).min(READ_SIZE as u64) as usize, 0);
                capture.read_at(position, &mut buffer)?;
                reader.feed(&buffer, &mut model)?;
                position += buffer.len() as u64;
            }
            available.queued.iter().try_for_each(|bytes| reader.feed(bytes, &mut model))?;
            if available.is_complete {
                reader.finish(Ending::Over(Vec::new()), &mut model)?;
                return Ok(Some(Export::finish(model)));
            }
            if available.request.is_some() {
                model.count_waiting_operators();
            }
            model.sink.flush();
            let period = self.spool.period().filter(|_| model.sink.has_table_files());
            pace.run_if_due(period, || Export::refresh_table_files(&mut model));
            match available.request {
                Some(Request::Summary { resets, answer }) => {
                    _ = answer.send(Export::summary(&mut model, resets))
                }
                Some(Request::Dump(answer)) => _ = answer.send(Export::dump(&mut model)),
                Some(Request::Snapshot(_)) | None => {}
            }
        }
    }
}

/// However the thread ends, nothing must go on waiting for it.
impl Drop for Follower {
    fn drop(&mut self) {
        self.spool.set_followed(false);
    }
}
