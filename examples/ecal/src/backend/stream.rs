//! What each back end implements.

use anyhow::Result;

use crate::digi::{Digi, Hit};
use crate::report::TimeReport;

/// Fits one event at a time.
pub trait Stream: Send {
    fn fit(&mut self, digis: &[Digi], report: &mut TimeReport) -> Result<Vec<Hit>>;
}
