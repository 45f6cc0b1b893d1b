//! Without the feature, or without Linux, no events are counted.

use crate::record::FieldWriter;

pub(crate) fn select(list: &str) -> Vec<String> {
    let cause = "TICKSCOPE_PERF is ignored: it needs Linux, and tickscope's feature `perf-events`";
    (!list.is_empty()).then(|| cause.to_owned()).into_iter().collect()
}

#[inline(always)]
pub(crate) fn is_counting() -> bool {
    false
}

#[derive(Debug)]
pub(crate) struct Started;

#[inline(always)]
pub(crate) fn start() -> Started {
    Started
}

impl Started {
    pub(crate) const NONE: Self = Self;

    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        true
    }

    #[inline(always)]
    pub(crate) fn add_since(&self, _: &mut FieldWriter<'_>) {}
}
