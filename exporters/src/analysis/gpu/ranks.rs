//! Which device the others wait for.
//!
//! A collective ends on all devices together, so the one whose kernel is shortest came last. That needs no
//! common clock.

use rustc_hash::FxHashMap;
use tickscope_core::Nanos;

use super::ids::{DeviceId, WorkId};
use super::roles::WorkKind;
use super::scene::Scene;
use crate::sort::by_key;

/// One device's part in the collectives.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Attendance {
    /// How often it came last.
    pub(crate) was_last: u64,
    /// How long the others then waited for it, summed over them.
    pub(crate) waited_for: Nanos,
    /// How long it waited for others.
    pub(crate) waited: Nanos,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Collectives {
    pub(crate) count: u64,
    /// Kernels that could not be matched, because the devices have different numbers of them.
    pub(crate) unmatched: u64,
    pub(crate) devices: Vec<(DeviceId, Attendance)>,
}

impl Collectives {
    /// Kernels are matched by their step, their name and their order. `work` is by device and start.
    pub(super) fn of(scene: &Scene, work: &[WorkId]) -> Self {
        let mut series = FxHashMap::<_, Vec<_>>::default();
        for work in work.iter().map(|id| &scene.devices.work[*id]) {
            if work.kind == WorkKind::Communication {
                let step = work.step.map(|step| scene.steps.steps[step].number);
                series.entry((step, work.row)).or_default().push((work.device, work.duration()));
            }
        }
        let (mut found, mut devices) = (Self::default(), FxHashMap::<_, Attendance>::default());
        for kernels in series.values() {
            let lists = Vec::from_iter(kernels.chunk_by(|one, other| one.0 == other.0));
            if lists.len() < 2 || lists.iter().any(|list| list.len() != lists[0].len()) {
                found.unmatched += kernels.len() as u64;
                continue;
            }
            for place in 0..lists[0].len() {
                let parts = || lists.iter().map(|list| list[place]);
                let Some((last, shortest)) = parts().min_by_key(|(_, time)| *time) else {
                    continue;
                };
                let waited: Nanos = parts().map(|(_, time)| time.minus(shortest)).sum();
                for (device, time) in parts() {
                    devices.entry(device).or_default().waited += time.minus(shortest);
                }
                let last = devices.entry(last).or_default();
                last.was_last += u64::from(waited > Nanos::ZERO);
                last.waited_for += waited;
                found.count += 1;
            }
        }
        Self { devices: by_key(devices), ..found }
    }

    /// The device that caused most of the waiting, if one did.
    pub(crate) fn straggler(&self) -> Option<(DeviceId, Attendance)> {
        let all: Nanos = self.devices.iter().map(|(_, it)| it.waited).sum();
        let most = self.devices.iter().copied().max_by_key(|(_, it)| it.waited_for);
        // Of two equal devices, each causes half by chance.
        most.filter(|(_, it)| it.waited_for.0 as f64 > 0.6 * all.0 as f64)
    }
}
