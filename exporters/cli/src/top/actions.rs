//! What keys ask of the program.

use std::io::{BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use tickscope_exporters::files::capture::SNAPSHOT_TAG;
use tickscope_exporters::read::follow::{Stage, recorded_bytes, write_snapshot};
use tickscope_exporters::text::escape::shell_word;

use super::process::ask;
use super::source::checkpoint;
use super::watch::Status;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Action {
    Snapshot,
    /// Stops the recording, or lets it run again.
    Switch,
}

impl Action {
    /// Gives what to tell the user.
    pub(super) fn carry_out(self, status: &Status) -> String {
        let result = match self {
            _ if status.stage != Stage::Recording => Ok("the recording is over".to_owned()),
            Self::Snapshot => snapshot(status).map(|path| format!("saved {}", shell_word(&path))),
            Self::Switch => switch(status),
        };
        result.unwrap_or_else(|error| format!("{error:#}"))
    }
}

fn switch(status: &Status) -> Result<String> {
    let pid = status.pid.context("the program is not on this machine")?;
    let answer = ask(pid, "status").context("stopping the recording needs TICKSCOPE_CONTROL=on")?;
    // Unlike `pause`, this is not undone by the program's own `resume()`.
    let (command, notice) = match answer.starts_with("running") {
        true => ("stop", "the recording is stopped, also after you quit, until you press R again"),
        false => ("run", "the recording runs again"),
    };
    ask(pid, command).map(|_| notice.to_owned())
}

/// In flight mode the program saves one itself, if it has a socket. Otherwise it is a copy of what the
/// program has kept so far.
fn snapshot(status: &Status) -> Result<PathBuf> {
    // The first figures are on the screen before the socket has been tried.
    let controlled =
        status.pid.filter(|pid| status.switch.is_some() || ask(*pid, "status").is_ok());
    match controlled.map(|pid| ask(pid, "snapshot")) {
        Some(Ok(path)) => {
            let path = Path::new(path.trim_end_matches('\n'));
            let here = std::env::current_dir().unwrap_or_default();
            return Ok(path.strip_prefix(here).unwrap_or(path).to_owned());
        }
        Some(Err(error)) if !error.to_string().contains("TICKSCOPE_MODE=flight") => {
            return Err(error);
        }
        _ => {}
    }
    let saved = match (status.pid.filter(|_| status.is_socket), &status.capture) {
        (Some(pid), _) => save(&checkpoint(pid)?[..], status),
        (None, Some(capture)) => save(recorded_bytes(capture)?, status),
        (None, None) => bail!("there is no capture to take a snapshot of"),
    };
    saved.context("cannot save a snapshot in this folder")
}

/// Saves it whole or not at all, for its owner alone, under the first free name.
fn save(capture: impl Read, status: &Status) -> Result<PathBuf> {
    let mut file = tempfile::Builder::new().prefix(".tickscope-").tempfile_in(".")?;
    let mut out = BufWriter::new(&mut file);
    write_snapshot(capture, status.reached.0, &mut out)?;
    out.flush()?;
    drop(out);
    let names =
        (1..).map(|number| format!("top-{}.{SNAPSHOT_TAG}{number}.ticks", status.identity.pid));
    let path = names.map(PathBuf::from).find(|path| !path.exists()).unwrap_or_default();
    file.persist_noclobber(&path).map_err(|failed| failed.error)?;
    Ok(path)
}
