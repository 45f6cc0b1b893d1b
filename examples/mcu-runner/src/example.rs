//! Builds the example firmware for a target.

use std::fs::{self, File};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};

use crate::{Setting, Settings};

/// How it is built. A target suggests values for those that the user has not given.
pub const SETTINGS: &[Setting] = &[
    Setting::new("platform.triple", "", "The Rust target to build the example for"),
    Setting::new("platform.sysroot", "", "A sysroot with that target, if rustup has not added it"),
    Setting::new(
        "platform.profile",
        "true",
        "Whether the example is also built to record its scopes",
    ),
    Setting::new("backend.cpu", "", "The processor to tune its kernels for"),
    Setting::new("backend.opt_level", "", "0 to 3, s or z, in place of the example's own"),
];

fn repository() -> PathBuf {
    let runner = Path::new(env!("CARGO_MANIFEST_DIR"));
    runner.ancestors().nth(2).unwrap_or(runner).to_owned()
}

fn rustc(arguments: &[&str]) -> Result<String> {
    let output = Command::new("rustc").args(arguments).output();
    let output =
        output.context("cannot start rustc; install Rust to build the example firmware")?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

/// The sysroot that `tests/firmware/install` made, unless the compiler's own has `triple`.
fn sysroot_for(triple: &str) -> Result<Option<PathBuf>> {
    if Path::new(&rustc(&["--print", "target-libdir", "--target", triple])?).is_dir() {
        return Ok(None);
    }
    let version = rustc(&["--version"])?;
    let version = version.split(' ').nth(1).unwrap_or_default();
    let sysroot = repository().join(format!(".tools/sysroot-{version}"));
    if !sysroot.join("lib/rustlib").join(triple).is_dir() {
        bail!("the Rust target {triple} is not installed; run `rustup target add {triple}`");
    }
    Ok(Some(sysroot))
}

/// Builds it to invoke its network `num_runs` times, and copies it to `elf`.
///
/// # Errors
///
/// If something has to be installed first, which the error names, or if the build fails.
#[tickscope::profile(name = "build", fields(triple = settings.text("platform.triple")))]
pub fn build(settings: &Settings, num_runs: NonZeroUsize, elf: &Path) -> Result<()> {
    let source = repository().join("examples/firmware");
    ensure!(source.is_dir(), "the example is no longer in {}; give an ELF", source.display());
    let triple = match settings.text("platform.triple") {
        Some("host") => rustc(&["--print", "host-tuple"])?,
        Some(triple) => triple.to_owned(),
        None => bail!("give an ELF, or `--config platform.triple=TRIPLE` to build the example"),
    };
    let sysroot = match settings.text("platform.sysroot") {
        Some(given) => Some(std::path::absolute(given)?),
        None => sysroot_for(&triple)?,
    };
    let flags = [
        sysroot.map(|sysroot| format!("--sysroot={}", sysroot.display())),
        settings.text("backend.cpu").map(|cpu| format!("-Ctarget-cpu={cpu}")),
    ];

    let built = source.join("target");
    let mut cargo = Command::new("cargo");
    cargo.args(["build", "--quiet", "--release", "--package", "digits", "--target", &triple]);
    cargo.arg("--target-dir").arg(&built).current_dir(&source).stdin(Stdio::null());
    cargo.env(
        "CARGO_ENCODED_RUSTFLAGS",
        flags.into_iter().flatten().collect::<Vec<_>>().join("\x1f"),
    );
    cargo.env("NUM_RUNS", num_runs.to_string());
    cargo.envs(
        settings.text("backend.opt_level").map(|level| ("CARGO_PROFILE_RELEASE_OPT_LEVEL", level)),
    );
    if !triple.contains("-none") {
        // On a host, LTO would take in the exporters too, and be slow to build.
        cargo
            .env("CARGO_PROFILE_RELEASE_LTO", "false")
            .env("CARGO_PROFILE_RELEASE_CODEGEN_UNITS", "16");
    }
    if !settings.is_on("platform.profile")? {
        cargo.arg("--no-default-features");
    }

    // Until the copy is made, another runner must not build with other settings.
    let lock =
        fs::create_dir_all(&built).and_then(|()| File::create(built.join("mcu-runner.lock")));
    let lock = lock.with_context(|| format!("cannot write in {}", built.display()))?;
    lock.lock()?;
    let status = cargo.status().context("cannot start cargo")?;
    ensure!(status.success(), "cargo could not build the example for {triple}");
    let suffix = if triple.contains("windows") { ".exe" } else { "" };
    fs::copy(built.join(triple).join(format!("release/digits{suffix}")), elf)
        .with_context(|| format!("cannot write {}", elf.display()))?;
    Ok(())
}
