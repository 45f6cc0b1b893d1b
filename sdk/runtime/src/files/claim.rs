//! Taking a file for this session, and keeping it, without harming anyone else's.
//!
//! A session holds an advisory lock on each of its files. Another process that wants the same path,
//! such as a child that inherited `TICKSCOPE`, finds the lock and takes a name with its pid.

use std::ffi::OsString;
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Seek, Write};
use std::path::{self, Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tickscope_exporters::files::capture::replacement_path;
use tickscope_exporters::files::output::{Storage, creating, is_private, is_stream};
use tickscope_layers::os::{self, Descriptor};

/// Bringing a file back copies it, which on a full disk must not be tried at every write.
const RETRY_PERIOD: Duration = Duration::from_secs(1);

/// A file that this session may write. If it is moved or deleted, its next use restores it at its path.
#[derive(Debug)]
pub(crate) struct Claim {
    /// As the user would write it.
    pub(crate) shown: PathBuf,
    /// Still right after the program changes its directory.
    pub(crate) absolute: PathBuf,
    /// False for a device or a pipe, which is neither locked nor emptied.
    pub(crate) is_regular: bool,
    was_created: bool,
    open: Mutex<Open>,
}

#[derive(Debug)]
struct Open {
    descriptor: Descriptor<File>,
    /// The file that was at the path before the latest rename. It stays locked, or else a reader that has just
    /// opened it would take the program for dead.
    replaced: Option<Descriptor<File>>,
    is_private: bool,
    failed_to_return: Option<Instant>,
}

/// Opens a regular file, which keeps its contents. `None` if another session has it, or if it exists
/// and `must_be_new`.
fn open_locked(path: &Path, must_be_new: bool, is_private: bool) -> io::Result<Option<File>> {
    if let Some(folder) = path.parent().filter(|folder| !folder.exists()) {
        fs::create_dir_all(folder)?;
    }
    match os::open_without_waiting(creating(path, is_private).create_new(must_be_new), path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(None),
        opened => Ok(Some(opened?).filter(os::lock_file)),
    }
}

impl Open {
    /// Makes the descriptor lead to the file at `path` again, with all that was written to it.
    fn return_to(&mut self, path: &Path) -> io::Result<()> {
        if self.descriptor.get().is_none()
            && let Ok(reopened) =
                os::open_without_waiting(File::options().read(true).write(true), path)
            && self.descriptor.restore(reopened)
        {
            self.descriptor.get().map(os::lock_file);
        }
        let old = self.descriptor.get();
        if let Some(ours) = old {
            self.is_private = is_private(&ours.metadata()?);
            match os::is_same_file(ours, path) {
                Ok(true) => return Ok(()),
                // A program that has dropped its privileges can still write what it cannot look up.
                Err(error) if error.kind() == ErrorKind::PermissionDenied => return Ok(()),
                _ => {}
            }
        }
        let is_free = !is_stream(path);
        let new = is_free.then(|| open_locked(path, false, self.is_private)).transpose()?.flatten();
        let mut new = new.ok_or_else(|| io::Error::other("something else has taken its name"))?;
        new.set_len(0)?;
        if let Some(mut old) = old {
            // Log rotation leaves an empty file in its place, which may be more readable.
            _ = old.metadata().and_then(|old| new.set_permissions(old.permissions()));
            old.rewind()
                .and_then(|()| io::copy(&mut old, &mut new))
                .inspect_err(|_| _ = fs::remove_file(path))?;
        }
        self.descriptor = Descriptor::new(new);
        Ok(())
    }
}

/// Writes a locked file beside `path`, and renames it over that.
fn replace_by_rename(path: &Path, old: &Metadata, pieces: &[&[u8]]) -> io::Result<File> {
    // Through any link, so that the link stays.
    let target = path.canonicalize()?;
    let beside = replacement_path(&target);
    _ = fs::remove_file(&beside);
    let mut new = open_locked(&beside, true, true)?.ok_or(ErrorKind::ResourceBusy)?;
    _ = new.set_permissions(old.permissions());
    let written = pieces.iter().try_for_each(|piece| new.write_all(piece));
    let moved = written.and_then(|()| fs::rename(&beside, &target));
    moved.map(|()| new).inspect_err(|_| _ = fs::remove_file(&beside))
}

impl Claim {
    fn new(
        shown: &Path,
        absolute: PathBuf,
        file: File,
        is_regular: bool,
        was_created: bool,
    ) -> Self {
        let is_private = file.metadata().is_ok_and(|file| is_private(&file));
        let open = Open {
            descriptor: Descriptor::new(file),
            replaced: None,
            is_private,
            failed_to_return: None,
        };
        Self { shown: shown.to_owned(), absolute, is_regular, was_created, open: open.into() }
    }

    /// A copy of stdout or stderr.
    pub(crate) fn stream(name: &str, file: File) -> Self {
        Self::new(name.as_ref(), name.into(), file, false, false)
    }

    /// `None` if another session has it, or if it exists and `must_be_new`. Its contents are untouched.
    pub(crate) fn exactly(
        path: &Path,
        must_be_new: bool,
        is_private: bool,
    ) -> io::Result<Option<Self>> {
        let absolute = path::absolute(path)?;
        let was_created = fs::symlink_metadata(&absolute).is_err();
        let is_regular = must_be_new || !is_stream(&absolute);
        let file = match is_regular {
            true => open_locked(&absolute, must_be_new, is_private)?,
            false => Some(os::open_without_waiting(File::options().append(true), &absolute)?),
        };
        Ok(file.map(|file| Self::new(path, absolute, file, is_regular, was_created)))
    }

    /// `path`, or the same name with the pid if that is in use or `is_reserved`.
    pub(crate) fn output(
        path: &Path,
        is_private: bool,
        is_reserved: impl Fn(&Path) -> bool,
    ) -> io::Result<Self> {
        if path.to_string_lossy().ends_with(".ticks.pool") {
            return Err(io::Error::other("that name belongs to a capture's pool"));
        }
        let pid = std::process::id();
        let tags =
            [pid.to_string()].into_iter().chain((2..100).map(|number| format!("{pid}-{number}")));
        for path in [path.to_owned()].into_iter().chain(tags.map(|tag| tagged(path, &tag))) {
            if !is_reserved(&path)
                && let Some(claim) = Self::exactly(&path, false, is_private)?
            {
                return Ok(claim);
            }
        }
        Err(ErrorKind::ResourceBusy.into())
    }

    /// A new, private file `STEM.ticks`. One left by a crash is never replaced, though pids repeat.
    pub(crate) fn new_capture(stem: &OsString) -> io::Result<Self> {
        for attempt in 1..10_000 {
            let mut name = stem.clone();
            name.push(if attempt == 1 { ".ticks".to_owned() } else { format!("-{attempt}.ticks") });
            if let Some(claim) = Self::exactly(Path::new(&name), true, true)? {
                return Ok(claim);
            }
        }
        Err(ErrorKind::AlreadyExists.into())
    }

    fn lock(&self) -> MutexGuard<'_, Open> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Discards what an earlier run left in it.
    pub(crate) fn empty(&self) -> io::Result<()> {
        // Truncate through a second descriptor. ext4 flushes a truncated file when it is next closed,
        // which costs nothing while the file is still empty.
        if self.is_regular && !self.was_created {
            File::create(&self.absolute).map(drop)
        } else {
            Ok(())
        }
    }

    /// Lets only its owner read it.
    pub(crate) fn make_private(&self) {
        #[cfg(unix)]
        let _ = self.access(&mut |file| {
            file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o600))
        });
    }

    /// Whether it is a file that some users may not read.
    pub(crate) fn is_private(&self) -> bool {
        _ = self.access(&mut |_| Ok(()));
        self.is_regular && self.lock().is_private
    }

    /// Brings a regular file back if it has gone, or says why it is not there.
    pub(crate) fn ensure_present(&self) -> io::Result<()> {
        let gone = |error: io::Error| {
            io::Error::new(error.kind(), format!("it was moved or deleted: {error}"))
        };
        if self.is_regular { self.lock().return_to(&self.absolute).map_err(gone) } else { Ok(()) }
    }

    /// Leaves things as they were before the claim.
    pub(crate) fn withdraw(&self) {
        if self.was_created {
            _ = fs::remove_file(&self.absolute);
        }
    }
}

