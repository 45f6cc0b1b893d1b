//! Why the run took its time. Naming samples is slow, so this is made less often than the other figures.

use std::collections::HashMap;
use std::path::PathBuf;

use tickscope_exporters::Nanos;
use tickscope_exporters::analysis::RowCauses;
use tickscope_exporters::analysis::why::{Finding, findings, note_if_unobserved, notes_on_sources};
use tickscope_exporters::read::follow::Reading;

use super::history::Key;

#[derive(Debug)]
pub(super) struct Diagnosis {
    /// How long the recording had lasted.
    pub(super) duration: Nanos,
    pub(super) findings: Vec<Finding>,
    /// What each row was blocked in, and its sampled functions.
    pub(super) causes: HashMap<Key, Box<RowCauses>>,
    /// Where waits and samples came from, or how to get them.
    pub(super) notes: Vec<String>,
}

impl Diagnosis {
    /// `symbols` are files and folders in which to look for the names of functions.
    pub(super) fn new(reading: &Reading, symbols: &[PathBuf]) -> Self {
        let (profile, mut summary) = (reading.profile(), reading.summary());
        summary.name_functions(profile.catalog, symbols);
        let findings = findings(&summary, profile);
        let notes =
            note_if_unobserved(&summary).into_iter().chain(notes_on_sources(&summary)).collect();
        let causes =
            summary.rows.iter_mut().filter_map(|row| Some((Key::of_row(row), row.causes.take()?)));
        let causes = causes.collect();
        Self { duration: summary.duration(), findings, causes, notes }
    }
}
