//! A firmware's stream, which a thread of its own reads as it arrives.

use std::path::Path;
use std::sync::mpsc::{self, Receiver, SyncSender, TryRecvError};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use tickscope_exporters::model::Grouping;
use tickscope_exporters::read::follow::{Reading, Stage};
use tickscope_exporters::read::{LiveStream, Piece};

use crate::arguments::Firmware;
use crate::link::Link;

/// How many pieces may wait. A serial port makes one for each frame.
const BACKLOG: usize = 1 << 16;
/// A file that was last written this long before it was opened counts as finished, until it grows.
const STALE_AFTER: Duration = Duration::from_secs(4);

enum News {
    Piece(Piece),
    /// All that a file held at first has been read.
    CaughtUp,
    Failed(anyhow::Error),
}

pub(super) struct Stream {
    news: Receiver<News>,
    grouping: Grouping,
    pub(super) reading: Reading,
    pub(super) stage: Stage,
    is_catching_up: bool,
    /// Whether the firmware has started again, and the next poll reads that start.
    pub(super) has_restarted: bool,
}

fn follow(mut link: Link, firmware: &Firmware, news: &SyncSender<News>) -> Result<()> {
    let (mut stream, mut has_caught_up) = (LiveStream::new(&firmware.options())?, false);
    loop {
        let bytes = link.read()?;
        let pieces = stream.feed(bytes.as_deref().unwrap_or_default(), bytes.is_none())?;
        let caught_up = bytes.as_ref().is_some_and(Vec::is_empty)
            && !std::mem::replace(&mut has_caught_up, true);
        let mut all =
            pieces.into_iter().map(News::Piece).chain(caught_up.then_some(News::CaughtUp));
        if all.any(|one| news.send(one).is_err()) || bytes.is_none() {
            return Ok(());
        }
    }
}

impl Stream {
    /// Gives it with its firmware's name.
    pub(super) fn open(
        path: &Path,
        firmware: &Firmware,
        grouping: Grouping,
    ) -> Result<(Self, String)> {
        let program = LiveStream::new(&firmware.options())?.program().to_owned();
        let (link, firmware) = (Link::open(path, firmware)?, firmware.clone());
        let (sender, news) = mpsc::sync_channel(if path.is_file() { 64 } else { BACKLOG });
        thread::spawn(move || {
            follow(link, &firmware, &sender)
                .or_else(|error| sender.send(News::Failed(error)))
                .is_ok()
        });
        let age = path
            .metadata()
            .and_then(|found| found.modified())
            .ok()
            .and_then(|time| time.elapsed().ok());
        let is_stale = path.is_file() && age.is_some_and(|age| age > STALE_AFTER);
        let (reading, stage) = (
            Reading::new(grouping.clone()),
            if is_stale { Stage::Finished } else { Stage::Recording },
        );
        Ok((
            Self {
                news,
                grouping,
                reading,
                stage,
                is_catching_up: path.is_file(),
                has_restarted: false,
            },
            program,
        ))
    }

    /// Reads what has come, as far as any restart.
    pub(super) fn poll(&mut self, on_round: &mut dyn FnMut(&Reading)) -> Result<()> {
        // A fast link must not keep the screen from ever being drawn.
        let mut room = BACKLOG;
        while self.is_catching_up || room > 0 {
            room = room.saturating_sub(1);
            let next = match self.is_catching_up {
                true => self.news.recv().map_err(|_| TryRecvError::Disconnected),
                false => self.news.try_recv(),
            };
            match next {
                Ok(News::Piece(Piece::Capture(bytes))) => {
                    self.stage = if self.is_catching_up { self.stage } else { Stage::Recording };
                    self.reading.feed(&bytes, on_round)?;
                }
                Ok(News::Piece(Piece::Restart)) => {
                    (self.reading, self.has_restarted) =
                        (Reading::new(self.grouping.clone()), true);
                    break;
                }
                Ok(News::CaughtUp) => self.is_catching_up = false,
                Ok(News::Failed(error)) => return Err(error),
                Err(TryRecvError::Empty) => break,
                Err(TryRecvError::Disconnected) => {
                    (self.stage, self.is_catching_up) = (Stage::Finished, false);
                    return Ok(self.reading.end()?);
                }
            }
        }
        Ok(())
    }
}
