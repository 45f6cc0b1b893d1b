//! A copy of a crate's files for the compiler to read, which lasts as long as it runs.
//!
//! Each file is at its own absolute path below the mirror's folder, with links to all that is around it. So
//! `include_str!`, `#[path]` and modules that only a macro declares find what they did before.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

pub(super) struct Mirror {
    folder: PathBuf,
}

#[cfg(unix)]
use std::os::unix::fs::symlink as link;

#[cfg(windows)]
fn link(original: PathBuf, link: PathBuf) -> io::Result<()> {
    if original.is_dir() {
        std::os::windows::fs::symlink_dir(original, link)
    } else {
        fs::hard_link(original, link)
    }
}

impl Mirror {
    /// `folder` must be the same each time for one crate, or incremental compilation would start afresh.
    /// `files` have absolute paths with no `..`. Links are made beside them, and up to any of the folders `tops`.
    pub(super) fn new(
        folder: PathBuf,
        files: &[(&Path, String)],
        tops: &[&Path],
    ) -> io::Result<Self> {
        // Nothing may be written once there are links, since it could land in the user's files.
        if let Err(error) = fs::remove_dir_all(&folder)
            && error.kind() != io::ErrorKind::NotFound
        {
            return Err(error);
        }
        let (mirror, mut linked) = (Self { folder }, BTreeSet::new());
        for (path, text) in files {
            let copy = mirror.copy_of(path);
            fs::create_dir_all(copy.with_file_name(""))?;
            fs::write(copy, text)?;
            linked.extend(path.parent());
            linked.extend(
                path.ancestors()
                    .skip(1)
                    .filter(|folder| tops.iter().any(|top| folder.starts_with(top))),
            );
        }
        for entry in linked.into_iter().flat_map(fs::read_dir).flatten().flatten() {
            // This fails where there is a copy. If it fails elsewhere, the compiler says what it lacks.
            _ = link(entry.path(), mirror.copy_of(&entry.path()));
        }
        Ok(mirror)
    }

    pub(super) fn copy_of(&self, path: &Path) -> PathBuf {
        let names = path
            .components()
            .filter(|component| matches!(component, Component::Normal(_) | Component::ParentDir));
        names.fold(self.folder.clone(), |copy, name| copy.join(name))
    }

    /// The argument that has the compiler call each file what it would have, given `root` in the folder `current`.
    pub(super) fn remapping(&self, root: &Path, current: &Path) -> String {
        let (from, to) = match root.ancestors().last().filter(|_| root.is_absolute()) {
            Some(top) => (self.folder.clone(), top),
            None => (self.copy_of(current), Path::new("")),
        };
        format!("--remap-path-prefix={}={}", from.display(), to.display())
    }

    /// Makes the dep-info at `path` name the originals, so that Cargo sees edits. They are on the drive of `root`.
    pub(super) fn correct_dep_info(&self, path: &Path, root: &Path) -> io::Result<()> {
        let escaped = |path: &Path| path.display().to_string().replace(' ', "\\ ");
        let (from, to) = (self.folder.join(""), root.ancestors().last().unwrap_or(root));
        fs::write(path, fs::read_to_string(path)?.replace(&escaped(&from), &escaped(to)))
    }
}

impl Drop for Mirror {
    fn drop(&mut self) {
        _ = fs::remove_dir_all(&self.folder);
    }
}
