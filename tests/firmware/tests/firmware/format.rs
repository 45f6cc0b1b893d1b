//! Each version of the format, from its specification or from real runs. Every release must read them all.

use serde_json::{Value, json};
use tickscope_e2e::tools::repository;
use tickscope_e2e::{Graph, Table, Trace};

use crate::simulated::elf_file;
use crate::{load_of, notes, printed, refusal, table};

/// A frame around its version, numbers and items.
pub fn sealed(body: &[u8]) -> Vec<u8> {
    let frame = [&[0xf7, 0x7d, body.len() as u8 + 5], body].concat();
    let shift = |sum: u16, _| if sum & 0x8000 == 0 { sum << 1 } else { sum << 1 ^ 0x1021 };
    let sum =
        frame.iter().fold(0xffff, |sum, byte| (0..8).fold(sum ^ u16::from(*byte) << 8, shift));
    [frame, sum.to_le_bytes().into()].concat()
}

const SITES: &[u8] = b"\x01\0\0\0\x14\0\0\0\x28\0\0\0\x3c\0\0\0\x50\0\0\0\
    \x00\x01\x07\x04step\x00\x03app\x01f\x01\x01n\0\0\
    \x03\x00\x08\x05level\x02io\x01m\x01f\x00\0\0\0\
    \x08\x00\x09\x03ADD\x00\x03app\x01f\x01\x03sum\0\
    \x01\x01\x0a\x04wait\x00\x03app\x01f\x00\0\0\0\0";
const CODE: &[u8] = b"\x01\x02\x03\x04\x05\x06\x07\x08\x09";
/// The varint of the checksum of those two.
const BUILD: [u8; 5] = [0xfe, 0xb7, 0xfc, 0x81, 0x1];

fn stream() -> Vec<u8> {
    let first: [&[u8]; 8] = [
        // The version, then flags, position, events, time and dropped.
        &[1, 0, 0, 0, 100, 0, 0],
        &BUILD,
        // `step` begins at 105, with n = 300.
        &[4 << 2 | 3, 0, 0, 0xac, 2, 1 << 2, 5],
        // In SysTick, `level` is 513.
        &[2 << 5 | 2 << 2 | 3, 15, 0, 2 << 2 | 3, 1, 2, 2 << 2, 1, 2 << 5 | 2 << 2 | 3, 0, 0],
        // `ADD` reads 4 bytes at 16, and takes 9 ticks.
        &[6 << 2 | 3, 0, 2, 16, 4, 4, 0, 3 << 2, 1, 9 << 2 | 2],
        // It wrote 4 bytes at 32.
        &[6 << 2 | 3, 2, 2, 32, 4, 4, 0, 3 << 2, 0],
        // `wait` is polled at position 10 for 2 ticks.
        &[1 << 2 | 3, 3, 4 << 2, 0, 2 << 2 | 2],
        // It is done.
        &[5 << 2 | 3, 5, 10, 0, 0, 0, 4 << 2, 1],
    ];
    // Three events were dropped. After 2³² + 1 more ticks, `step` ends.
    let second: [&[u8]; 3] =
        [&[1, 0, 14, 6, 119, 0, 3], &BUILD, &[1 << 5 | 3 << 2 | 3, 1, 0, 0, 14 << 2 | 1, 1]];
    [sealed(&first.concat()), sealed(&second.concat())].concat()
}

#[test]
fn version_1_reads_as_specified() {
    let elf = elf_file(SITES, CODE);
    let table = table(&stream(), elf.path());
    assert_eq!(
        ["step", "ADD", "wait"].map(|name| table.row(name).get("total_ns")),
        [(1 << 32) + 15, 9, 3]
    );
    assert_eq!(
        (table.health("dropped"), table.health("skipped"), table.health("unfinished")),
        (3, 0, 0)
    );
    let counter = &table.0["counters"][0];
    assert_eq!([&counter["domain"], &counter["last"]], [&json!("io"), &json!(513)]);

    let trace = printed("export", &stream(), elf.path(), &["-o", "chrome:-"]);
    let trace: Vec<Value> = serde_json::from_str(&trace).unwrap();
    let step = trace.iter().find(|event| event["name"] == "step").unwrap();
    assert_eq!((&step["ts"], &step["args"]["n"]), (&json!(0.005), &json!(300)));
    let graph: Value =
        serde_json::from_str(&printed("dag", &stream(), elf.path(), &["-o", "dag-json:-"]))
            .unwrap();
    assert_eq!(graph["nodes"][0]["name"], "sum");
}

