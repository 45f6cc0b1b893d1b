//! Work of GPUs and their drivers, which is recorded afterwards with times of its own.

use tickscope_core::{Nanos, Ticks};

use super::{Model, Sink, SiteIndex, TrackIndex};

/// The GPUs of one process.
#[derive(Debug, Default)]
pub(crate) struct Gpus {}

impl Gpus {
    /// Takes a record that the thread `_recorder` made; `None` if it is malformed.
    pub(crate) fn record(
        &mut self,
        _site: SiteIndex,
        _payload: &[u8],
        _recorder: TrackIndex,
        _time_of: impl FnMut(Ticks) -> Nanos,
        _model: &mut Model<impl Sink>,
    ) -> Option<()> {
        None
    }

    /// The recording is over. Gives the end of the latest work.
    pub(crate) fn finish(self, _model: &mut Model<impl Sink>) -> Nanos {
        Nanos::ZERO
    }
}
