//! Why an input cannot be read.

use std::{error, fmt, io};

use tickscope_core::capture::VERSION;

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
                "from its first byte on, it is not a tickscope capture, a Chrome trace, a Perfetto trace, a ProfInfer trace or a firmware stream; {HINT}"
            ),
            Self::NotACapture(Some(what)) => write!(out, "not a tickscope capture, but {what}"),
            Self::UnknownVersion(version) => write!(
                out,
                "the capture has format version {version}, and this tickscope reads versions up to {VERSION}; \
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
