//! A crate that has tickscope and `tracing` already.

use std::path::Path;

use crate::project::{Project, package};

const LIBRARY: &str = r#"
#[tickscope::profile]
pub fn marked() { plain() }
pub fn scoped() { tickscope::scope!("scoped"); plain() }
pub fn spanned() { let _span = tracing::info_span!("spanned").entered(); plain() }
fn plain() { std::hint::black_box(()); }

#[cfg(test)]
mod tests {
    #[test] fn first() { (0..1000).for_each(|_| super::marked()) }
    #[test] fn second_with_a_long_name() { (0..234).for_each(|_| super::marked()) }
}"#;

const MAIN: &str = r#"
#[tickscope::main]
fn main() {
    app::spanned();
    if std::env::args().len() > 1 {
        tracing::subscriber::set_global_default(tickscope::subscriber()).unwrap();
    }
    app::marked();
    app::scoped();
    app::spanned();
}"#;

#[test]
#[ignore = "builds the recorder"]
fn nothing_is_counted_twice_and_tests_need_no_init() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let dependencies = format!(
        "[dependencies]
        tickscope = {{ path = {:?}, default-features = false, features = ['capture'] }}
        tracing = {{ version = '0.1', default-features = false, features = ['std'] }}",
        root.join("sdk")
    );
    let project = Project::new(&[
        ("Cargo.toml", &(package("app") + &dependencies)),
        ("Cargo.lock", &std::fs::read_to_string(root.join("Cargo.lock")).unwrap()),
        ("src/lib.rs", LIBRARY),
        ("src/main.rs", MAIN),
        ("tests/outer.rs", "#[test] fn third() { app::marked() }"),
    ]);
    for arguments in ["", "with-spans"] {
        project
            .run(&format!("cargo tickscope run {arguments}"))
            .said("2 that have their own sites");
        assert_eq!(
            project.table().counts(),
            "app/main=1 app/marked=1 app/plain=4 app/scoped=1 app/spanned=2"
        );
    }

    // Sharing the folder spares building tickscope again.
    let test = "tickscope record -o table -o tests.ticks -- cargo test --tests --target-dir target/tickscope";
    for threads in [1, 4] {
        project.run(&format!("{test} -- --test-threads {threads}")).never_said("by process");
        assert_eq!(
            project.table_of("tests.ticks").counts(),
            "app/marked=1235 tests/tests::first=1 tests/tests::second_with_a_long_name=1 tests/third=1"
        );
    }
    project.run(&format!("TICKSCOPE_AUTOSTART=off {test}")).said("nothing was recorded");
}
