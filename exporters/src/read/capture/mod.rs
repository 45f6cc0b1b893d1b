//! The native capture, whose bytes `tickscope_core::capture` specifies.

#[cfg(feature = "inputs")]
pub mod follow;
#[cfg(feature = "inputs")]
pub(super) mod parts;
#[cfg(feature = "inputs")]
mod pool;
mod process;

use tickscope_core::Nanos;
use tickscope_core::bytes::Reader;
use tickscope_core::capture::block::{self, BlockKind, Parsed};
use tickscope_core::capture::{PREAMBLE_LEN, Process, SIGNATURE, VERSION};

use super::ReadError;
use crate::analysis::Statistics;
use crate::files;
use crate::model::{Catalog, InProgress};
use crate::replay::{AnyModel, Replay};
use process::ProcessReader;

/// How much of a file is read at a time.
pub const READ_SIZE: usize = 256 << 10;

/// Why a capture has no more bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InputEnd {
    /// Its process is alive, and may add to it.
    StillRecording,
    /// That is all.
    Over,
}

/// What bytes that are no capture look like.
fn guess(start: &[u8]) -> Option<&'static str> {
    if start.starts_with(&tickscope_core::pool::MAGIC.to_le_bytes()[..7])
        || start.starts_with(files::capture::NOTE_START.as_bytes())
    {
        Some("its pool; name the capture, without `.pool`, and the pool is found beside it")
    } else if start.starts_with(&SIGNATURE[..6]) {
        Some("one whose line endings were changed; copy it again in binary mode")
    } else if start.starts_with(&[0x1f, 0x8b]) {
        Some("a gzip file that holds no trace; if it holds a capture, unpack it first")
    } else {
        None
    }
}

/// Checks the signature and the version; false if `start` is too short to tell.
fn check_preamble(start: &[u8]) -> Result<bool, ReadError> {
    if !start.iter().zip(SIGNATURE).all(|(found, wanted)| *found == wanted) {
        return Err(ReadError::NotACapture(guess(start)));
    }
    match start
        .get(SIGNATURE.len()..)
        .and_then(<[u8]>::first_chunk)
        .copied()
        .map(u32::from_le_bytes)
    {
        Some(version) if !(1..=VERSION).contains(&version) => {
            Err(ReadError::UnknownVersion(version))
        }
        version => Ok(version.is_some()),
    }
}

#[cfg(feature = "inputs")]
pub(super) fn identify(start: &[u8]) -> Result<files::capture::Identity, ReadError> {
    if start.is_empty() {
        return Err(ReadError::Empty);
    }
    check_preamble(start)?;
    files::capture::Identity::of_start(start).ok_or(ReadError::NoStart)
}

/// Reads a capture as its bytes arrive, in pieces of any size.
#[derive(Debug, Default)]
pub struct CaptureReader {
    /// The start of a block whose end has not arrived.
    partial: Vec<u8>,
    has_preamble: bool,
    process: Option<ProcessReader>,
    /// The blocks are those of a recording that the model already has.
    is_repeat: bool,
}

/// A reader of one running process, which can make checkpoints.
#[derive(Debug)]
pub struct LiveReader(CaptureReader);

impl LiveReader {
    /// Reads the signature and the first block into an empty model, and then any `checkpoint`.
    pub fn start(
        header: &[u8],
        checkpoint: Option<&[u8]>,
        target: &mut dyn Replay,
    ) -> Option<Self> {
        let mut reader = CaptureReader::default();
        reader.feed(header, target).ok()?;
        let process = reader.process.as_mut()?;
        process.prepare_for_checkpoints();
        checkpoint.map_or(Some(()), |checkpoint| process.resume(checkpoint, target.model()))?;
        Some(Self(reader))
    }

    /// Takes whole blocks.
    pub fn feed(&mut self, mut blocks: &[u8], target: &mut dyn Replay) {
        while let Ok(Some(used)) = self.0.take_front(blocks, target) {
            blocks = &blocks[used..];
        }
    }

    /// A checkpoint of all that has been read, with `totals` for its figures.
    pub fn checkpoint(&self, model: &AnyModel<'_>, totals: &Statistics) -> Vec<u8> {
        self.0.process.as_ref().map(|process| process.checkpoint(model, totals)).unwrap_or_default()
    }

    /// Whether the capture's last block has come.
    pub fn has_ended(&self) -> bool {
        self.0.process.as_ref().is_some_and(ProcessReader::has_ended)
    }

    /// The time up to which it has the events of every thread.
    pub fn settled(&self) -> Nanos {
        self.0.process.as_ref().map_or(Nanos::ZERO, |process| process.settled)
    }

