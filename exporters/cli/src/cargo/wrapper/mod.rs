//! This program as Cargo runs it in place of the compiler and of rustdoc.

mod attempt;
mod instrument;
mod mirror;
mod unit;

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};

use super::plan::{self, FOR_SDK, Plan, SDK_VARIABLE};
use crate::child::shell_status;
use unit::Unit;

fn run_as_it_is(command: &mut Command) -> Result<u8> {
    let status = command
        .status()
        .with_context(|| format!("cannot run {}", command.get_program().display()))?;
    Ok(shell_status(status))
}

/// Adds to a crate's dep-info the variables that change with the plan.
fn depend_on_plan(unit: &Unit, package: &str) -> Result<()> {
    let Some(path) = unit.dep_info().filter(|path| path.exists()) else { return Ok(()) };
    let mut text = fs::read(&path)?;
    let of_sdk = unit.has_tickscope().then(|| SDK_VARIABLE.to_owned());
    for name in [plan::package_variable(package)].into_iter().chain(of_sdk) {
        let value = env::var(&name).map(|value| format!("={value}")).unwrap_or_default();
        text.extend(format!("\n# env-dep:{name}{value}\n").bytes());
    }
    fs::write(&path, text).with_context(|| format!("cannot write {}", path.display()))
}

fn compile(plan: &Plan, mut unit: Unit) -> Result<u8> {
    let name = env::var("CARGO_PKG_NAME").unwrap_or_default();
    let folder = env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default();
    let mut status = None;
    // With `--target`, what is built for this machine runs only during the build.
    if let Some(sdk) =
        plan.sdk.as_ref().filter(|sdk| sdk.target.as_deref() == unit.value_of("--target"))
    {
        unit.link_with(sdk);
        if let Some(package) = plan.package(&name, Path::new(&folder)) {
            status = instrument::compile(&unit, plan, sdk, package, Path::new(&folder))?;
        }
    }
    let status = status.map_or_else(|| unit.run(run_as_it_is), Ok)?;
    depend_on_plan(&unit, &name)?;
    Ok(status)
}

/// `arguments` are rustdoc's, or else a compiler and its own. Gives the exit status.
pub(super) fn run(plan: &OsStr, mut arguments: Vec<OsString>) -> Result<u8> {
    let rustdoc = env::var_os(plan::RUSTDOC_VARIABLE).filter(|program| !program.is_empty());
    let is_rustdoc =
        arguments.first().is_none_or(|first| matches!(first.as_encoded_bytes(), [b'-' | b'@', ..]));
    let program =
        if is_rustdoc { rustdoc.unwrap_or_else(|| "rustdoc".into()) } else { arguments.remove(0) };
    // Cargo also asks for versions, and a build script may compile a probe.
    let unit = Unit::new(program.clone(), &arguments)
        .filter(|unit| is_rustdoc || unit.is_built_by_cargo());
    let Some(mut unit) = unit else { return run_as_it_is(Command::new(program).args(arguments)) };
    if plan == FOR_SDK {
        // Bitcode lets a program with LTO link it. The metadata tells its crates from the program's copies of them.
        unit.arguments
            .extend(["-Cembed-bitcode=yes", "-Cmetadata=cargo-tickscope"].map(String::from));
        return unit.run(run_as_it_is);
    }
    let plan = Plan::read(Path::new(plan))?;
    if is_rustdoc {
        plan.sdk.inspect(|sdk| unit.link_with(sdk));
        return unit.run(run_as_it_is);
    }
    compile(&plan, unit)
}
