//! Imports go one way, in every crate.

use std::fs;
use std::path::{Path, PathBuf};

use tickscope_structure::Crate;

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// Every `lib.rs` and `main.rs` below `folder`.
fn roots(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let below = |path: PathBuf| match path.file_name().unwrap().to_str().unwrap() {
        "lib.rs" | "main.rs" => vec![path],
        "node_modules" | "e2e" if !path.join("Cargo.toml").exists() => Vec::new(),
        name if name.starts_with('.') || path.join("CACHEDIR.TAG").exists() => Vec::new(),
        _ if path.is_dir() => roots(&path),
        _ => Vec::new(),
    };
    entries.flat_map(below).filter(|root| root.iter().any(|part| part == "src")).collect()
}

#[test]
fn no_crate_has_an_import_cycle() {
    let roots = roots(&repository());
    assert!(roots.len() >= 20, "{roots:?}");
    let described = |root: &PathBuf| {
        let cycles = Crate::read(root).cycles();
        (!cycles.is_empty()).then(|| format!("{}:\n  {}\n", root.display(), cycles.join("\n  ")))
    };
    let found: String = roots.iter().filter_map(described).collect();
    assert!(found.is_empty(), "these imports are in cycles:\n{found}");
}

#[test]
fn cycles_are_found_through_reexports_macros_parents_and_folders() {
    let cycles = |files: &[(&str, &str)]| {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("a")).unwrap();
        files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
        Crate::read(&folder.path().join("lib.rs")).cycles()
    };
    let root = ("lib.rs", "mod a; mod b; pub use a::A;");
    assert_eq!(cycles(&[root, ("a.rs", "struct A;"), ("b.rs", "use crate::A;")]), [""; 0]);
    assert_eq!(
        cycles(&[root, ("a.rs", "m!(crate::b::B);"), ("b.rs", "use crate::A;")]),
        ["a -> b", "b -> a"]
    );
    let parent =
        [root, ("b.rs", ""), ("a/mod.rs", "mod x; use x::X;"), ("a/x.rs", "use super::A;")];
    assert_eq!(cycles(&parent), ["a -> a::x", "a::x -> a"]);
    let folders = [
        root,
        ("a/mod.rs", "mod x; mod y;"),
        ("a/x.rs", ""),
        ("a/y.rs", "use crate::b::B;"),
        ("b.rs", "use crate::a::x::X;"),
    ];
    assert_eq!(cycles(&folders), ["a::y -> b", "b -> a::x"]);
}

/// Each crate's folders and top-level modules, lowest first.
const LAYERS: [(&str, &[&str]); 2] = [
    (
        "layers",
        &[
            "platform",
            "buffer",
            "observe",
            "record",
            "collect",
            "instrument",
            "bridge",
            "recording",
        ],
    ),
    (
        "exporters",
        &[
            "sort",
            "text",
            "files",
            "checkpoint",
            "model",
            "analysis",
            "write",
            "replay",
            "read",
            "output",
            "command",
        ],
    ),
];

#[test]
fn a_folder_imports_only_those_below_it() {
    for (name, folders) in LAYERS {
        let level = |module: &[String]| {
            let found = folders.iter().position(|folder| *folder == module[0]);
            found.unwrap_or_else(|| panic!("{name}/src/{} has no place in LAYERS", module[0]))
        };
        let imports = Crate::read(&repository().join(name).join("src/lib.rs")).imports();
        assert!(imports.len() > 100);
        for (from, to) in imports.iter().filter(|(from, to)| !from.is_empty() && !to.is_empty()) {
            assert!(
                level(to) <= level(from),
                "{name}: {} imports {}",
                from.join("::"),
                to.join("::")
            );
        }
    }
}

#[test]
fn the_recorder_and_the_readers_do_not_depend_on_each_other() {
    for (folder, allowed) in [
        ("layers/core", &[][..]),
        ("macros", &[]),
        ("layers", &["core"]),
        ("exporters", &["core"]),
        ("exporters/cli", &["exporters"]),
    ] {
        let manifest = fs::read_to_string(repository().join(folder).join("Cargo.toml")).unwrap();
        let ours = manifest
            .lines()
            .filter_map(|line| line.strip_prefix("tickscope")?.split([' ', '.']).next());
        assert_eq!(
            ours.map(|name| name.trim_start_matches('-')).collect::<Vec<_>>(),
            allowed,
            "{folder}"
        );
    }
}
