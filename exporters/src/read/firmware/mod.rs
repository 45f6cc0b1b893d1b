//! The stream that firmware drains, named by the ELF file that made it.

mod boots;
mod elf;
mod events;
mod replay;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Read;

use tickscope_core::Nanos;
use tickscope_core::firmware::wire::{self, Scanned};

use super::transcode::{Source, Transcoder};
use super::{ReadError, ReadOptions};
use crate::replay::Replay;
use elf::Firmware;

/// Whether a file that starts with these bytes is a stream. Other output may come first, so given an
/// ELF, any file is worth searching, unless it looks like a trace that is merged with one.
pub(super) fn is_stream(start: &[u8], options: &ReadOptions) -> bool {
    let may_be_json = matches!(start.trim_ascii_start(), [b'{' | b'[', rest @ ..] if matches!(rest.trim_ascii_start().first(), Some(b'{' | b'"')));
    boots::scan(start).any(|found| !matches!(found, Scanned::Other(_)))
        || options.elf.is_some() && !may_be_json
}

/// Why a stream has no frame of `firmware`.
fn refusal(stream: &[u8], firmware: &Firmware<'_>, name: &str) -> String {
    let reason = boots::scan(stream).find_map(|found| match found {
        Scanned::Frame(_, header, _) => Some(format!(
            "the stream is from another build: its firmware is {:08x}, and {name} is {:08x}; their code \
             or their sites differ, so give the very ELF that was running",
            header.build.0, firmware.build.0,
        )),
        Scanned::OtherVersion(version) => Some(format!(
            "the stream has format version {version}, and this tickscope reads version {}; it needs a \
             newer tickscope",
            wire::VERSION,
        )),
        Scanned::Other(_) => None,
    });
    reason.unwrap_or_else(|| {
        "it has no whole frame of a firmware stream; check that the firmware calls `drain`, and that \
         the link carries raw bytes at the right rate"
            .to_owned()
    })
}

pub(super) fn read(
    mut input: impl Read,
    options: &ReadOptions,
    model: &mut dyn Replay,
) -> Result<(), ReadError> {
    let path = options.elf.as_ref().ok_or_else(|| {
        ReadError::Invalid(
            "it is a firmware stream, whose names are in the ELF; give --elf FIRMWARE".into(),
        )
    })?;
    let name = path.display().to_string();
    let invalid = |cause: String| ReadError::Invalid(format!("--elf {name}: {cause}"));
    let elf = std::fs::read(path).map_err(|error| invalid(error.to_string()))?;
    let firmware = Firmware::parse(&elf).map_err(invalid)?;
    // It is read twice, to learn which ends were lost. What a microcontroller sends fits in memory.
    let mut stream = Vec::new();
    input.read_to_end(&mut stream)?;
    let stream = boots::without_added_returns(stream);

    let boots = boots::split(&stream, firmware.build);
    if boots.is_empty() {
        return Err(ReadError::Invalid(refusal(&stream, &firmware, &name)));
    }
    let program = path.file_stem().unwrap_or_default().to_string_lossy();
    let mut hasher = DefaultHasher::new();
    stream.hash(&mut hasher);
    // How long a restart took is unknown, so each start follows straight on from the one before.
    let mut delay = Nanos::ZERO;
    for (number, boot) in boots.iter().enumerate() {
        number.hash(&mut hasher);
        let program = match boots.len() {
            1 => program.to_string(),
            _ => format!("{program}, start {}", number + 1),
        };
        let source = Source {
            nonce: hasher.finish(),
            program: &program,
            origin: boot.origin(),
            rate: options.clock_rate,
            delay,
            // Frames count their events.
            counts_gaps: true,
            ..Source::default()
        };
        replay::replay(boot, &firmware, Transcoder::new(source, model))?;
        delay = model.model().catalog.processes().last().map_or(delay, |process| process.end);
    }
    Ok(())
}
