//! Building the workspace by a plan, before anything is run or recorded.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use anyhow::{Result, bail};

use super::arguments::{Action, Arguments};
use super::invoke::{Built, Stopped, cargo};
use super::plan::{Plan, Sdk, hash_of, modified, write_whole};
use super::report::{Outcome, Report};
use super::rewrite::normalised;
use super::sdk;
use super::workspace::Workspace;
use crate::console::{print, say};

pub(super) struct Builder<'a> {
    pub(super) arguments: &'a Arguments,
    pub(super) workspace: &'a Workspace,
    pub(super) plan: Plan,
}

impl Builder<'_> {
    /// Cargo, with `command` and our own target folder and wrapper. Further arguments can be added.
    pub(super) fn cargo(&self, command: &[&str]) -> Result<Command> {
        let (mut cargo, folder) = (cargo(), &self.plan.folder);
        cargo.args(command).arg("--target-dir").arg(folder);
        if self
            .workspace
            .build_directory
            .as_ref()
            .is_some_and(|own| *own != self.workspace.target_directory)
        {
            cargo
                .arg("--config")
                .arg(format!("build.build-dir={}", serde_json::to_string(folder)?));
        }
        self.plan.apply(&mut cargo)?;
        Ok(cargo)
    }

    fn build_once(&self) -> Result<Built> {
        let (arguments, (command, words)) = (self.arguments, self.arguments.for_building());
        let mut cargo = self.cargo(command)?;
        if arguments.options.action == Action::Run && !arguments.has("--bin --example") {
            cargo.args(
                self.workspace.default_program(arguments).map(|name| format!("--bin={name}")),
            );
        }
        let colour =
            arguments.values_of("--color").pop().or_else(|| env::var_os("CARGO_TERM_COLOR"));
        let has_colour = match colour.as_ref().and_then(|word| word.to_str()) {
            None | Some("auto") => io::stderr().is_terminal() && env::var_os("NO_COLOR").is_none(),
            Some(word) => word == "always",
        };
        cargo.arg("--message-format").arg(if self.is_asked_for("short") {
            "json-diagnostic-short"
        } else if has_colour {
            "json-diagnostic-rendered-ansi"
        } else {
            "json"
        });
        Built::by(cargo.args(words))
    }

    fn is_asked_for(&self, format: &str) -> bool {
        self.arguments
            .values_of("--message-format")
            .iter()
            .any(|given| given.to_string_lossy().contains(format))
    }

    /// Where the SDK of the last such build is noted. Starting with it saves building twice.
    fn last_sdk_path(&self) -> PathBuf {
        let choice = self.arguments.only("-r --release --profile --cargo-profile --target");
        self.plan.folder.join(format!(
            "plans/sdk-{}.json",
            hash_of((choice, self.arguments.options.action == Action::Bench))
        ))
    }

    /// Builds a workspace that has tickscope. Only Cargo knows which copy of that a build has, and with what
    /// features. So it builds by the last plan, and again if that proves wrong.
    fn build_with_tickscope(&mut self) -> Result<Built> {
        let last = fs::read(self.last_sdk_path())
            .ok()
            .and_then(|bytes| serde_json::from_slice(&bytes).ok());
        self.plan.sdk =
            last.filter(|sdk: &Sdk| sdk.files.first().and_then(|file| modified(file)) == sdk.built);
        let built = self.build_once()?;
        let (own, mut is_too_old) = (sdk::tickscope_in(&built), false);
        let right = match own {
            _ if built.status > 128 => return Ok(built),
            None if built.status != 0
                && self.plan.sdk.as_ref().is_none_or(|sdk| !sdk.is_bundled) =>
            {
                return Ok(built);
            }
            Some(own) if sdk::records(own) && sdk::has_attribute(own) => {
                sdk::describe(&built, &self.plan.folder, false)
            }
            _ => {
                is_too_old = own.is_some_and(sdk::records);
                Some(sdk::bundled(self.arguments, is_too_old)?)
            }
        };
        if is_too_old {
            say(
                "this workspace's tickscope is older than this program's, which takes its place; if that \
                 causes errors, run `cargo update tickscope`",
            );
        }
        if right == self.plan.sdk {
            return Ok(built);
        }
        write_whole(&self.last_sdk_path(), &serde_json::to_vec(&right)?)?;
        self.plan.sdk = right;
        self.build_once()
    }

    /// Says what is profiled and what is not.
    fn describe(&self, built: &Built) {
        let (mut report, mut is_debug) = (Report::default(), false);
        for artifact in &built.artifacts {
            let Some(package) =
                self.plan.package(artifact.package_name(), artifact.package_folder())
            else {
                continue;
            };
            let (root, is_test) = (&artifact.target.src_path, artifact.profile.test);
            let outcome =
                [("custom-build", Outcome::BuildScript), ("proc-macro", Outcome::ProcMacro)]
                    .into_iter()
                    .find(|(kind, _)| artifact.target.is(kind) && !is_test);
            match outcome {
                Some((_, outcome)) if package.is_chosen => report.add(outcome, root.display()),
                Some(_) => {}
                None => {
                    report.add_stored(&Report::path(&self.plan.folder, &normalised(root), is_test))
                }
            }
            is_debug |= artifact.executable.is_some() && artifact.profile.opt_level == "0";
        }
        say(&report.line());
        if self.arguments.has("-v --verbose") {
            report.failures().for_each(|place| say(&format!("cannot rewrite {place}")));
        }
        for rule in self.plan.rules.each().filter(|rule| !report.matched.contains(*rule)) {
            say(&format!(
                "{rule:?} matches no function; a glob is over names such as crate::module::Type::function"
            ));
        }
        if is_debug && self.arguments.options.action == Action::Run {
            say(
                "this build is not optimised, so its times are not the program's usual ones; add --release",
            );
        }
    }

    /// Builds what the command will run, and completes the plan.
    pub(super) fn build(&mut self) -> Result<()> {
        let built = if self.plan.rules.has_tickscope {
            self.build_with_tickscope()?
        } else {
            self.plan.sdk = Some(sdk::bundled(self.arguments, false)?);
            self.build_once()?
        };
        if built.status == 0 {
            self.describe(&built);
            return Ok(());
        }
        if self.is_asked_for("json") && !self.is_asked_for("render-diagnostics") {
            print(built.messages.as_bytes())?;
        } else {
            _ = io::stderr().write_all(built.errors.as_bytes());
        }
        bail!(Stopped(built.status))
    }
}
