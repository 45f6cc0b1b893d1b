//! Passes on plain scopes a batch at a time. A program records these fastest, so the reader must too.

use tickscope_core::capture::run::Entries;

use super::{Pairing, ThreadIndex};
use crate::replay::clock::ClockMap;
use crate::replay::model::AnyModel;
use crate::replay::sites::Sites;
use crate::replay::stack::batch::{Batch, Progress};

impl Pairing {
    /// Takes as many begins and ends as make a batch, and gives the entries after them. The model's window
    /// must be whole.
    #[inline(never)]
    pub(crate) fn batch<'a>(
        &mut self,
        thread: ThreadIndex,
        entries: Entries<'a>,
        clock: &ClockMap,
        sites: &Sites,
        model: &mut AnyModel<'_>,
    ) -> Entries<'a> {
        let Some(clock) = clock.segment_from(entries.latest) else { return entries };
        let clock = clock.before(self.threads[thread.0].due);
        let (thread, batch) =
            (&mut self.threads[thread.0], self.batch.get_or_insert_with(Batch::new));
        let (latest, step, begun, innermost) =
            (thread.latest, thread.step, thread.begun, thread.innermost);
        let mut progress = Progress { entries, latest, step, begun, innermost };
        let stack = &mut thread.work().stack;
        let scopes = batch.fill(&mut progress, stack, clock, sites, &mut model.tree);
        (thread.latest, thread.begun, thread.innermost) =
            (progress.latest, progress.begun, progress.innermost);
        if !scopes.is_empty() {
            model.sink.draw_batch(&model.catalog, thread.track, scopes);
            model.sink.count_batch(scopes);
        }
        progress.entries
    }
}
