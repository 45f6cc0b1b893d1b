//! What is in progress, for those who watch a running program.

use rustc_hash::FxHashMap;
use tickscope_core::Nanos;
use tickscope_core::value::Fields;

use super::Pairing;
use crate::model::{Call, Catalog, CountSink, InProgress};
use crate::replay::model::AnyModel;
use crate::replay::stack::Open;

impl Pairing {
    /// Gives ids to the calls that a checkpoint left open, if calls are numbered.
    pub(crate) fn number_open(&mut self, model: &mut AnyModel<'_>) {
        if !model.numbers_calls() {
            return;
        }
        self.calls.number_all(model);
        let id_of = &mut |open: &Open| match open.is_call() {
            true => model.new_id(),
            false => self.calls.id_of(open.key),
        };
        for work in self.threads.iter_mut().filter_map(|thread| thread.work.as_mut()) {
            work.stack.number_all(id_of);
            work.suspended.values_mut().for_each(|open| open.id = id_of(open));
        }
    }

    /// Every call and every poll that has not ended.
    pub(crate) fn in_progress<'a>(
        &'a self,
        catalog: &'a Catalog,
    ) -> impl Iterator<Item = InProgress<'a>> {
        let stacks = self.threads.iter().filter_map(|thread| thread.work.as_ref());
        let stretches = stacks.flat_map(|work| work.stack.open()).filter_map(|open| {
            let (site, start, is_poll) = (open.site, open.start, !open.is_call());
            let fields = match is_poll {
                true => self
                    .calls
                    .is_async(open.key, catalog)
                    .then(|| self.calls.fields_of(open.key))?,
                false => Fields(open.rare.as_ref().map_or(&[], |rare| &rare.fields)),
            };
            Some(InProgress { site, start, is_poll, fields })
        });
        stretches.chain(self.calls.in_progress(catalog)).chain(self.tasks.in_progress())
    }

    /// Counts every open call as unfinished, and leaves it open.
    pub(crate) fn count_open(&self, now: Nanos, catalog: &Catalog, sink: &mut dyn CountSink) {
        self.count_blocked(now, catalog, sink);
        let mut running = FxHashMap::<_, Nanos>::default();
        for work in self.threads.iter().filter_map(|thread| thread.work.as_ref()) {
            for open in work.stack.open().iter().filter(|open| !open.is_call()) {
                *running.entry(open.key).or_default() += now.minus(open.start);
            }
            for open in
                work.stack.all().chain(work.suspended.values()).filter(|open| open.is_call())
            {
                let group = self.calls.group_of(open);
                let fields = Fields(open.rare.as_ref().map_or(&[], |rare| &rare.fields));
                let arguments = catalog.arguments(open.site, fields);
                sink.call(&Call {
                    group,
                    arguments,
                    ..Call::open(open.row, open.first_start(), now)
                });
            }
        }
        self.calls.count_open(now, &running, catalog, sink);
        for task in self.tasks.in_progress() {
            sink.call(&Call::open(catalog[task.site].row, task.start, now));
        }
    }
}
