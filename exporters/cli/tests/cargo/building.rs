//! The build: what is rewritten, what Cargo and the compiler say, and what is left alone.

use crate::project::{Project, package};

const MAIN: &str = r#"#![forbid(unsafe_code)]
#![deny(warnings)]
mod deep;
#[path = "../elsewhere/far.rs"]
mod far;
include!(concat!(env!("OUT_DIR"), "/made.rs"));

const fn twice(x: u32) -> u32 { x * 2 }

#[stamp::same]
fn main() {
    let future = std::pin::pin!(deep::later(twice(MADE)));
    let waker = std::task::Waker::noop();
    println!("{:?}", future.poll(&mut std::task::Context::from_waker(waker)));
    (0..3).for_each(|_| far::show(include_str!("../data.txt")));
    println!("{} {:?}", bare::sum(&[1, 2]), std::env::args().skip(1).collect::<Vec<_>>());
    let broken = std::panic::catch_unwind(words::fail).is_err();
    std::process::exit(if broken { 7 } else { 0 });
}
"#;

fn workspace() -> Project {
    let dependencies = "[workspace]\n[dependencies]\nbare.path = 'bare'\nstamp.path = 'stamp'\nwords.path = 'words'";
    Project::new(&[
        ("Cargo.toml", &(package("app") + dependencies)),
        (
            "build.rs",
            r#"fn main() {
            println!("cargo::rerun-if-changed=build.rs");
            std::fs::write(std::env::var("OUT_DIR").unwrap() + "/made.rs", "const MADE: u32 = 4;").unwrap();
        }"#,
        ),
        ("data.txt", "first"),
        ("src/main.rs", MAIN),
        (
            "src/deep.rs",
            "mod er;\npub async fn later(x: u32) -> u32 { er::Thing(x).get() + er::Thing(x).digits() }",
        ),
        (
            "src/deep/er.rs",
            "pub struct Thing(pub u32);\nimpl Thing {\n    pub fn get(&self) -> u32 { self.0 }\n    \
            pub fn digits(&self) -> u32 { println!(\"{}\", file!()); self.0.to_string().len() as u32 }\n}",
        ),
        (
            "elsewhere/far.rs",
            "/// Shows.\npub fn show(text: &str) {\n    println!(\"{text} {}:{}:{}\", file!(), line!(), column!());\n}",
        ),
        ("bare/Cargo.toml", &package("bare")),
        ("bare/src/lib.rs", "#![no_std]\npub fn sum(all: &[u32]) -> u32 { all.iter().sum() }"),
        ("stamp/Cargo.toml", &(package("stamp") + "[lib]\nproc-macro = true")),
        (
            "stamp/src/lib.rs",
            "use proc_macro::TokenStream as T;\n#[proc_macro_attribute]\npub fn same(_: T, item: T) -> T { item }",
        ),
        ("words/Cargo.toml", &package("words").replace("2024", "2015")),
        ("words/src/lib.rs", "pub fn fail() {\n    panic!(\"on purpose\");\n}"),
    ])
}

#[test]
#[ignore = "builds the recorder"]
fn a_workspace_runs_as_it_did_and_is_counted_exactly() {
    let project = workspace();
    let plain = project.attempt("cargo run -- --top 'a b'");
    let tree = project.tree();
    let ran = project.attempt("cargo tickscope run -- --top 'a b'");
    assert_eq!((ran.status, &ran.stdout), (7, &plain.stdout), "{}", ran.stderr);
    plain.said("panicked at words/src/lib.rs:2:5");
    ran.said("panicked at words/src/lib.rs:2:5").said("far::show").said("profile.html");
    ran.said("profiling 5 functions; left as they are: 1 trivial, 1 const fn, 1 build script, 1 proc macro, 1 no_std crate\n");
    let table = project.table();
    assert_eq!(
        table.counts(),
        "app/deep::er::Thing::digits=1 app/deep::later=1 app/far::show=3 app/main=0 words/fail=1"
    );
    assert_eq!(
        (&table.row("deep::later")["polls"], &table.row("main")["unfinished"]),
        (&1.into(), &1.into())
    );
    assert!(project.path("target/tickscope/profile.html").exists());
    assert!(tree == project.tree());
    project.run("cargo build").never_said("Compiling");

    project.attempt("cargo tickscope run").never_said("Compiling").said("profiling 5 functions");
    project.write("data.txt", "second");
    let ran = project.attempt("cargo tickscope run");
    assert!(ran.said("Compiling app").never_said("Compiling words").stdout.contains("second"));
    project.write("words/src/lib.rs", "pub fn fail() { other() }\nfn other() { println!() }");
    project.run("cargo tickscope run");
    assert_eq!(project.table().row("other")["count"], 1);
}

#[test]
#[ignore = "builds the recorder"]
fn a_lock_file_that_is_missing_or_out_of_date_stays_so() {
    let project = Project::of_main("fn main() {}");
    for lock in [None, Some("version = 4\n")] {
        lock.inspect(|text| project.write("Cargo.lock", text));
        let tree = project.tree();
        project.run("cargo tickscope run");
        assert_eq!(project.attempt("cargo tickscope run --locked").said("--locked").status, 101);
        assert!(tree == project.tree());
    }
}

#[test]
#[ignore = "builds the recorder"]
fn errors_and_warnings_are_the_compilers_own() {
    let diagnostics = |stderr: &str| {
        let lines = stderr.lines().filter(|line| {
            line.contains(" | ") || line.contains("-->") || line.starts_with("error")
        });
        let mut lines = Vec::from_iter(lines.map(String::from));
        lines.sort();
        lines
    };
    for body in ["let x: u8 = \"text\";", "let unused = String::new();", "let x = ;"] {
        let project = Project::of_main(&format!(
            "fn main() {{\n    work();\n}}\n\nfn work() {{\n    {body} println!();\n}}\n"
        ));
        let [plain, ours] = ["cargo run", "cargo tickscope run"].map(|line| project.attempt(line));
        ours.said("--> src/main.rs:6:");
        assert_eq!(
            (ours.status, diagnostics(&ours.stderr)),
            (plain.status, diagnostics(&plain.stderr))
        );
    }
}

#[test]
#[ignore = "builds the recorder"]
fn a_function_that_the_attribute_breaks_is_left_out_and_counted() {
    let project = Project::of_main(
        r#"macro_rules! make { ($name:ident) => { fn $name() { println!() } } }
make!(made);
#[unsafe(naked)]
extern "C" fn bare() { std::arch::naked_asm!("ret") }
fn clash() { println!(); #[allow(dead_code)] const __TICKSCOPE: u8 = 0; }
fn main() { made(); bare(); clash(); }"#,
    );
    project.run("cargo tickscope run -v").said("1 inside a macro");
    assert_eq!(project.table().counts(), "app/clash=1 app/main=1");
}
