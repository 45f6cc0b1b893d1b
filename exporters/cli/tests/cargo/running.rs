//! The run: its endings, and tests and benchmarks.

use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::Stdio;

use crate::project::{Project, Ran, package};

const ENDINGS: &str = r#"
fn step() { std::hint::black_box(()); }
fn main() {
    (0..40).for_each(|_| step());
    println!("ready");
    match std::env::args().nth(1).as_deref() {
        Some("abort") => std::process::abort(),
        _ => std::thread::sleep(std::time::Duration::from_secs(600)),
    }
}"#;

#[test]
#[ignore = "builds the recorder"]
fn a_crash_and_ctrl_c_still_give_the_results() {
    let project = Project::of_main(ENDINGS);
    let check = |ran: Ran, status| {
        assert_eq!(ran.said("oldest open calls").said("open the report").status, status);
        assert_eq!(project.table().counts(), "app/main=0 app/step=40");
        std::fs::remove_file(project.path("target/tickscope/profile.ticks")).unwrap();
    };
    check(project.attempt("ulimit -c 0; cargo tickscope run abort"), 134);

    let mut command = project.command("exec cargo tickscope run");
    let mut child =
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0).spawn().unwrap();
    assert_eq!(
        BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap(),
        "ready"
    );
    // A terminal signals the whole group.
    project.run(&format!("kill -s INT -- -{}", child.id()));
    check(child.wait_with_output().unwrap().into(), 130);
}

#[test]
#[ignore = "builds the recorder"]
fn each_test_has_a_row_in_one_table() {
    let project = Project::new(&[
        ("Cargo.toml", &(package("app") + "[[bench]]\nname = 'speed'\nharness = false")),
        (
            "src/lib.rs",
            r#"
/// ```
/// app::work(5);
/// ```
///
/// ```
/// app::work(4000);
/// let start = std::time::Instant::now();
/// while start.elapsed().as_millis() < 500 {}
/// ```
pub fn work(times: u32) { (0..times).for_each(|_| step()) }
fn step() { std::hint::black_box(()); }
#[cfg(test)]
mod tests {
    #[test] fn many() { super::work(500_000) }
    #[test] fn empty() {}
    #[test] #[should_panic] fn panics() { super::work(20); panic!() }
}"#,
        ),
        (
            "tests/outer.rs",
            "#[test] fn few() { app::work(300); assert!(std::env::var_os(\"FAIL\").is_none()) }",
        ),
        ("benches/speed.rs", "fn main() { app::work(9) }"),
    ]);
    project
        .run("cargo tickscope test")
        .never_said("straggler")
        .never_said("by process")
        .never_said("not here")
        .never_said("scope::begin ran for")
        .never_said("scope::end ran for")
        .said("sampled in doctests have no names");
    assert_eq!(
        project.table().counts(),
        "app/step=504325 app/tests::empty=1 app/tests::many=1 app/tests::panics=1 app/work=5 outer/few=1"
    );
    assert_eq!(project.attempt("FAIL=1 cargo tickscope test --test outer").status, 101);
    assert_eq!(project.table().counts(), "app/step=300 app/work=1 outer/few=1");
    project.run("cargo tickscope bench --bench speed");
    assert_eq!(project.table().counts(), "app/step=9 app/work=1 speed/main=1");
}
