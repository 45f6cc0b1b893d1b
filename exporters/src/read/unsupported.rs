//! Formats that we do not read, where their start makes them plain, and what to do with each.

const UNPACK: &str =
    "a compressed file or an archive; unpack it first, since only gzip is read as it is";
const TRACY: &str = "a Tracy capture; `tracy-csvexport` gives its zones as a table. If they come from `tracing` \
                     or the `profiling` crate, record them with tickscope::layer() instead";
const PPROF: &str = "a pprof profile, which holds sums and not calls; open it with `go tool pprof`, or give the \
                     capture that it was made from";
const PROGRAM: &str = "a program; run it under `tickscope record`, and give the capture";

/// The first bytes of each, and what it is.
const SIGNATURES: [(&[u8], &str); 28] = [
    (
        b"PERFILE2",
        "a recording of `perf`, which holds samples and not calls; open it with `perf report` or `samply import`, or have tickscope take samples with TICKSCOPE_CAUSES=on",
    ),
    (b"tr\xfdP", TRACY),
    (b"tlZ\x04", TRACY),
    (b"tZst", TRACY),
    (
        b"PUF0",
        "a puffin recording; open it with `puffin_viewer`. If its scopes come from the `profiling` crate, switch that to `profile-with-tracing`, and record with tickscope::layer()",
    ),
    (
        b"MMPD",
        "a measureme profile, as `rustc -Zself-profile` writes; `crox FILE` converts it to a Chrome trace",
    ),
    (
        b"NVIDIA Tegra Profiler Report",
        "an Nsight Systems report; `nsys export --type sqlite FILE` and then the script nsys2json convert it to a Chrome trace",
    ),
    (
        b"SQLite format 3\0",
        "an SQLite database; if it is from Nsight Systems, nsys2json converts it to a Chrome trace, and if from rocprofv3, `rocpd convert -i FILE -f pftrace` does to a Perfetto trace",
    ),
    (
        b"\x10\x00\x04\x46\x78\x54\x16\x00",
        "a Fuchsia trace; Perfetto's `traceconv json FILE out.json` converts it to a Chrome trace",
    ),
    (
        b"# tracer:",
        "the text of ftrace; Perfetto's `traceconv json FILE out.json` converts its slices to a Chrome trace",
    ),
    (
        b"\x17\x08\x44tracing",
        "a recording of trace-cmd; `trace-cmd report` makes text of it, which Perfetto opens",
    ),
    (
        b"go 1.",
        "a Go execution trace; `go tool trace FILE` serves it as a Chrome trace at /jsontrace",
    ),
    (b"FLR\0", "a Java Flight Recorder file; open it with `jfr print` or JDK Mission Control"),
    (
        b"# callgrind format",
        "a Callgrind profile, which holds sums and not calls; open it with `callgrind_annotate` or KCachegrind",
    ),
    (b"PAR1", "a Parquet file; query it with DuckDB, or give the captures that it was made from"),
    (b"# HELP ", "metrics for Prometheus, which hold sums and not calls; give a capture"),
    (
        b"\x7fELF",
        "a program; for a firmware stream, give the stream as the file and the program with --elf",
    ),
    (b"MZ\x90\0", PROGRAM),
    (b"MZx\0", PROGRAM),
    (b"\xcf\xfa\xed\xfe", PROGRAM),
    (
        b"<!doctype html",
        "a web page; if it is tickscope's report, give the capture that it was made from",
    ),
    (b"<!DOCTYPE html", "a web page; if it holds a trace, open it and save that as JSON"),
    (b"\x28\xb5\x2f\xfd", UNPACK),
    (b"\xfd7zXZ\0", UNPACK),
    (b"BZh", UNPACK),
    (b"\x04\x22\x4d\x18", UNPACK),
    (b"PK\x03\x04", UNPACK),
    (b"7z\xbc\xaf\x27\x1c", UNPACK),
];

/// Text near the start of a JSON file, and what that file is.
const JSON_MARKS: [(&str, &str); 6] = [
    (
        "speedscope.app/file-format-schema",
        "a speedscope profile; open it with speedscope, or have the tool that wrote it write a Chrome trace",
    ),
    (
        "\"preprocessedProfileVersion\"",
        "a Firefox Profiler profile, as samply writes; open it with `samply load FILE`, or have tickscope take samples with TICKSCOPE_CAUSES=on",
    ),
    (
        "\"callFrame\"",
        "a V8 CPU profile, which holds samples and not calls; open it in Chrome's DevTools, or have Node write a Chrome trace with --trace-event-categories",
    ),
    (
        "\"resourceSpans\"",
        "OpenTelemetry spans; load them into Jaeger, or if they come from `tracing`, add tickscope::layer() beside that layer",
    ),
    ("\"scope_cost_ns\"", OWN_TABLE),
    ("\"share\":", OWN_TABLE),
];
const OWN_TABLE: &str = "a table of figures; give the capture that it was made from";

/// Whether it starts with a sample type: a message of two small numbers.
fn is_pprof(start: &[u8]) -> bool {
    // Go's own runtime writes the profile's time first.
    let is_gos = start.first() == Some(&0x48)
        && start.windows(3).take(40).any(|it| it == b"\x0a\x04\x08" || it == b"\x5a\x04\x08");
    is_gos || matches!(start, [0x0a, 4, 0x08, _, 0x10, _, ..])
}

/// Whether its lines are each a stack and a count, as `main;load 7` is.
fn is_folded(start: &[u8]) -> bool {
    let text = String::from_utf8_lossy(start);
    let whole_lines = text.rsplit_once('\n').unwrap_or_default().0;
    let has_count =
        |line: &str| line.rsplit_once(' ').is_some_and(|(_, it)| it.parse::<u64>().is_ok());
    whole_lines.contains(';') && whole_lines.lines().all(has_count)
}

/// What a file that starts so is.
pub(super) fn named(start: &[u8]) -> Option<&'static str> {
    let by_signature = SIGNATURES.iter().find(|(signature, _)| start.starts_with(signature));
    by_signature.map(|(_, what)| *what).or_else(|| match () {
        () if start.get(257..262) == Some(b"ustar") => Some(UNPACK),
        () if is_pprof(start) => Some(PPROF),
        () if is_folded(start) => Some("folded stacks, which hold sums and not calls; draw them with `inferno-flamegraph`, or open them in speedscope"),
        () => None,
    })
}

/// The same for JSON, should it prove to be no Chrome trace.
pub(super) fn named_json(start: &str) -> Option<&'static str> {
    let found = JSON_MARKS.iter().find(|(mark, _)| start.contains(mark));
    found
        .filter(|_| !start.contains("\"traceEvents\"") && !start.contains("\"ph\""))
        .map(|(_, what)| *what)
}
