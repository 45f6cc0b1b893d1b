//! Files that we do not read are named, with the way on.

use std::fs;

use tickscope_e2e::profiled;

use crate::cli::fails;

#[test]
fn each_of_our_outputs_and_other_tools_files_is_named() {
    let run = profiled!(|| {
        tickscope::scope!("outer");
        crate::leaves(1);
    })
    .run();
    run.cli(&[
        "export",
        "run.ticks",
        "-o",
        "a.parquet,a.prom,a.pprof,a.folded,a.html,table-json:a.table",
    ]);
    for (file, what) in [
        ("a.parquet", "a Parquet file"),
        ("a.prom", "metrics for Prometheus"),
        ("a.pprof", "a pprof profile"),
        ("a.folded", "folded stacks"),
        ("a.html", "a web page"),
        ("a.table", "a table of figures"),
        (concat!(env!("CARGO_MANIFEST_DIR"), "/../data/format-1/firmware.elf"), "a program"),
    ] {
        fails(&run, &["table", file], what);
    }
    for (content, way) in [
        (&b"PERFILE2h\0\0\0"[..], "perf report"),
        (b"tr\xfdP\x01\x04", "Tracy"),
        (b"MZ\x90\0\x03\0", "a program"),
        (b"\xcf\xfa\xed\xfe\x0c\0\0\x01", "a program"),
        (b"MMPD\x09\0\0\0", "crox"),
        (b"NVIDIA Tegra Profiler Report 2025", "nsys export"),
        (b"\x28\xb5\x2f\xfd\0\0", "unpack it first"),
        (
            br#"{"$schema":"https://www.speedscope.app/file-format-schema.json"}"#,
            "a speedscope profile",
        ),
        (b"{\"resourceSpans\":[]}\n{\"resourceSpans\":[]}\n", "OpenTelemetry"),
    ] {
        fs::write(run.path("other"), content).unwrap();
        fails(&run, &["table", "other"], way);
        fails(&run, &["table", "run.ticks", "other"], way);
    }
}

#[test]
fn a_chrome_trace_may_start_as_another_format_does() {
    let run = profiled!(|| ()).run();
    let event = r#"{"ph":"X","name":"x","ts":0,"dur":1,"args":{"callFrame":1}}"#;
    let padding = " ".repeat(20_000);
    for trace in [
        format!("\n[{event},{padding}]"),
        format!("\n{{\"callFrame\":1,{padding}\"traceEvents\":[{event}]}}"),
    ] {
        assert_eq!(crate::chrome::table_of(&run, trace).counts(["x"]), [1]);
    }
}
