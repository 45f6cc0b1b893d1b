//! A stream that is still arriving.

use std::sync::Arc;

use super::boots::{Added, Boot, Placed};
use super::elf::Firmware;
use super::frames::{self, Found};
use super::replay::{Player, Skipped};
use super::source::{Refusal, source};
use crate::read::transcode::Transcoder;
use crate::read::{ReadError, ReadOptions};

/// A port may still hold a few frames of the firmware that was there before.
const FOREIGN_FRAMES: u64 = 16;

/// What a [`LiveStream`] gives.
#[derive(Debug)]
pub enum Piece {
    /// The next bytes of a capture.
    Capture(Vec<u8>),
    /// The firmware has started again, and a new capture follows.
    Restart,
}

/// Turns a firmware's stream into a capture as it arrives, in bounded memory.
///
/// It cannot look ahead. So where frames were lost, all calls that were open count as unfinished.
pub struct LiveStream {
    firmware: Arc<Firmware>,
    /// The start of a frame whose end has not arrived.
    partial: Vec<u8>,
    boot: Boot,
    player: Option<Player<'static>>,
    skipped: Skipped,
    refusal: Refusal,
}

impl LiveStream {
    /// One of the firmware that `options` name.
    pub fn new(options: &ReadOptions) -> Result<Self, ReadError> {
        let (partial, boot, skipped, refusal) = Default::default();
        Ok(Self {
            firmware: Firmware::open(options)?.into(),
            partial,
            boot,
            player: None,
            skipped,
            refusal,
        })
    }

    /// The firmware's name.
    pub fn program(&self) -> &str {
        &self.firmware.program
    }

    fn play(&mut self, frame: &Placed) {
        let origin = frame.0.header.time;
        let start = || {
            let out = Transcoder::with_model(source(&self.firmware, origin), None);
            Player::new(out, self.firmware.clone(), origin, None)
        };
        self.player.get_or_insert_with(start).take(frame);
    }

    fn end_capture(&mut self) -> Option<Piece> {
        let mut out = self.player.take()?.finish(std::mem::take(&mut self.skipped));
        out.close();
        Some(Piece::Capture(out.take_bytes()))
    }

    /// Takes the next bytes, which are the last if it `is_end`.
    pub fn feed(&mut self, bytes: &[u8], is_end: bool) -> Result<Vec<Piece>, ReadError> {
        let (mut pending, mut pieces) = (std::mem::take(&mut self.partial), Vec::new());
        pending.extend(bytes);
        let (mut has_news, mut is_other_build) = (false, false);
        let used = frames::scan(&pending, is_end, |found| match found {
            Found::Other(len) => self.skipped.other_bytes += len as u64,
            Found::Frame(frame) if self.firmware.has_sent(&frame.header) => {
                has_news = true;
                match self.boot.add(&frame) {
                    Added::GoesOn(frame) => self.play(&frame),
                    Added::Restart(frames) => {
                        pieces.extend(self.end_capture().into_iter().chain([Piece::Restart]));
                        frames.iter().for_each(|frame| self.play(frame));
                    }
                }
            }
            Found::Frame(frame) => {
                is_other_build |= self.boot.is_continued_by(&frame.header);
                (self.refusal, has_news) = (Refusal::OtherBuild, true);
                self.skipped.other_frames += 1;
            }
            Found::OtherVersion(version) => {
                self.refusal = Refusal::OtherVersion(version);
                self.skipped.other_frames += 1;
            }
        });
        self.partial = pending.split_off(used);
        if is_other_build
            || self.player.is_none() && (is_end || self.skipped.other_frames > FOREIGN_FRAMES)
        {
            return Err(self.refusal.error(&self.firmware));
        }
        match &mut self.player {
            Some(_) if is_end => pieces.extend(self.end_capture()),
            Some(player) if has_news => {
                pieces.push(Piece::Capture(player.take_bytes(std::mem::take(&mut self.skipped))))
            }
            _ => {}
        }
        Ok(pieces)
    }
}
