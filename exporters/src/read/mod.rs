//! Input formats. A file is known by its content, never by its name.

mod capture;
#[cfg(feature = "foreign")]
mod chrome;
pub mod files;
#[cfg(feature = "foreign")]
mod firmware;
#[cfg_attr(not(feature = "foreign"), path = "no_foreign.rs")]
mod foreign;
#[cfg(feature = "foreign")]
mod gzip;
#[cfg(feature = "foreign")]
mod profinfer;
#[cfg(feature = "foreign")]
mod text;
#[cfg(feature = "foreign")]
pub mod transcode;

use std::fs::{File, TryLockError};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::{error, fmt};

use tickscope_core::Nanos;
use tickscope_core::capture::VERSION;

pub(crate) use capture::LiveReader;
pub use capture::{CaptureReader, Ending};

use crate::model::{Model, Sink};

/// How much of a file is read at a time.
pub const READ_SIZE: usize = 256 << 10;
/// How much of a file is enough to tell what it is.
const START_LEN: u64 = 16 << 10;

/// Why an input cannot be read at all. Damage further in is counted in the health instead.
#[derive(Debug)]
#[non_exhaustive]
pub enum ReadError {
    /// The system refused.
    Io(io::Error),
    /// There is nothing in it.
    Empty,
    /// It is something else; this is what it looks like, if that is known.
    NotACapture(Option<&'static str>),
    /// It is of this format version.
    UnknownVersion(u32),
    /// Its description of the process is cut off or damaged.
    NoStart,
    /// It is of another format, and this says what is wrong and where.
    Invalid(String),
}

impl fmt::Display for ReadError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        const HINT: &str = "record one with TICKSCOPE=run.ticks";
        match self {
            Self::Io(error) => error.fmt(out),
            Self::Invalid(cause) => out.write_str(cause),
            Self::Empty => write!(out, "the file is empty"),
            Self::NotACapture(None) => write!(
                out,
                "from its first byte on, it is not a tickscope capture, a Chrome trace, a ProfInfer trace or a firmware stream; {HINT}"
            ),
            Self::NotACapture(Some(what)) => write!(out, "not a tickscope capture, but {what}"),
            Self::UnknownVersion(version) => write!(
                out,
                "the capture has format version {version}, and this tickscope reads version {VERSION}; \
                 it is damaged, or needs a newer tickscope"
            ),
            Self::NoStart => write!(out, "the capture is cut off or damaged in its first block"),
        }
    }
}

impl error::Error for ReadError {}

impl From<io::Error> for ReadError {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

/// What some formats need to be told.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// The table of operators for ProfInfer's traces.
    pub ops: Option<PathBuf>,
    /// The firmware that made a stream.
    pub elf: Option<PathBuf>,
    /// The rate of its clock, in hertz.
    pub clock_rate: Option<u64>,
}

/// What an input says of itself before its events.
#[derive(Clone, Debug, Default)]
pub struct Identity {
    /// When its recording began, since the Unix epoch.
    pub started: Nanos,
    /// The recorded process's id.
    pub pid: u32,
    /// Its rank under a launcher.
    pub rank: Option<u32>,
    /// Its program's file name.
    pub program: String,
    /// Its machine's name.
    pub host: String,
}

struct Counted<'a>(&'a File, &'a dyn Fn(usize));

impl Read for Counted<'_> {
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
    foreign: Option<(foreign::Format, ReadOptions)>,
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
        let mut start = Vec::new();
        (&file).take(START_LEN).read_to_end(&mut start)?;
        let (identity, foreign) = match capture::identify(&start) {
            Err(error @ ReadError::NotACapture(_)) => {
                let format = foreign::Format::of(&start, options).ok_or(error)?;
                let program = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
                (Identity { program, ..Identity::default() }, Some((format, options.clone())))
            }
            identity => (identity?, None),
        };
        let pipe = (!file.metadata()?.is_file()).then_some((file, start));
        Ok(Self { path: path.to_owned(), pipe, foreign, identity })
    }

    /// Whether it is a capture, and not another tool's file.
    pub fn is_capture(&self) -> bool {
        self.foreign.is_none()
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
    pub fn read(&self, model: &mut Model<impl Sink>) -> Result<(), ReadError> {
        self.read_with(model, &|_| ())
    }

    /// The same, telling `progress` of the bytes as they are read.
    pub fn read_with(
        &self,
        model: &mut Model<impl Sink>,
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
                start.chain(Counted(file, progress)),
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
        let parts = paths().filter(|_| self.is_file()).find_map(|path| capture::parts::find(&path));
        let mut buffer = vec![0; READ_SIZE];
        for file in parts.as_deref().unwrap_or(std::slice::from_ref(file)) {
            loop {
                match Counted(file, progress).read(&mut buffer) {
                    Ok(0) => break,
                    Ok(len) => reader.feed(&buffer[..len], model)?,
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                    Err(error) => return Err(error.into()),
                }
            }
        }
        let pools = paths().flat_map(|capture| files::possible_pools(&capture));
        let ending = if is_live { Ending::StillRecording } else { Ending::Over(pools.collect()) };
        reader.finish(ending, model)
    }
}
