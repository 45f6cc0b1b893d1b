//! `tickscope export`, whose work `record` shares.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use tickscope_exporters::files::output::OutputFile;
use tickscope_exporters::output::{Class, Output, Outputs, Place, Placeholders, report};
use tickscope_exporters::read::Input;
use tickscope_exporters::text::escape::shell_word;
use tickscope_exporters::text::quantity::Bytes;
use tickscope_exporters::write::timeline::Cut;
use tickscope_exporters::{Destination, Export, ExportOptions, Status};

use crate::arguments::{Inputs, Merging};
use crate::console::say;
use crate::inputs::{open_inputs, read_inputs};
use crate::staged::{Staged, folder_of};

/// Viewers are reported to fail from about this size of JSON.
pub(crate) const VIEWER_LIMIT: u64 = 256 << 20;

pub(crate) fn parse_outputs(lists: &[String]) -> Result<Vec<Output>> {
    let mut outputs = Outputs::default();
    lists.iter().for_each(|list| outputs.add(list));
    if let Some(error) = outputs.errors.pop() {
        return Err(error.into());
    }
    if outputs.off || outputs.outputs.is_empty() {
        bail!("-o names no output; give a path such as trace.json");
    }
    Ok(outputs.outputs)
}

/// One pass from inputs to outputs.
pub(crate) struct Job<'a> {
    pub(crate) inputs: &'a [Input],
    pub(crate) outputs: &'a [Output],
    pub(crate) options: ExportOptions,
    pub(crate) merging: &'a Merging,
    /// Whether a table with no path goes to stderr, because stdout belongs to another program.
    pub(crate) console_is_stderr: bool,
    /// The inputs as shell words, for the commands that messages suggest.
    pub(crate) sources: String,
}

/// An output while it is being written.
struct Opened {
    name: String,
    staged: Option<Staged>,
    /// The file that it will replace, however its path was spelled.
    target: Option<PathBuf>,
}

/// `path` without links or dots, whether or not the file is there yet.
fn resolved(path: &Path) -> Result<PathBuf> {
    path.canonicalize().or_else(|_| {
        Ok(folder_of(path)?.canonicalize()?.join(path.file_name().unwrap_or_default()))
    })
}

