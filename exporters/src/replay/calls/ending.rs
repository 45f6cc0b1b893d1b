//! Counting futures and spans: as they end, when they never do, and while they are open.

use rustc_hash::FxHashMap;
use tickscope_core::value::Fields;
use tickscope_core::{Kind, Nanos};

use super::live::{Enclosing, Live};
use super::{Calls, REMEMBERED_SPANS};
use crate::model::{
    Call, Catalog, CountSink, Counted, Detail, Drawn, Ending, InProgress, Interrupted, Lineage,
    Polling, Shape,
};
use crate::replay::model::AnyModel;
use crate::replay::stack::{Key, SEARCH_DEPTH};
use crate::sort::OrderBy;

impl Live {
    /// What it adds to the busy time of its row and of its group, with a stretch `running` for so long.
    fn busy(&self, running: Nanos) -> [Nanos; 2] {
        [0, 1].map(|level| {
            let running = if self.is_nested[level] { Nanos::ZERO } else { running };
            self.polling.busy.minus(self.nested_busy[level]) + running
        })
    }

    /// Whether it has done its work, and is open only because a span that was made in it still is.
    fn is_only_kept_open(&self, catalog: &Catalog) -> bool {
        self.is_outlived && self.held.is_some() && !catalog[self.row].has_async_spans
    }
}

impl Calls {
    /// The open call that `inner` began inside. Span ids are reused, so a key alone does not prove it.
    fn outer_of(&self, inner: &Live) -> Option<(Key, &Live)> {
        let Some(Enclosing::Call(key)) = inner.enclosing else { return None };
        let outer = self.live.get(&key)?;
        let began_before = outer.first_run?.time <= inner.first_run?.time;
        (outer.row == inner.row && began_before).then_some((key, outer))
    }

    /// What `live` adds to the totals of its row and its group. A call nested in another must not add
    /// its time twice. The enclosing call keeps that time aside, in case it never finishes.
    fn totals(&mut self, live: &Live, duration: Nanos, ending: Ending) -> [Nanos; 2] {
        let [mut total, mut group_total] = match ending {
            Ending::Unfinished => [live.deferred_total, live.deferred_group_total],
            _ if live.group.is_some() => [duration.minus(live.credited_inside), duration],
            _ => [duration.minus(live.credited_inside); 2],
        };
        let chain =
            || std::iter::successors(self.outer_of(live), |(_, outer)| self.outer_of(outer));
        let in_group = chain().take(SEARCH_DEPTH).find(|(_, outer)| outer.group == live.group);
        let [in_row, in_group] = [chain().next(), in_group].map(|found| found.map(|(key, _)| key));
        if let Some(outer) = in_group.and_then(|key| self.get(key)) {
            outer.deferred_group_total += std::mem::take(&mut group_total);
        }
        match (in_row.and_then(|key| self.get(key)), live.enclosing) {
            (Some(outer), _) => outer.deferred_total += std::mem::take(&mut total),
            (None, None) => {}
            // It outlived the call around it, unless it only stayed unclosed for longer.
            (None, Some(Enclosing::Call(_))) if live.held.is_none() => {}
            (None, Some(_)) => {
                total = Nanos::ZERO;
                group_total = if live.group.is_some() { group_total } else { total };
            }
        }
        [total, group_total]
    }

    pub(in crate::replay) fn end(
        &mut self,
        key: Key,
        now: Nanos,
        ending: Ending,
        model: &mut AnyModel<'_>,
    ) {
        let Some(mut live) = self.live.remove(&key) else { return };
        self.pass_on(key, &mut live, now, ending, model);
        self.spare.keep(live);
    }

