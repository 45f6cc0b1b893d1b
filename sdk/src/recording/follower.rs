//! The export thread: it reads the capture as it grows, and makes every other output.

use std::fs::File;
use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use tickscope_exporters::read::{CaptureReader, Ending, READ_SIZE, ReadError};
use tickscope_exporters::{Destination, Export, ExportOptions, Exported};

use super::prelude::*;
use super::spool::Spool;

pub(super) struct Follower {
    spool: Arc<Spool>,
    capture: Option<File>,
    period: Option<Duration>,
}

impl Follower {
    pub(super) fn new(spool: Arc<Spool>, capture: Option<File>, period: Option<Duration>) -> Self {
        spool.set_followed(true);
        Self { spool, capture, period }
    }

    pub(super) fn run(
        self,
        destinations: Vec<Destination>,
        options: ExportOptions,
    ) -> Result<Exported, ReadError> {
        let (mut model, mut reader) =
            (Export::start(destinations, options), CaptureReader::default());
        let (mut buffer, mut position) = (Vec::new(), 0);
        loop {
            let available = self.spool.wait(self.period);
            while let Some(mut capture) =
                self.capture.as_ref().filter(|_| position < available.stored)
            {
                buffer.resize((available.stored - position).min(READ_SIZE as u64) as usize, 0);
                capture.read_exact(&mut buffer)?;
                reader.feed(&buffer, &mut model)?;
                position += buffer.len() as u64;
            }
            available.queued.iter().try_for_each(|bytes| reader.feed(bytes, &mut model))?;
            if available.is_complete {
                reader.finish(Ending::Over(None), &mut model)?;
                return Ok(Export::finish(model));
            }
            model.sink.flush();
        }
    }
}

/// However the thread ends, the collector must not go on waiting for it.
impl Drop for Follower {
    fn drop(&mut self) {
        self.spool.set_followed(false);
    }
}
