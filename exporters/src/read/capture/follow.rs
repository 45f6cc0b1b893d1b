//! Following a recording from outside its program, which does no work for it.
//!
//! | Mode | On disk | How it is followed |
//! |---|---|---|
//! | Timeline | A capture that grows | From where reading stopped |
//! | Flight | Parts that each start with a checkpoint | From the start of the latest part |
//! | Summary | A checkpoint that is rewritten | Whole, whenever it has changed |

mod reading;

use std::fs::{File, TryLockError};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use tickscope_core::Nanos;
use tickscope_core::bytes::Reader;
use tickscope_core::capture::block::{self, BlockKind, Parsed};
use tickscope_core::capture::{ClockPair, PREAMBLE_LEN};

use super::{READ_SIZE, identify, parts};
use crate::files::capture::{Identity, START_LEN, is_finished, possible_pools};
use crate::model::Grouping;
use crate::read::ReadError;
pub use reading::{OpenCall, Reading};

/// How much of the end of a capture is searched for its latest time.
const TAIL_LEN: u64 = 2 << 20;

/// What is known of the program that makes a recording.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// It may add more.
    Recording,
    /// It finished the recording.
    Finished,
    /// It ended without doing so.
    Died,
}

/// One recording, and how far it has been read.
pub struct Follower {
    path: PathBuf,
    /// Kept open, since a program removes a capture that it made only for itself.
    capture: File,
    /// The signature and the first block, which no other recording has.
    header: Vec<u8>,
    identity: Identity,
    stage: Stage,
    grouping: Grouping,
    reading: Reading,
    place: Place,
}

/// What `reading` has taken.
enum Place {
    Nothing,
    /// This many bytes of the capture.
    Offset(u64),
    /// The part of this number, up to the file's position.
    Part(u64, File),
    /// All of a capture that had these bytes.
    Whole(Vec<u8>),
}

fn start_of(mut file: &File) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    file.rewind()?;
    file.take(START_LEN).read_to_end(&mut start).map(|_| start)
}

/// Whether a program holds its lock on the capture.
fn may_be_recording(capture: &File) -> bool {
    let is_locked = matches!(capture.try_lock_shared(), Err(TryLockError::WouldBlock));
    _ = capture.unlock();
    is_locked
}

/// The time of the last clock pair near the end of `file`, whose position stays as it is.
fn latest_time(mut file: &File) -> io::Result<Nanos> {
    let (position, mut tail) = (file.stream_position()?, Vec::new());
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(TAIL_LEN)))?;
    file.take(TAIL_LEN).read_to_end(&mut tail)?;
    file.seek(SeekFrom::Start(position))?;
    let (mut rest, mut latest) = (&tail[..], Nanos::ZERO);
    loop {
        let len = match block::parse(rest) {
            Parsed::Incomplete => return Ok(latest),
            Parsed::Damaged(len) => len,
            Parsed::Block(kind, payload) => {
                let pair =
                    (kind == BlockKind::CLOCK).then(|| ClockPair::decode(&mut Reader(payload)));
                latest = pair.flatten().map_or(latest, |pair| pair.time);
                block::HEADER_LEN + payload.len()
            }
        };
        rest = &rest[len..];
    }
}

/// What `file` has now, past its position. A busy program may add more faster than it is read.
fn unread_len(mut file: &File) -> io::Result<u64> {
    Ok(file.metadata()?.len().saturating_sub(file.stream_position()?))
}

impl Follower {
    /// Checks that `path` is a capture, and reads nothing more yet.
    pub fn open(path: &Path, grouping: Grouping) -> Result<Self, ReadError> {
        let capture = File::open(path)?;
        let start = start_of(&capture)?;
        let identity = identify(&start)?;
        Ok(Self {
            path: path.canonicalize()?,
            capture,
            header: parts::header_of(&start).ok_or(ReadError::NoStart)?.to_vec(),
            identity,
            stage: Stage::Recording,
            reading: Reading::new(grouping.clone()),
            grouping,
            place: Place::Nothing,
        })
    }

