//! The history on disk, where a crash leaves it.

use std::sync::Arc;
use std::{fs, io};

use tickscope_core::capture::PARTS;
use tickscope_exporters::Nanos;
use tickscope_exporters::files::capture::part_path;
use tickscope_exporters::files::output::OutputFile;
use tickscope_layers::os;

use super::History;
use crate::console::say;
use crate::files::claim::Claim;

const RETRY_PERIOD: Nanos = Nanos(1_000_000_000);

#[derive(Debug)]
pub(super) struct Parts {
    capture: Arc<Claim>,
    /// The number of the latest part, its file, and how much of it is written.
    latest: Option<(u64, OutputFile, usize)>,
    /// When writing last failed, if it has not succeeded since.
    failed_at: Option<Nanos>,
    has_complained: bool,
}

impl Parts {
    pub(super) fn new(capture: Arc<Claim>) -> Self {
        Self { capture, latest: None, failed_at: None, has_complained: false }
    }

    /// `header` is the capture's signature and first block, by which a reader knows its parts.
    pub(super) fn start(&mut self, header: &[u8], history: &History) {
        // This is the program's own thread, which `SIGXFSZ` would end.
        let written = if history.latest().1.len() as u64 > os::file_size_limit() {
            Err(io::ErrorKind::FileTooLarge.into())
        } else {
            OutputFile::new(self.capture.clone(), true)
                .write_at(0, header)
                .and_then(|()| self.write(history))
        };
        self.note(written, Nanos::ZERO);
    }

    /// Writes what `history` has gained. After a failure it tries again from time to time.
    pub(super) fn catch_up(&mut self, history: &History, now: Nanos) {
        match self.failed_at {
            Some(failed_at) if now < failed_at + RETRY_PERIOD => return,
            // After a failed write the older parts are followed by a gap, and take room that the latest
            // needs.
            Some(_) => self.remove(),
            None => {}
        }
        let written = self.write(history);
        self.note(written, now);
    }

    fn write(&mut self, history: &History) -> io::Result<()> {
        // `is_private` also restores the capture if it was moved or deleted; no part can be read without it.
        let is_private = self.capture.is_private();
        let (number, bytes) = history.latest();
        let (_, file, len) = match &mut self.latest {
            Some(latest) if latest.0 == number => latest,
            other => {
                // A reader may have the oldest part open, so it is replaced and not emptied.
                let path = part_path(&self.capture.absolute, number);
                _ = fs::remove_file(&path);
                let part =
                    Claim::exactly(&path, true, is_private)?.ok_or(io::ErrorKind::AlreadyExists)?;
                other.insert((number, OutputFile::new(Arc::new(part), true), 0))
            }
        };
        let start = std::mem::replace(len, bytes.len());
        file.write_at(start as u64, &bytes[start..])
    }

    fn note(&mut self, written: io::Result<()>, now: Nanos) {
        self.failed_at = written.is_err().then_some(now);
        if let (Err(error), false) = (written, self.has_complained) {
            self.has_complained = true;
            say(&format!(
                "cannot write beside {}: {error}; recording goes on in memory, and until that is \
                 mended a crash would lose it",
                self.capture.shown.display()
            ));
        }
    }

    pub(super) fn remove(&mut self) {
        self.latest = None;
        (0..PARTS as u64)
            .for_each(|number| _ = fs::remove_file(part_path(&self.capture.absolute, number)));
    }
}