impl Job<'_> {
    fn open(&self, output: &Output, opened: &[Opened]) -> Result<(Opened, Destination)> {
        let identity = self.inputs.first().map(|input| input.identity.clone()).unwrap_or_default();
        let placeholders = Placeholders {
            pid: identity.pid,
            rank: identity.rank.unwrap_or(0),
            host: &identity.host,
            exe: &identity.program,
            session: 1,
            started: identity.started,
        };
        let mut target = None;
        let (name, staged, file) = match output.place(&placeholders, self.console_is_stderr) {
            Place::Stream(name, file) => (name.to_owned(), None, file?),
            Place::Path(path) => {
                let name = path.display().to_string();
                let (staged, file) = Staged::create(&path, self.inputs)
                    .with_context(|| format!("cannot write {name}"))?;
                target = staged.is_regular().then(|| resolved(&path)).transpose()?;
                let is_same = |other: &Opened| {
                    other.name == name || target.is_some() && other.target == target
                };
                if opened.iter().any(is_same) {
                    bail!("{name} is given for two outputs");
                }
                (name, Some(staged), file)
            }
        };
        let can_rewind = staged.as_ref().is_some_and(Staged::is_regular);
        let terminal = terminal_size::terminal_size_of(&file).map(|(width, _)| width.0.into());
        Ok((
            Opened { name, staged, target },
            output.opened(OutputFile::new(Arc::new(file), can_rewind), terminal),
        ))
    }

    /// Writes every output that can be written. False if a trace hit its size limit or an input is still
    /// being recorded, so that the inputs are worth keeping.
    pub(crate) fn run(&self) -> Result<bool> {
        let (mut opened, mut destinations, mut formats, mut failures) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for output in self.outputs {
            match self.open(output, &opened) {
                Ok((open, destination)) => {
                    opened.push(open);
                    destinations.push(destination);
                    formats.push(output.format);
                }
                Err(error) => failures.push(format!("{error:#}")),
            }
        }
        if opened.is_empty() {
            bail!(failures.join("; "));
        }
        let mut model = Export::start(destinations, self.options.clone());
        read_inputs(self.inputs, self.merging, &mut model)?;
        let exported = Export::finish(model);

        let (mut written, mut is_whole, mut shows_table) = (Vec::new(), true, false);
        for ((Opened { name, staged, .. }, format), status) in
            opened.into_iter().zip(formats).zip(&exported.statuses)
        {
            match status {
                Status::Failed(error) if error.kind() == ErrorKind::BrokenPipe => continue,
                // The writer refused, so the message omits the path. Several outputs often fail for the same
                // cause, which is reported once.
                Status::Failed(error) if error.kind() == ErrorKind::Other => {
                    let cause = error.to_string();
                    failures.extend((!failures.contains(&cause)).then_some(cause));
                    continue;
                }
                Status::Failed(error) => {
                    failures.push(format!("cannot write {name}: {error}"));
                    continue;
                }
                Status::Capped => {
                    is_whole = false;
                    let max_json = self.options.max_json.unwrap_or(0);
                    say(&report::capped(
                        &name,
                        &self.sources,
                        max_json,
                        &exported.min_duration_for(max_json),
                    ));
                }
                Status::Trace(len) if *len > VIEWER_LIMIT => {
                    let command = report::thinning_command(
                        &self.sources,
                        &exported.min_duration_for(VIEWER_LIMIT),
                    );
                    say(&format!(
                        "{name} holds {} of JSON, which viewers may not open; try a .pftrace, --from and --to, \
                         --filter, or {command}",
                        Bytes(*len)
                    ));
                }
                Status::Trace(_) | Status::Written => {}
            }
            shows_table |= staged.is_none() && format.default_path.is_none();
            match staged.map(Staged::commit) {
                Some(Err(error)) => failures.push(format!("cannot write {name}: {error}")),
                Some(Ok(())) => written.push((format, name)),
                None => {}
            }
        }
        if !shows_table {
            exported.summary.health.recording_notes().iter().for_each(|note| say(note));
        }
        if written.iter().any(|(format, _)| format.needs_events()) {
            exported.summary.health.note_on_events().inspect(|note| say(note));
        }
        if !written.is_empty() {
            say(&report::written(&written).join("; "));
        }
        if !failures.is_empty() {
            bail!(failures.join("; "));
        }
        Ok(is_whole && exported.summary.health.still_running == 0)
    }
}

pub(crate) fn export(
    arguments: &Inputs,
    merging: &Merging,
    outputs: &[Output],
    options: ExportOptions,
) -> Result<()> {
    let inputs = open_inputs(arguments)?;
    let options = ExportOptions { symbols: arguments.reading.symbols.clone(), ..options };
    let sources = arguments.files.iter().map(|path| shell_word(path)).collect::<Vec<_>>().join(" ");
    Job { inputs: &inputs, outputs, options, merging, console_is_stderr: false, sources }
        .run()
        .map(drop)
}

pub(crate) fn run(arguments: &crate::arguments::Export) -> Result<()> {
    let (outputs, cut) = (parse_outputs(&arguments.outputs)?, arguments.cutting.cut()?);
    if cut != Cut::default() && !outputs.iter().any(|output| output.format.class == Class::Trace) {
        say(
            "--from, --to, --min-duration and --filter cut only traces, and these outputs keep everything",
        );
    }
    export(
        &arguments.inputs,
        &arguments.merging,
        &outputs,
        ExportOptions { cut, grouping: arguments.counting.grouping(), ..ExportOptions::default() },
    )
}
