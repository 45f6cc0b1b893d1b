//! Telling apart the formats of other tools and of firmware, any of which may be compressed.

use std::io::Read;
use std::path::Path;

use tickscope_core::Nanos;

use super::gzip::Unpacked;
use super::{ReadError, ReadOptions, chrome, firmware, perfetto, profinfer, text, unsupported};
use crate::replay::Replay;

#[derive(Clone, Copy, Debug)]
enum Content {
    /// With its first process's id, if tickscope wrote it.
    Chrome(Option<u32>),
    /// One that also states what was counted, with the same id and its date.
    OwnChrome(u32, Nanos),
    Firmware,
    Perfetto,
    ProfInfer,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct ForeignFormat {
    content: Content,
    is_gzip: bool,
    /// What it looks like, should it prove to be JSON of another sort than a Chrome trace.
    other_json: Option<&'static str>,
}

impl ForeignFormat {
    /// If it is no format that we read, gives what it is instead, where that is plain.
    pub(super) fn of(start: &[u8], options: &ReadOptions) -> Result<Self, Option<&'static str>> {
        let (is_gzip, mut unpacked) = (start.starts_with(&[0x1f, 0x8b, 8]), Vec::new());
        if is_gzip {
            // `start` is only a prefix of the gzip stream, so the error at its end is expected.
            _ = Unpacked::new(start).take(1 << 16).read_to_end(&mut unpacked);
        }
        let start = if is_gzip { &unpacked } else { start };
        let text = text::start_of(start);
        // With `--elf`, anything might be a stream that has lost its start.
        let content = match () {
            () if perfetto::is_start(start) => Content::Perfetto,
            () if firmware::is_stream(start, &ReadOptions::default()) => Content::Firmware,
            () if profinfer::is_start(&text) && !chrome::is_start(&text) => Content::ProfInfer,
            () if chrome::whole::our_pid(&text).is_some()
                || chrome::is_start(&text) && !text.contains('\u{fffd}') =>
            {
                let exact_pid = chrome::whole::our_pid(&text);
                // Our own trace may have been indented, as `jq` and editors do.
                let text = String::from_iter(text.split_ascii_whitespace());
                match (chrome::whole::our_pid(&text), chrome::own::started(&text)) {
                    (Some(pid), Some(started)) => Content::OwnChrome(pid, started),
                    _ => Content::Chrome(exact_pid),
                }
            }
            () if firmware::is_stream(start, options) => Content::Firmware,
            () if chrome::is_start(&text) => Content::Chrome(None),
            () => return Err(unsupported::named(start)),
        };
        Ok(Self { content, is_gzip, other_json: unsupported::named_json(&text) })
    }

    fn explained(self, error: ReadError) -> ReadError {
        match (error, self.content, self.other_json) {
            (ReadError::Invalid(_), Content::Chrome(_), what @ Some(_)) => {
                ReadError::NotACapture(what)
            }
            (error, ..) => error,
        }
    }

    /// What the user should know before trusting the result.
    pub(super) fn caution(self, path: &Path, options: &ReadOptions) -> Option<String> {
        match self.content {
            Content::ProfInfer if options.ops.is_none() => {
                Some("operators are named as in llama.cpp b4743; for any other version, give its table with --ops".to_owned())
            }
            Content::Chrome(Some(pid)) | Content::OwnChrome(pid, _) if path.is_file() => chrome::whole::pointer(path, pid),
            _ => None,
        }
    }

    fn unpacked<'a>(self, bytes: impl Read + 'a) -> Box<dyn Read + 'a> {
        if self.is_gzip { Box::new(Unpacked::new(bytes)) } else { Box::new(bytes) }
    }

    /// When it began, since the Unix epoch; zero if it does not say.
    pub(super) fn started(self, bytes: impl Read) -> Result<Nanos, ReadError> {
        match self.content {
            Content::Chrome(None) => {
                chrome::started(self.unpacked(bytes)).map_err(|it| self.explained(it))
            }
            Content::Perfetto => perfetto::started(&mut self.unpacked(bytes)),
            Content::OwnChrome(_, started) => Ok(started),
            _ => Ok(Nanos::ZERO),
        }
    }

    pub(super) fn read(
        self,
        bytes: impl Read,
        name: &str,
        options: &ReadOptions,
        model: &mut dyn Replay,
    ) -> Result<(), ReadError> {
        let bytes = self.unpacked(bytes);
        match self.content {
            Content::Chrome(pid) => {
                chrome::read(bytes, name, pid.is_some(), model).map_err(|it| self.explained(it))
            }
            Content::Perfetto => perfetto::read(&mut { bytes }, name, model),
            Content::OwnChrome(..) => chrome::own::read(bytes, model),
            Content::Firmware => firmware::read(bytes, options, model),
            Content::ProfInfer => profinfer::read(bytes, name, options, model),
        }
    }
}
