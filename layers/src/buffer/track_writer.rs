//! A recording thread's side of the pool.

use tickscope_core::pool::{Entry, Word};
use tickscope_core::{Nanos, Ticks, TrackId};

use super::{Admission, Chunk, Pool, UntimedEntry};

/// One track's place in the pool.
pub(crate) struct TrackWriter {
    track: TrackId,
    held: Option<Chunk>,
    base: Ticks,
    /// Words in this track's sealed chunks.
    position: u64,
    /// The held chunk exceeds the budget, so it takes only closing entries for now.
    overdrawn: bool,
}

impl TrackWriter {
    pub(crate) fn new(track: TrackId) -> Self {
        Self { track, held: None, base: Ticks(0), position: 0, overdrawn: false }
    }

    /// The chunk that any entry may go straight into.
    pub(crate) fn open_chunk(&self) -> Option<Chunk> {
        self.held.filter(|_| !self.overdrawn)
    }

    /// Records `entry`, changing chunks if need be. False if it was not recorded.
    ///
    /// An opening entry is timed after any wait and a closing one before, so neither includes it.
    pub(crate) fn write(
        &mut self,
        pool: &Pool,
        entry: UntimedEntry<'_>,
        admission: Admission,
        mut now: impl FnMut() -> Ticks,
        waited: &mut Nanos,
    ) -> bool {
        let mut time = now();
        let in_range = time.0.wrapping_sub(self.base.0) < Word::TIME_RANGE;

        let words = Entry::Window.words() + entry.words();
        if !(in_range && self.held.is_some_and(|chunk| chunk.has_room_for(words))) {
            self.let_go(pool);
        }
        let must_ask = self.held.is_none() || self.overdrawn;
        if must_ask && admission == Admission::Opening {
            if !pool.wait_until(|| pool.has_room(), waited) {
                return false;
            }
            self.overdrawn = false;
        }
        let fresh = self.held.is_none();
        let Some(chunk) = self.held.or_else(|| pool.issue(self.track, self.position)) else {
            return false;
        };
        if must_ask && admission == Admission::Opening {
            time = now();
        }
        if fresh {
            self.overdrawn = admission == Admission::Closing && !pool.has_room();
            self.held = Some(chunk);
            self.base = time;
            chunk.start_at(time);
        }
        chunk.push(entry, time)
    }

    /// Seals the held chunk, if there is one.
    pub(crate) fn let_go(&mut self, pool: &Pool) {
        if let Some(chunk) = self.held.take() {
            self.position += pool.seal(chunk);
        }
    }
}
