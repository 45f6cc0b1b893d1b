//! Streaks: consecutive scopes of one site with nothing inside. A program records these fastest, so they are
//! counted in a batch to let the reader keep up.

use tickscope_core::Nanos;

use super::{Pairing, ThreadIndex};
use crate::model::{Sink, SiteIndex};
use crate::replay::model::Model;

impl Pairing {
    /// Takes scopes of `site` from `source` for as long as `next` finds the start and end of another
    /// there, and the sink needs only its duration. The thread's latest entry must have ended one.
    #[inline(never)]
    pub(crate) fn streak<T: Copy>(
        &mut self,
        thread: ThreadIndex,
        site: SiteIndex,
        mut source: T,
        mut next: impl FnMut(&mut T) -> Option<[Nanos; 2]>,
        model: &mut Model<impl Sink>,
    ) -> T {
        let Some(limit) = model.sink.streak_limit(&model.catalog, site) else { return source };
        let (thread, durations) = (&mut self.threads[thread.0], &mut self.durations);
        let (mut ahead, mut latest, step, mut sum) =
            (source, thread.latest, thread.step, Nanos::ZERO);
        durations.clear();
        while let Some([start, end]) = next(&mut ahead) {
            let start = start.max(latest + step);
            let end = end.max(start + step);
            let duration = end.minus(start);
            if duration > limit {
                break;
            }
            durations.push(duration);
            (source, latest, sum) = (ahead, end, sum + duration);
        }
        let (row, count) = (model.catalog[site].row, durations.len() as u64);
        (thread.latest, thread.begun) = (latest, thread.begun + count);
        thread.work().stack.leaves(row, count, sum, latest, &mut model.tree);
        model.sink.streak(row, durations);
        source
    }
}
