//! What the compiler makes of a crate with the attribute, beside the same crate without it.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

use tempfile::TempDir;
use tickscope_e2e::tools::repository;

/// Every line that ends in `//+` is instrumentation.
const LIBRARY: &str = r#"
//! A library.
#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

use alloc::boxed::Box;
use core::pin::Pin;

/// Sums.
#[tickscope::profile(fields(len = values.len(), ?values))] //+
#[must_use]
pub fn sum(values: &[u32]) -> u32 {
    const START: u32 = 0;
    tickscope::scope!("fold"); //+
    tickscope::Domain::new("io").counter("calls").add(values.len()); //+
    tickscope::Domain::new("io").marker("here").mark(tickscope::MarkerScope::Thread); //+
    drop(tickscope::Domain::new("io").task("sum").start()); //+
    tickscope::counter!("len", values.len()); //+
    tickscope::marker!("summing", first = values.first()); //+
    values.iter().fold(START, |total, value| total.wrapping_add(*value))
}

/// A thing.
#[derive(Debug)]
pub struct Thing(pub u32);

#[tickscope::profile(api)] //+
impl Thing {
    /// Waits, then adds.
    pub async fn add(&self, mut more: u32, (_left, right): (u8, u8), _unused: u8) -> Option<u32> {
        core::future::ready(()).await;
        more = more.checked_add(right.into())?;
        self.0.checked_add(more)
    }

    /// Gives a future.
    pub fn later(&self, step: u32) -> impl Future<Output = u32> {
        let value = self.0.wrapping_add(step);
        async move { value }
    }

    /// Gives a boxed future.
    #[must_use]
    pub fn boxed(&self) -> Pin<Box<dyn Future<Output = Option<u32>> + '_>> {
        Box::pin(self.add(sum(&[self.0]), (1, 2), 3))
    }
}
"#;

struct Scratch(TempDir);

impl Scratch {
    fn new(is_instrumented: bool, has_default_features: bool) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let sdk = repository().join("sdk");
        let manifest = format!(
            "[package]\nname = 'scratch'\nedition = '2024'\n[lib]\npath = 'lib.rs'\n\
             [dependencies]\ntickscope = {{ path = {sdk:?}, default-features = {has_default_features} }}\n"
        );
        fs::write(folder.path().join("Cargo.toml"), manifest).unwrap();
        fs::copy(repository().join("Cargo.lock"), folder.path().join("Cargo.lock")).unwrap();
        // Blank lines keep the others where they are.
        let lines = LIBRARY.lines().map(|line| match line.strip_suffix("//+") {
            Some(instrumentation) if is_instrumented => instrumentation,
            Some(_) => "//",
            None => line,
        });
        fs::write(folder.path().join("lib.rs"), lines.collect::<Vec<_>>().join("\n")).unwrap();
        Self(folder)
    }

    fn target() -> PathBuf {
        repository().join("target/scratch")
    }

    fn cargo(&self, arguments: &str) -> Output {
        let mut cargo = Command::new("cargo");
        cargo
            .args(arguments.split(' '))
            .current_dir(&self.0)
            .env("CARGO_TARGET_DIR", Self::target());
        let output = cargo.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        output
    }

    /// Each warning's lint and line.
    fn warnings(&self) -> Vec<String> {
        let lints = "-Wclippy::pedantic -Wclippy::restriction -Wclippy::nursery -Wunused -Wunused_results -Wunused_qualifications";
        let output = self.cargo(&format!("clippy --message-format json -- {lints}"));
        let describe = |line: &str| {
            let message = &serde_json::from_str::<serde_json::Value>(line).unwrap()["message"];
            Some(format!(
                "{} on line {}",
                message["code"]["code"].as_str()?,
                message["spans"][0]["line_start"]
            ))
        };
        String::from_utf8(output.stdout).unwrap().lines().filter_map(describe).collect()
    }

    /// The operations in the optimised code, without their operands, which hold hashed names.
    fn instructions(&self) -> Vec<String> {
        let path = self.0.path().join("code.s");
        self.cargo(&format!("rustc --release -- -Ccodegen-units=1 --emit asm={}", path.display()));
        let code = fs::read_to_string(path).unwrap();
        let instructions =
            code.lines().filter(|line| line.starts_with('\t') && !line.starts_with("\t."));
        instructions.map(|line| line.split_whitespace().next().unwrap().to_owned()).collect()
    }
}

#[test]
#[ignore = "needs clippy, and builds the SDK again"]
fn the_strictest_lints_find_nothing_new() {
    let without = Scratch::new(false, true).warnings();
    assert!(without.len() > 5, "the lints are on");
    for has_default_features in [true, false] {
        let mut new = Scratch::new(true, has_default_features).warnings();
        new.retain(|warning| !without.contains(warning));
        assert_eq!(new, [""; 0]);
    }
}

#[test]
#[ignore = "builds the SDK again, optimised"]
fn without_the_record_feature_it_compiles_to_nothing() {
    let (plain, instrumented) = (Scratch::new(false, false), Scratch::new(true, false));
    let instructions = plain.instructions();
    assert!(instructions.len() > 20);
    assert_eq!(instrumented.instructions(), instructions);
    let tree = String::from_utf8(instrumented.cargo("tree --edges normal").stdout).unwrap();
    assert!(!tree.contains("tickscope-layers") && !tree.contains("tickscope-exporters"), "{tree}");
}
