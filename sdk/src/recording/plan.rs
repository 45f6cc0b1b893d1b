//! From the outputs that are asked for to the files that a session has.

use std::fs::File;
use std::path::Path;
use std::time::SystemTime;
use std::{env, io};

use tickscope_exporters::Destination;
use tickscope_exporters::output::{
    Format, Output, Outputs, Placeholders, Target, is_per_process, rank_from_environment,
};
use tickscope_exporters::write::{streams, table};
use tickscope_layers::os;

use super::claim::{Claim, is_stream, tagged};
use super::prelude::*;

#[derive(Debug)]
pub(super) enum Place {
    File(Claim),
    Stdout,
    Stderr,
}

/// An output that has its place.
#[derive(Debug)]
pub(super) struct Placed {
    pub(super) format: Format,
    pub(super) place: Place,
    gzip: bool,
    /// The session made this capture for itself, and removes it if all goes well.
    pub(super) is_implicit: bool,
}

impl Placed {
    /// What to call it in a message.
    pub(super) fn name(&self) -> String {
        match &self.place {
            Place::File(claim) => claim.shown.display().to_string(),
            Place::Stdout => "stdout".to_owned(),
            Place::Stderr => "stderr".to_owned(),
        }
    }

    /// The claim, if this is a regular file.
    pub(super) fn regular_file(&self) -> Option<&Claim> {
        match &self.place {
            Place::File(claim) if claim.is_regular => Some(claim),
            _ => None,
        }
    }

    /// Empties the file and opens it.
    pub(super) fn open(&self) -> io::Result<Destination> {
        let file: File = match &self.place {
            Place::File(claim) => claim.open(),
            Place::Stdout => streams::stdout(),
            Place::Stderr => streams::stderr(),
        }?;
        let can_rewind = self.regular_file().is_some();
        let width = if can_rewind { None } else { table::width(os::terminal_width(&file)) };
        Ok(Destination { format: self.format, file, can_rewind, gzip: self.gzip, width })
    }
}

/// The program's file name.
pub(super) fn program() -> String {
    let path = env::current_exe()
        .ok()
        .or_else(|| env::args_os().next().map(Into::into))
        .unwrap_or_default();
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.strip_suffix(env::consts::EXE_SUFFIX).unwrap_or(&name).to_owned()
}

pub(super) fn cannot_write(name: &str, error: &io::Error) -> String {
    format!("cannot write {name}: {error}")
}

/// Takes the traces out of `outputs`, and gives a note on each. A table takes their place if need be.
pub(super) fn leave_out_traces(outputs: &mut Outputs) -> Vec<String> {
    let is_trace = |output: &mut Output| matches!(output.format, Format::Chrome | Format::Perfetto);
    let note = |trace: Output| {
        let name = if let Target::File(path) = &trace.target { path } else { "the trace" };
        format!("TICKSCOPE_MODE=summary keeps no events, so {name} is not written")
    };
    let notes = outputs.outputs.extract_if(.., is_trace).map(note).collect();
    if outputs.outputs.is_empty() {
        outputs.add("table");
    }
    notes
}

/// The outputs that can be had, and notes on those that had to take another name.
pub(super) fn place_outputs(
    outputs: &[Output],
    session: u64,
    problems: &mut Vec<String>,
) -> (Vec<Placed>, Vec<String>) {
    let (host, exe, (rank, has_peers)) =
        (os::host_name(), program(), rank_from_environment().unwrap_or_default());
    let started = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().into();
    let placeholders =
        Placeholders { pid: std::process::id(), rank, host: &host, exe: &exe, session, started };
    let (mut placed, mut notes) = (Vec::new(), Vec::new());
    for output in outputs {
        let place = match &output.target {
            Target::Stdout => Place::Stdout,
            Target::Console => Place::Stderr,
            Target::File(template) => {
                let mut path = placeholders.fill(template);
                // Locks cannot keep ranks apart: one may end before another starts, or be on another host.
                if has_peers && !is_per_process(template) && !is_stream(&path) {
                    path = tagged(&path, &format!("rank{rank}"));
                }
                match Claim::output(&path) {
                    Ok(claim) => {
                        if claim.shown != path {
                            let (wanted, taken) = (path.display(), claim.shown.display());
                            notes.push(format!(
                                "{wanted} belongs to another recording; using {taken}"
                            ));
                        }
                        Place::File(claim)
                    }
                    Err(error) => {
                        problems.push(cannot_write(&path.display().to_string(), &error));
                        continue;
                    }
                }
            }
        };
        placed.push(Placed {
            format: output.format,
            place,
            gzip: output.is_gzip(),
            is_implicit: false,
        });
    }
    (placed, notes)
}

/// Puts first a capture that is a regular file: one that was asked for, or else, if `is_needed`, one
/// beside the first output, in the current folder or in the temporary one.
pub(super) fn put_capture_first(placed: &mut Vec<Placed>, is_needed: bool) -> io::Result<()> {
    let is_capture =
        |output: &Placed| output.format == Format::Capture && output.regular_file().is_some();
    if let Some(index) = placed.iter().position(is_capture) {
        placed[..=index].rotate_right(1);
        return Ok(());
    }
    if !is_needed {
        return Ok(());
    }
    let pid = std::process::id();
    let beside = placed.iter().find_map(Placed::regular_file).map(|first| {
        let mut stem = first.shown.clone().into_os_string();
        stem.push(format!(".{pid}"));
        stem
    });
    let own = format!("tickscope-{pid}");
    let stems = [Path::new(&own).into(), env::temp_dir().join(&own).into_os_string()];
    let mut result = Ok(());
    for stem in beside.into_iter().chain(stems) {
        match Claim::new_capture(&stem) {
            Ok(claim) => {
                let place = Place::File(claim);
                placed.insert(
                    0,
                    Placed { format: Format::Capture, place, gzip: false, is_implicit: true },
                );
                return Ok(());
            }
            Err(error) => result = Err(error),
        }
    }
    result
}
