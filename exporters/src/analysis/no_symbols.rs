//! Stands in for `symbols` in a build that leaves naming to the `tickscope` program.

use std::path::PathBuf;

use super::Summary;
use crate::model::Catalog;

impl Summary {
    /// Leaves the samples and the locks unnamed.
    pub fn name_functions(&mut self, _: &Catalog, _places: &[PathBuf]) {}
}
