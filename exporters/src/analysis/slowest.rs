//! The slowest calls of a row.

use std::sync::Arc;

use tickscope_core::Nanos;

use crate::checkpoint::schema;
use crate::model::{Call, CallCauses, Ending, NamedFields, ProcessIndex};

/// How many a row keeps.
const KEPT: usize = 5;

/// One of the slowest calls of a row.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SlowCall {
    /// When it began, since the start of the recording.
    pub start: Nanos,
    /// How long it took.
    pub duration: Nanos,
    /// Where it ran.
    pub process: ProcessIndex,
    /// Its fields.
    pub fields: NamedFields,
    /// Whether it had fields that there was no memory for.
    pub lacks_fields: bool,
    /// The part of an async call that was not in its polls.
    pub idle: Nanos,
    /// Whether its future was dropped before it was ready.
    pub is_cancelled: bool,
    /// What was observed during it, if anything.
    pub causes: Option<Arc<CallCauses>>,
}

impl SlowCall {
    pub(super) fn of(call: &Call<'_>, process: Option<ProcessIndex>) -> Self {
        let Call { start, duration, arguments, .. } = *call;
        let preempted = call.polling.map_or(call.interrupted.all, |polling| polling.interrupted);
        let interrupted =
            || (preempted > Nanos::ZERO).then(|| CallCauses::of_preemption(preempted));
        Self {
            start,
            duration,
            process: process.unwrap_or_default(),
            fields: arguments.into(),
            lacks_fields: false,
            idle: call
                .polling
                .map_or(Nanos::ZERO, |polling| duration.minus(polling.busy.max(call.own))),
            is_cancelled: call.ending == Ending::Cancelled,
            causes: call.causes.cloned().or_else(interrupted).map(Arc::new),
        }
    }

    /// About how much memory its fields and its causes take.
    fn bytes(&self) -> usize {
        let causes = self
            .causes
            .as_ref()
            .map(|causes| 2 * size_of::<CallCauses>() + 8 * causes.samples.len());
        self.fields.bytes().len() + causes.unwrap_or(0)
    }

    pub(super) fn saved(&self) -> schema::SlowCall {
        let Self { start, duration, lacks_fields, idle, is_cancelled, .. } = *self;
        let causes = self.causes.as_deref().map(CallCauses::saved);
        schema::SlowCall {
            start,
            duration,
            fields: self.fields.bytes().to_vec(),
            lacks_fields,
            idle,
            causes,
            is_cancelled,
        }
    }

    /// `offset` is when its recording began.
    pub(super) fn restored(saved: &schema::SlowCall, process: ProcessIndex, offset: Nanos) -> Self {
        let schema::SlowCall { start, duration, lacks_fields, idle, is_cancelled, .. } = *saved;
        let causes =
            saved.causes.as_ref().map(|causes| CallCauses::restored(causes, offset).into());
        let fields = NamedFields::from_bytes(&saved.fields);
        Self {
            start: start + offset,
            duration,
            process,
            fields,
            lacks_fields,
            idle,
            is_cancelled,
            causes,
        }
    }
}

/// Slowest first. Of two that took equally long, the one that was counted first stays.
#[derive(Debug, Default)]
pub(super) struct Slowest {
    /// Summaries share it, since a copy for each of many rows would take much memory.
    pub(super) calls: Arc<[SlowCall]>,
    /// The shortest duration that would get a place.
    pub(super) threshold: Nanos,
}

impl Slowest {
    /// `room` is how many more bytes of fields all rows together may keep.
    pub(super) fn add(&mut self, mut call: SlowCall, room: &mut usize) {
        if call.duration < self.threshold {
            return;
        }
        let (kept, last) = self.calls.split_at(self.calls.len().min(KEPT - 1));
        *room = room.saturating_add(last.first().map_or(0, SlowCall::bytes));
        match room.checked_sub(call.bytes()) {
            Some(left) => *room = left,
            None => {
                (call.fields, call.causes, call.lacks_fields) = (NamedFields::default(), None, true)
            }
        }
        let (slower, faster) =
            kept.split_at(kept.partition_point(|slower| slower.duration >= call.duration));
        self.calls = slower.iter().cloned().chain([call]).chain(faster.iter().cloned()).collect();
        self.threshold =
            self.calls.get(KEPT - 1).map_or(Nanos::ZERO, |last| last.duration + Nanos(1));
    }
}
