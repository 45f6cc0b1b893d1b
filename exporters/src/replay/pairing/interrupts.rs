//! Takes the time of a firmware's interrupts from the calls that they interrupted.

use rustc_hash::FxHashSet;
use tickscope_core::Nanos;
use tickscope_core::capture::observation::Wait;

use super::{Pairing, ThreadIndex};
use crate::model::Interrupted;
use crate::replay::model::AnyModel;

impl Pairing {
    /// The thread did not run between these two times, and has no entry between them.
    pub(crate) fn interrupted(
        &mut self,
        index: ThreadIndex,
        [from, to]: [Nanos; 2],
        model: &mut AnyModel<'_>,
    ) {
        let thread = &mut self.threads[index.0];
        let start = from.max(thread.latest);
        let (time, at) = (to.minus(start), thread.advance(to));
        let Some(work) = &mut thread.work else { return };
        let (wait, depth) =
            (Wait { start, preempted: time, ..Wait::default() }, work.stack.open().len());
        self.interruptions.get_or_insert_default().draw(&wait, at.track, depth, [start, to], model);
        let (mut rows, share) =
            (FxHashSet::default(), |has_it| if has_it { time } else { Nanos::ZERO });
        for (place, open) in work.stack.both_ends().enumerate() {
            // The innermost call of each row is the one that adds this time to the row's total.
            let (credited, rare) = (share(rows.insert(open.row)), open.rare());
            rare.interrupted += Interrupted { all: time, credited, own: share(place == 0) };
            rare.interrupted_lately += time;
        }
    }
}
