//! What the command tells the compiler's wrapper, through a file and the environment.
//!
//! Cargo rebuilds a crate when a variable that its dep-info lists has changed. So the wrapper lists one variable for
//! each package, and the command sets those of the packages that it has plans for to the plan's hash.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;
use std::{env, fs};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::rewrite::Rules;

/// Holds the plan's path, or [`FOR_SDK`]. It does not start with `TICKSCOPE_`, since it is no setting of a program.
pub(super) const PLAN_VARIABLE: &str = "CARGO_TICKSCOPE_PLAN";
/// The wrapper is compiling the SDK itself.
pub(super) const FOR_SDK: &str = "sdk";
/// Listed by the crates that depend on tickscope, whose copy of it may be replaced.
pub(super) const SDK_VARIABLE: &str = "CARGO_TICKSCOPE_SDK";
/// Holds what the user had in `RUSTDOC`.
pub(super) const RUSTDOC_VARIABLE: &str = "CARGO_TICKSCOPE_RUSTDOC";

pub(super) fn package_variable(package: &str) -> String {
    format!("CARGO_TICKSCOPE_FOR_{}", package.replace('-', "_"))
}

pub(super) fn hash_of(value: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

pub(super) fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|found| found.modified()).ok()
}

/// Writes a file that another run may be reading.
pub(super) fn write_whole(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || -> Result<()> {
        let folder = path.with_file_name("");
        fs::create_dir_all(&folder)?;
        let file = tempfile::NamedTempFile::new_in(folder)?;
        fs::write(&file, bytes)?;
        Ok(file.persist(path).map(drop)?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// The compiled crate `tickscope` that rewritten code calls.
#[derive(Clone, Debug, Hash, PartialEq, Serialize, Deserialize)]
pub(super) struct Sdk {
    /// Its `.rlib`, and any `.rmeta`.
    pub(super) files: Vec<PathBuf>,
    pub(super) built: Option<SystemTime>,
    /// The folders of the crates that it needs.
    pub(super) search_paths: Vec<PathBuf>,
    /// What Cargo gives the compiler as `--target`, if anything.
    pub(super) target: Option<String>,
    /// Whether it is our own build, which takes the place of any that the workspace has.
    pub(super) is_bundled: bool,
}

#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub(super) struct Package {
    pub(super) name: String,
    /// That of a member of the workspace. A dependency is known by its name alone.
    pub(super) folder: Option<PathBuf>,
    /// If not, only its tests get rows, and its programs start a session.
    pub(super) is_chosen: bool,
    /// Whether the user chose it by name, which overrules `no_std`.
    pub(super) is_named: bool,
}

#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub(super) struct Plan {
    /// `None` until the workspace's own tickscope has been built. Nothing is rewritten meanwhile.
    pub(super) sdk: Option<Sdk>,
    pub(super) packages: Vec<Package>,
    pub(super) rules: Rules,
    /// Our folder in the target folder.
    pub(super) folder: PathBuf,
    /// When this program was built. Another build may rewrite differently.
    pub(super) version: Option<SystemTime>,
}

/// Has Cargo run the compiler and rustdoc through this program. That is done by arguments, so that a Cargo which a
/// test runs is not affected.
pub(super) fn wrap_compiler(cargo: &mut Command, plan: &Path) -> Result<()> {
    let program = env::current_exe().context("cannot find this program's own file")?;
    // A string in JSON is one in TOML too.
    let program = serde_json::to_string(&program)?;
    for key in ["rustc-wrapper", "rustdoc"] {
        cargo.arg("--config").arg(format!("build.{key}={program}"));
    }
    // Cargo would prefer these variables. A cache such as sccache could not tell when the SDK has changed.
    cargo.env(RUSTDOC_VARIABLE, env::var_os("RUSTDOC").unwrap_or_default());
    cargo.env_remove("RUSTC_WRAPPER").env_remove("RUSTDOC");
    cargo.env(PLAN_VARIABLE, plan);
    Ok(())
}

impl Plan {
    pub(super) fn read(path: &Path) -> Result<Self> {
        let read = || -> Result<Self> { Ok(serde_json::from_slice(&fs::read(path)?)?) };
        read().with_context(|| format!("cannot read {}", path.display()))
    }

    /// Stores the plan, and has `cargo` follow it.
    pub(super) fn apply(&self, cargo: &mut Command) -> Result<()> {
        let hash = hash_of(self);
        let path = self.folder.join(format!("plans/{hash}.json"));
        write_whole(&path, &serde_json::to_vec(self)?)?;
        cargo.envs(self.packages.iter().map(|package| (package_variable(&package.name), &hash)));
        cargo.env(SDK_VARIABLE, hash_of(&self.sdk));
        wrap_compiler(cargo, &path)
    }

    /// What is planned for the package with this name and folder.
    pub(super) fn package(&self, name: &str, folder: &Path) -> Option<&Package> {
        let is_it = |package: &&Package| {
            package.name == name && package.folder.as_ref().is_none_or(|own| own == folder)
        };
        self.packages.iter().find(is_it)
    }
}
