//! Controlling the running session from anywhere in the program. With none, each of these succeeds
//! and does nothing.

use std::path::PathBuf;
use std::string::String;

use tickscope_core::session::Switch;

use crate::backend::{Figures, control};
use crate::{Error, Stats, TableFormat};

/// Has every thread begin nothing more until [`resume`]. What is open still ends, and is recorded
/// whole. Pauses do not nest.
pub fn pause() {
    control::switch(Switch::Pause);
}

/// Undoes [`pause`], or `TICKSCOPE_START=paused`.
pub fn resume() {
    control::switch(Switch::Resume);
}

/// Like [`pause`], but only [`run`] undoes it. So an operator's choice outlasts the program's own
/// pauses and resumes.
pub fn stop() {
    control::switch(Switch::Stop);
}

/// Undoes both [`stop`] and [`pause`].
pub fn run() {
    control::switch(Switch::Run);
}

/// Brings every output up to date, and goes on recording. Tables in files are replaced.
///
/// # Errors
///
/// If an output could not be written.
pub fn dump() -> Result<(), Error> {
    control::dump(false).map_err(Error::new)
}

/// Ends the session as [`Session::finish`](crate::Session::finish) does, from wherever it is called.
///
/// # Errors
///
/// If an output could not be written.
pub fn dump_final() -> Result<(), Error> {
    control::dump(true).map_err(Error::new)
}

/// The figures of every call that has finished so far.
///
/// It waits for what has been recorded to be read, which for a capture with no other output starts
/// at the first call.
pub fn stats() -> Stats {
    Stats::new(Figures::take(false))
}

/// The figures of [`stats`] in Prometheus's text format, as the output `prometheus` has them. It is empty
/// if no session is running.
///
/// Serve it as `text/plain; version=0.0.4`, alone or after the program's other metrics. It waits as [`stats`]
/// does, so call it from a thread that may block.
pub fn prometheus() -> String {
    Figures::take(false).render(TableFormat::Prometheus)
}

/// Like [`stats`], and then starts them again from nothing, in tables too. The capture and the trace
/// keep everything.
pub fn reset_stats() -> Stats {
    Stats::new(Figures::take(true))
}

/// Saves the recent past of all threads, with the statistics so far, and gives the file's absolute path.
/// `None` unless a session is running in [`Mode::Flight`](crate::Mode::Flight).
///
/// # Errors
///
/// If it could not be written, or another was asked for within
/// [`snapshot_gap`](crate::Config::snapshot_gap).
pub fn snapshot() -> Result<Option<PathBuf>, Error> {
    control::snapshot().map_err(Error::new)
}

/// Carries out a command in text form, and gives its answer. A program can pass such text to its
/// servers over its own transport; `tickscope ctl` sends the same.
///
/// | Command | As |
/// |---|---|
/// | `status` | Answers `running`, `paused`, `stopped` or `off`, and the settings that can change |
/// | `pause`, `resume`, `stop`, `run` | [`pause`], [`resume`], [`stop`], [`run`] |
/// | `dump`, `dump final` | [`dump`], [`dump_final`] |
/// | `stats [format=FORMAT] [sort=KEY] [ascending] [reset]` | [`stats`], as text |
/// | `reset` | [`reset_stats`] |
/// | `snapshot` | [`snapshot`]; answers the path |
/// | `set KEY=VALUE` | Changes `filter`, `kinds`, `period` or `budget`, written as in the environment |
///
/// # Errors
///
/// If the text is no command, or a dump fails. Nothing is changed by a bad command.
pub fn command(text: &str) -> Result<String, Error> {
    control::command(text).map_err(Error::new)
}
