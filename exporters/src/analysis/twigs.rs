//! The part of the call tree that lies below the scopes: the functions that samples found there.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tickscope_core::Nanos;

use crate::model::NamedSample;
use crate::sort::OrderBy;

/// A function under one chain of callers.
#[derive(Clone, Debug)]
pub(crate) struct Twig {
    pub(crate) name: Arc<str>,
    /// Its source file, if there is debug information.
    pub(crate) file: Option<Arc<str>>,
    /// How many functions lie between it and its scope.
    pub(crate) depth: usize,
    pub(crate) total: Nanos,
    pub(crate) own: Nanos,
}

/// Each before its callees, the largest first. By chance, samples may stand for more than the `room` that their
/// scope's self time leaves; they are then scaled down to fit.
pub(super) fn twigs(samples: &[&NamedSample], room: Option<Nanos>) -> Vec<Twig> {
    let whole: f64 = samples.iter().map(|named| named.sample.weight.0 as f64).sum();
    let scale = room.map_or(1.0, |room| (room.0 as f64 / whole).min(1.0));
    // The first list is that of the twigs with no caller.
    let (mut all, mut callees, mut places) =
        (Vec::<Twig>::new(), vec![Vec::new()], FxHashMap::default());
    for named in samples {
        let (weight, mut caller) = (Nanos((named.sample.weight.0 as f64 * scale) as u64), 0);
        for (depth, frame) in named.below_scope().iter().enumerate() {
            caller = *places.entry((caller, &frame.name)).or_insert_with(|| {
                callees[caller].push(all.len());
                callees.push(Vec::new());
                all.push(Twig {
                    name: frame.name.clone(),
                    file: frame.source.as_ref().map(|(file, _)| file.clone()),
                    depth,
                    total: Nanos::ZERO,
                    own: Nanos::ZERO,
                });
                all.len()
            });
            all[caller - 1].total += weight;
        }
        caller.checked_sub(1).inspect(|innermost| all[*innermost].own += weight);
    }
    callees.iter_mut().for_each(|list| list.order_by_key(|place| all[*place].total));
    let (mut ordered, mut waiting) = (Vec::new(), callees[0].clone());
    while let Some(place) = waiting.pop() {
        ordered.push(all[place].clone());
        waiting.extend(&callees[place + 1]);
    }
    ordered
}