    /// Where the capture is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whose it is.
    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    /// What was known of the program at the latest [`Self::poll`].
    pub fn stage(&self) -> Stage {
        self.stage
    }

    /// All that has been read. In flight mode it may briefly go back to time zero, while a checkpoint is
    /// only partly written.
    pub fn reading(&self) -> &Reading {
        &self.reading
    }

    /// Whether its program writes the capture whole from time to time, and does not add each event to it.
    pub fn is_rewritten(&self) -> bool {
        // A checkpoint may be longer than the start, so only the kind is looked at: a block's third byte.
        let kind = start_of(&self.capture)
            .ok()
            .and_then(|start| start.get(self.header.len() + 2).copied());
        matches!(kind.map(BlockKind), Some(BlockKind::CHECKPOINT | BlockKind::PART))
    }

    /// The file at the path, if that is a capture, and whether it is of this recording.
    fn at_path(&self) -> Option<(File, bool)> {
        let file = self.path.is_file().then(|| File::open(&self.path).ok())??;
        let is_ours = parts::header_of(&start_of(&file).ok()?)? == self.header;
        Some((file, is_ours))
    }

    /// Whether another recording has taken the path, as after a restart.
    pub fn is_replaced(&self) -> bool {
        self.at_path().is_some_and(|(_, is_ours)| !is_ours)
    }

    /// Reads what is new, and calls `on_round` wherever the figures are those of one moment.
    pub fn poll(&mut self, on_round: &mut dyn FnMut(&Reading)) -> Result<(), ReadError> {
        // Testing the lock takes it for an instant, in which a new program would take another name.
        if self.stage != Stage::Recording {
            return Ok(());
        }
        // A program writes its capture again at the same path if that is moved or deleted.
        let is_at_path = match self.at_path() {
            Some((file, true)) => {
                self.capture = file;
                true
            }
            _ => false,
        };
        // A restart has emptied the file, and its own start will follow.
        if !start_of(&self.capture)?.starts_with(&self.header) {
            return Ok(());
        }
        // This comes before reading, so that all of a program that has ended is read.
        let is_live = !is_finished(&self.capture) && may_be_recording(&self.capture);
        match parts::find_with_latest(&self.path).filter(|_| is_at_path) {
            Some((latest, files)) => self.read_parts(latest, files, is_live, on_round)?,
            None if self.is_rewritten() && is_live => self.read_rewritten(on_round)?,
            None if self.is_rewritten() => self.read_capture(0, on_round)?,
            None => match self.place {
                Place::Nothing => self.read_capture(0, on_round)?,
                Place::Offset(offset) => self.read_capture(offset, on_round)?,
                // The parts have gone, because the disk is full or they were deleted.
                Place::Part(..) | Place::Whole(_) => {}
            },
        }
        if !is_live {
            self.stage = if self.reading.has_ended() { Stage::Finished } else { Stage::Died };
            self.reading.finish(possible_pools(&self.path))?;
        }
        Ok(())
    }

    fn start_again(&mut self, last_file: &File) -> io::Result<()> {
        self.reading = Reading::new(self.grouping.clone());
        self.reading.expected_end = latest_time(last_file)?;
        Ok(())
    }

    fn read_capture(
        &mut self,
        offset: u64,
        on_round: &mut dyn FnMut(&Reading),
    ) -> Result<(), ReadError> {
        let mut capture = self.capture.try_clone()?;
        capture.seek(SeekFrom::Start(offset))?;
        if offset == 0 {
            self.start_again(&capture)?;
        }
        self.read(std::slice::from_ref(&capture), on_round)?;
        self.place = Place::Offset(capture.stream_position()?);
        Ok(())
    }

