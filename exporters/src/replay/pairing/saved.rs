//! What is in progress, to and from a checkpoint.

use tickscope_core::{CallId, Nanos};

use super::{OpenCalls, Pairing, SpanPairs, Thread, ThreadIndex};
use crate::checkpoint::schema::{self, Checkpoint};
use crate::model::{Restoring, Saving, checked_count};
use crate::replay::stack::{Key, Open};

impl Pairing {
    /// Whether the thread has exited with nothing open, and has had no entry since `time`.
    pub(crate) fn is_gone_since(&self, thread: ThreadIndex, time: Nanos) -> bool {
        let Thread { has_exited, latest, work, .. } = &self.threads[thread.0];
        *has_exited
            && *latest < time
            && work.as_ref().is_none_or(|work| work.stack.is_empty() && work.suspended.is_empty())
    }

    pub(crate) fn saved_thread(&self, thread: ThreadIndex, saving: &mut Saving) -> schema::Thread {
        let Thread {
            track,
            latest,
            step,
            has_exited,
            begun,
            innermost,
            ref work,
            ref span_pairs,
            ..
        } = self.threads[thread.0];
        let track = saving.track(track);
        let mut saved = schema::Thread {
            track,
            latest,
            step,
            has_exited,
            begun,
            innermost,
            ..Default::default()
        };
        span_pairs.iter().for_each(|pairs| pairs.save(&mut saved));
        if let Some(work) = work {
            work.stack.save(saving, &mut saved);
            work.suspended.values().for_each(|open| saved.suspended.push(open.saved(saving)));
            for (call, keys) in &work.suspended_by {
                let keys = keys.iter().map(|key| key.saved()).collect();
                saved.suspensions.push(schema::Suspension { call: call.0, keys });
            }
        }
        saved
    }

    pub(crate) fn restore_thread(
        &mut self,
        saved: &schema::Thread,
        restoring: &Restoring,
    ) -> Option<ThreadIndex> {
        let mut work = OpenCalls::default();
        work.stack.restore(saved, restoring)?;
        for open in saved.suspended.items() {
            let open = Open::restored(open?, restoring)?;
            work.suspended.insert(open.key, open);
        }
        for suspension in saved.suspensions.items() {
            let schema::Suspension { call, keys } = suspension?;
            let keys = keys.items().map(|key| Some(Key::restored(&key?))).collect::<Option<_>>()?;
            work.suspended_by.insert(CallId(call), keys);
        }
        let schema::Thread { step, has_exited, innermost, .. } = *saved;
        self.threads.push(Thread {
            track: restoring.track(saved.track)?,
            latest: restoring.moment(saved.latest),
            step,
            has_exited,
            begun: checked_count(saved.begun),
            innermost,
            work: (!work.stack.is_empty() || !work.suspended.is_empty()).then(|| work.into()),
            span_pairs: SpanPairs::restored(saved),
            due: Nanos::ZERO,
        });
        Some(ThreadIndex(self.threads.len() - 1))
    }

    /// Saves what belongs to no one thread.
    pub(crate) fn save_shared(&self, saving: &mut Saving, out: &mut Checkpoint) {
        self.calls.save(saving, out);
        self.tasks.save(saving, out);
        self.moments.save(saving, out);
        self.frames.save(saving, out);
        self.parents.paths.save(out);
    }

    pub(crate) fn restore_shared(
        &mut self,
        saved: &Checkpoint,
        restoring: &Restoring,
    ) -> Option<()> {
        self.calls.restore(saved, restoring)?;
        self.tasks.restore(saved, restoring)?;
        self.moments.restore(saved, restoring)?;
        self.parents.paths.restore(saved, restoring)?;
        self.frames.restore(saved, restoring)
    }
}
