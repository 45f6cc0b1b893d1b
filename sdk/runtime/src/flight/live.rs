//! The statistics of the running program, and its checkpoints.

use tickscope_core::Nanos;
use tickscope_core::capture::block::{self, BlockKind};
use tickscope_exporters::analysis::{Statistics, Summary};
use tickscope_exporters::model::{CallTree, Limits};
use tickscope_exporters::read::LiveReader;
use tickscope_exporters::replay::Model;

use super::excerpt::{Excerpt, push_block};
use super::watch::{Overrun, Watch};
use crate::budgets::Budgets;

/// How often it looks for stuck calls, and for threads to forget.
const CHORE_PERIOD: Nanos = Nanos(1_000_000_000);
/// Forgetting exited threads costs as much as a checkpoint, so it waits until there are this many.
const MIN_THREADS_TO_FORGET: usize = 1024;

/// Which figures a checkpoint has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coverage {
    /// Those of the whole run.
    Whole,
    /// Those since the latest reset.
    SinceReset,
}

/// The statistics of one process, kept up as its capture is made.
#[derive(Debug)]
pub struct LiveStatistics {
    /// The capture's signature and first block.
    pub(super) header: Vec<u8>,
    reader: LiveReader,
    model: Model<Watch>,
    chores_done: Nanos,
    /// Calls that were stuck by this time have been reported.
    checked: Nanos,
}

fn empty_model(limits: Limits) -> Model<Watch> {
    let mut model = Model::new(Watch::new(limits));
    (model.tree, model.limits) = (Some(CallTree::new(limits)), limits);
    model
}

impl LiveStatistics {
    /// Takes a capture's signature and first block; `None` if `header` is not those.
    pub fn new(header: &[u8], limits: Limits) -> Option<Self> {
        let mut model = empty_model(limits);
        let reader = LiveReader::start(header, None, &mut model)?;
        Some(Self {
            header: header.to_vec(),
            reader,
            model,
            chores_done: Nanos::ZERO,
            checked: Nanos::ZERO,
        })
    }

    /// Changes what counts as an [`Overrun`].
    pub fn set_budgets(&mut self, budgets: Budgets) {
        self.model.sink.set_budgets(budgets);
    }

    /// The globs of the budget rules that no site has matched so far.
    pub fn unmatched_budgets(&self) -> Vec<String> {
        self.model.sink.budgets.unmatched(&self.model.catalog).map(str::to_owned).collect()
    }

    /// Has [`Self::feed`] pass over any overrun before `time`. They are still counted.
    pub fn be_quiet_until(&mut self, time: Nanos) {
        self.model.sink.quiet_until = time;
    }

    /// The time up to which it has the events of every thread. Under load this is well before now.
    pub fn settled(&self) -> Nanos {
        self.reader.settled()
    }

    /// Takes the capture's next blocks, and gives the first overrun in them.
    pub fn feed(&mut self, blocks: &[u8]) -> Option<Overrun> {
        self.reader.feed(blocks, &mut self.model);
        let now = self.now();
        if now >= self.chores_done + CHORE_PERIOD {
            let Model { sink, catalog, .. } = &mut self.model;
            // A call that gets stuck before `quiet_until` is reported after that time.
            if now >= sink.quiet_until && sink.first_overrun.is_none() {
                let checked = std::mem::replace(&mut self.checked, now);
                self.reader
                    .in_progress(catalog)
                    .for_each(|call| sink.check_progress(call, checked, now, catalog));
            }
            self.forget_gone_threads();
            self.chores_done = now;
        }
        self.model.sink.first_overrun.take()
    }

    /// Starts again from a checkpoint. Sites and rows keep their places, so the sink stays right.
    fn forget_gone_threads(&mut self) {
        if self.reader.gone_threads() < MIN_THREADS_TO_FORGET || self.reader.has_ended() {
            return;
        }
        let (checkpoint, mut model) = (
            self.reader.checkpoint(&self.model, &Statistics::default()),
            empty_model(self.model.limits),
        );
        if let Some(reader) = LiveReader::start(&self.header, Some(&checkpoint), &mut model) {
            model.sink = std::mem::take(&mut self.model.sink);
            (self.reader, self.model) = (reader, model);
        }
    }

    /// The time that the recording has reached.
    pub fn now(&self) -> Nanos {
        self.model.catalog.processes().first().map_or(Nanos::ZERO, |process| process.end)
    }

    /// Whether the capture's last block has come.
    pub fn has_ended(&self) -> bool {
        self.reader.has_ended()
    }

    /// Whether the two sorts of [`Coverage`] differ.
    pub fn was_reset(&self) -> bool {
        self.model.sink.before_reset.is_some()
    }

    /// How many calls have ended over their budget.
    pub fn overruns(&self) -> u64 {
        self.model.sink.overruns
    }

    /// The figures since the latest reset. If `resets`, they then start again from nothing.
    pub fn summary(&mut self, resets: bool) -> Summary {
        self.model.count_waiting_operators();
        let Model { sink: Watch { statistics, before_reset, .. }, catalog, health, limits, .. } =
            &mut self.model;
        let summary = statistics.summary_with(&self.reader.open_calls(catalog), catalog, health);
        if resets {
            before_reset.get_or_insert_with(|| Statistics::new(*limits)).absorb(statistics);
            statistics.reset(catalog);
        }
        summary
    }

    /// Adds the blocks of a checkpoint of all that has been fed.
    pub(super) fn push_checkpoint(&self, blocks: &mut Vec<u8>, figures: Coverage) {
        let Watch { statistics, before_reset, .. } = &self.model.sink;
        let earlier = before_reset.as_ref().filter(|_| figures == Coverage::Whole);
        let whole = earlier.map(|earlier| earlier.followed_by(statistics));
        let checkpoint = self.reader.checkpoint(&self.model, whole.as_ref().unwrap_or(statistics));
        let pieces = checkpoint.chunks(block::MAX_PAYLOAD / 2);
        let count = pieces.len() as u64;
        for (piece, place) in pieces.zip(0..) {
            push_block(blocks, BlockKind::CHECKPOINT, &[place, count], piece);
        }
    }

    /// A capture that has no events.
    pub fn capture(&self, figures: Coverage) -> Excerpt {
        let mut bytes = self.header.clone();
        self.push_checkpoint(&mut bytes, figures);
        if self.has_ended() {
            push_block(&mut bytes, BlockKind::END, &[], &[]);
        }
        Excerpt::of(bytes)
    }
}
