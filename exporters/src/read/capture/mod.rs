//! The native capture, whose bytes `tickscope_core::capture` specifies.

mod clock;
mod order;
pub(super) mod parts;
mod pool;
mod process;

use std::fs::File;

use tickscope_core::Nanos;
use tickscope_core::bytes::Reader;
use tickscope_core::capture::block::{self, BlockKind, Front};
use tickscope_core::capture::{PREAMBLE_LEN, Process, SIGNATURE, VERSION};

use super::{Identity, ReadError};
use crate::analysis::Statistics;
use crate::model::{Model, Sink, SiteIndex};
use process::ProcessReader;

/// Why a capture has no more bytes.
#[derive(Debug)]
pub enum Ending {
    /// Its process is alive, and may add to it.
    StillRecording,
    /// That is all. These files may be its pool.
    Over(Vec<File>),
}

/// What bytes that are no capture look like.
fn guess(start: &[u8]) -> Option<&'static str> {
    if start.starts_with(&tickscope_core::pool::MAGIC.to_le_bytes())
        || start.starts_with(super::files::NOTE_START.as_bytes())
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
        Some(version) if version != VERSION => Err(ReadError::UnknownVersion(version)),
        version => Ok(version.is_some()),
    }
}

pub(super) fn identify(start: &[u8]) -> Result<Identity, ReadError> {
    if start.is_empty() {
        return Err(ReadError::Empty);
    }
    check_preamble(start)?;
    let Front::Block(BlockKind::PROCESS, payload) =
        block::parse(start.get(PREAMBLE_LEN..).unwrap_or_default())
    else {
        return Err(ReadError::NoStart);
    };
    let Process { started, pid, program, host, rank, .. } =
        Process::decode(&mut Reader(payload)).ok_or(ReadError::NoStart)?;
    Ok(Identity { started, pid, rank, program: program.to_owned(), host: host.to_owned() })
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
pub(crate) struct LiveReader(CaptureReader);

impl LiveReader {
    /// Reads the signature and the first block into an empty model, and then any `checkpoint`.
    pub(crate) fn start(
        header: &[u8],
        checkpoint: Option<&[u8]>,
        model: &mut Model<impl Sink>,
    ) -> Option<Self> {
        let mut reader = CaptureReader::default();
        reader.feed(header, model).ok()?;
        let process = reader.process.as_mut()?;
        process.prepare_for_checkpoints();
        checkpoint.map_or(Some(()), |checkpoint| process.resume(checkpoint, model))?;
        Some(Self(reader))
    }

    /// Takes whole blocks.
    pub(crate) fn feed(&mut self, mut blocks: &[u8], model: &mut Model<impl Sink>) {
        while let Ok(Some(used)) = self.0.take_front(blocks, model) {
            blocks = &blocks[used..];
        }
    }

    pub(crate) fn checkpoint<S>(&self, model: &Model<S>, totals: &Statistics) -> Vec<u8> {
        self.0.process.as_ref().map(|process| process.checkpoint(model, totals)).unwrap_or_default()
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.0.process.as_ref().is_some_and(ProcessReader::has_ended)
    }

    pub(crate) fn settled(&self) -> Nanos {
        self.0.process.as_ref().map_or(Nanos::ZERO, |process| process.settled)
    }

    /// How many threads a checkpoint would forget.
    pub(crate) fn gone_threads(&self) -> usize {
        self.0.process.as_ref().map_or(0, ProcessReader::gone_threads)
    }

    /// The site and the start of every call that has not ended.
    pub(crate) fn in_progress(&self) -> impl Iterator<Item = (SiteIndex, Nanos)> {
        self.0.process.iter().flat_map(ProcessReader::in_progress)
    }
}

impl CaptureReader {
    /// Takes the next bytes.
    pub fn feed(&mut self, bytes: &[u8], model: &mut Model<impl Sink>) -> Result<(), ReadError> {
        let mut pending = std::mem::take(&mut self.partial);
        pending.extend_from_slice(bytes);
        let mut rest = &pending[..];
        while let Some(used) = self.take_front(rest, model)? {
            model.sink.capture_bytes(&rest[..used]);
            rest = &rest[used..];
        }
        pending.drain(..pending.len() - rest.len());
        self.partial = pending;
        Ok(())
    }

    /// Deals with whatever `bytes` start with, and gives its length; `None` if more are needed.
    fn take_front(
        &mut self,
        bytes: &[u8],
        model: &mut Model<impl Sink>,
    ) -> Result<Option<usize>, ReadError> {
        if !self.has_preamble || bytes.starts_with(&SIGNATURE) {
            let is_whole = check_preamble(bytes)?;
            self.has_preamble |= is_whole;
            return Ok(is_whole.then_some(PREAMBLE_LEN));
        }
        let (kind, payload) = match block::parse(bytes) {
            Front::Incomplete => return Ok(None),
            Front::Block(kind, payload) => (kind, payload),
            Front::Damaged(len) => {
                model.health.unreadable_bytes += len as u64;
                return Ok(Some(len));
            }
        };
        let start =
            (kind == BlockKind::PROCESS).then(|| Process::decode(&mut Reader(payload))).flatten();
        if let Some(start) = start {
            if let Some(earlier) = self.process.take() {
                earlier.finish(false, model);
            }
            self.is_repeat = !model.catalog.nonces.insert(start.nonce);
            model.health.repeated += u64::from(self.is_repeat);
            self.process = (!self.is_repeat).then(|| ProcessReader::new(&start, model));
        } else if !self.is_repeat
            && self
                .process
                .as_mut()
                .ok_or(ReadError::NoStart)?
                .block(kind, payload, model)
                .is_none()
        {
            model.health.unreadable_bytes += (block::HEADER_LEN + payload.len()) as u64;
        }
        Ok(Some(block::HEADER_LEN + payload.len()))
    }

    /// Passes on whatever is still held, ending open calls as unfinished.
    pub fn finish(mut self, ending: Ending, model: &mut Model<impl Sink>) -> Result<(), ReadError> {
        if self.is_repeat {
            return Ok(());
        }
        let mut torn = std::mem::take(&mut self.partial).len();
        let process = self.process.as_ref().ok_or(ReadError::NoStart)?;
        let is_live = matches!(ending, Ending::StillRecording);
        if let (Ending::Over(pools), false) = (ending, process.has_ended())
            && let Some(mut recovery) =
                pools.into_iter().find_map(|file| pool::Recovery::open(file, process))
        {
            while let Some(block) = recovery.next_block() {
                self.feed(block, model)?;
            }
            // The block that was being written came from the pool, so nothing of it is lost.
            torn = 0;
        }
        model.health.unreadable_bytes += if is_live { 0 } else { torn as u64 };
        self.process.into_iter().for_each(|process| process.finish(is_live, model));
        Ok(())
    }
}
