//! A file to read, in any format.

use std::fs::{File, TryLockError};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::capture::{self, CaptureReader, InputEnd, READ_SIZE, parts};
use super::detect::ForeignFormat;
use super::{ReadError, ReadOptions};
use crate::files::capture::{Identity, START_LEN, possible_pools};
use crate::replay::Replay;

struct WithProgress<'a>(&'a File, &'a dyn Fn(usize));

impl Read for WithProgress<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|len| self.1(*len))
    }
}

/// A file whose start has been checked.
#[derive(Debug)]
pub struct Input {
    path: PathBuf,
    /// A pipe and what has been taken from it. A regular file is opened again when its turn comes,
    /// so that any number can be merged.
    pipe: Option<(File, Vec<u8>)>,
    /// `None` for a capture.
    foreign: Option<(ForeignFormat, ReadOptions)>,
    /// What it says of itself.
    pub identity: Identity,
}

impl Input {
    /// Checks that `path` can be read.
    pub fn open(path: &Path) -> Result<Self, ReadError> {
        Self::open_with(path, &ReadOptions::default())
    }

    /// The same, for a format that may need `options`.
    pub fn open_with(path: &Path, options: &ReadOptions) -> Result<Self, ReadError> {
        let file = File::open(path)?;
        let is_pipe = !file.metadata()?.is_file();
        Self::of_file(path, file, is_pipe, options)
    }

    /// One that has come from `path`, and has been kept in `file`. It is read once, from the file's position.
    pub fn of_copy(path: &Path, file: File, options: &ReadOptions) -> Result<Self, ReadError> {
        Self::of_file(path, file, true, options)
    }

    fn of_file(
        path: &Path,
        file: File,
        is_pipe: bool,
        options: &ReadOptions,
    ) -> Result<Self, ReadError> {
        let mut start = Vec::new();
        (&file).take(START_LEN).read_to_end(&mut start)?;
        let (identity, foreign) = match capture::identify(&start) {
            Err(ReadError::NotACapture(guess)) => {
                let unknown = |named: Option<_>| ReadError::NotACapture(named.or(guess));
                let format = ForeignFormat::of(&start, options).map_err(unknown)?;
                let program = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
                (Identity { program, ..Identity::default() }, Some((format, options.clone())))
            }
            identity => (identity?, None),
        };
        let pipe = is_pipe.then_some((file, start));
        Ok(Self { path: path.to_owned(), pipe, foreign, identity })
    }

    /// Whether it can be read more than once, which a pipe cannot.
    pub fn is_file(&self) -> bool {
        self.pipe.is_none()
    }

    /// What the user should know before trusting what is read from it.
    pub fn caution(&self) -> Option<String> {
        self.foreign.as_ref().and_then(|(format, options)| format.caution(&self.path, options))
    }

    /// Finds out when it began, which for some formats takes reading it all.
    pub fn locate(&mut self) -> Result<(), ReadError> {
        if let (Some((format, _)), None) = (&self.foreign, &self.pipe) {
            self.identity.started = format.started(File::open(&self.path)?)?;
        }
        Ok(())
    }

    /// Every file that reading it opens.
    pub fn sources(&self) -> impl Iterator<Item = &Path> {
        let named =
            self.foreign.iter().flat_map(|(_, options)| options.ops.iter().chain(&options.elf));
        named.chain([&self.path]).map(PathBuf::as_path)
    }

    /// The path that it was opened by.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Reads it all, with the pool and the parts that a crash left beside it.
    pub fn read(&self, model: &mut dyn Replay) -> Result<(), ReadError> {
        self.read_with(model, &|_| ())
    }

    /// The same, telling `progress` of the bytes as they are read.
    pub fn read_with(
        &self,
        model: &mut dyn Replay,
        progress: &dyn Fn(usize),
    ) -> Result<(), ReadError> {
        let opened;
        let (start, file) = match &self.pipe {
            Some((pipe, start)) => (&start[..], pipe),
            None => {
                opened = File::open(&self.path)?;
                (&[][..], &opened)
            }
        };
        if let Some((format, options)) = &self.foreign {
            return format.read(
                start.chain(WithProgress(file, progress)),
                &self.identity.program,
                options,
                model,
            );
        }
        let mut reader = CaptureReader::default();
        reader.feed(start, model)?;
        // A recording process holds a lock on its capture, and its pool changes under a reader.
        let is_live = matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
        _ = file.unlock();
        let paths = || [Ok(self.path.clone()), self.path.canonicalize()].into_iter().flatten();
        let parts = paths().filter(|_| self.is_file()).find_map(|path| parts::find(&path));
        // Small enough to leave the statistics in the cache.
        let mut buffer = vec![0; READ_SIZE / 4];
        for file in parts.as_deref().unwrap_or(std::slice::from_ref(file)) {
            loop {
                match WithProgress(file, progress).read(&mut buffer) {
                    Ok(0) => break,
                    Ok(len) => reader.feed(&buffer[..len], model)?,
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                    Err(error) => return Err(error.into()),
                }
            }
        }
        if !is_live {
            reader.recover(paths().flat_map(|capture| possible_pools(&capture)), model)?;
        }
        reader.finish(if is_live { InputEnd::StillRecording } else { InputEnd::Over }, model)
    }
}
