//! What stands in for the analysis of GPUs in a program that cannot record any.

use crate::model::{Call, Catalog, Drawn, LaunchPath, PlainScope, Slice, TrackIndex};

/// There is never one.
#[derive(Debug)]
pub enum Activity {}

impl Activity {
    pub(crate) fn new(_: &Collector, _: &Catalog) -> Option<Self> {
        None
    }

    pub(crate) fn launch_paths(&self) -> &[LaunchPath] {
        match *self {}
    }

    pub(crate) fn notes(&self) -> &[String] {
        match *self {}
    }
}

pub(crate) struct Collector;

impl Collector {
    pub(crate) fn new(_limit: usize) -> Self {
        Self
    }

    pub(crate) fn has_gpu(&self) -> bool {
        false
    }

    pub(crate) fn slice(&mut self, _: &Catalog, _: &Slice<'_>) {}

    pub(crate) fn batch(&mut self, _: &Catalog, _: TrackIndex, _: &[PlainScope]) {}

    pub(crate) fn call(&mut self, _: &Call<'_>) {}

    pub(crate) fn draw(&mut self, _: Drawn<'_>) {}
}
