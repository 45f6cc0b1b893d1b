//! Futures and spans to and from a checkpoint.

use tickscope_core::{Nanos, SpanId};

use super::Calls;
use super::live::{Enclosing, Live};
use crate::checkpoint::schema::{self, Checkpoint};
use crate::model::{CallCauses, Polling, Restoring, Saving, Shape, checked_count, saved_group};
use crate::replay::stack::Key;

impl Calls {
    pub(in crate::replay) fn save(&self, saving: &mut Saving, out: &mut Checkpoint) {
        for (key, live) in &self.live {
            let first_entry = live.held.map(|(start, duration, shape)| {
                let (shape, number) = match shape {
                    Shape::Scope { depth } | Shape::Poll { depth, .. } => (0, depth.into()),
                    Shape::Frame { number } => (2, number),
                    Shape::Lifetime(_) | Shape::Overhang => (4, 0),
                };
                schema::FirstEntry { start: saving.point(start), duration, shape, number }
            });
            let [first_run, latest_run, parent] = [live.first_run, live.latest_run, live.parent]
                .map(|point| Some(saving.point(point?)));
            out.calls.push(schema::Call {
                key: key.saved(),
                site: live.site.position() as u64,
                row: saving.row(live.row),
                made: saving.point(live.made),
                first_run,
                latest_run,
                latest_end: live.latest_end,
                running: live.running,
                polling: live.polling.saved(),
                self_time: live.own,
                is_enclosed: live.enclosing.is_some(),
                enclosing: if let Some(Enclosing::Call(key)) = live.enclosing {
                    Some(key.saved())
                } else {
                    None
                },
                credited_inside: live.credited_inside,
                deferred_total: live.deferred_total,
                deferred_group_total: live.deferred_group_total,
                group: saved_group(live.group),
                nested_busy: Some(live.nested_busy[0]),
                nested_group_busy: live.nested_busy[1],
                is_nested: live.is_nested[0],
                is_nested_in_group: live.is_nested[1],
                keeps_open: live.keeps_open.map_or(0, |span| span.0),
                is_outlived: live.is_outlived,
                polls: live.polls.iter().map(|poll| poll.0).collect(),
                intervals: live.intervals,
                path: live.path.map(|path| path.saved()),
                parent_span: live.parent_span.map_or(0, |(span, _)| span.0),
                parent_path: live.parent_span.map_or(0, |(_, path)| path.saved()),
                woken: live.woken,
                observed: live.observed.as_deref().map(CallCauses::saved),
                fields: live.fields.clone(),
                first_entry,
                frame: live.frame,
                parent,
                causes: live.causes.iter().map(|span| span.0).collect(),
            });
        }
    }

    pub(in crate::replay) fn restore(
        &mut self,
        saved: &Checkpoint,
        restoring: &Restoring,
    ) -> Option<()> {
        for call in saved.calls.items() {
            let call = call?;
            let held = call.first_entry.and_then(
                |schema::FirstEntry { start, duration, shape, number }| {
                    let shape = match shape {
                        0 => Shape::Scope { depth: number.try_into().ok()? },
                        2 => Shape::Frame { number },
                        _ => Shape::Overhang,
                    };
                    Some((restoring.point(&start)?, duration, shape))
                },
            );
            let [first_run, latest_run, parent] = [call.first_run, call.latest_run, call.parent]
                .map(|point| restoring.point(&point?));
            let enclosing =
                call.enclosing.map_or(Enclosing::Scope, |key| Enclosing::Call(Key::restored(&key)));
            let nested = if call.is_enclosed { call.polling.busy } else { Nanos::ZERO };
            let live = Live {
                site: restoring.site(call.site)?,
                row: restoring.row(call.row)?,
                id: 0,
                parent_id: 0,
                made: restoring.point(&call.made)?,
                first_run,
                latest_run,
                latest_end: restoring.moment(call.latest_end),
                running: checked_count(call.running),
                is_interrupted: false,
                polling: Polling::restored(&call.polling),
                own: call.self_time,
                interrupted_own: Nanos::ZERO,
                enclosing: call.is_enclosed.then_some(enclosing),
                credited_inside: call.credited_inside,
                deferred_total: call.deferred_total,
                deferred_group_total: call.deferred_group_total,
                group: restoring.group(call.group),
                nested_busy: call
                    .nested_busy
                    .map_or([nested; 2], |in_row| [in_row, call.nested_group_busy]),
                is_nested: [call.is_nested, call.is_nested_in_group],
                keeps_open: (call.keeps_open != 0).then_some(SpanId(call.keeps_open)),
                is_outlived: call.is_outlived,
                polls: call.polls.into_iter().map(Nanos).collect(),
                intervals: call.intervals,
                path: call.path.and_then(|path| restoring.path(path)),
                parent_span: (call.parent_span != 0)
                    .then_some(SpanId(call.parent_span))
                    .zip(restoring.path(call.parent_path)),
                woken: call.woken.map(|time| restoring.moment(time)),
                fields: call.fields,
                observed: call
                    .observed
                    .map(|causes| CallCauses::restored(&causes, restoring.offset).into()),
                held,
                frame: call.frame,
                parent,
                causes: call.causes.into_iter().map(SpanId).collect(),
            };
            self.live.insert(Key::restored(&call.key), live.into());
        }
        Some(())
    }
}
