//! Commands to the running session, as calls and as text.

use std::path::PathBuf;

use tickscope_core::session::{Causes, Strictness, Switch};
use tickscope_exporters::command::Command;
#[cfg(feature = "outputs")]
use tickscope_exporters::{TableFormat, analysis::Summary, command::to_hex, output::render_table};
use tickscope_layers::{own_work, sample_heap};

use crate::current::{finish_if, with_running};

const NO_CHECKPOINT: &str = "a checkpoint needs a session with TICKSCOPE_MODE=summary or flight";

fn error(cause: String) -> Causes {
    vec![cause]
}

/// Pauses, resumes, stops or runs.
pub fn switch(switch: Switch) {
    with_running(|running| running.switch(switch));
    sample_heap();
}

/// Brings every output up to date. If `is_final`, the session ends.
pub fn dump(is_final: bool) -> Result<(), Causes> {
    if is_final {
        return finish_if(|_| true, Strictness::Return);
    }
    sample_heap();
    let causes = with_running(|running| running.dump()).unwrap_or_default();
    if causes.is_empty() { Ok(()) } else { Err(causes) }
}

/// The figures so far. If `resets`, they then start again from nothing.
#[cfg(feature = "outputs")]
pub fn summary(resets: bool) -> Summary {
    sample_heap();
    let summary = with_running(|running| running.summary(resets)).flatten().unwrap_or_default();
    // The program will free the result, so copy it outside `own_work`, where the allocation is counted.
    let copy = summary.clone();
    own_work(|| drop(summary));
    copy
}

/// A table as text.
#[cfg(feature = "outputs")]
pub fn table_text(summary: &Summary, format: TableFormat) -> String {
    String::from_utf8(render_table(summary, format, None)).unwrap_or_default()
}

/// Saves the recent past; `None` outside flight mode.
pub fn snapshot() -> Result<Option<PathBuf>, Causes> {
    sample_heap();
    let saved = with_running(|running| running.snapshot()).flatten();
    // As in `summary`: the program will free the result, so its allocation must be counted.
    let copy = saved.clone();
    own_work(|| drop(saved));
    copy.transpose().map_err(error)
}

/// Carries out a command in text form, and gives its answer.
pub fn command(text: &str) -> Result<String, Causes> {
    match text.parse().map_err(error)? {
        Command::Status => {
            return Ok(with_running(|running| running.status()).unwrap_or("off\n".to_owned()));
        }
        #[cfg(not(feature = "outputs"))]
        Command::Stats { .. } | Command::Reset => {
            return Err(error("statistics need tickscope's feature `record`".to_owned()));
        }
        #[cfg(feature = "outputs")]
        Command::Stats { format, key, order, top, all_slowest, resets } => {
            let mut figures = summary(resets);
            figures.sort(key, order);
            figures.detail.all_slowest = all_slowest;
            top.inspect(|count| figures.keep_top(*count));
            return Ok(table_text(&figures, format));
        }
        Command::Snapshot => {
            let path = snapshot()?.ok_or_else(|| {
                error("a snapshot needs a session with TICKSCOPE_MODE=flight".to_owned())
            })?;
            return Ok(format!("{}\n", path.display()));
        }
        #[cfg(not(feature = "outputs"))]
        Command::Checkpoint => return Err(error(NO_CHECKPOINT.to_owned())),
        #[cfg(feature = "outputs")]
        Command::Checkpoint => {
            let capture = with_running(|running| running.checkpoint()).flatten();
            let text = capture.as_ref().map(|capture| to_hex(capture.pieces()));
            own_work(|| drop(capture));
            return text.ok_or_else(|| error(NO_CHECKPOINT.to_owned()));
        }
        Command::Pause => switch(Switch::Pause),
        Command::Resume => switch(Switch::Resume),
        Command::Stop => switch(Switch::Stop),
        Command::Run => switch(Switch::Run),
        Command::Dump { is_final } => dump(is_final)?,
        #[cfg(feature = "outputs")]
        Command::Reset => drop(summary(true)),
        Command::Set { key, value } => {
            with_running(|running| running.set(&key, &value)).unwrap_or(Ok(())).map_err(error)?
        }
    }
    Ok(String::new())
}
