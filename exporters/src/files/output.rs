//! Where an output's bytes go.

use std::fmt::Debug;
use std::fs::{self, File, Metadata, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::Arc;

/// Gives access to an output's file. In a running program, the file may first have to be opened or created
/// again.
pub trait Storage: Debug + Send + Sync {
    /// Runs `use_file`, with nothing else moving the file's position meanwhile.
    fn access(&self, use_file: &mut dyn FnMut(&File) -> io::Result<()>) -> io::Result<()>;

    /// Puts a new file with these pieces in this one's place, in one step; false if it must be written in place.
    fn swap(&self, _pieces: &[&[u8]]) -> io::Result<bool> {
        Ok(false)
    }
}

impl Storage for File {
    fn access(&self, use_file: &mut dyn FnMut(&File) -> io::Result<()>) -> io::Result<()> {
        use_file(self)
    }
}

/// A regular file or a stream that an output is written to. Clones share it.
#[derive(Clone, Debug)]
pub struct OutputFile {
    storage: Arc<dyn Storage>,
    is_regular: bool,
}

impl OutputFile {
    /// `is_regular` only for an empty regular file that nothing else writes to.
    pub fn new(storage: Arc<dyn Storage>, is_regular: bool) -> Self {
        Self { storage, is_regular }
    }

    /// Whether what has been written can be replaced. A stream can only be added to.
    pub fn is_regular(&self) -> bool {
        self.is_regular
    }

    /// Runs `use_file` on the open file.
    pub fn with_file<R>(&self, mut use_file: impl FnMut(&File) -> io::Result<R>) -> io::Result<R> {
        let mut result = None;
        self.storage.access(&mut |file| use_file(file).map(|value| result = Some(value)))?;
        result.ok_or(io::ErrorKind::NotFound.into())
    }

    #[cfg(feature = "outputs")]
    pub(crate) fn is_terminal(&self) -> bool {
        !self.is_regular
            && self.with_file(|file| Ok(io::IsTerminal::is_terminal(file))).unwrap_or(false)
    }

    fn at(&self, position: u64, act: &mut dyn FnMut(&File) -> io::Result<()>) -> io::Result<()> {
        self.with_file(|mut file| {
            if self.is_regular {
                if file.metadata()?.len() < position {
                    let cause = "something else has emptied or shortened it";
                    return Err(io::Error::new(io::ErrorKind::UnexpectedEof, cause));
                }
                file.seek(SeekFrom::Start(position))?;
            }
            act(file)
        })
    }

    /// Writes `bytes` after the first `position` bytes; on a stream, after all so far.
    pub fn write_at(&self, position: u64, bytes: &[u8]) -> io::Result<()> {
        self.at(position, &mut |mut file| file.write_all(bytes))
    }

    /// Fills `buffer` with what was written at `position`.
    pub fn read_at(&self, position: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.at(position, &mut |mut file| file.read_exact(buffer))
    }

    /// As [`Storage::swap`].
    pub fn swap(&self, pieces: &[&[u8]]) -> io::Result<bool> {
        if self.is_regular { self.storage.swap(pieces) } else { Ok(false) }
    }

    /// Drops what lies past `len` in a regular file.
    pub fn truncate(&self, len: u64) -> io::Result<()> {
        self.with_file(|file| if self.is_regular { file.set_len(len) } else { Ok(()) })
    }
}

/// Writes an [`OutputFile`] from its start.
#[derive(Debug)]
pub struct Sequential {
    file: OutputFile,
    len: u64,
}

impl From<OutputFile> for Sequential {
    fn from(file: OutputFile) -> Self {
        Self { file, len: 0 }
    }
}

impl Sequential {
    /// Drops whatever the file holds past what has been written.
    pub fn end_here(&self) -> io::Result<()> {
        self.file.truncate(self.len)
    }
}

impl Write for Sequential {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write_at(self.len, bytes)?;
        self.len += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Whether `path` is a device or a pipe. `/dev/stdout` may lead to a regular file, but one that the
/// program also writes to.
pub fn is_stream(path: &Path) -> bool {
    ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"].iter().any(|alias| path.starts_with(alias))
        || path.metadata().is_ok_and(|found| !found.is_file())
}

/// The Unix permission bits. Elsewhere a file inherits its folder's access, and counts as usual.
fn mode(_file: &Metadata) -> u32 {
    #[cfg(unix)]
    return std::os::unix::fs::MetadataExt::mode(_file);
    #[cfg(not(unix))]
    return 0o644;
}

/// Whether some users may not read the file.
pub fn is_private(file: &Metadata) -> bool {
    mode(file) & 0o044 != 0o044
}

/// Options that give a new file at `path` to its owner alone if it `is_private`, or if it is in a
/// folder that everyone shares, such as `/tmp`. Fields can hold secrets.
pub fn creating(path: &Path, is_private: bool) -> OpenOptions {
    let folder = std::path::absolute(path).ok().and_then(|path| fs::metadata(path.parent()?).ok());
    let _is_owners_alone = is_private || folder.is_some_and(|folder| mode(&folder) & 0o002 != 0);
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(
        &mut options,
        if _is_owners_alone { 0o600 } else { 0o666 },
    );
    options.read(true).write(true).create(true);
    options
}
