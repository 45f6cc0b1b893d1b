//! Which functions are recorded: by the options, and by throttling.

use crate::project::{Project, package};

#[test]
#[ignore = "builds the recorder"]
fn options_choose_packages_modules_and_functions() {
    let project = Project::new(&[
        (
            "Cargo.toml",
            &(package("app")
                + "[workspace]\nexclude = ['other']\n[dependencies]\nother.path = 'other'"),
        ),
        (
            "src/main.rs",
            "mod a { pub fn one() { two() } fn two() { other::three() } }\nfn tiny() {}\nfn main() { a::one(); tiny() }",
        ),
        ("other/Cargo.toml", &package("other")),
        ("other/src/lib.rs", "pub fn three() { println!() }"),
    ]);
    for (options, counts) in [
        ("", "app/a::one=1 app/a::two=1 app/main=1"),
        ("--crates other", "other/three=1"),
        ("--crates app,other --functions=-a", "app/main=1 other/three=1"),
        ("--functions a,-two --always tiny", "app/a::one=1 app/tiny=1"),
    ] {
        project.run(&format!("cargo tickscope run {options}"));
        assert_eq!(project.table().counts(), counts, "{options}");
    }
    project.run("cargo tickscope run --functions main,typo").said("\"typo\" matches no function");
    project.run("TICKSCOPE=target/run.csv cargo tickscope run").said("wrote target/run.csv\n");
    project.run("TICKSCOPE=off cargo tickscope run").never_said("wrote");
}

#[test]
fn bad_usage_is_explained() {
    let project = Project::of_main("fn main() {}");
    for (line, status, text) in [
        ("cargo tickscope", 2, "Usage: cargo tickscope"),
        ("cargo tickscope walk", 2, "invalid value 'walk'"),
        ("cargo tickscope run --top 0", 2, "--top"),
        ("cargo tickscope run --functions", 2, "--functions"),
        ("cargo tickscope run --crates nothing", 2, "\"nothing\" is no package"),
        ("TICKSCOPE=what cargo tickscope run", 2, "TICKSCOPE: "),
        ("cargo tickscope run --manifest-path none/Cargo.toml", 101, "does not exist"),
    ] {
        assert_eq!(project.attempt(line).said(text).status, status, "{line}");
    }
}

/// More calls than the buffer holds, so the program cannot end before the collector has seen some.
const HOT: &str = "
fn hot(mut x: u64) -> u64 { let mut n = 0; while n < 16 { x = x * 7 % 1001; n += 1 } x }
fn round(x: u64) -> u64 { (0..20_000).map(|y| hot(x + y)).sum() }
async fn waits() -> u64 { (0..200).map(round).sum() }
fn main() {
    let waker = std::task::Waker::noop();
    println!(\"{:?}\", std::pin::pin!(waits()).poll(&mut std::task::Context::from_waker(waker)));
}";

#[test]
#[ignore = "builds the recorder"]
fn a_hot_function_is_throttled_and_marked_everywhere() {
    let project = Project::of_main(HOT);
    let ran = project.run("TICKSCOPE_THROTTLE=1000 TICKSCOPE_BUFFER=1MB cargo tickscope run");
    ran.said("hot (throttled").said("1 row was throttled").said("hottest functions");
    project.run("tickscope export target/tickscope/profile.ticks -o trace.json");
    for table in [project.table(), project.table_of("trace.json")] {
        assert_eq!(
            (&table.row("hot")["throttled"], &table.0["health"]["throttled"]),
            (&true.into(), &1.into())
        );
    }
    let table = project.table();
    assert!(table.row("hot")["count"].as_u64().unwrap() < 4_000_000);
    assert_eq!(
        (&table.row("round")["count"], &table.row("waits")["count"]),
        (&200.into(), &1.into())
    );
    assert!(
        table.0["hottest_functions"].as_array().unwrap().iter().any(|it| it["name"] == "app::hot")
    );

    project.run("cp target/tickscope/profile.ticks first.ticks");
    project.run("cargo tickscope run --always hot").never_said("throttled");
    assert_eq!(project.table().row("hot")["count"], 4_000_000);
    let diff = project.run("tickscope diff first.ticks --against target/tickscope/profile.ticks");
    assert!(!diff.said("throttled").stdout.contains("app/hot"), "{}", diff.stdout);
}
