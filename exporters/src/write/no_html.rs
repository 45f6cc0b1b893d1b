//! Without the feature `html`, the report and the flame graph say what they need.

use super::graph::Drawing;
use crate::analysis::{Statistics, Summary};
use crate::model::{Model, Sink};

const CAUSE: &str =
    "it needs tickscope's feature `html`; `tickscope export` makes it from the capture";

#[derive(Debug, Default)]
pub(crate) struct History;

impl Sink for History {}

pub(crate) fn flame_graph<S>(_: &Model<S>) -> Result<Vec<u8>, String> {
    Err(CAUSE.to_owned())
}

pub(crate) fn report<S>(
    _: &Model<S>,
    _: &Summary,
    _: &Statistics,
    _: &History,
    _: Option<&Drawing<'_>>,
) -> Result<Vec<u8>, String> {
    Err(CAUSE.to_owned())
}
