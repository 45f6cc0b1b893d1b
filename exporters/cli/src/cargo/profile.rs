//! The command as the user gives it: build, run, and make the outputs.

use std::env;
use std::path::Path;

use anyhow::{Context, Result, bail};
use tickscope_exporters::output::{Format, Output, Outputs, Target};

use super::arguments::{Action, Arguments};
use super::build::Builder;
use super::lock::Lock;
use super::plan::{Plan, modified};
use super::rewrite::Rules;
use super::workspace::{COMMON_OPTIONS, Workspace};
use crate::arguments::Merging;
use crate::child;
use crate::record::{Recording, record};

/// How many rows fit on a screen beside the findings.
const USUAL_ROWS: usize = 30;
/// Exact counts matter more than speed in a test, so its process records this many calls before any throttling.
const TEST_THROTTLE: &str = "20000000";

/// What `TICKSCOPE` asks for.
fn asked_outputs() -> Result<Outputs> {
    let (mut outputs, list) = (Outputs::default(), env::var_os("TICKSCOPE").unwrap_or_default());
    outputs.add(list.to_str().with_context(|| format!("TICKSCOPE: {list:?} is not UTF-8"))?);
    match outputs.errors.pop() {
        Some(error) => bail!("TICKSCOPE: {error}"),
        None => Ok(outputs),
    }
}

fn usual_outputs(folder: &Path) -> Vec<Output> {
    let current = env::current_dir().unwrap_or_default();
    let folder = folder.strip_prefix(current).unwrap_or(folder);
    let output = |format: Format| {
        let in_folder = |name| Target::File(folder.join(name).display().to_string());
        Output { format, target: format.default_path.map_or(Target::Console, in_folder) }
    };
    ["table", "why", "capture", "html"].into_iter().filter_map(Format::named).map(output).collect()
}

/// Gives the exit status.
pub(super) fn run(arguments: &Arguments) -> Result<u8> {
    let (options, asked) = (&arguments.options, asked_outputs()?);
    let workspace = &Workspace::find(arguments)?;
    let folder = workspace.make_folder()?;
    let lock = Lock::resolve(&workspace.workspace_root, &folder, arguments.only(COMMON_OPTIONS))?;
    let plan = Plan {
        sdk: None,
        packages: workspace.packages(&options.crates, &lock)?,
        rules: Rules {
            functions: options.functions.join(","),
            always: options.always.join(","),
            has_tickscope: lock.packages().contains_key("tickscope"),
        },
        folder: folder.clone(),
        version: modified(&env::current_exe()?),
    };
    let mut builder = Builder { arguments, workspace, plan };
    // Where Cargo cannot tell which program to run, it is left to say so.
    let has_program = options.action != Action::Run
        || arguments.has("--bin --example")
        || workspace.default_program(arguments).is_some();
    if has_program {
        builder.build()?;
    }

    let (command, words) = arguments.for_running();
    let mut cargo = builder.cargo(command)?;
    cargo.args(words);
    if asked.off || !has_program || arguments.has("--no-run") {
        return Ok(child::shell_status(child::run(&mut cargo).context("cannot run Cargo")?));
    }
    let is_test = matches!(options.action, Action::Test | Action::Nextest);
    cargo.env("TICKSCOPE_AUTOSTART", "on");
    // Samples show the time of the functions that are left out or throttled.
    let defaults = [("TICKSCOPE_CAUSES", "on"), ("TICKSCOPE_THROTTLE", TEST_THROTTLE)];
    for (name, value) in &defaults[..if is_test { 2 } else { 1 }] {
        if env::var_os(name).is_none_or(|given| given.is_empty()) {
            cargo.env(name, value);
        }
    }
    let is_usual = asked.outputs.is_empty();
    let recording = Recording {
        outputs: if is_usual { usual_outputs(&folder) } else { asked.outputs },
        merging: &Merging { align: None },
        top: options.top.map(usize::from).or((is_usual && !is_test).then_some(USUAL_ROWS)),
        beside: Some(folder),
        if_empty: "no program of this workspace ran, or it cannot be profiled".to_owned(),
    };
    record(&mut cargo, recording)
}
