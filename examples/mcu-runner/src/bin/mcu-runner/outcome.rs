//! The result of one job.

use mcu_runner::Metrics;

use crate::profile::Recording;

/// What came of one job.
#[derive(Default)]
pub(crate) struct Outcome {
    pub(crate) label: String,
    pub(crate) metrics: Metrics,
    pub(crate) sizes: Metrics,
    pub(crate) error: Option<anyhow::Error>,
    pub(crate) recording: Option<Recording>,
}
