//! The waits in the calls of a row or a group.

use tickscope_core::Nanos;

use crate::checkpoint::schema;
use crate::model::{Call, CallCauses, Ending, Waited};

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct RowWaits {
    /// With every call counted.
    pub(super) all: Waited,
    /// With recursion counted once.
    pub(super) credited: Waited,
    pub(super) own: Waited,
    /// The duration and the waits of the longest poll in which anything was observed.
    pub(super) poll: (Nanos, Waited),
}

impl RowWaits {
    /// What `call` adds. Like its time, an open call's waits count only if they are in polls.
    pub(super) fn of(call: &Call<'_>, causes: &CallCauses) -> Self {
        let CallCauses { all, credited, own, .. } = *causes;
        let added = Self { all, credited, own, ..Self::default() };
        match (call.ending, call.polling) {
            (Ending::Unfinished, None) => Self::default(),
            (Ending::Unfinished, Some(_)) => Self { own: Waited::default(), ..added },
            (_, None) => Self { poll: (call.duration, all), ..added },
            (_, Some(_)) => added,
        }
    }

    pub(super) fn absorb(&mut self, other: &Self) {
        self.all += other.all;
        self.credited += other.credited;
        self.own += other.own;
        self.poll = if other.poll.0 > self.poll.0 { other.poll } else { self.poll };
    }

    pub(super) fn saved(&self) -> schema::RowWaits {
        let [all, credited, own, in_poll] =
            [self.all, self.credited, self.own, self.poll.1].map(Waited::saved);
        schema::RowWaits { all, credited, own, poll: self.poll.0, in_poll }
    }

    pub(super) fn restored(saved: &schema::RowWaits) -> Self {
        let [all, credited, own, in_poll] =
            [&saved.all, &saved.credited, &saved.own, &saved.in_poll].map(Waited::restored);
        Self { all, credited, own, poll: (saved.poll, in_poll) }
    }
}