    fn read_parts(
        &mut self,
        latest: u64,
        mut files: Vec<File>,
        is_live: bool,
        on_round: &mut dyn FnMut(&Reading),
    ) -> Result<(), ReadError> {
        match std::mem::replace(&mut self.place, Place::Nothing) {
            Place::Part(number, file) if number == latest => files = vec![file],
            // The checkpoint of the latest part stands for all that was missed, however much that is.
            Place::Part(..) if is_live => {
                files.drain(..files.len() - 1);
                files[0].rewind()?;
                self.reading = Reading::new(self.grouping.clone());
            }
            _ => self.start_again(&files[files.len() - 1])?,
        }
        self.read(&files, on_round)?;
        self.place = files.pop().map_or(Place::Nothing, |file| Place::Part(latest, file));
        Ok(())
    }

    fn read_rewritten(&mut self, on_round: &mut dyn FnMut(&Reading)) -> Result<(), ReadError> {
        let read = || {
            let (mut capture, mut bytes) = (&self.capture, Vec::new());
            capture.rewind().and_then(|()| capture.read_to_end(&mut bytes)).map(|_| bytes)
        };
        let bytes = read()?;
        let is_old = matches!(&self.place, Place::Whole(old) if *old == bytes);
        // A program that cannot rename writes in place. What is read meanwhile is torn, and waits for the next time.
        if !is_old && bytes == read()? {
            let mut reading = Reading::new(self.grouping.clone());
            reading.feed(&bytes, on_round)?;
            if reading.is_whole() {
                (self.reading, self.place) = (reading, Place::Whole(bytes));
            }
        }
        Ok(())
    }

    fn read(
        &mut self,
        files: &[File],
        on_round: &mut dyn FnMut(&Reading),
    ) -> Result<(), ReadError> {
        let lens = files.iter().map(unread_len).collect::<io::Result<Vec<_>>>()?;
        self.reading.unread = lens.iter().sum();
        let mut buffer = Vec::new();
        for (file, len) in files.iter().zip(lens) {
            let mut rest = file.take(len);
            loop {
                buffer.clear();
                if rest.by_ref().take(READ_SIZE as u64 / 4).read_to_end(&mut buffer)? == 0 {
                    break;
                }
                self.reading.unread -= buffer.len() as u64;
                self.reading.feed(&buffer, on_round)?;
            }
        }
        self.reading.unread = 0;
        Ok(())
    }
}

/// The bytes that the recording at `path` has now, from its parts if it has those.
pub fn recorded_bytes(path: &Path) -> io::Result<Box<dyn Read>> {
    let files = parts::find(path).map_or_else(|| File::open(path).map(|file| vec![file]), Ok)?;
    files.into_iter().try_fold(Box::new(io::empty()) as Box<dyn Read>, |all, file| {
        let len = unread_len(&file)?;
        Ok(Box::new(all.chain(file.take(len))) as Box<dyn Read>)
    })
}

/// Copies the whole blocks of a capture that is being written, and ends them as a snapshot at `time`.
pub fn write_snapshot(mut capture: impl Read, time: Nanos, out: &mut impl Write) -> io::Result<()> {
    const REASON: &[u8] = b"snapshot";
    io::copy(&mut capture.by_ref().take(PREAMBLE_LEN as u64), out)?;
    let mut pending = Vec::new();
    while capture.by_ref().take(READ_SIZE as u64).read_to_end(&mut pending)? > 0 {
        let mut whole = 0;
        loop {
            whole += match block::parse(&pending[whole..]) {
                Parsed::Block(_, payload) => block::HEADER_LEN + payload.len(),
                Parsed::Damaged(len) => len,
                Parsed::Incomplete => break,
            };
        }
        out.write_all(&pending[..whole])?;
        pending.drain(..whole);
    }
    let mut last = [0; 64];
    let len = block::frame(&mut last, BlockKind::SNAPSHOT, |out| {
        out.varint(time.0);
        out.varint(REASON.len() as u64);
        out.bytes(REASON);
    });
    out.write_all(&last[..len])
}
