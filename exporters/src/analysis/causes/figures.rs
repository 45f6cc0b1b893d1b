//! What tables and findings show of waits and samples.

use std::cmp::Reverse;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tickscope_core::Nanos;
use tickscope_core::capture::observation::{Blocker, Reason};

use super::drawn::DrawnCalls;
use super::waits::WaitSum;
use crate::model::{Frame, NamedSample, ProcessIndex, RowIndex, StackSample, StillBlocked, Waited};
use crate::sort::{OrderBy, by_key};
use crate::text::reason::InWords;

/// A time that was not observed for more than one part in this many is not split.
const MAX_UNKNOWN: u64 = 10;

/// A time in its three parts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Split {
    /// The thread ran.
    pub cpu: Nanos,
    /// It could not.
    pub blocked: Nanos,
    /// It could, and had no core.
    pub preempted: Nanos,
}

impl Split {
    /// `None` if too little of `whole` was observed. The rest is taken to be like that part.
    pub fn of(whole: Nanos, waited: Waited) -> Option<Self> {
        let known = whole.minus(waited.unknown).max(waited.blocked + waited.preempted).0.max(1);
        let part = |time: Nanos| {
            Nanos((u128::from(time.0) * u128::from(whole.0) / u128::from(known)) as u64)
        };
        let (blocked, preempted) = (part(waited.blocked), part(waited.preempted));
        let cpu = whole.minus(blocked);
        (waited.unknown.0 <= whole.0 / MAX_UNKNOWN).then_some(Self {
            cpu: cpu.minus(preempted),
            blocked,
            preempted: preempted.min(cpu),
        })
    }

    /// The sum of its parts.
    pub fn whole(self) -> Nanos {
        self.cpu + self.blocked + self.preempted
    }
}

/// The time that a row was blocked for one reason, outside its children.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BlockedIn {
    /// The reason.
    pub reason: Reason,
    /// The name of a lock that is a static, if there are symbols.
    pub name: Option<Arc<str>>,
    /// The time.
    pub time: Nanos,
    /// The part of that in waits that were too short to name, and are inferred from those that were named.
    pub inferred: Nanos,
    pub(crate) process: ProcessIndex,
}

impl BlockedIn {
    /// As it follows "blocked in", with a lock's name or else its address.
    pub fn in_words(&self) -> String {
        match (&self.name, self.reason) {
            (Some(name), _) => format!("the lock {name}"),
            (None, Reason { blocker: Blocker::Lock, detail: address @ 1.. }) => {
                format!("the lock at {address:#x}")
            }
            (None, reason) => InWords(reason).to_string(),
        }
    }
}

/// A function that samples found running.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Function {
    /// Its name.
    pub name: Arc<str>,
    /// The function that it was inlined into, if it was.
    pub inlined_into: Option<Arc<str>>,
    /// Its file and its busiest line, if there is debug information.
    pub source: Option<(Arc<str>, u32)>,
    /// The CPU time that its samples stand for.
    pub time: Nanos,
    /// How many those are.
    pub samples: u64,
}

/// The innermost of the program's own functions, or else the innermost.
pub(crate) fn own_function(frames: &[Frame]) -> Option<usize> {
    frames.iter().rposition(|frame| !frame.is_library).or(frames.len().checked_sub(1))
}

/// The functions that `choose` picks from the frames of `samples`, with the most time first.
pub(crate) fn functions_of<'a>(
    samples: impl IntoIterator<Item = &'a NamedSample>,
    choose: impl Fn(&[Frame]) -> Option<usize>,
) -> Vec<Function> {
    let mut sums = FxHashMap::<_, (u64, FxHashMap<_, Nanos>)>::default();
    for NamedSample { sample, frames, .. } in samples {
        let Some(place) = choose(frames) else { continue };
        let host = frames[..place]
            .iter()
            .rfind(|frame| !frame.is_inlined)
            .filter(|_| frames[place].is_inlined);
        let (count, lines) =
            sums.entry((&frames[place].name, host.map(|frame| &frame.name))).or_default();
        *count += 1;
        *lines.entry(&frames[place].source).or_default() += sample.weight;
    }
    let functions = by_key(sums).into_iter().map(|((name, host), (samples, lines))| Function {
        name: name.clone(),
        inlined_into: host.cloned(),
        source: lines
            .iter()
            .max_by_key(|(line, time)| (**time, **line))
            .and_then(|(line, _)| (*line).clone()),
        time: lines.values().copied().sum(),
        samples,
    });
    let mut functions: Vec<_> = functions.collect();
    functions.order_by_key(|function| Reverse(function.time));
    functions
}

