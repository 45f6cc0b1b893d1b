//! Waits and samples that the replay has not reached yet.

use std::collections::VecDeque;
use std::hash::Hash;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use tickscope_core::capture::observation::{Reason, Wait};
use tickscope_core::{Nanos, TrackId};

use crate::model::{ProcessIndex, RowIndex};
use crate::replay::states::States;
use crate::replay::suspects::Probes;

#[derive(Debug)]
pub(super) enum Event {
    Wait(Wait),
    Sample { time: Nanos, weight: Nanos, stack: Arc<[u8]> },
}

impl Event {
    /// A wait goes by its middle, which is the farthest from the entries around it.
    pub(super) fn time(&self) -> Nanos {
        match self {
            Self::Wait(wait) => Nanos(wait.start.0.midpoint(wait.end().0)),
            Self::Sample { time, .. } => *time,
        }
    }
}

#[derive(Debug)]
pub(super) struct Queue {
    pub(super) track: TrackId,
    pub(super) events: VecDeque<Event>,
    pub(super) recent: Vec<Wait>,
    /// The wait that it is in, if that is long.
    pub(super) blocked: Option<(Nanos, Reason)>,
}

#[derive(Debug)]
pub(super) struct Observations<Thread> {
    pub(super) process: ProcessIndex,
    /// Every wait that ended before this is known.
    pub(super) until: Nanos,
    pub(super) queues: FxHashMap<Thread, Queue>,
    /// The threads whose queues have had events since they were last in order.
    pub(super) unsorted: FxHashSet<Thread>,
    pub(super) probes: Probes,
    pub(super) states: States,
    pub(super) rows_seen: FxHashSet<RowIndex>,
}

impl<Thread: Copy + Eq + Hash> Observations<Thread> {
    pub(super) fn new(process: ProcessIndex) -> Self {
        let (until, queues, unsorted, probes, states, rows_seen) = Default::default();
        Self { process, until, queues, unsorted, probes, states, rows_seen }
    }

    /// `None` for a track that the capture has not defined.
    pub(super) fn queue(&mut self, track: TrackId, thread: Option<Thread>) -> Option<&mut Queue> {
        self.unsorted.insert(thread?);
        let empty = || Queue { track, events: VecDeque::new(), recent: Vec::new(), blocked: None };
        Some(self.queues.entry(thread?).or_insert_with(empty))
    }
}