    /// Draws and counts a call that has ended.
    fn pass_on(
        &mut self,
        key: Key,
        live: &mut Live,
        now: Nanos,
        ending: Ending,
        model: &mut AnyModel<'_>,
    ) {
        let is_span = matches!(key, Key::Span(_));
        // Where events were dropped, a close is likelier lost than still to come, unless the row is async.
        live.is_outlived |= model.health.has_own_drops && !live.is_interrupted;
        let ending = if live.is_only_kept_open(&model.catalog) { Ending::Finished } else { ending };
        if let (Key::Span(span), Some(point), None) = (key, live.latest_run, live.frame) {
            self.closed_spans.resize(REMEMBERED_SPANS, None);
            self.closed_spans[span.0 as usize % REMEMBERED_SPANS] = Some((span, point));
        }
        let has_run = live.first_run.is_some();
        if is_span && !has_run && model.catalog[live.site].counts_entries {
            return;
        }
        let start = live.first_run.unwrap_or(live.made);
        // A span stays alive while anything refers to it, so its close says little about its work.
        let end =
            if is_span && has_run && ending == Ending::Finished { live.latest_end } else { now };
        let duration = end.minus(start.time);
        // A span that was left and not closed is waiting for another poll.
        let is_poll = !live.is_interrupted || model.catalog[live.row].has_async_spans;
        if let Some(first) = live.held.take_if(|_| ending == Ending::Unfinished && is_poll) {
            live.draw_poll(first, model);
        }
        let shape = match (live.frame, live.held) {
            (Some(number), _) => Shape::Frame { number },
            (None, Some((_, _, shape))) => shape,
            (None, None) => Shape::Lifetime(live.polling),
        };
        let drawn = live.held.map_or(duration, |(_, duration, _)| duration);
        model.sink.slice(&model.catalog, &live.slice((start, drawn, shape), ending));
        if let Some(outer) = self.outer_of(live).and_then(|(_, outer)| outer.first_run) {
            model.draw(Drawn::Detail(Detail::Inside(outer.time)));
        }

        let [total, group_total] = self.totals(live, duration, ending);
        if !model.catalog.window.contains(start.time) {
            return;
        }
        let [busy, group_busy] = live.busy(Nanos::ZERO);
        let polling =
            matches!(shape, Shape::Lifetime(_)).then_some(Polling { busy, ..live.polling });
        if polling.is_some() {
            live.pass_on_polls(model);
        }
        model.sink.call(&Call {
            row: live.row,
            start: start.time,
            duration,
            own: live.own,
            total,
            ending,
            polling,
            frame: live.frame.map(|number| (number, start.time)),
            group: live.group,
            group_total,
            group_busy,
            intervals: live.intervals,
            was_never_entered: !has_run && model.catalog[live.site].kind == Kind::Scope,
            arguments: model.catalog.arguments(live.site, Fields(&live.fields)),
            causes: live.observed.as_deref(),
            interrupted: Interrupted { own: live.interrupted_own, ..Interrupted::default() },
            lineage: Lineage { track: Some(start.track), id: live.id, parent: live.parent_id },
        });
        model.health.unfinished += u64::from(ending == Ending::Unfinished);
    }

    /// Ends a span that was left on another thread than it was entered on. The registry then never
    /// closes it, because it waits for an exit on the first thread.
    pub(in crate::replay) fn end_left_elsewhere(
        &mut self,
        key: Key,
        now: Nanos,
        model: &mut AnyModel<'_>,
    ) {
        if let Some(live) =
            self.get(key).filter(|live| live.first_run.is_some() && live.running == 0)
        {
            live.latest_end = live.latest_end.max(now);
            self.end(key, now, Ending::Finished, model);
        }
    }

    /// Ends every call as unfinished, as the end of a recording does. `interrupted` were running then.
    pub(in crate::replay) fn end_all(
        &mut self,
        now: Nanos,
        interrupted: &[Key],
        model: &mut AnyModel<'_>,
    ) {
        interrupted
            .iter()
            .for_each(|key| _ = self.get(*key).map(|live| live.is_interrupted = true));
        let start = |live: &Live| live.first_run.unwrap_or(live.made).time;
        let mut rest: Vec<_> = self.live.iter().map(|(key, live)| (start(live), *key)).collect();
        // Latest first, so that a call ends before any that it is inside.
        rest.order_by_key(|(start, _)| std::cmp::Reverse(*start));
        rest.into_iter()
            .for_each(|(_, key)| self.end_unclosed(key, now, Ending::Unfinished, model));
    }

