//! Polls and the entries of spans.

use tickscope_core::{Kind, Nanos, SpanId};

use super::{Pairing, ThreadIndex};
use crate::model::{Ending, Point, SiteIndex};
use crate::replay::calls::Run;
use crate::replay::ended::draw;
use crate::replay::model::AnyModel;
use crate::replay::stack::Key;

impl Pairing {
    /// Starts a poll or a span's stretch, and resumes what the call's last poll left open.
    pub(super) fn run(&mut self, index: ThreadIndex, run: Run, model: &mut AnyModel<'_>) {
        let Self { threads, calls, frames, .. } = self;
        let thread = &mut threads[index.0];
        let Run { key, site, at, .. } = run;
        let (row, kind) = (model.catalog[site].row, model.catalog[site].kind);
        let is_new_frame = kind == Kind::Frame && !calls.has_run(key);
        let frame = is_new_frame.then(|| frames.start(row, at, model));
        let outer = thread.innermost;
        calls.run(run, frame, (&mut thread.work().stack, outer), model);

        let Key::Poll(call) = key else { return };
        thread.innermost = 0;
        if thread.work().suspended_by.is_empty() {
            return;
        }
        for key in thread.work().suspended_by.remove(&call).into_iter().flatten().rev() {
            let Some(open) = thread.work().suspended.remove(&key) else { continue };
            let at = thread.advance(at.time);
            if !open.is_call() {
                calls.resume(key, at, model);
            }
            thread.work().stack.resume(open, at.time);
        }
    }

    /// Ends the innermost poll, suspending what it leaves open.
    pub(super) fn suspend(
        &mut self,
        index: ThreadIndex,
        at: Point,
        model: &mut AnyModel<'_>,
    ) -> Option<()> {
        let call = self.threads[index.0].innermost_poll()?;
        loop {
            let work = self.threads[index.0].work();
            let (mut open, times) = work.stack.pop(at.time)?;
            let depth = work.stack.open().len();
            if open.is_call() {
                draw(&open, at.track, times, depth, Ending::Finished, model);
                open.rare().first_start = Some(open.first_start());
                open.rare().earlier = open.rare().earlier + times;
            } else {
                self.pass_on(&open, at.track, times, depth, Ending::Finished, model);
                open.rare.iter_mut().for_each(|rare| rare.causes = None);
            }
            let thread = &mut self.threads[index.0];
            if open.key == Key::Poll(call) {
                thread.innermost = open.outer;
                return Some(());
            }
            thread.work().suspended_by.entry(call).or_default().push(open.key);
            thread.work().suspended.insert(open.key, open);
        }
    }

    /// Entering a span that is already entered on the thread starts nothing.
    pub(super) fn enter_span(
        &mut self,
        index: ThreadIndex,
        (span, site): (SpanId, SiteIndex),
        at: Point,
        model: &mut AnyModel<'_>,
    ) {
        let (key, wake_delay) = (Key::Span(span), Nanos::ZERO);
        let has_been_entered = self.calls.latest_track(key).is_some();
        match has_been_entered.then(|| self.threads[index.0].work().stack.find(key)).flatten() {
            Some(open) => open.rare().reentries = open.rare().reentries.saturating_add(1),
            None => self.run(index, Run { key, site, at, is_poll: true, wake_delay }, model),
        }
    }

    pub(super) fn exit_span(
        &mut self,
        index: ThreadIndex,
        span: SpanId,
        at: Point,
        model: &mut AnyModel<'_>,
    ) {
        let key = Key::Span(span);
        let rare = self.threads[index.0].work().stack.find(key).and_then(|open| open.rare.as_mut());
        if let Some(rare) = rare.filter(|rare| rare.reentries > 0) {
            rare.reentries -= 1;
        } else if self.end_named(index, key, at, model).is_none() {
            self.exit_elsewhere(key, at, model);
        }
    }

    /// Ends the entry of a span whose guard was moved to another thread, as across `.await`.
    fn exit_elsewhere(&mut self, key: Key, at: Point, model: &mut AnyModel<'_>) -> Option<()> {
        let track = self.calls.latest_track(key).filter(|track| *track != at.track)?;
        let index = self.threads.binary_search_by_key(&track, |thread| thread.track).ok()?;
        let work = self.threads[index].work.as_mut()?;
        let open = work.suspended.get_mut(&key).or_else(|| work.stack.find_anywhere(key))?;
        let row = open.row;
        // Its thread may have been read past this moment, so it need not nest with what is drawn there.
        work.stack.mark_overhanging(key);
        let misnested = model.health.misnested;
        self.end_named(ThreadIndex(index), key, Point { track, ..at }, model);
        if model.health.misnested == misnested {
            model.note_misnested(row);
        }
        model.catalog.note_overlap(row);
        self.calls.end_left_elsewhere(key, at.time, model);
        Some(())
    }
}
