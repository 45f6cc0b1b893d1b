//! A capture in memory.

use std::sync::Arc;

use tickscope_core::Nanos;
use tickscope_core::bytes::prefix;
use tickscope_core::capture::block::{self, BlockKind};

pub(super) fn push_block(blocks: &mut Vec<u8>, kind: BlockKind, numbers: &[u64], rest: &[u8]) {
    let start = blocks.len();
    blocks.resize(start + block::HEADER_LEN + 10 * numbers.len() + rest.len(), 0);
    let len = block::frame(&mut blocks[start..], kind, |out| {
        numbers.iter().for_each(|number| out.varint(*number));
        out.bytes(rest);
    });
    blocks.truncate(start + len);
}

/// A capture in pieces, which it may share with the history.
#[derive(Clone, Debug)]
pub struct Excerpt {
    /// Each with where the capture's share of it starts.
    pub(super) pieces: Vec<(Arc<Vec<u8>>, usize)>,
}

impl Excerpt {
    pub(super) fn of(bytes: Vec<u8>) -> Self {
        Self { pieces: vec![(Arc::new(bytes), 0)] }
    }

    /// Its bytes, in order.
    pub fn pieces(&self) -> impl Iterator<Item = &[u8]> {
        self.pieces.iter().map(|(bytes, start)| &bytes[*start..])
    }

    /// Makes it a snapshot, which was taken for `reason` at `time`.
    pub fn explain(&mut self, time: Nanos, reason: &str) {
        let (mut block, reason) = (Vec::new(), prefix(reason, 1024));
        push_block(
            &mut block,
            BlockKind::SNAPSHOT,
            &[time.0, reason.len() as u64],
            reason.as_bytes(),
        );
        self.pieces.push((Arc::new(block), 0));
    }
}
