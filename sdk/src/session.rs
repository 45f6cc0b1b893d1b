//! The lifetime of a recording.

use std::fmt;
use std::string::String;
use std::vec::Vec;

use tickscope_core::session::{Settings, Strictness};

use crate::backend::control;

/// Why a session could not start, or an output could not be written. It shows each cause on a line.
#[derive(Clone)]
pub struct Error {
    causes: Vec<String>,
}

impl Error {
    pub(crate) fn new(causes: Vec<String>) -> Self {
        Self { causes }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.causes.join("\n"))
    }
}

/// The same as `Display`, because this is what `unwrap` and `main` show.
impl fmt::Debug for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

impl std::error::Error for Error {}

/// A recording, which ends and writes its outputs when this is dropped or the process calls `exit`.
///
/// On Windows, end it before `process::exit`, which there leaves only a capture, as a crash does.
///
/// A process has one at a time, and may have any number in turn.
#[derive(Debug)]
#[must_use = "recording ends when the session is dropped; write `let _session = …`"]
pub struct Session {
    /// `None` if profiling is off.
    handle: Option<control::Handle>,
}

impl Session {
    pub(crate) fn start(settings: Settings, strictness: Strictness) -> Result<Self, Error> {
        control::start(settings, strictness).map(|handle| Self { handle }).map_err(Error::new)
    }

    /// Ends the recording and writes its outputs.
    ///
    /// # Errors
    ///
    /// If an output could not be written. The others are complete, and the capture is kept.
    pub fn finish(mut self) -> Result<(), Error> {
        self.handle
            .take()
            .map_or(Ok(()), |handle| control::finish(handle, Strictness::Return))
            .map_err(Error::new)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if let Some(handle) = self.handle.take() {
            _ = control::finish(handle, Strictness::Print);
        }
    }
}

/// Starts recording if `TICKSCOPE` says so. Keep the result alive: `let _session = init();`.
///
/// It never panics, and installs no subscriber, nor a signal handler unless asked to. A problem gets a line on
/// stderr, and what can go on does. With profiling off, no thread is started and no file is touched.
pub fn init() -> Session {
    Session::start(Settings::default(), Strictness::Print).unwrap_or(Session { handle: None })
}

/// Like [`init`], but returns a problem instead of printing it.
///
/// # Errors
///
/// As for [`Config::start`](crate::Config::start).
pub fn try_init() -> Result<Session, Error> {
    Session::start(Settings::default(), Strictness::Return)
}