    /// How many threads a checkpoint would forget.
    pub fn gone_threads(&self) -> usize {
        self.0.process.as_ref().map_or(0, ProcessReader::gone_threads)
    }

    /// Every call and every poll that has not ended.
    pub fn in_progress<'a>(&'a self, catalog: &'a Catalog) -> impl Iterator<Item = InProgress<'a>> {
        self.0.process.iter().flat_map(|process| process.in_progress(catalog))
    }

    /// Every open call, counted as unfinished.
    pub fn open_calls(&self, catalog: &Catalog) -> Statistics {
        self.0.open_calls(catalog)
    }
}

impl CaptureReader {
    /// Every open call, counted as unfinished. `catalog` is that of the model being read into.
    pub fn open_calls(&self, catalog: &Catalog) -> Statistics {
        self.process.as_ref().map(|process| process.open_calls(catalog)).unwrap_or_default()
    }
    /// Takes the next bytes.
    pub fn feed(&mut self, bytes: &[u8], target: &mut dyn Replay) -> Result<(), ReadError> {
        let mut pending = std::mem::take(&mut self.partial);
        pending.extend_from_slice(bytes);
        let mut rest = &pending[..];
        while let Some(used) = self.take_front(rest, target)? {
            target.model().sink.copy(&rest[..used]);
            rest = &rest[used..];
        }
        pending.drain(..pending.len() - rest.len());
        self.partial = pending;
        Ok(())
    }

    /// Counts the next `len` bytes as lost. What is fed after this must start with a block.
    pub fn skip(&mut self, len: u64, target: &mut dyn Replay) {
        let torn = std::mem::take(&mut self.partial).len() as u64;
        target.model().health.unreadable_bytes += torn + len;
    }

    /// Deals with whatever `bytes` start with, and gives its length; `None` if more are needed.
    fn take_front(
        &mut self,
        bytes: &[u8],
        target: &mut dyn Replay,
    ) -> Result<Option<usize>, ReadError> {
        if !self.has_preamble || bytes.starts_with(&SIGNATURE) {
            let is_whole = check_preamble(bytes)?;
            self.has_preamble |= is_whole;
            return Ok(is_whole.then_some(PREAMBLE_LEN));
        }
        let (kind, payload) = match block::parse(bytes) {
            Parsed::Incomplete => return Ok(None),
            Parsed::Block(kind, payload) => (kind, payload),
            Parsed::Damaged(len) => {
                target.model().health.unreadable_bytes += len as u64;
                return Ok(Some(len));
            }
        };
        let start =
            (kind == BlockKind::PROCESS).then(|| Process::decode(&mut Reader(payload))).flatten();
        if let Some(start) = start {
            if let Some(earlier) = self.process.take() {
                earlier.finish(false, target);
            }
            self.is_repeat = !target.model().catalog.nonces.insert(start.nonce);
            target.model().health.repeated += u64::from(self.is_repeat);
            self.process = (!self.is_repeat).then(|| ProcessReader::new(&start, target.model()));
        } else if !self.is_repeat
            && self
                .process
                .as_mut()
                .ok_or(ReadError::NoStart)?
                .block(kind, payload, target)
                .is_none()
        {
            target.model().health.unreadable_bytes += (block::HEADER_LEN + payload.len()) as u64;
        }
        Ok(Some(block::HEADER_LEN + payload.len()))
    }

    /// Reads what a dead process left in whichever of `pools` is its own.
    #[cfg(feature = "inputs")]
    pub(super) fn recover(
        &mut self,
        mut pools: impl Iterator<Item = std::fs::File>,
        target: &mut dyn Replay,
    ) -> Result<(), ReadError> {
        let process = self.process.as_ref().filter(|process| !process.has_ended());
        if let Some(mut recovery) =
            process.and_then(|process| pools.find_map(|file| pool::Recovery::open(file, process)))
        {
            // The half-written last block is still in the pool, so it can be dropped without loss.
            self.partial.clear();
            while let Some(block) = recovery.next_block() {
                self.feed(block, target)?;
            }
        }
        Ok(())
    }

    /// Passes on whatever is still held, ending open calls as unfinished.
    pub fn finish(self, end: InputEnd, target: &mut dyn Replay) -> Result<(), ReadError> {
        if self.is_repeat {
            return Ok(());
        }
        let (process, is_live) =
            (self.process.ok_or(ReadError::NoStart)?, end == InputEnd::StillRecording);
        target.model().health.unreadable_bytes +=
            if is_live { 0 } else { self.partial.len() as u64 };
        process.finish(is_live, target);
        Ok(())
    }
}
