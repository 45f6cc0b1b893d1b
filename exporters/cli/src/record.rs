//! `tickscope record`.
//!
//! Every process that the command starts writes a capture of its own into one folder. They are merged
//! when the command has ended, and removed only if the outputs hold all that they do.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, anyhow};
use tickscope_exporters::ExportOptions;
use tickscope_exporters::files::capture::SNAPSHOT_TAG;
use tickscope_exporters::files::capture::remove_companions;
use tickscope_exporters::output::{Output, Target};
use tickscope_exporters::read::Input;
use tickscope_exporters::text::escape::shell_word;
use tickscope_exporters::text::quantity::{SIZE_FORMS, or_off, parse_size};

use crate::arguments::Record;
use crate::child;
use crate::console::{BAD_INPUT, say};
use crate::export::{Job, VIEWER_LIMIT, parse_outputs};
use crate::staged::folder_of;

/// Makes a folder for the captures, if possible beside the first output, on the disk that the user chose.
fn make_folder(outputs: &[Output]) -> Result<PathBuf> {
    let mut parents = Vec::new();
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

fn remove(folder: &Path, inputs: &[Input]) {
    inputs.iter().for_each(|input| remove_companions(input.path()));
    _ = fs::remove_dir_all(folder);
}

/// Gives the command's status, or [`BAD_INPUT`] if it succeeded and the export did not.
pub(crate) fn run(arguments: &Record) -> Result<u8> {
    let outputs = parse_outputs(&arguments.outputs)?;
    let options = ExportOptions { max_json: max_json()?, ..ExportOptions::default() };
    let (program, program_arguments) =
        arguments.command.split_first().context("no command is given")?;
    let folder = make_folder(&outputs)?;

    let mut command = Command::new(program);
    command
        .args(program_arguments)
        .env("TICKSCOPE", folder.join("{host}-{pid}-{time}.ticks"))
        .env("TICKSCOPE_QUIET", "on");
    let status = child::run(&mut command)
        .inspect_err(|_| remove(&folder, &[]))
        .with_context(|| format!("cannot run {}", program.display()))?;
    let status = child::shell_status(status);

    let inputs = captures_in(&folder)?;
    if inputs.is_empty() {
        say(&format!(
            "nothing was recorded: {} did not call `tickscope::init()`",
            program.display()
        ));
        remove(&folder, &[]);
        return Ok(status);
    }
    let sources = format!("{}/*.ticks", shell_word(&folder));
    let job = Job {
        inputs: &inputs,
        outputs: &outputs,
        options,
        merging: &arguments.merging,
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
