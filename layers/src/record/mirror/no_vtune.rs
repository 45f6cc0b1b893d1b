//! Stands in for `vtune` without the `itt` feature, and does nothing.

use tickscope_core::CallId;
use tickscope_core::choices::MarkerScope;
use tickscope_core::value::Number;

use crate::record::site::Site;

pub(crate) fn attach() -> bool {
    false
}

pub(crate) fn begin(_: &'static Site) {}

pub(crate) fn end() {}

pub(crate) fn task_start(_: &'static Site, _: CallId) {}

pub(crate) fn task_end(_: &'static Site, _: CallId) {}

pub(crate) fn marker(_: &'static Site, _: MarkerScope) {}

pub(crate) fn sample(_: &'static Site, _: Number) {}

pub(crate) fn set_paused(_: bool) {}
