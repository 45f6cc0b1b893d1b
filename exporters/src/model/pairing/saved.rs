//! What is in progress, for a checkpoint and for those who watch a running program.

use tickscope_core::Nanos;

use super::{Pairing, Thread, ThreadIndex, Work};
use crate::checkpoint::{Loader, Saver, saved};
use crate::model::SiteIndex;
use crate::model::stack::Key;

saved!(Work { stack, suspended, suspended_by });
saved!(Thread { track, latest as moment, step, has_exited, begun as count, innermost, work });

impl Pairing {
    /// Whether the thread has exited with nothing open, and has had no entry since `time`.
    pub(crate) fn is_gone_since(&self, thread: ThreadIndex, time: Nanos) -> bool {
        let Thread { has_exited, latest, work, .. } = &self.threads[thread.0];
        *has_exited
            && *latest < time
            && work.as_ref().is_none_or(|work| work.stack.is_empty() && work.suspended.is_empty())
    }

    /// The site and the start of every call that has not ended.
    pub(crate) fn in_progress(&self) -> impl Iterator<Item = (SiteIndex, Nanos)> {
        let stacks = self.threads.iter().filter_map(|thread| thread.work.as_ref());
        let scopes = stacks
            .flat_map(|work| work.stack.open())
            .filter(|open| matches!(open.key, Key::Scope(_)));
        scopes
            .map(|open| (open.site, open.start))
            .chain(self.calls.in_progress())
            .chain(self.tasks.in_progress())
    }

    pub(crate) fn save_thread(&self, thread: ThreadIndex, out: &mut Saver) {
        out.put(&self.threads[thread.0]);
    }

    pub(crate) fn load_thread(&mut self, input: &mut Loader<'_>) -> Option<ThreadIndex> {
        self.threads.push(input.take()?);
        Some(ThreadIndex(self.threads.len() - 1))
    }

    /// What no one thread owns.
    pub(crate) fn save_shared(&self, out: &mut Saver) {
        out.put(&self.calls);
        out.put(&self.tasks);
        out.put(&self.moments);
        out.put(&self.frames);
    }

    pub(crate) fn load_shared(&mut self, input: &mut Loader<'_>) -> Option<()> {
        (self.calls, self.tasks) = input.take()?;
        (self.moments, self.frames) = input.take()?;
        Some(())
    }
}
