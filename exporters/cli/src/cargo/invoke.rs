//! Running Cargo, and reading its JSON.

use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fmt};

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::child;

/// The Cargo that started this program.
pub(super) fn cargo() -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    // A build script or a proc macro may link tickscope too, and is not to be recorded.
    cargo.env("TICKSCOPE", "off");
    cargo
}

/// Cargo failed with this exit status, and has said why.
#[derive(Debug)]
pub(super) struct Stopped(pub(super) u8);

impl fmt::Display for Stopped {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Cargo ended with the status {}", self.0)
    }
}

impl std::error::Error for Stopped {}

/// Gives the exit status and stdout. Ctrl-C reaches only Cargo, so that the caller can tidy up.
pub(super) fn output_of(cargo: &mut Command) -> Result<(u8, String)> {
    let mut file = tempfile::tempfile().context("cannot make a temporary file")?;
    let status = child::run(cargo.stdout(file.try_clone()?)).context("cannot run Cargo")?;
    let mut bytes = Vec::new();
    file.rewind().and_then(|()| file.read_to_end(&mut bytes))?;
    Ok((child::shell_status(status), String::from_utf8_lossy(&bytes).into_owned()))
}

#[derive(Debug, Deserialize)]
pub(super) struct Target {
    pub(super) name: String,
    kind: Vec<String>,
    pub(super) src_path: PathBuf,
}

impl Target {
    pub(super) fn is(&self, kind: &str) -> bool {
        self.kind.iter().any(|own| own == kind)
    }
}

#[derive(Debug, Deserialize)]
pub(super) struct Profile {
    pub(super) opt_level: String,
    pub(super) test: bool,
}

/// A crate that is built, or was fresh.
#[derive(Debug, Deserialize)]
pub(super) struct Artifact {
    package_id: String,
    pub(super) manifest_path: PathBuf,
    pub(super) target: Target,
    pub(super) profile: Profile,
    pub(super) features: Vec<String>,
    pub(super) filenames: Vec<PathBuf>,
    pub(super) executable: Option<PathBuf>,
}

impl Artifact {
    /// An id ends in `#name@version`, or in `/name#version`.
    pub(super) fn package_name(&self) -> &str {
        let (url, fragment) = self.package_id.rsplit_once('#').unwrap_or_default();
        let of_url =
            || url.split('?').next().and_then(|path| path.rsplit('/').next()).unwrap_or_default();
        fragment.split_once('@').map_or_else(of_url, |(name, _)| name)
    }

    pub(super) fn package_folder(&self) -> &Path {
        self.manifest_path.parent().unwrap_or(&self.manifest_path)
    }
}

#[derive(Deserialize)]
struct Diagnostic {
    level: String,
    rendered: Option<String>,
}

#[derive(Deserialize)]
#[serde(tag = "reason", rename_all = "kebab-case")]
enum Message {
    CompilerArtifact(Artifact),
    CompilerMessage { message: Diagnostic },
}

/// What came of a build.
#[derive(Debug, Default)]
pub(super) struct Built {
    pub(super) status: u8,
    pub(super) artifacts: Vec<Artifact>,
    /// What the compiler said, but for warnings. Cargo repeats those when it runs the program.
    pub(super) errors: String,
    /// All of Cargo's JSON.
    pub(super) messages: String,
}

impl Built {
    /// `cargo` must have been told to give JSON.
    pub(super) fn by(cargo: &mut Command) -> Result<Self> {
        let (status, messages) = output_of(cargo)?;
        let mut built = Self { status, ..Self::default() };
        for message in messages.lines().flat_map(serde_json::from_str) {
            match message {
                Message::CompilerArtifact(artifact) => built.artifacts.push(artifact),
                Message::CompilerMessage { message } if message.level != "warning" => {
                    built.errors.extend(message.rendered)
                }
                Message::CompilerMessage { .. } => {}
            }
        }
        Ok(Self { messages, ..built })
    }
}
