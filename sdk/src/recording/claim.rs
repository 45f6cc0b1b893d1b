//! Taking a file for this session without harming another's.
//!
//! A session holds an advisory lock on each of its files. Another process that wants the same path,
//! such as a child that inherited `TICKSCOPE`, finds the lock and takes a name with its pid.

use std::ffi::OsString;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{self, Path, PathBuf};

use tickscope_exporters::read::{Input, pool_path};
use tickscope_layers::os::{self, ClosedOnFork};

use super::prelude::*;

/// Held for as long as the file is being written.
#[derive(Debug)]
struct Lock(ClosedOnFork);

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing would not do: a child between its `fork` and `exec` has a copy.
        _ = self.0.file().unlock();
    }
}

/// A file that this session may write. Its old contents are untouched until [`Claim::open`].
#[derive(Debug)]
pub(super) struct Claim {
    /// As the user would write it.
    pub(super) shown: PathBuf,
    /// Still right after the program changes its directory.
    pub(super) absolute: PathBuf,
    /// False for a device or a pipe, which is neither locked nor emptied.
    pub(super) is_regular: bool,
    was_created: bool,
    lock: Lock,
}

impl Claim {
    /// `None` if another session has it, or if it exists and `must_be_new`.
    fn exactly(path: &Path, must_be_new: bool) -> io::Result<Option<Self>> {
        let absolute = path::absolute(path)?;
        if let Some(folder) = absolute.parent().filter(|folder| !folder.exists()) {
            fs::create_dir_all(folder)?;
        }
        let was_created = fs::symlink_metadata(&absolute).is_err();
        let mut options = File::options();
        options.append(true).create(true).create_new(must_be_new);
        let file = match os::open_without_waiting(&mut options, &absolute) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => return Ok(None),
            opened => opened?,
        };
        let is_regular = !is_stream(&absolute);
        // Elsewhere a lock would also shut out our own other handles. A file system without locks
        // gives another error, and is used anyway.
        if cfg!(unix) && is_regular && matches!(file.try_lock(), Err(TryLockError::WouldBlock)) {
            return Ok(None);
        }
        let lock = Lock(ClosedOnFork::new(file));
        Ok(Some(Self { shown: path.to_owned(), absolute, is_regular, was_created, lock }))
    }

    /// `path`, or the same name with the pid if that is in use.
    pub(super) fn output(path: &Path) -> io::Result<Self> {
        if path.to_string_lossy().ends_with(".ticks.pool") {
            return Err(io::Error::other("that name belongs to a capture's pool"));
        }
        let pid = std::process::id();
        let tags =
            [pid.to_string()].into_iter().chain((2..100).map(|number| format!("{pid}-{number}")));
        for path in [path.to_owned()].into_iter().chain(tags.map(|tag| tagged(path, &tag))) {
            if !is_left_by_this_pid(&path)
                && let Some(claim) = Self::exactly(&path, false)?
            {
                return Ok(claim);
            }
        }
        Err(ErrorKind::ResourceBusy.into())
    }

    /// A new file `STEM.ticks`. One left by a crash is never replaced, though pids repeat.
    pub(super) fn new_capture(stem: &OsString) -> io::Result<Self> {
        for attempt in 1..10_000 {
            let mut name = stem.clone();
            name.push(if attempt == 1 { ".ticks".to_owned() } else { format!("-{attempt}.ticks") });
            if let Some(claim) = Self::exactly(Path::new(&name), true)? {
                return Ok(claim);
            }
        }
        Err(ErrorKind::AlreadyExists.into())
    }

    /// Empties the file, and gives a handle to write with. It is not the one with the lock, which a
    /// forked child must be able to let go of.
    pub(super) fn open(&self) -> io::Result<File> {
        if !self.is_regular {
            return self.lock.0.file().try_clone();
        }
        // ext4 writes a truncated file out when it is next closed. Now, that costs nothing.
        drop(File::create(&self.absolute)?);
        File::options().write(true).open(&self.absolute)
    }

    /// Leaves things as they were before the claim.
    pub(super) fn withdraw(self) {
        if self.was_created {
            _ = fs::remove_file(&self.absolute);
        }
    }
}

/// Whether `path` is a device or a pipe. `/dev/stdout` may lead to a regular file, but one that the
/// program also writes to.
pub(super) fn is_stream(path: &Path) -> bool {
    ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"].iter().any(|alias| path.starts_with(alias))
        || path.metadata().is_ok_and(|found| !found.is_file())
}

/// Whether `path` is a capture that this very pid left unfinished, as it does when it calls `exec`.
fn is_left_by_this_pid(path: &Path) -> bool {
    pool_path(path).exists()
        && Input::open(path).is_ok_and(|old| old.identity.pid == std::process::id())
}

/// `trace.json.gz` as `trace.TAG.json.gz`.
pub(super) fn tagged(path: &Path, tag: &str) -> PathBuf {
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
