//! What the allocator says of operators' outputs: a freed one feeds nothing more, and a moved one still does.

use super::Operators;
use crate::model::TrackIndex;
use crate::replay::last_writers::range_of;

impl Operators {
    /// Takes a block that `track` frees, or starts to reallocate.
    pub(in crate::replay) fn freed(
        &mut self,
        track: TrackIndex,
        address: u64,
        size: u64,
        is_moving: bool,
    ) {
        let block = address..address.saturating_add(size);
        for waiting in &mut self.waiting {
            let output = waiting.operator.output.as_ref();
            waiting.is_freed |=
                output.is_some_and(|output| block.contains(&range_of(output).start));
        }
        let mut parts = Vec::new();
        self.writers.erase(&block, |part, writer| {
            parts.extend(is_moving.then_some((part.start - address..part.end - address, writer)));
        });
        if parts.is_empty() {
            self.moving.remove(&track);
        } else {
            self.moving.insert(track, parts);
        }
    }

    /// Takes the new place of the block that `track` was reallocating.
    pub(in crate::replay) fn moved(&mut self, track: TrackIndex, address: u64, size: u64) {
        for (part, writer) in self.moving.remove(&track).into_iter().flatten() {
            let [start, end] =
                [part.start, part.end].map(|offset| address.saturating_add(offset.min(size)));
            if start < end {
                self.writers.write(start..end, writer);
            }
        }
    }
}
