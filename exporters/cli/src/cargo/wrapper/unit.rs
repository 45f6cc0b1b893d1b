//! One run of the compiler, as Cargo asked for it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::Result;

use crate::cargo::plan::Sdk;
use crate::cargo::rewrite::Cfg;

#[derive(Clone, Debug)]
pub(super) struct Unit {
    program: OsString,
    pub(super) arguments: Vec<String>,
    /// Cargo gave the arguments in a file, since they are too long for a command line.
    is_in_file: bool,
}

/// Whether the value of an `--extern` is the crate `tickscope`, under any name.
fn is_tickscope(value: &str) -> bool {
    let file = value.split_once('=').and_then(|(_, path)| Path::new(path).file_name()?.to_str());
    file.is_some_and(|file| file.starts_with("libtickscope-"))
}

impl Unit {
    /// `None` if an argument is not UTF-8, which the compiler will complain of.
    pub(super) fn new(program: OsString, given: &[OsString]) -> Option<Self> {
        let mut unit = Self { program, arguments: Vec::new(), is_in_file: false };
        for argument in given {
            match argument.to_str()?.strip_prefix('@') {
                Some(path) => {
                    unit.arguments.extend(fs::read_to_string(path).ok()?.lines().map(String::from));
                    unit.is_in_file = true;
                }
                None => unit.arguments.push(argument.to_str()?.to_owned()),
            }
        }
        Some(unit)
    }

    /// The values of an option, which is written as `--name value`, `--name=value`, or `-Cvalue` if it is short.
    pub(super) fn values_of<'a>(&'a self, option: &'a str) -> impl Iterator<Item = &'a str> {
        (0..self.arguments.len()).filter_map(move |place| {
            match self.arguments[place].strip_prefix(option)? {
                "" => self.arguments.get(place + 1).map(String::as_str),
                rest if option.starts_with("--") => rest.strip_prefix('='),
                rest => Some(rest),
            }
        })
    }

    pub(super) fn value_of<'a>(&'a self, option: &'a str) -> Option<&'a str> {
        self.values_of(option).last()
    }

    /// The value in `-C key=value`.
    pub(super) fn codegen(&self, key: &str) -> Option<&str> {
        self.values_of("-C").filter_map(|option| option.strip_prefix(key)?.strip_prefix('=')).last()
    }

    pub(super) fn is_built_by_cargo(&self) -> bool {
        self.value_of("--json").is_some()
            && self.value_of("--crate-name") == env::var("CARGO_CRATE_NAME").ok().as_deref()
    }

    /// The place of the crate's root among the arguments. Cargo gives it right after the name and any edition.
    pub(super) fn root_place(&self) -> Option<usize> {
        let after_name = self.arguments.iter().position(|argument| argument == "--crate-name")? + 2;
        (after_name..self.arguments.len()).find(|place| !self.arguments[*place].starts_with('-'))
    }

    /// Whether it has the standard test harness.
    pub(super) fn has_harness(&self) -> bool {
        self.arguments.iter().any(|argument| argument == "--test")
    }

    pub(super) fn is_test(&self) -> bool {
        self.has_harness() || self.values_of("--cfg").any(|cfg| cfg == "test")
    }

    pub(super) fn is_of_type(&self, wanted: &[&str]) -> bool {
        self.values_of("--crate-type").any(|found| wanted.contains(&found))
    }

    pub(super) fn cfg(&self) -> Cfg {
        let features = self.values_of("--cfg").filter_map(|cfg| cfg.strip_prefix("feature="));
        let features = features.map(|feature| feature.trim_matches('"').to_owned()).collect();
        Cfg { features: Some(features), is_test: Some(self.is_test()) }
    }

    pub(super) fn dep_info(&self) -> Option<PathBuf> {
        let (name, suffix) =
            (self.value_of("--crate-name")?, self.codegen("extra-filename").unwrap_or(""));
        Some(Path::new(self.value_of("--out-dir")?).join(format!("{name}{suffix}.d")))
    }

    pub(super) fn has_tickscope(&self) -> bool {
        self.values_of("--extern").any(is_tickscope)
    }

    pub(super) fn add_extern(&mut self, name: &str, sdk: &Sdk) {
        for file in &sdk.files {
            self.arguments.extend(["--extern".to_owned(), format!("{name}={}", file.display())]);
        }
    }

    /// Lets the crate use others that have been rewritten, and leaves it only one tickscope.
    pub(super) fn link_with(&mut self, sdk: &Sdk) {
        let is_replaced =
            |pair: &[String]| sdk.is_bundled && pair[0] == "--extern" && is_tickscope(&pair[1]);
        let mut names = Vec::new();
        while let Some(place) = self.arguments.windows(2).position(is_replaced) {
            let value = self.arguments.drain(place..place + 2).next_back().unwrap_or_default();
            names.extend(value.split('=').next().map(String::from));
        }
        names.dedup();
        names.iter().for_each(|name| self.add_extern(name, sdk));
        self.arguments
            .extend(sdk.search_paths.iter().map(|path| format!("-Ldependency={}", path.display())));
    }

    /// Gives `run` the command.
    pub(super) fn run<R>(&self, run: impl FnOnce(&mut Command) -> Result<R>) -> Result<R> {
        let mut command = Command::new(&self.program);
        if !self.is_in_file {
            return run(command.args(&self.arguments));
        }
        let file = tempfile::NamedTempFile::new()?;
        fs::write(&file, self.arguments.join("\n"))?;
        run(command.arg(format!("@{}", file.path().display())))
    }
}
