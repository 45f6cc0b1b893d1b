//! Snapshots on disk: their names, and their number.

use std::collections::VecDeque;
use std::fs;
use std::io::{self, Write};
use std::path::{self, PathBuf};
use std::sync::Arc;

use tickscope_core::session::Settings;
use tickscope_exporters::files::capture::SNAPSHOT_TAG;
use tickscope_exporters::files::output::{OutputFile, Sequential};

use super::Excerpt;
use crate::files::claim::{Claim, tagged};
use crate::files::plan::{Placed, cannot_write};

#[derive(Debug)]
pub(super) struct Snapshots {
    /// What they are named after, as the user would write it and as an absolute path.
    names: [PathBuf; 2],
    /// If any of these is private, so are the snapshots.
    outputs: Vec<Arc<Claim>>,
    limit: usize,
    last_number: u64,
    /// This session's, oldest first.
    kept: VecDeque<PathBuf>,
}

impl Snapshots {
    pub(super) fn new(settings: &Settings, outputs: &[Placed]) -> Self {
        let files =
            outputs.iter().filter_map(|output| Some((output.is_implicit, output.regular_file()?)));
        let names = match files.min_by_key(|(is_implicit, _)| *is_implicit) {
            Some((_, first)) => [first.shown.clone(), first.absolute.clone()],
            None => {
                let name = PathBuf::from(format!("tickscope-{}.ticks", std::process::id()));
                [name.clone(), path::absolute(&name).unwrap_or(name)]
            }
        };
        let names = names.map(|name| name.with_extension("ticks"));
        let outputs = outputs.iter().filter_map(Placed::regular_file).cloned().collect();
        Self { names, outputs, limit: settings.snapshots, last_number: 0, kept: VecDeque::new() }
    }

    /// Gives the snapshot's path in both forms, and whether the oldest was removed for it.
    pub(super) fn save(&mut self, snapshot: &Excerpt) -> Result<([PathBuf; 2], bool), String> {
        if self.limit == 0 {
            return Err("no snapshot was saved: TICKSCOPE_SNAPSHOTS is 0".to_owned());
        }
        let is_private = self.outputs.iter().any(|output| output.is_private());
        // Those of earlier runs are never replaced.
        let (shown, absolute, created) = loop {
            self.last_number += 1;
            let tag = format!("{SNAPSHOT_TAG}{}", self.last_number);
            let [shown, absolute] = self.names.each_ref().map(|name| tagged(name, &tag));
            if let Some(created) = Claim::exactly(&absolute, true, is_private).transpose() {
                break (shown, absolute, created);
            }
        };
        let write = |claim: Claim| -> io::Result<()> {
            let mut file = Sequential::from(OutputFile::new(Arc::new(claim), true));
            let written = snapshot.pieces().try_for_each(|piece| file.write_all(piece));
            written.inspect_err(|_| _ = fs::remove_file(&absolute))
        };
        created
            .and_then(write)
            .map_err(|error| cannot_write(&shown.display().to_string(), &error))?;
        self.kept.push_back(absolute.clone());
        let oldest = (self.kept.len() > self.limit).then(|| self.kept.pop_front()).flatten();
        Ok(([shown, absolute], oldest.map(fs::remove_file).is_some()))
    }
}
