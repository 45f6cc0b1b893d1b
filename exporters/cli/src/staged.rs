//! Output files that appear whole or not at all.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use tempfile::TempPath;
use tickscope_exporters::files::capture::companions;
use tickscope_exporters::files::output::{creating, is_private, is_stream};
use tickscope_exporters::read::Input;

/// A file that is written beside its path, and takes its place when it is complete.
pub(crate) struct Staged {
    /// `None` for a device or a pipe, which is written directly.
    moves: Option<(TempPath, PathBuf)>,
}

/// The folder that `path` is in, which is made if need be.
pub(crate) fn folder_of(path: &Path) -> Result<PathBuf> {
    let folder = std::path::absolute(path)?.parent().map(Path::to_owned).unwrap_or_default();
    fs::create_dir_all(&folder)?;
    Ok(folder)
}

impl Staged {
    pub(crate) fn create(path: &Path, inputs: &[Input]) -> Result<(Self, File)> {
        if is_stream(path) {
            return Ok((Self { moves: None }, File::options().append(true).open(path)?));
        }
        // Through any link, so that the link stays.
        let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let sources =
            inputs.iter().flat_map(Input::sources).filter_map(|source| source.canonicalize().ok());
        if sources
            .into_iter()
            .any(|source| source == target || companions(&source).contains(&target))
        {
            bail!("it is also an input");
        }
        if File::open(&target)
            .is_ok_and(|old| matches!(old.try_lock_shared(), Err(TryLockError::WouldBlock)))
        {
            bail!("a running program is recording to it");
        }
        let is_private = target.metadata().is_ok_and(|old| is_private(&old));
        let create = |path: &Path| creating(path, is_private).create_new(true).open(path);
        let (file, temporary) = tempfile::Builder::new()
            .prefix(".tickscope-")
            .make_in(folder_of(&target)?, create)?
            .into_parts();
        Ok((Self { moves: Some((temporary, target)) }, file))
    }

    pub(crate) fn is_regular(&self) -> bool {
        self.moves.is_some()
    }

    pub(crate) fn commit(self) -> std::io::Result<()> {
        self.moves.map_or(Ok(()), |(temporary, target)| {
            temporary.persist(target).map_err(|failed| failed.error)
        })
    }
}
