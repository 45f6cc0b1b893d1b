//! The export thread: it reads the capture as it grows, and makes every other output.

use std::io::ErrorKind;
use std::sync::Arc;

use tickscope_exporters::files::output::OutputFile;
use tickscope_exporters::read::{CaptureReader, InputEnd, READ_SIZE, ReadError};
use tickscope_exporters::{Destination, Export, ExportOptions, Exported};

use crate::pace::Pace;
use crate::spool::{Request, Spool};

pub(crate) struct Follower {
    spool: Arc<Spool>,
    capture: Option<OutputFile>,
}

impl Follower {
    pub(crate) fn new(spool: Arc<Spool>, capture: Option<OutputFile>) -> Self {
        spool.set_followed(true);
        Self { spool, capture }
    }

    /// With no destinations it reads only when it is asked to, and gives `None`.
    pub(crate) fn run(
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
                match capture.read_at(position, &mut buffer) {
                    // Something has truncated the file. The rest of the run comes through the queue.
                    Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
                        reader.skip(available.stored - position, &mut model);
                        position = available.stored;
                    }
                    read => {
                        read?;
                        reader.feed(&buffer, &mut model)?;
                        position += buffer.len() as u64;
                    }
                }
            }
            available.queued.iter().try_for_each(|bytes| reader.feed(bytes, &mut model))?;
            if available.is_complete {
                reader.finish(InputEnd::Over, &mut model)?;
                return Ok(Some(Export::finish(model)));
            }
            if available.request.is_some() {
                model.count_waiting_operators();
            }
            model.sink.flush();
            let period = self.spool.period().filter(|_| model.sink.has_table_files());
            pace.run_if_due(period, || {
                let open = reader.open_calls(&model.catalog);
                Export::refresh_table_files(&mut model, &open);
            });
            match available.request {
                Some(Request::Summary { resets, answer }) => {
                    let open = reader.open_calls(&model.catalog);
                    answer.send(Export::summary(&mut model, &open, resets));
                }
                Some(Request::Dump(answer)) => {
                    let open = reader.open_calls(&model.catalog);
                    answer.send(Export::dump(&mut model, &open));
                }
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
