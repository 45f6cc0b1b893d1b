//! The copy of the crate `tickscope` that a program is linked with: ours, or the workspace's own.
//!
//! A program must have only one, or its own sites and ours would be in different recordings. Where the workspace has
//! one that records, that is the one, since its layer is tied to the workspace's copy of `tracing`.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::{env, io};

use anyhow::{Context, Result, bail};

use super::arguments::Arguments;
use super::invoke::{Artifact, Built, Stopped, cargo, output_of};
use super::plan::{FOR_SDK, Sdk, hash_of, modified, wrap_compiler};
use crate::console::say;

/// The SDK's sources, which `build.rs` gathers.
const BUNDLE: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/bundle.rs"));

/// A package that only depends on the SDK. Its profile says all that a user's configuration could otherwise change.
const MANIFEST: &str = r#"[package]
name = "tickscope-bundle"
edition = "2024"

[lib]
path = "lib.rs"

[features]
capture = ["tickscope/capture"]
record = ["tickscope/record"]

[dependencies]
tickscope = { path = "../source/sdk", default-features = false }

[profile.bundle]
inherits = "release"
opt-level = 3
codegen-units = 16
debug = false
lto = false
panic = "unwind"
strip = false

[workspace]
resolver = "3"
"#;

fn cache_folder() -> Result<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let usual = || {
        let home = || Some(env::home_dir()?.join(".cache"));
        Some(
            variable("XDG_CACHE_HOME")
                .or_else(|| variable("LOCALAPPDATA"))
                .or_else(home)?
                .join("tickscope"),
        )
    };
    let folder = variable("CARGO_TICKSCOPE_CACHE").or_else(usual);
    let folder = folder
        .context("there is no home folder to keep the recorder in; set CARGO_TICKSCOPE_CACHE")?;
    Ok(std::path::absolute(folder)?)
}

/// Writes the sources and the package to `folder`, all or nothing.
fn unpack(folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder.with_file_name(""))?;
    let staged = tempfile::tempdir_in(folder.with_file_name(""))?;
    let sources = BUNDLE.iter().map(|(name, bytes)| match *name {
        // These are the versions that the SDK was tested with.
        "Cargo.lock" => (format!("package/{name}"), *bytes),
        _ => (format!("source/{name}"), *bytes),
    });
    let package = [("package/Cargo.toml", MANIFEST), ("package/lib.rs", "")];
    for (name, bytes) in
        sources.chain(package.map(|(name, text)| (name.to_owned(), text.as_bytes())))
    {
        let path = staged.path().join(name);
        fs::create_dir_all(path.with_file_name(""))?;
        fs::write(path, bytes)?;
    }
    // Another run may have got there first.
    fs::rename(&staged, folder).or_else(|error| if folder.exists() { Ok(()) } else { Err(error) })
}

/// The crate `tickscope` among what was built. If it was built for build scripts too, the program's has more.
pub(super) fn tickscope_in(built: &Built) -> Option<&Artifact> {
    let is_it = |artifact: &&Artifact| {
        artifact.package_name() == "tickscope"
            && artifact.target.is("lib")
            && !artifact.profile.test
    };
    let all = built.artifacts.iter().filter(is_it);
    all.max_by_key(|artifact| (artifact.features.len(), artifact.profile.opt_level != "0"))
}

/// Whether the workspace's tickscope has the recorder.
pub(super) fn records(tickscope: &Artifact) -> bool {
    tickscope.features.iter().any(|feature| feature == "capture" || feature == "record")
}

/// Whether it is recent enough to have the attribute that the rewriter adds.
pub(super) fn has_attribute(tickscope: &Artifact) -> bool {
    let path = tickscope.package_folder().join("src/__private.rs");
    fs::read_to_string(path).is_ok_and(|text| text.contains("automatic_profile"))
}

/// Describes the tickscope that was built in `target_folder`.
pub(super) fn describe(built: &Built, target_folder: &Path, is_bundled: bool) -> Option<Sdk> {
    let files = tickscope_in(built)?.filenames.clone();
    let is_ours = |artifact: &&Artifact| {
        artifact.package_name().starts_with("tickscope") && !artifact.target.is("custom-build")
    };
    let is_library = |path: &&PathBuf| path.parent().is_some_and(|folder| folder.ends_with("deps"));
    let libraries = built
        .artifacts
        .iter()
        .filter(is_ours)
        .flat_map(|artifact| &artifact.filenames)
        .filter(is_library);
    let search_paths =
        BTreeSet::from_iter(libraries.filter_map(|path| Some(path.parent()?.to_owned())));
    // The path is `[TARGET/]PROFILE/deps/FILE`. Cargo's configuration may name a target that no argument does.
    let below =
        files.first()?.strip_prefix(target_folder).ok().map(|path| Vec::from_iter(path.iter()));
    let target =
        below.filter(|names| names.len() > 3).map(|names| names[0].to_string_lossy().into_owned());
    Some(Sdk {
        built: modified(files.first()?),
        files,
        search_paths: Vec::from_iter(search_paths),
        target,
        is_bundled,
    })
}

/// Builds our own copy, unless it is cached. It has only the recorder, unless `needs_outputs` or a setting does.
pub(super) fn bundled(arguments: &Arguments, needs_outputs: bool) -> Result<Sdk> {
    let cache = cache_folder()?;
    let folder = cache.join(env!("BUNDLE_HASH"));
    if !folder.exists() {
        unpack(&folder).with_context(|| {
            format!("cannot write {}; set CARGO_TICKSCOPE_CACHE", folder.display())
        })?;
    }
    let is_live =
        ["TICKSCOPE_MODE", "TICKSCOPE_CONTROL"].iter().any(|name| env::var_os(name).is_some());
    let feature = if needs_outputs || is_live { "record" } else { "capture" };
    let (target_folder, log) = (cache.join("target"), tempfile::NamedTempFile::new()?);

    let (_, version) = output_of(cargo().arg("-vV"))?;
    let stamp = folder.join(hash_of((
        version,
        feature,
        arguments.only("--target"),
        env::var_os("RUSTFLAGS"),
    )));
    if !stamp.exists() {
        say(&format!("building the recorder in {}, once for this compiler", cache.display()));
    }
    // The workspace's configuration has its target, flags and registry. But it may vendor only its own crates.
    for place in [Path::new("."), &folder] {
        let mut build = cargo();
        build.args([
            "build",
            "--quiet",
            "--message-format=json",
            "--profile=bundle",
            "--features",
            feature,
        ]);
        build
            .arg("--manifest-path")
            .arg(folder.join("package/Cargo.toml"))
            .arg("--target-dir")
            .arg(&target_folder);
        build
            .args(arguments.only("--target --config"))
            .args(arguments.has("--offline --frozen").then_some("--offline"));
        build.env("CARGO_BUILD_BUILD_DIR", &target_folder).current_dir(place);
        wrap_compiler(&mut build, Path::new(FOR_SDK))?;
        let built = Built::by(build.stdin(Stdio::null()).stderr(File::create(&log)?))?;
        match built.status {
            0 => {
                _ = fs::write(stamp, "");
                return describe(&built, &target_folder, true)
                    .context("Cargo did not build the recorder");
            }
            status @ 129.. => bail!(Stopped(status)),
            _ => fs::write(&log, built.errors + &fs::read_to_string(&log)?)?,
        }
    }
    io::copy(&mut File::open(&log)?, &mut io::stderr())?;
    bail!(
        "cannot build the recorder, which needs Rust {} and, the first time, the registry",
        env!("CARGO_PKG_RUST_VERSION")
    )
}
