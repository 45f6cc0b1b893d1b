//! Puts the SDK's sources into `cargo-tickscope`, which builds them with each user's compiler.
//!
//! `bundle/` has links to them, so that `cargo package` copies them into this crate. There the manifests end in
//! `.in`, since Cargo leaves out any folder that has a `Cargo.toml`.

use std::fmt::Write;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

const CRATES: [&str; 6] = ["exporters", "layers", "layers/core", "macros", "sdk", "sdk/runtime"];

/// Adds the file at `path`, or each one below it.
fn gather(name: String, path: PathBuf, files: &mut Vec<(String, PathBuf)>) -> io::Result<()> {
    if !path.is_dir() {
        files.push((name, path));
        return Ok(());
    }
    for entry in fs::read_dir(path)? {
        let entry = entry?;
        gather(format!("{name}/{}", entry.file_name().display()), entry.path(), files)?;
    }
    Ok(())
}

fn main() -> io::Result<()> {
    let folder = |name| PathBuf::from(env::var_os(name).unwrap_or_default());
    let (here, out) = (folder("CARGO_MANIFEST_DIR"), folder("OUT_DIR"));
    // Git on Windows checks a link out as a small file, but the originals are then at hand.
    let has_links = here.join("bundle/sdk/src").is_dir();
    let place = |name: &str| match (has_links, Path::new(name).file_stem()) {
        (true, Some(stem)) if stem == "Cargo" => here.join(format!("bundle/{name}.in")),
        (true, _) => here.join("bundle").join(name),
        (false, _) => here.join("../..").join(name),
    };
    let of_crates =
        CRATES.iter().flat_map(|name| [format!("{name}/Cargo.toml"), format!("{name}/src")]);
    let mut files = Vec::new();
    for name in ["Cargo.toml", "Cargo.lock", "layers/core/build.rs", "sdk/build.rs"]
        .map(String::from)
        .into_iter()
        .chain(of_crates)
    {
        let path = place(&name);
        println!("cargo::rerun-if-changed={}", path.display());
        gather(name, path, &mut files)?;
    }
    files.sort();

    let (mut list, mut hasher) = (String::new(), DefaultHasher::new());
    for (name, path) in &files {
        (name, fs::read(path)?).hash(&mut hasher);
        _ = writeln!(list, "({name:?}, include_bytes!({path:?})),");
    }
    println!("cargo::rustc-env=BUNDLE_HASH={:016x}", hasher.finish());
    fs::write(out.join("bundle.rs"), format!("&[{list}]"))
}
