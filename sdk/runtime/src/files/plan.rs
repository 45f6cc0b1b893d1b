//! From the outputs that are asked for to the files that a session has.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;
use std::{env, io};

use tickscope_exporters::Destination;
use tickscope_exporters::files::output::{OutputFile, is_stream};
use tickscope_exporters::output::{
    Class, Format, Output, Outputs, Place, Placeholders, Target, is_per_process,
    rank_from_environment,
};
use tickscope_layers::os;

use crate::files::claim::{Claim, tagged};
use crate::files::crashed;

/// An output that has its file.
#[derive(Debug)]
pub(crate) struct Placed {
    pub(crate) claim: Arc<Claim>,
    pub(crate) output: Output,
    /// The session made this capture for itself, and removes it if all goes well.
    pub(crate) is_implicit: bool,
}

impl Placed {
    pub(crate) fn class(&self) -> Class {
        self.output.format.class
    }

    /// What to call it in a message.
    pub(crate) fn name(&self) -> String {
        self.claim.shown.display().to_string()
    }

    /// The claim, if this is a regular file.
    pub(crate) fn regular_file(&self) -> Option<&Arc<Claim>> {
        Some(&self.claim).filter(|claim| claim.is_regular)
    }

    /// Empties the file for writing. An unfinished recording in it is moved aside, as one of at most
    /// `crashes`.
    pub(crate) fn open(&mut self, crashes: usize) -> io::Result<Destination> {
        let path = &self.claim.shown.clone();
        if self.claim.is_regular && crashes > 0 && crashed::unfinished(path).is_some() {
            let is_private = self.claim.is_private();
            let prefix = crashed::move_aside(path).map_err(|error| {
                io::Error::other(format!(
                    "it holds an unfinished recording, which cannot be moved aside: {error}"
                ))
            })?;
            self.claim = Claim::output(path, is_private, |_| false)?.into();
            crashed::remove_oldest(&prefix, crashes, |_| true);
        }
        self.claim.empty()?;
        let file = OutputFile::new(self.claim.clone(), self.claim.is_regular);
        let terminal_width =
            file.with_file(|file| Ok(os::terminal_width(file))).unwrap_or_default();
        Ok(self.output.opened(file, terminal_width))
    }
}

/// The program's file name.
pub(crate) fn program() -> String {
    let path = env::current_exe()
        .ok()
        .or_else(|| env::args_os().next().map(Into::into))
        .unwrap_or_default();
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.strip_suffix(env::consts::EXE_SUFFIX).unwrap_or(&name).to_owned()
}

/// What a capture calls this process. Nextest runs one program many times at once, for a test each. With the
/// test in their names, readers do not take those for the workers of one job.
pub(crate) fn process_name() -> String {
    let test = env::args_os().skip_while(|argument| argument != "--exact").nth(1);
    match test.filter(|_| env::var_os("NEXTEST").is_some()) {
        Some(test) => format!("{} {}", program(), test.display()),
        // Every doctest has this name.
        None if program() == "rust_out" => format!("doctest {}", std::process::id()),
        None => program(),
    }
}

pub(crate) fn cannot_write(name: &str, error: &io::Error) -> String {
    format!("cannot write {name}: {error}")
}

/// Takes the traces out of `outputs`, and gives a note on each. A table takes their place if need be.
pub(crate) fn leave_out_traces(outputs: &mut Outputs) -> Vec<String> {
    let is_trace = |output: &mut Output| output.format.needs_events();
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
pub(crate) fn place_outputs(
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
        let (path, claim): (PathBuf, _) = match output.place(&placeholders, true) {
            Place::Stream(name, file) => (name.into(), file.map(|file| Claim::stream(name, file))),
            Place::Path(mut path) => {
                let is_shared =
                    matches!(&output.target, Target::File(template) if !is_per_process(template));
                // Locks cannot keep ranks apart: one may end before another starts, or be on another host.
                if has_peers && is_shared && !is_stream(&path) {
                    path = tagged(&path, &format!("rank{rank}"));
                }
                let claim = Claim::output(&path, false, crashed::is_from_before_exec);
                (path, claim)
            }
        };
        match claim {
            Ok(claim) => {
                if claim.shown != path {
                    let (wanted, taken) = (path.display(), claim.shown.display());
                    notes.push(format!("{wanted} belongs to another recording; using {taken}"));
                }
                placed.push(Placed {
                    output: output.clone(),
                    claim: claim.into(),
                    is_implicit: false,
                });
            }
            Err(error) => problems.push(cannot_write(&path.display().to_string(), &error)),
        }
    }
    (placed, notes)
}

/// Puts a capture that is a regular file first in `placed`. If none was asked for and one `is_needed`,
/// creates one beside the first output, or else in the current or the temporary folder. At most
/// `crashes` of the captures that earlier crashes left there are kept.
pub(crate) fn put_capture_first(
    placed: &mut Vec<Placed>,
    is_needed: bool,
    crashes: usize,
) -> io::Result<()> {
    let is_capture =
        |output: &Placed| output.class() == Class::Capture && output.regular_file().is_some();
    if let Some(index) = placed.iter().position(is_capture) {
        placed[..=index].rotate_right(1);
        return Ok(());
    }
    if !is_needed {
        return Ok(());
    }
    let beside = placed.iter().find_map(Placed::regular_file).map(|first| {
        let mut prefix = first.shown.clone().into_os_string();
        prefix.push(".");
        prefix
    });
    let prefixes = ["tickscope-".into(), env::temp_dir().join("tickscope-").into_os_string()];
    let (program, rank) = (program(), rank_from_environment().map(|(rank, _)| rank));
    let mut result = Ok(());
    for prefix in beside.into_iter().chain(prefixes) {
        let mut stem = prefix.clone();
        stem.push(std::process::id().to_string());
        crashed::remove_oldest(Path::new(&prefix), crashes, |old| {
            old.program == program && old.rank == rank
        });
        match Claim::new_capture(&stem) {
            Ok(claim) => {
                let output = Output {
                    format: Format::CAPTURE,
                    target: Target::File(claim.shown.display().to_string()),
                };
                placed.insert(0, Placed { output, claim: claim.into(), is_implicit: true });
                return Ok(());
            }
            Err(error) => result = Err(error),
        }
    }
    result
}
