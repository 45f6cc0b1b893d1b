//! How long a run lasted, which is what shares are of.

use tickscope_core::Nanos;

use super::Spread;
use crate::model::Process;
use crate::sort::OrderBy;

pub(super) struct Lengths {
    /// By the place of each process, its length with that of its lanes and devices.
    each: Vec<Nanos>,
    /// The time in which any process was recording.
    run: Nanos,
}

impl Lengths {
    /// The parts of a process come right after it.
    pub(super) fn of(processes: &[Process]) -> Self {
        let mut extents = Vec::from_iter(processes.iter().map(|it| (it.start, it.end)));
        let mut owner = 0;
        for (place, process) in processes.iter().enumerate() {
            if process.part_of == Some(processes[owner].nonce) {
                extents[owner].1 = extents[owner].1.max(process.end);
            } else {
                owner = place;
            }
        }
        let each = extents.iter().map(|(start, end)| end.minus(*start)).collect();
        extents.order_by_key(|(start, _)| *start);
        let (mut run, mut covered) = (Nanos::ZERO, Nanos::ZERO);
        for (start, end) in extents {
            run += end.minus(start.max(covered));
            covered = covered.max(end);
        }
        Self { each, run }
    }

    /// `total` as a part of the run. Ranks that have the row at the same time each bring their own length,
    /// so that the share is their mean.
    pub(super) fn share(&self, total: Nanos, spread: Option<&Spread>) -> f64 {
        let ranks = spread.iter().flat_map(|spread| &spread.totals);
        let summed: f64 = ranks.map(|(process, _)| self.each[process.position()].0 as f64).sum();
        total.0 as f64 / summed.max(self.run.0 as f64).max(1.0)
    }
}
