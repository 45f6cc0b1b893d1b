//! Bounds the memory of calls that never end, such as leaked guards, spans and futures.

use tickscope_core::Nanos;

use super::{OpenCalls, Pairing, ThreadIndex};
use crate::model::Ending;
use crate::replay::ended::count;
use crate::replay::model::AnyModel;
use crate::replay::stack::{Open, Times};

/// A byte of entries opens at most about this many bytes of calls.
const GROWTH_PER_BYTE: usize = 128;

impl OpenCalls {
    fn bytes(&self) -> usize {
        2 * size_of::<Self>()
            + self.stack.bytes()
            + self.suspended.values().map(Open::bytes).sum::<usize>()
    }
}

impl Pairing {
    /// Gives up on open calls while they take more than the model's limit. `len` bytes of entries have
    /// been read since the last call of this.
    pub(crate) fn keep_within_limit(&mut self, len: usize, model: &mut AnyModel<'_>) {
        let limit = model.limits.open_bytes;
        self.unchecked_bytes = self.unchecked_bytes.saturating_add(len);
        // Measuring visits every thread and call, so it waits until they could have grown by much.
        if limit == usize::MAX
            || self.unchecked_bytes < (limit / 4 / GROWTH_PER_BYTE).max(self.threads.len())
        {
            return;
        }
        self.unchecked_bytes = 0;
        loop {
            let stacks =
                self.threads.iter().filter_map(|thread| Some(thread.work.as_ref()?.bytes())).sum();
            let sizes = [stacks, self.calls.bytes(), self.tasks.bytes()];
            let abandoned = match sizes.map(|size| Some(size) == sizes.into_iter().max()) {
                _ if sizes.iter().sum::<usize>() <= limit => 0,
                [true, ..] => self.abandon_scopes(stacks, model),
                [_, true, _] => self.calls.abandon_half(model),
                _ => self.tasks.abandon_half(self.latest(), model),
            };
            if abandoned == 0 {
                return;
            }
            model.health.abandoned += abandoned as u64;
        }
    }

    /// Gives up on what exited threads left open, and on half of each stack that is at least as large as
    /// the average of `total` bytes. Gives the number of scopes.
    fn abandon_scopes(&mut self, total: usize, model: &mut AnyModel<'_>) -> usize {
        let average =
            total / self.threads.iter().filter(|thread| thread.work.is_some()).count().max(1);
        let before = model.health.unfinished;
        for index in 0..self.threads.len() {
            let thread = &mut self.threads[index];
            if thread.has_exited {
                self.abandon(ThreadIndex(index), Nanos::ZERO, model);
                continue;
            }
            let (track, now) = (thread.track, thread.latest);
            let Some(work) = thread.work.as_mut().filter(|work| work.bytes() >= average) else {
                continue;
            };
            let taken = work.stack.take_half(now);
            if work.suspended.len() > taken.len() {
                work.suspended_by = Default::default();
                let suspended = std::mem::take(&mut work.suspended).into_values();
                for open in suspended.filter(|open| open.is_call()) {
                    count(&open, track, Times::default(), Ending::Unfinished, model);
                }
            }
            for (mut open, times) in taken {
                open.overhangs = true;
                self.pass_on(&open, track, times, 0, Ending::Unfinished, model);
            }
        }
        (model.health.unfinished - before) as usize
    }
}
