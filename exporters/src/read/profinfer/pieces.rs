//! Which thread's piece of an operator carries the figures of the whole.
//!
//! Every thread reports the whole operator's shapes, and the replay sums the FLOPs of the pieces that it
//! joins. So only one piece may have them. Pieces are matched here as the replay will match them.

use rustc_hash::{FxHashMap, FxHashSet};

use super::event::Class;
use super::pair::Stretch;

/// For each stretch, whether it is the first piece of its operator. They must be in order of their starts.
pub(super) fn firsts(stretches: &[Stretch<'_>]) -> Vec<bool> {
    // The latest operator of each description: its threads, and its end so far.
    let mut operators = FxHashMap::<_, (FxHashSet<u64>, u64)>::default();
    // For each address, the earliest end of an operator that has read what was last written there.
    let mut first_read = FxHashMap::<u64, u64>::default();
    let mut current_iteration = None;
    let is_first = |Stretch { start, last, iteration, .. }: &Stretch<'_>| {
        // One that never ends is joined to nothing.
        let Some((end, _)) = last.filter(|_| start.class != Class::Graph) else { return true };
        if std::mem::replace(&mut current_iteration, *iteration) != *iteration {
            operators.clear();
        }
        let [(output, _), sources @ ..] = &start.tensors;
        let key = (start.class, start.op, *output, start.name.clone());
        let (threads, latest_end) = operators.entry(key).or_default();
        let is_used = first_read.get(output).is_some_and(|read| *read <= start.time);
        let is_late_thread = !threads.contains(&start.thread) && !is_used;
        let is_first = threads.is_empty() || !(start.time < *latest_end || is_late_thread);
        if is_first {
            threads.clear();
            first_read.remove(output);
        }
        threads.insert(start.thread);
        *latest_end = end.max(*latest_end);
        for (source, _) in sources.iter().filter(|(address, _)| *address != 0) {
            first_read.entry(*source).and_modify(|read| *read = end.min(*read)).or_insert(end);
        }
        is_first
    };
    stretches.iter().map(is_first).collect()
}
