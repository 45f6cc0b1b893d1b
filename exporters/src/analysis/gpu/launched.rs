//! GPU work under the chains of callers that launched it, for the call tree.

use rustc_hash::FxHashMap;
use tickscope_core::Nanos;

use super::scene::Scene;
use crate::model::LaunchPath;

/// Each comes after its caller.
pub(super) fn launch_paths(Scene { hosts, devices, .. }: &Scene) -> Vec<LaunchPath> {
    let (mut paths, mut places) = (Vec::new(), FxHashMap::default());
    let mut find = |paths: &mut Vec<LaunchPath>, caller, row, group| {
        *places.entry((caller, row, group)).or_insert_with(|| {
            paths.push(LaunchPath { caller, row, group, count: 0, total: Nanos::ZERO });
            paths.len() - 1
        })
    };
    let mut of_slices = FxHashMap::default();
    for work in &devices.work {
        let unknown = Vec::from_iter(
            hosts.outwards(work.launcher).take_while(|id| !of_slices.contains_key(id)),
        );
        for id in unknown.into_iter().rev() {
            let slice = &hosts.slices[id];
            let caller = slice.parent.map(|parent| of_slices[&parent]);
            of_slices.insert(id, find(&mut paths, caller, slice.row, slice.group));
        }
        let place = find(&mut paths, work.launcher.map(|id| of_slices[&id]), work.row, work.group);
        paths[place].count += u64::from(!work.is_continuation);
        paths[place].total += work.duration();
    }
    paths
}