#[test]
fn a_stored_stream_of_version_1_has_its_figures() {
    let stored = repository().join("tests/data/format-1/firmware");
    let (stream, elf) =
        (std::fs::read(stored.with_extension("stream")).unwrap(), stored.with_extension("elf"));
    let table = table(&stream, &elf);
    for (name, domain, kind, figures) in [
        ("turn", "sample", "frame", [3, 1_935_257, 12_132, 5032, 1_285_231]),
        ("Motor::spin", "sample", "scope", [3, 1_920_496, 1_920_496, 101, 1_280_294]),
        ("SCALE", "sample", "op", [6, 2629, 2629, 438, 439]),
        ("wait", "sample", "async", [1, 667, 219, 667, 667]),
        ("tick", "board", "scope", [1, 98, 98, 98, 98]),
        ("flood", "sample", "marker", [60, 0, 0, 0, 0]),
        ("sent", "bus", "marker", [1, 0, 0, 0, 0]),
    ] {
        let row = table.row(name);
        let keys = ["count", "total_ns", "self_ns", "min_ns", "max_ns"];
        assert_eq!(keys.map(|key| row.get(key)), figures, "{name}");
        assert_eq!([&row.0["domain"], &row.0["kind"]], [domain, kind]);
    }
    // The tick interrupted the longest spin.
    assert_eq!(
        ["cpu_ns", "preempted_ns"].map(|key| table.row("Motor::spin").get(key)),
        [1_920_398, 98]
    );
    assert_eq!([table.row("wait").get("polls"), table.row("last").get("unfinished")], [2, 1]);
    assert_eq!(["dropped", "unfinished", "skipped"].map(|key| table.health(key)), [10, 1, 0]);
    let level = ["name", "samples", "min", "max", "last"].map(|key| &table.0["counters"][0][key]);
    assert_eq!(json!(level), json!(["level", 3, -1, 1, 1]));

    let trace = printed("export", &stream, &elf, &["--clock", "25MHz", "-o", "chrome:-"]);
    let trace = Trace(serde_json::from_str(&trace).unwrap());
    let tick = trace.only("X", "tick");
    assert_eq!((trace.lane_of(tick), Trace::extent(tick)), ("SysTick", (39_994_040, 39_997_960)));
    assert_eq!(trace.events("X", "Motor::spin")[2]["args"], json!({"turns": 160_000}));
    assert_eq!(trace.only("i", "sent")["args"], json!({"to": "motor", "ok": true, "gain": 0.25}));

    let graph = printed("dag", &stream, &elf, &["--frame", "0", "-o", "dag-json:-"]);
    let graph = Graph(serde_json::from_str(&graph).unwrap());
    assert_eq!(graph.figures("duration_ns"), [438, 439]);
    assert_eq!(graph.names(), ["double", "double"]);
    assert_eq!(graph.0["edges"], json!([{"from": 0, "to": 1, "shape": [4]}]));
}

fn stored_2(name: &str) -> Table {
    let path = repository().join("tests/data/firmware-2").join(name);
    table(&std::fs::read(&path).unwrap(), &path.with_extension("elf"))
}

#[test]
fn a_stored_stream_of_version_2_has_its_figures() {
    let table = stored_2("embassy.stream");
    let keys = ["kind", "context", "cpu_ns", "runs", "max_run_ns", "period_ns", "jitter_ns"];
    let load = ["sensor", "control", "TIMER0", "idle"]
        .map(|name| keys.map(|key| &load_of(&table, name)[key]));
    let stored = json!([
        ["task", "SWI0", 640_566, 112, 5788, 100_033, 3712],
        ["task", "main", 4_373_527, 101, 155_244, 110_064, 165_889],
        ["interrupt", "TIMER0", 205_683, 111, 1853, 100_000, 0],
        ["idle", "main", 4_037_395, null, null, null, null],
    ]);
    assert_eq!(json!(load), stored);
    let keys = ["polls", "busy_ns", "preempted_ns", "wake_delay_ns"];
    assert_eq!(keys.map(|key| table.row("control").get(key)), [101, 4_455_081, 81_554, 100_969]);
    let capture = stored_2("embassy.ticks");
    assert_eq!([&capture.0["load"], &capture.0["rows"]], [&table.0["load"], &table.0["rows"]]);
    assert_eq!(table.counts(["jobs::job", "greeting", "pid"]), [20, 1, 111]);
    assert_eq!(["dropped", "unfinished", "skipped"].map(|key| table.health(key)), [0, 3, 0]);
}

#[test]
fn embassy_firmware_whose_executor_reports_nothing_is_noted() {
    let path = repository().join("tests/data/firmware-2/embassy.stream");
    let (stream, elf) = (std::fs::read(&path).unwrap(), path.with_extension("elf"));
    // The first frame's version and seven numbers, with none of its items.
    let mut ends = (4..).filter(|at| stream[*at] < 0x80);
    let silent = sealed(&stream[3..=ends.nth(6).unwrap()]);
    assert!(notes(&table(&silent, &elf)).contains("feature `trace`"));
    assert!(!notes(&table(&stream, &elf)).contains("feature `trace`"));
}

#[test]
fn a_stored_copy_of_ram_of_version_2_has_its_figures() {
    let table = stored_2("last_moments.ram");
    let figures =
        [("step", "count"), ("step", "total_ns"), ("crash", "budget_ns"), ("crash", "over_budget")];
    assert_eq!(
        figures.map(|(name, key)| table.row(name).get(key)),
        [118, 51_224_000, 1_000_000, 1]
    );
    assert_eq!([table.counter("turn").get("last"), table.health("skipped")], [2999, 7765]);
}

#[test]
fn a_later_version_is_refused_by_its_number() {
    let reason = refusal(&sealed(&[3, 1, 2, 3]), elf_file(SITES, CODE).path());
    assert!(reason.contains("format version 3") && reason.contains("newer tickscope"), "{reason}");
}
