//! `tickscope record`.
//!
//! Every process that the command starts writes a capture of its own into one folder. They are merged
//! when the command has ended, and removed only if the outputs hold all that they do.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use anyhow::{Context, Result, anyhow};
use tickscope_exporters::ExportOptions;
use tickscope_exporters::files::capture::SNAPSHOT_TAG;
use tickscope_exporters::files::capture::remove_companions;
use tickscope_exporters::output::{Output, Target};
use tickscope_exporters::read::Input;
use tickscope_exporters::text::escape::shell_word;
use tickscope_exporters::text::quantity::{SIZE_FORMS, or_off, parse_size};

use crate::arguments::{Merging, Record};
use crate::child;
use crate::console::{BAD_INPUT, say};
use crate::export::{Job, VIEWER_LIMIT, parse_outputs};
use crate::staged::folder_of;

/// Makes a folder for the captures, if possible beside the first output, on the disk that the user chose.
fn make_folder(outputs: &[Output], beside: Option<PathBuf>) -> Result<PathBuf> {
    let mut parents = Vec::from_iter(beside);
    for output in outputs {
        // An output that cannot be written is better found before the command has run.
        if let Target::File(template) = &output.target
            && !template.contains('{')
        {
            parents.push(
                folder_of(Path::new(template))
                    .with_context(|| format!("cannot write {template}"))?,
            );
        }
    }
    // The path goes into `TICKSCOPE`, where these characters have meanings.
    let is_plain = |path: &PathBuf| {
        path.to_str().is_some_and(|path| !path.contains([',', '{']) && !path.starts_with("/dev"))
    };
    let parents = parents
        .into_iter()
        .take(1)
        .chain(env::current_dir())
        .chain([env::temp_dir()])
        .filter(is_plain);
    let mut builder = tempfile::Builder::new();
    // The captures hold all that the outputs will, and those may be private.
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    let mut made = parents.map(|parent| builder.prefix("tickscope-record-").tempdir_in(parent));
    let folder = made.find_map(Result::ok).context("cannot make a folder for the captures")?;
    Ok(folder.keep())
}

fn max_json() -> Result<Option<u64>> {
    match env::var("TICKSCOPE_MAX_JSON").ok().filter(|value| !value.trim().is_empty()) {
        Some(value) => or_off(&value, parse_size).ok_or_else(|| {
            anyhow!("TICKSCOPE_MAX_JSON={value:?} is not understood; use off, or {SIZE_FORMS}")
        }),
        None => Ok(Some(VIEWER_LIMIT)),
    }
}

fn captures_in(folder: &Path) -> Result<Vec<Input>> {
    let mut inputs = Vec::new();
    for entry in
        fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))?
    {
        let path = entry?.path();
        let name = path.file_name().unwrap_or_default();
        if name.to_string_lossy().contains(&format!(".{SNAPSHOT_TAG}")) {
            // A snapshot repeats part of a capture, and is a result of its own.
            let kept = folder.with_file_name(name);
            #[cfg(unix)]
            fs::set_permissions(&path, std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
            fs::rename(&path, &kept).with_context(|| format!("cannot write {}", kept.display()))?;
            say(&format!("kept the snapshot {}", kept.display()));
        } else if path.extension().is_some_and(|ending| ending == "ticks") {
            match Input::open(&path) {
                Ok(input) => inputs.push(input),
                Err(error) => say(&format!("left out {}: {error}", path.display())),
            }
        }
    }
    inputs.sort_by_key(|input| input.identity.started);
    Ok(inputs)
}

/// Ctrl-C ends a command such as Cargo at once, and the processes that it started a moment later.
fn wait_for_writers(folder: &Path) {
    let deadline = Instant::now() + Duration::from_secs(2);
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    // The file is opened each time, since summary mode replaces its capture.
    let is_locked = |path: &Path| {
        fs::File::open(path)
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(fs::TryLockError::WouldBlock)))
    };
    for entry in entries {
        while is_locked(&entry.path()) && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(10));
        }
    }
}

fn remove(folder: &Path, inputs: &[Input]) {
    inputs.iter().for_each(|input| remove_companions(input.path()));
    _ = fs::remove_dir_all(folder);
}

/// Gives the command's status, or [`BAD_INPUT`] if it succeeded and the export did not.
pub(crate) fn run(arguments: &Record) -> Result<u8> {
    let outputs = parse_outputs(&arguments.outputs)?;
    let (program, program_arguments) =
        arguments.command.split_first().context("no command is given")?;
    let if_empty = format!("{} did not call `tickscope::init()`", program.display());
    let recording =
        Recording { outputs, merging: &arguments.merging, top: None, beside: None, if_empty };
    record(Command::new(program).args(program_arguments), recording)
}

/// What to make of a command's captures.
pub(crate) struct Recording<'a> {
    pub(crate) outputs: Vec<Output>,
    pub(crate) merging: &'a Merging,
    /// How many rows a text table keeps.
    pub(crate) top: Option<usize>,
    /// The folder for the captures to wait in, if not that of the first output.
    pub(crate) beside: Option<PathBuf>,
    /// The likely cause if there are no captures.
    pub(crate) if_empty: String,
}

/// Runs `command`, and gives its status as [`run`] does.
pub(crate) fn record(command: &mut Command, recording: Recording<'_>) -> Result<u8> {
    let Recording { outputs, merging, top, beside, if_empty } = recording;
    let options = ExportOptions { max_json: max_json()?, top, ..ExportOptions::default() };
    let folder = make_folder(&outputs, beside)?;

    let program = command.get_program().to_owned();
    command.env("TICKSCOPE", folder.join("{host}-{pid}-{time}.ticks")).env("TICKSCOPE_QUIET", "on");
    // The command is asked only for a capture, and so cannot tell that findings are wanted.
    if outputs.iter().any(|output| output.format.is_why())
        && env::var_os("TICKSCOPE_CAUSES").is_none()
    {
        command.env("TICKSCOPE_CAUSES", "on");
    }
    let status = child::run(command)
        .inspect_err(|_| remove(&folder, &[]))
        .with_context(|| format!("cannot run {}", program.display()))?;
    let status = child::shell_status(status);

    if status > 128 {
        wait_for_writers(&folder);
    }
    let inputs = captures_in(&folder)?;
    if inputs.is_empty() {
        say(&format!("nothing was recorded: {if_empty}"));
        remove(&folder, &[]);
        return Ok(status);
    }
    let sources = format!("{}/*.ticks", shell_word(&folder));
    let job = Job {
        inputs: &inputs,
        outputs: &outputs,
        options,
        merging,
        console_is_stderr: true,
        sources,
    };
    let result = job.run().inspect_err(|error| say(&format!("{error:#}")));
    if matches!(result, Ok(true)) {
        remove(&folder, &inputs);
    } else {
        say(&format!("kept the captures, which `tickscope table {}` reads", job.sources));
    }
    Ok(if status == 0 && result.is_err() { BAD_INPUT } else { status })
}
