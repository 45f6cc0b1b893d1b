//! The user's workspace, as `cargo metadata` describes it.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use serde::Deserialize;

use super::arguments::Arguments;
use super::invoke::{Stopped, Target, cargo, output_of};
use super::lock::Lock;
use super::plan::Package;

/// The options that every command of Cargo needs, to see the workspace as the build will.
pub(super) const COMMON_OPTIONS: &str = "--manifest-path --config --locked --offline --frozen -Z";

/// The text that <https://bford.info/cachedir/> specifies.
const CACHE_TAG: &str = "Signature: 8a477f597d28d172789f06886806bc55\n";

#[derive(Debug, Deserialize)]
struct Member {
    name: String,
    id: String,
    manifest_path: PathBuf,
    default_run: Option<String>,
    targets: Vec<Target>,
}

#[derive(Debug, Deserialize)]
pub(super) struct Workspace {
    packages: Vec<Member>,
    workspace_default_members: Vec<String>,
    pub(super) workspace_root: PathBuf,
    pub(super) target_directory: PathBuf,
    /// Where intermediate files go, which Cargo 1.91 and later can keep apart.
    pub(super) build_directory: Option<PathBuf>,
}

impl Workspace {
    pub(super) fn find(arguments: &Arguments) -> Result<Self> {
        let mut metadata = cargo();
        metadata.args(["metadata", "--no-deps", "--format-version=1", "--quiet"]);
        if let Some(folder) = arguments.values_of("--target-dir").pop() {
            metadata.env("CARGO_TARGET_DIR", folder);
        }
        match output_of(metadata.args(arguments.only(COMMON_OPTIONS)))? {
            (0, json) => serde_json::from_str(&json).context("cannot understand `cargo metadata`"),
            (status, _) => Err(Stopped(status).into()),
        }
    }

    /// Makes our folder in the target folder.
    pub(super) fn make_folder(&self) -> Result<PathBuf> {
        let (is_first, folder) =
            (!self.target_directory.exists(), self.target_directory.join("tickscope"));
        fs::create_dir_all(&folder)
            .with_context(|| format!("cannot write {}", folder.display()))?;
        // Cargo keeps backups away only from a folder that it has made itself.
        if is_first {
            _ = fs::write(self.target_directory.join("CACHEDIR.TAG"), CACHE_TAG);
        }
        Ok(folder)
    }

    /// The program that `cargo run` would pick; `None` if there is not exactly one.
    pub(super) fn default_program(&self, arguments: &Arguments) -> Option<&str> {
        let specs = arguments.values_of("-p --package");
        let is_selected = |member: &&Member| match specs.last().and_then(|spec| spec.to_str()) {
            Some(spec) => spec == member.id || spec.split(['@', ':']).next() == Some(&member.name),
            None => self.workspace_default_members.contains(&member.id),
        };
        let selected = || self.packages.iter().filter(is_selected);
        let defaults =
            Vec::from_iter(selected().filter_map(|member| member.default_run.as_deref()));
        let programs =
            selected().flat_map(|member| &member.targets).filter(|target| target.is("bin"));
        match (&defaults[..], &Vec::from_iter(programs)[..]) {
            ([name], _) => Some(name),
            (_, [program]) => Some(&program.name),
            _ => None,
        }
    }

    /// Every member, and the dependencies among `names`, which is what `--crates` gave.
    pub(super) fn packages(&self, names: &[String], lock: &Lock) -> Result<Vec<Package>> {
        // Rewritten code depends on the workspace's tickscope, and so cannot be part of it.
        let (known, of_tickscope) = (lock.packages(), lock.closure_of("tickscope"));
        let mut named = BTreeSet::new();
        for name in names {
            let is_it = |known: &&&str| known.replace('-', "_") == name.trim().replace('-', "_");
            match known.keys().find(is_it) {
                None => bail!(
                    "--crates: {name:?} is no package of this workspace, nor a dependency of one"
                ),
                Some(name) if of_tickscope.contains(name) => {
                    bail!(
                        "--crates: {name:?} cannot be profiled here, since the workspace's own tickscope needs it"
                    )
                }
                Some(name) => named.insert(*name),
            };
        }
        let mut packages = Vec::new();
        for member in self.packages.iter().filter(|member| !of_tickscope.contains(&*member.name)) {
            let (name, folder) =
                (member.name.clone(), member.manifest_path.parent().map(PathBuf::from));
            let is_named = named.remove(&*name);
            packages.push(Package {
                name,
                folder,
                is_chosen: is_named || names.is_empty(),
                is_named,
            });
        }
        let dependency = |name: &str| Package {
            name: name.to_owned(),
            folder: None,
            is_chosen: true,
            is_named: true,
        };
        packages.extend(named.into_iter().map(dependency));
        Ok(packages)
    }
}