    /// About how much memory they take.
    pub(in crate::replay) fn bytes(&self) -> usize {
        let each = |live: &Live| {
            let lists = live.causes.capacity() + live.polls.capacity();
            size_of::<Live>() + 64 + live.fields.capacity() + 8 * lists
        };
        self.live.values().map(|live| each(live)).sum()
    }

    /// Ends the half that has been idle for longest, as the end of a recording would. Gives their number.
    pub(in crate::replay) fn abandon_half(&mut self, model: &mut AnyModel<'_>) -> usize {
        let mut idle: Vec<_> =
            self.live.iter().map(|(key, live)| (live.running > 0, live.latest_end, *key)).collect();
        idle.order_by_key(|(is_running, since, _)| (*is_running, *since));
        idle.truncate(idle.len().div_ceil(2));
        for &(_, since, key) in &idle {
            self.end_unclosed(key, since, Ending::Unfinished, model);
        }
        idle.len()
    }

    /// Ends a call that has no end of its own. One that never ran is then no call at all.
    pub(super) fn end_unclosed(
        &mut self,
        key: Key,
        now: Nanos,
        ending: Ending,
        model: &mut AnyModel<'_>,
    ) {
        if !self.has_run(key) {
            self.live.remove(&key);
        }
        self.end(key, now, ending, model);
    }

    /// Each call that has begun and not ended.
    pub(in crate::replay) fn in_progress<'a>(
        &'a self,
        catalog: &'a Catalog,
    ) -> impl Iterator<Item = InProgress<'a>> {
        self.live.values().filter(|live| !live.is_only_kept_open(catalog)).filter_map(|live| {
            let (site, start, fields) = (live.site, live.first_run?.time, Fields(&live.fields));
            Some(InProgress { site, start, is_poll: false, fields })
        })
    }

    /// Whether its stretches are known to be polls.
    pub(in crate::replay) fn is_async(&self, key: Key, catalog: &Catalog) -> bool {
        matches!(key, Key::Poll(_))
            || self.live.get(&key).is_some_and(|live| catalog[live.row].has_async_spans)
    }

    pub(in crate::replay) fn fields_of(&self, key: Key) -> Fields<'_> {
        Fields(self.live.get(&key).map_or(&[], |live| &live.fields))
    }

    /// Counts each as unfinished, and leaves it open. `running` has the age of each stretch in progress.
    pub(in crate::replay) fn count_open(
        &self,
        now: Nanos,
        running: &FxHashMap<Key, Nanos>,
        catalog: &Catalog,
        sink: &mut dyn CountSink,
    ) {
        for (key, live) in &self.live {
            let Some(start) = live.first_run.filter(|_| !live.is_only_kept_open(catalog)) else {
                continue;
            };
            let (running, arguments) =
                (running.get(key), catalog.arguments(live.site, Fields(&live.fields)));
            let mut call = Call {
                group: live.group,
                arguments,
                causes: live.observed.as_deref(),
                ..Call::open(live.row, start.time, now)
            };
            // A span in its first entry may yet prove to be a scope.
            if self.is_async(*key, catalog) || running.is_none() {
                let polls: Vec<_> = live.polls.iter().chain(running).copied().collect();
                sink.count(catalog, Counted::Polls(live.row, live.group, &polls));
                let [busy, group_busy] = live.busy(running.copied().unwrap_or_default());
                (call.polling, call.group_busy) =
                    (Some(Polling { busy, ..live.polling }), group_busy);
            }
            sink.call(&call);
        }
    }
}
