use std::fs;

use super::{Cfg, Function, Scan, Sources, with_insertions};

/// The paths of the functions that `is_wanted`, in a crate of these files whose first is its root.
fn paths(files: &[(&str, &str)], is_wanted: fn(&Function) -> bool) -> String {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        fs::create_dir_all(folder.path().join(name).with_file_name("")).unwrap();
        fs::write(folder.path().join(name), text).unwrap();
    }
    let cfg = Cfg { features: Some(["on".to_owned()].into()), is_test: Some(false) };
    let mut paths = Vec::new();
    for file in Sources::of(&folder.path().join(files[0].0), &cfg).files {
        let functions = file.scan.iter().flat_map(|scan| &scan.functions);
        paths.extend(
            functions.filter(|it| is_wanted(it)).map(|it| format!("{}{}", file.prefix, it.name)),
        );
    }
    paths.sort();
    paths.join(" ")
}

#[test]
fn an_attribute_moves_no_line_and_lands_in_no_comment() {
    for (source, rewritten) in [
        ("fn a() {}\r\n// é\r\npub fn b() {}", "@fn a() {}@\r\n// é\r\npub fn b() {}"),
        ("\u{feff}#!/bin/run\nfn a() {}", "\u{feff}#!/bin/run\n@fn a() {}"),
        ("//! Docs.\nfn a() {}", "//! Docs.\n@fn a() {}"),
        ("#[cold]\n/// Docs.\nfn a() { fn b() {} }", "#[cold]@\n/// Docs.\nfn a() {@ fn b() {} }"),
        ("trait T { fn a(); fn b() {} }", "trait T { fn a();@ fn b() {} }"),
    ] {
        let functions = Scan::of(source, &Cfg::default()).unwrap().functions;
        let places = functions.iter().map(|function| (function.attribute_place, "@"));
        assert_eq!(with_insertions(source, places.collect()), rewritten);
    }
}

#[test]
fn modules_are_found_as_the_compiler_finds_them() {
    let root = r#"
        mod a; mod r#in { mod b; } #[path = "other/c.rs"] mod far; mod broken; mod quoted; mod missing;
        #[cfg(feature = "off")] mod off;
        cfg_if! { if #[cfg(unix)] { mod unix; } else { fn other() {} } }
        #[cfg(test)] fn for_tests() {}
        const TEXT: &str = include_str!("quoted.rs");"#;
    let mut files =
        vec![("lib.rs", root), ("a.rs", "mod d;"), ("other/c.rs", "mod e;"), ("broken.rs", "fn (")];
    files.extend(
        ["a/d.rs", "in/b/mod.rs", "other/e.rs", "off.rs", "unix.rs", "quoted.rs"]
            .map(|name| (name, "fn f() {}")),
    );
    assert_eq!(paths(&files, |_| true), "a::d::f far::e::f in::b::f other unix::f");
}

#[test]
fn only_what_is_plainly_cheap_is_trivial() {
    let source = "
        impl Id {
            fn new(x: usize) -> Self { Id(NonZeroUsize::new(x).unwrap()) }
            fn raw(self) -> usize { self.0.get() }
            fn next(self) -> Self { Self::new(self.raw() + 1) }
        }
        fn first() -> Id { Id::new(1).next() }
        #[inline] fn wrapper() { looping() }

        fn looping() { for _ in 0..9 {} }
        fn calls_a_loop() { looping() }
        fn foreign() -> Regex { Regex::new(PATTERN).unwrap() }
        fn largest(all: &[u8]) -> Option<&u8> { all.iter().max() }
        fn recursive(n: u32) -> u32 { if n == 0 { 0 } else { recursive(n - 1) } }
        fn indirect(x: Option<u8>) { x.map(slow); }
        fn prints() { println!() }
        #[inline(never)] fn kept() {}
        async fn later() {}
        fn main() {}";
    assert_eq!(
        paths(&[("lib.rs", source)], |it| it.is_trivial),
        "Id::new Id::next Id::raw first wrapper"
    );
}