impl Storage for Claim {
    fn access(&self, use_file: &mut dyn FnMut(&File) -> io::Result<()>) -> io::Result<()> {
        let mut open = self.lock();
        // If the file cannot be restored at its path yet, writing goes on to the moved or deleted file.
        if self.is_regular && open.failed_to_return.is_none_or(|at| at.elapsed() >= RETRY_PERIOD) {
            open.failed_to_return = open.return_to(&self.absolute).err().map(|_| Instant::now());
        }
        use_file(
            open.descriptor.get().ok_or_else(|| io::Error::other("the program has closed it"))?,
        )
    }

    fn swap(&self, pieces: &[&[u8]]) -> io::Result<bool> {
        let mut open = self.lock();
        if open.return_to(&self.absolute).is_err() {
            return Ok(false);
        }
        let Some(old) = open.descriptor.get().map(File::metadata).transpose()? else {
            return Ok(false);
        };
        open.replaced = None;
        match replace_by_rename(&self.absolute, &old, pieces) {
            Ok(new) => {
                open.replaced = Some(std::mem::replace(&mut open.descriptor, Descriptor::new(new)))
            }
            // Writing in place would fail too, and spoil what is there.
            Err(error)
                if matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded) =>
            {
                return Err(error);
            }
            // The folder may be closed to this user, or the file may be a mount.
            Err(_) => return Ok(false),
        }
        Ok(true)
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        // Closing might not release the lock: a child between `fork` and `exec` has a copy of the descriptor.
        _ = self.lock().descriptor.get().filter(|_| self.is_regular).map(os::unlock_file);
    }
}

/// `trace.json.gz` as `trace.TAG.json.gz`.
pub(crate) fn tagged(path: &Path, tag: &str) -> PathBuf {
    let is_gzip = path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("gz"));
    let inner = if is_gzip { path.with_extension("") } else { path.to_owned() };
    let mut name = inner.with_extension("").into_os_string();
    name.push(format!(".{tag}"));
    for ending in inner.extension().into_iter().chain(path.extension().filter(|_| is_gzip)) {
        name.push(".");
        name.push(ending);
    }
    name.into()
}
