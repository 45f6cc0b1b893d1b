//! What a stream is to the model, and why one may be refused.

use tickscope_core::Ticks;
use tickscope_core::firmware::dump::Dump;
use tickscope_core::firmware::wire;

use super::elf::Firmware;
use crate::read::ReadError;
use crate::read::transcode::Source;

/// One start of `firmware`, whose first frame has the time `origin`.
pub(super) fn source(firmware: &Firmware, origin: Ticks) -> Source<'_> {
    // Frames count their events.
    Source {
        program: &firmware.program,
        origin,
        rate: firmware.rate,
        counts_gaps: true,
        ..Source::default()
    }
}

/// Why a stream has no frame of a firmware.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Refusal {
    #[default]
    NoFrame,
    OtherBuild,
    OtherVersion(u8),
}

impl Refusal {
    pub(super) fn error(self, firmware: &Firmware) -> ReadError {
        let (address, slots) = (firmware.ring_address, firmware.installation.slots);
        ReadError::Invalid(match self {
            Self::OtherBuild => format!(
                "the stream is from another build than {}: their code or their sites differ, so give the very ELF \
                 that was running",
                firmware.path
            ),
            Self::OtherVersion(version) => format!(
                "the stream has format version {version}, and this tickscope reads up to version {}; it needs a \
                 newer tickscope",
                wire::VERSION,
            ),
            Self::NoFrame => {
                let stream = "it has no whole frame of a firmware stream; check that the firmware calls `drain`, and \
                              that the link carries raw bytes at the right rate";
                match slots {
                    0 => stream.to_owned(),
                    _ => format!(
                        "{stream}. A copy of RAM must be raw bytes, from this very build and after its first event, \
                         with the {} bytes from {address:#010x}",
                        Dump::size(slots)
                    ),
                }
            }
        })
    }
}
