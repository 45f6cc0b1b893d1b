//! What a recording has in place of a watch on GPUs, without the `cuda` feature.

use crate::bridge::GpuTiming;
use crate::record::selection::Selection;

pub(crate) struct Watch;

impl Watch {
    pub(crate) fn start(
        _selection: Selection,
        _tries_cupti: bool,
        _warn: fn(&str),
    ) -> (Self, GpuTiming) {
        (Self, GpuTiming::None("tickscope was built without its `cuda` feature".to_owned()))
    }

    pub(crate) fn select(&self, _selection: &Selection) {}

    pub(crate) fn flush(&self) {}

    pub(crate) fn stop(self) {}
}
