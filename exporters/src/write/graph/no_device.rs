//! What stands in for the critical path through a GPU in a program that cannot record one.

use super::Style;
use super::picture::Picture;
use crate::analysis::Summary;
use crate::analysis::gpu::Activity;
use crate::analysis::graph::Query;
use crate::model::Catalog;
use crate::write::Clock;

/// There is never one.
pub(super) struct DevicePath<'a>(&'a Activity);

impl<'a> DevicePath<'a> {
    pub(super) fn new(
        summary: &'a Summary,
        _: &Catalog,
        _: &Query,
    ) -> Option<Result<Self, String>> {
        summary.gpu.as_deref().map(|activity| Ok(Self(activity)))
    }

    pub(super) fn subject(&self) -> &str {
        match *self.0 {}
    }

    pub(super) fn notes(&self) -> Vec<String> {
        match *self.0 {}
    }

    pub(super) fn text(&self) -> String {
        match *self.0 {}
    }

    pub(super) fn json(&self, _: &mut Vec<u8>) {
        match *self.0 {}
    }

    pub(super) fn picture(&self, _: &Style, _: Clock) -> Picture {
        match *self.0 {}
    }
}
