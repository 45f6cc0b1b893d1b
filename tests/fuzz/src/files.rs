//! The way from bytes to the readers, and on through the writers.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use tickscope_exporters::output::Outputs;
use tickscope_exporters::read::{Input, ReadOptions};
use tickscope_exporters::{Destination, Export, ExportOptions, Status};

pub(crate) struct Folder(TempDir);

impl Folder {
    pub(crate) fn new() -> Self {
        Self(tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap())
    }

    pub(crate) fn write(&self, name: &str, bytes: &[u8]) -> PathBuf {
        let path = self.0.path().join(name);
        fs::write(&path, bytes).unwrap();
        path
    }
}

/// Makes outputs beside `path`, and says whether it could be read.
pub(crate) fn export(path: &Path, options: &ReadOptions) -> bool {
    const JSON_OUTPUTS: usize = 5;
    let Ok(input) = Input::open_with(path, options) else { return false };
    let mut outputs = Outputs::default();
    outputs.add("chrome,table-json,dag-json,why-json,gpu-json,perfetto,table,tree");
    // These are slow, so only some inputs get them.
    if path.metadata().unwrap().len().is_multiple_of(16) {
        outputs.add("html,why,why-md,gpu,gpu-md,dag-dot,dag-text,table-csv,table-md,mxnet,mxnet-json,nvprof,memory-csv,parquet,prometheus,pprof");
    }
    let path_of = |place: usize| path.with_extension(place.to_string());
    let open = |(place, output): (usize, &tickscope_exporters::output::Output)| {
        let file = File::create(path_of(place)).unwrap();
        Destination { width: Some(80), ..Destination::to_file(output.format, file) }
    };
    let mut model = Export::start(
        outputs.outputs.iter().enumerate().map(open).collect(),
        ExportOptions::default(),
    );
    if input.read(&mut model).is_err() {
        return false;
    }
    for (place, status) in Export::finish(model).statuses.iter().enumerate().take(JSON_OUTPUTS) {
        if !matches!(status, Status::Failed(_)) {
            serde_json::from_slice::<serde_json::Value>(&fs::read(path_of(place)).unwrap())
                .unwrap();
        }
    }
    true
}
