//! Mirroring to ITT, seen by a collector that ITT itself loads.

use std::process::Command;

use tickscope::{Domain, MarkerScope, scope};
use tickscope_e2e::profiled;
use tickscope_e2e::tools::repository;

#[test]
#[ignore = "needs the `itt` feature, and so a C compiler"]
fn a_collector_sees_every_instrument_and_the_pauses() {
    let subject = profiled!(|| {
        let io = Domain::new("io");
        let (task, frame) = (io.task("load").start(), io.frame("batch").start());
        scope!("outer");
        io.counter("depth").add(2.5);
        io.marker("saved").mark(MarkerScope::Global);
        tickscope::pause();
        crate::leaves(1);
        tickscope::resume();
        crate::leaves(1);
        drop((task, frame));
    });
    let folder = tempfile::tempdir().unwrap();
    let (source, library) = (
        repository().join("tests/e2e/examples/itt_collector.rs"),
        folder.path().join("collector.so"),
    );
    let built = Command::new("rustc")
        .args(["--edition=2024", "--crate-type=cdylib", "-o"])
        .args([&library, &source])
        .status();
    assert!(built.unwrap().success());

    let run =
        subject.env("INTEL_LIBITTNOTIFY64", &library).env("INTEL_ITTNOTIFY_GROUPS", "all").run();
    let expected = [
        "begin io load #1",
        "frame begin io.batch",
        "begin e2e outer",
        "set depth 2.5",
        "marker io saved 1",
        "pause",
        "resume",
        "begin e2e leaf",
        "end e2e",
        "end io #1",
        "frame end io.batch",
        "end e2e",
    ];
    assert_eq!(run.stdout().lines().collect::<Vec<_>>(), expected);
    let without = subject.run();
    assert_eq!(without.stdout(), "");
    for table in [run.table(), without.table()] {
        assert_eq!(
            table.assert_healthy().counts(["load", "batch", "outer", "leaf", "saved"]),
            [1; 5]
        );
    }
}
