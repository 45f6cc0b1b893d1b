//! Commands to the running session, as calls and as text.

use std::path::PathBuf;

use tickscope_exporters::command::Command;
use tickscope_layers::{own_work, sample_heap};

use super::control::{finish_if, with_running};
use super::prelude::*;
use super::statistics::Figures;
use crate::Error;
use crate::control::Switch;
use crate::session::Strictness;

fn error(cause: String) -> Error {
    Error { causes: vec![cause] }
}

pub(crate) fn switch(switch: Switch) {
    with_running(|running| running.switch(switch));
    sample_heap();
}

pub(crate) fn dump(is_final: bool) -> Result<(), Error> {
    if is_final {
        return finish_if(|_| true, Strictness::Return);
    }
    sample_heap();
    let causes = with_running(|running| running.dump()).unwrap_or_default();
    if causes.is_empty() { Ok(()) } else { Err(Error { causes }) }
}

pub(crate) fn figures(resets: bool) -> Figures {
    sample_heap();
    let summary = with_running(|running| running.summary(resets)).flatten().unwrap_or_default();
    // The program will free it, so the program's allocator count must have seen it made.
    let copy = summary.clone();
    own_work(|| drop(summary));
    Figures(copy)
}

pub(crate) fn snapshot() -> Result<Option<PathBuf>, Error> {
    sample_heap();
    let saved = with_running(|running| running.snapshot()).flatten();
    // As for the figures, the program must free only what it was seen to allocate.
    let copy = saved.clone();
    own_work(|| drop(saved));
    copy.transpose().map_err(error)
}

pub(crate) fn command(text: &str) -> Result<String, Error> {
    match text.parse().map_err(error)? {
        Command::Status => {
            return Ok(with_running(|running| running.status()).unwrap_or("off\n".to_owned()));
        }
        Command::Stats { format, key, order, resets } => {
            let mut figures = figures(resets);
            figures.sort(key, order);
            return Ok(figures.render(format));
        }
        Command::Snapshot => {
            let path = snapshot()?.ok_or_else(|| {
                error("a snapshot needs a session with TICKSCOPE_MODE=flight".to_owned())
            })?;
            return Ok(format!("{}\n", path.display()));
        }
        Command::Pause => switch(Switch::Pause),
        Command::Resume => switch(Switch::Resume),
        Command::Stop => switch(Switch::Stop),
        Command::Run => switch(Switch::Run),
        Command::Dump { is_final } => dump(is_final)?,
        Command::Reset => drop(figures(true)),
        Command::Set { key, value } => {
            with_running(|running| running.set(&key, &value)).unwrap_or(Ok(())).map_err(error)?
        }
    }
    Ok(String::new())
}
