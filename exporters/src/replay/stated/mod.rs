//! The slices and calls of one of our own Chrome traces. They were paired when it was written, so they go to
//! the sink as they are, in the same order.

mod entry;
mod lineage;
mod nest;
mod player;
mod regroup;

use tickscope_core::bytes::Reader;

use super::model::AnyModel;
use crate::model::Grouping;
#[cfg(feature = "inputs")]
pub(crate) use entry::{Facts, Sort};
pub(crate) use player::Names;
use player::Player;

/// The entries of one process. They wait for its end, since a slice comes before those around it.
#[derive(Debug, Default)]
pub(crate) struct Stated(Vec<u8>);

impl Stated {
    /// Takes the payload of a block; `None` if one before it was lost.
    pub(crate) fn take_piece(&mut self, input: &mut Reader<'_>) -> Option<()> {
        (input.varint()? == self.0.len() as u64).then(|| self.0.extend_from_slice(input.0))
    }

    /// `written` is how calls were told apart when the trace was made.
    pub(crate) fn replay(self, names: Names<'_>, written: &Grouping, model: &mut AnyModel<'_>) {
        if !self.0.is_empty() {
            Player::play(&self.0, names, written, model);
        }
    }
}