/// Why a row took its time.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RowCauses {
    /// Of its total, or in an async row of its busy time.
    pub split: Option<Split>,
    /// Of its self time.
    pub own: Option<Split>,
    /// Of its longest poll.
    pub max_poll: Option<Split>,
    /// With the most time first. A group has none.
    pub blocked_in: Vec<BlockedIn>,
    /// Those in its self time, with the most time first, once they have been named. A group has none.
    pub functions: Vec<Function>,
}

/// What was observed, beyond the figures of rows.
#[derive(Clone, Debug, Default)]
pub struct Causes {
    pub(crate) waits: Vec<WaitSum>,
    /// By lock and row, how much speaks for the row's holding the lock.
    pub(crate) suspects: Vec<((ProcessIndex, u64, RowIndex), Nanos)>,
    pub(crate) still_blocked: Vec<StillBlocked>,
    pub(crate) drawn: Arc<DrawnCalls>,
    /// By row. They move to `named` when their functions are named.
    pub(crate) unnamed: Vec<StackSample>,
    /// The samples whose functions have been named, by row.
    pub named: Vec<NamedSample>,
    /// The functions that ran while no call was open on their thread.
    pub outside_scopes: Vec<Function>,
    /// The names of the locks that are statics.
    pub(crate) lock_names: FxHashMap<(ProcessIndex, u64), Arc<str>>,
    /// What went amiss in naming.
    pub(crate) notes: Vec<String>,
}

impl Causes {
    /// Whether there are samples or locks that only a reader with symbols can name.
    pub fn needs_symbols(&self) -> bool {
        let reasons = self.waits.iter().map(|sum| sum.reason);
        let has_locks = reasons
            .chain(self.still_blocked.iter().map(|it| it.reason))
            .any(|reason| reason.blocker == Blocker::Lock);
        !self.unnamed.is_empty() || has_locks && !cfg!(feature = "symbols")
    }

    /// The functions that samples found running, in any row and with the most time first. As in a sampling
    /// profiler, a function has the time of those that were inlined into it.
    pub fn hottest(&self) -> Vec<Function> {
        functions_of(&self.named, |frames| frames.iter().rposition(|frame| !frame.is_inlined))
    }

    /// The same for the inlined functions alone.
    pub fn hottest_inlined(&self) -> Vec<Function> {
        functions_of(&self.named, |frames| frames.last()?.is_inlined.then(|| frames.len() - 1))
    }

    /// What each row was blocked in, by the row's position.
    pub(in crate::analysis) fn blocked_in(&self) -> FxHashMap<usize, Vec<BlockedIn>> {
        let mut sums = FxHashMap::<_, [Nanos; 2]>::default();
        for sum in self.waits.iter().filter(|sum| sum.blocked > Nanos::ZERO) {
            // Only a lock belongs to one process.
            let process = if sum.reason.blocker == Blocker::Lock {
                sum.process
            } else {
                ProcessIndex::default()
            };
            let [time, inferred] = sums.entry((sum.place.row, sum.reason, process)).or_default();
            (*time, *inferred) = (*time + sum.blocked, *inferred + sum.inferred);
        }
        let (mut sums, mut rows) = (by_key(sums), FxHashMap::<_, Vec<_>>::default());
        sums.order_by_key(|(_, [time, _])| Reverse(*time));
        for ((row, reason, process), [time, inferred]) in sums {
            rows.entry(row.position()).or_default().push(BlockedIn {
                reason,
                name: None,
                time,
                inferred,
                process,
            });
        }
        rows
    }
}
