//! A row's totals to and from a checkpoint.

use tickscope_core::Nanos;

use super::{Extras, Interval, Polled, Polls, RowTotals, RowWaits, Shared};
use crate::analysis::SlowCall;
use crate::checkpoint::schema;
use crate::model::{Heap, NamedFields, Polling, Restoring, checked_count, pairs, saved_group};

impl RowTotals {
    pub(in crate::analysis) fn saved(&self, row: u64) -> schema::Row {
        let Self { count, unfinished, total, own, sum, min, max, intervals, .. } = *self;
        let mut saved = schema::Row {
            row,
            count,
            unfinished,
            total,
            self_time: own,
            sum,
            min,
            max,
            intervals,
            slowest: self.slowest.calls.iter().map(SlowCall::saved).collect(),
            ..Default::default()
        };
        self.durations.save(&mut saved);
        let Some(extras) = self.extras.as_deref() else { return saved };
        saved.polled = extras.polled.map(|Polled { polling, count, duration }| schema::Polled {
            polling: polling.saved(),
            count,
            duration,
        });
        if let Some(Polls { durations, max, is_partial: false }) = &extras.polls {
            let mut polls = schema::Row { max: *max, ..Default::default() };
            durations.save(&mut polls);
            saved.polls.push(polls);
        }
        saved.frames = extras.frames.map(|Interval { start, end }| schema::Interval { start, end });
        saved.slowest_frames = extras
            .slowest_frames
            .iter()
            .flat_map(|(number, duration)| [*number, duration.0])
            .collect();
        (saved.allocations, saved.allocated_bytes) = (extras.heap.allocations, extras.heap.bytes);
        (saved.cancelled, saved.oldest_open) = (extras.cancelled, extras.oldest_open.0);
        saved.oldest_open_fields = extras.oldest_open.1.bytes().to_vec();
        (saved.never_entered, saved.never_entered_time) = extras.never_entered;
        saved.waits = extras.waits.as_deref().map(RowWaits::saved);
        for (group, totals) in self.groups() {
            saved.groups.push(schema::Row { group: saved_group(group), ..totals.saved(0) });
        }
        saved
    }

    /// A checkpoint's row with its groups, ready to be absorbed.
    pub(in crate::analysis) fn restored(saved: &schema::Row, restoring: &Restoring) -> Self {
        let (mut totals, shared) = (Self::restored_alone(saved, restoring), &mut Shared::default());
        for group in saved.groups.items().flatten() {
            let groups = &mut totals.extras().groups;
            groups.entry(None).or_default();
            let sum = groups.entry(restoring.group(group.group)).or_default();
            sum.absorb(&Self::restored_alone(&group, restoring), shared);
        }
        totals
    }

    fn restored_alone(saved: &schema::Row, restoring: &Restoring) -> Self {
        let schema::Row { total, self_time: own, sum, min, max, .. } = *saved;
        let (count, unfinished) = (checked_count(saved.count), checked_count(saved.unfinished));
        // The first release stored neither the slowest calls nor the intervals.
        let intervals =
            if saved.slowest.items().next().is_none() { count } else { saved.intervals };
        let mut totals =
            Self { count, unfinished, total, own, sum, min, max, intervals, ..Self::default() };
        let Shared { mut budget, mut field_room, .. } = Shared::default();
        totals.durations.restore(saved, &mut budget);
        for call in saved.slowest.items().flatten() {
            let call = SlowCall::restored(&call, restoring.process, restoring.offset);
            totals.slowest.add(call, &mut field_room);
        }
        if let Some(saved) = saved.polls.items().flatten().next() {
            let mut polls = Polls { max: saved.max, ..Polls::default() };
            polls.durations.restore(&saved, &mut budget);
            totals.extras().polls = Some(polls);
        }
        if let Some(schema::Polled { polling, count, duration }) = &saved.polled {
            let (polling, count) = (Polling::restored(polling), checked_count(*count));
            totals.extras().polled = Some(Polled { polling, count, duration: *duration });
            totals.extras().polls.get_or_insert(Polls { is_partial: true, ..Polls::default() });
        }
        saved.waits.iter().for_each(|waits| totals.extras().add_waits(&RowWaits::restored(waits)));
        let counts =
            [saved.cancelled, saved.never_entered, saved.allocations, saved.allocated_bytes];
        if counts != [0; 4] || saved.frames.is_some() || saved.oldest_open > Nanos::ZERO {
            let moments = |frames: &schema::Interval| Interval {
                start: restoring.moment(frames.start),
                end: restoring.moment(frames.end),
            };
            let frame = |&[number, duration]: &[u64; 2]| (number, Nanos(duration));
            totals.extras().absorb(&Extras {
                cancelled: checked_count(saved.cancelled),
                oldest_open: (
                    saved.oldest_open,
                    NamedFields::from_bytes(&saved.oldest_open_fields),
                ),
                never_entered: (checked_count(saved.never_entered), saved.never_entered_time),
                frames: saved.frames.as_ref().map(moments),
                slowest_frames: pairs(&saved.slowest_frames).iter().map(frame).collect(),
                heap: Heap { allocations: saved.allocations, bytes: saved.allocated_bytes },
                ..Extras::default()
            });
        }
        totals
    }
}
