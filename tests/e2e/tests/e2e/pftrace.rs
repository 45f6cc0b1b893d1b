//! Reading Perfetto's traces: ours, its SDK's, Chromium's and odd ones.

use std::fs;
use std::io::Write;
#[cfg(target_os = "linux")]
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use flate2::Compression;
use flate2::write::ZlibEncoder;
use serde_json::{Value, json};
use tickscope::scope;
use tickscope_e2e::tools::repository;
use tickscope_e2e::{Run, Table, Trace, eventually, profiled, sleep_ms, subject};

use crate::chrome::{figures, table_of};
use crate::cli::fails;

fn notes(table: &Table) -> String {
    table.0["health"]["notes"].to_string()
}

#[track_caller]
fn assert_same(run: &Run, sources: &[&str], traces: &[&str]) {
    for options in [&["--format", "json", "--by", "id"][..], &["--tree"]] {
        let table = |inputs: &[&str]| run.cli(&[&["table"], inputs, options].concat()).stdout();
        assert!(table(traces) == table(sources), "{traces:?} {options:?}");
    }
}

#[test]
fn ours_gives_the_table_of_its_capture() {
    let subject = profiled!(|| {
        crate::perfetto::something_of_everything();
        crate::instruments::one_of_each();
    })
    .env("TICKSCOPE_CAUSES", "waits");
    let run = subject.outputs("run.ticks,run.pftrace,run.pftrace.gz").run();
    assert_same(&run, &["run.ticks"], &["run.pftrace"]);
    assert_same(&run, &["run.ticks"], &["run.pftrace.gz"]);
    #[cfg(target_os = "linux")]
    assert_eq!(run.path("run.pftrace").metadata().unwrap().permissions().mode() & 0o077, 0);
    run.cli(&["export", "run.pftrace", "-o", "again.ticks"]);
    assert!(fs::read(run.path("again.ticks")).unwrap() == fs::read(run.path("run.ticks")).unwrap());

    run.then_start(&subject.outputs("later.ticks,later.pftrace").env("TICKSCOPE_MODE", "flight"))
        .succeeded();
    assert_same(&run, &["run.ticks", "later.ticks"], &["later.pftrace", "run.pftrace"]);
}

#[test]
fn stored_recordings_and_converted_traces_come_back() {
    let run = subject!(|| ()).run();
    let stored = |name: &str| repository().join("tests").join(name).display().to_string();
    assert_same(
        &run,
        &[&stored("data/format-2/timeline.ticks")],
        &[&stored("data/pftrace-1/timeline.pftrace")],
    );
    for name in [
        "data/format-1/gpu.ticks",
        "data/format-2/killed.ticks",
        "fuzz/seeds/chrome.json",
        "fuzz/seeds/odd.pftrace",
    ] {
        run.cli(&["export", &stored(name), "-o", "out.pftrace"]);
        assert_same(&run, &[&stored(name)], &["out.pftrace"]);
    }
}

#[test]
fn ours_that_is_cut_down_or_cut_off_gives_what_it_holds_and_says_so() {
    let mut run = profiled!(|| {
        scope!("open");
        drop(tickscope::guard!("secret", key = "hunter2"));
        crate::leaves(100);
        sleep_ms(1_000_000);
    })
    .outputs("run.ticks,run.pftrace")
    .env("TICKSCOPE_PERIOD", "10ms")
    .start();
    let holds_all = |run: &Run| {
        let mut table = run.cli_with(&["table", "run.pftrace", "--format", "csv"], &[]);
        (table.status().success() && table.stdout().contains(",100,")).then_some(())
    };
    eventually("the trace", || holds_all(&run));
    run.kill();
    let killed = run.table_of("run.pftrace");
    assert_eq!([killed.row("leaf").get("count"), killed.health("cut_short")], [100, 1]);

    run.cli(&["export", "run.ticks", "-o", "cut.pftrace", "--filter", "-*/secret"]);
    let cut = run.table_of("cut.pftrace");
    assert_eq!(cut.names(), ["leaf", "open"]);
    assert_eq!(cut.row("leaf").get("total_ns"), run.table().row("leaf").get("total_ns"));
    assert!(
        cut.row("open").get("unfinished") == 1 && notes(&cut).contains("lacks its capture"),
        "{cut:?}"
    );
}

#[test]
fn the_trace_of_perfettos_sdk_has_the_times_that_its_program_gave() {
    let run = subject!(|| ()).run();
    let trace = fs::read(repository().join("tests/fuzz/seeds/sdk.pftrace")).unwrap();
    let table = table_of(&run, &trace);
    assert_eq!(
        figures(&table),
        [
            "upload scope 4 2000000 2000000",
            "request scope 4 406000 286000",
            "query scope 4 120000 120000",
            "mail scope 4 28000 28000",
            "retry marker 4 0 0"
        ]
    );
    assert_eq!((&table.row("query").0["domain"], notes(&table)), (&json!("db"), "[]".to_owned()));
    let fields = json!({"route": "/pay", "id": 3, "balance": -5, "ratio": 0.25, "cached": true});
    assert_eq!(table.row("request").0["slowest"][0]["fields"], fields);
    assert_eq!(
        ["samples", "min", "last"].map(|key| table.counter("depth").0[key].clone()),
        [4, -1, 2]
    );

    fs::write(run.path("sdk.pftrace"), &trace).unwrap();
    run.cli(&["export", "sdk.pftrace", "-o", "sdk.json"]);
    let exported = Trace::open(&run.path("sdk.json"));
    assert_eq!(exported.events("f", "flow").len(), 4);
    assert_eq!(exported.lane_of(exported.events("X", "upload")[0]), "uploads");

    let cut = table_of(&run, &trace[..trace.len() - 3]);
    assert!(notes(&cut).contains("cut off") && cut.counts(["request"]) == [4], "{cut:?}");
    let damaged = table_of(&run, [&trace[..], b"\x0a\x02\xff\xff", b"junk"].concat());
    assert!(notes(&damaged).contains("malformed packets (1), the rest of the file"), "{damaged:?}");
}

fn varint(value: u64) -> Vec<u8> {
    if value < 0x80 {
        vec![value as u8]
    } else {
        [vec![value as u8 | 0x80], varint(value >> 7)].concat()
    }
}

fn number(field: u64, value: u64) -> Vec<u8> {
    [varint(field << 3), varint(value)].concat()
}

fn bytes(field: u64, value: impl AsRef<[u8]>) -> Vec<u8> {
    [&varint(field << 3 | 2), &varint(value.as_ref().len() as u64), value.as_ref()].concat()
}

fn message<const N: usize>(field: u64, fields: [Vec<u8>; N]) -> Vec<u8> {
    bytes(field, fields.concat())
}

fn packet<const N: usize>(sequence: u64, fields: [Vec<u8>; N]) -> Vec<u8> {
    bytes(1, [number(10, sequence), fields.concat()].concat())
}

/// What writers seldom do. The numbers are those of `perfetto_trace.proto`.
fn odd_trace() -> Vec<u8> {
    let clock = |id, time| message(1, [number(1, id), number(2, time)]);
    let begin = |track, name| message(11, [number(9, 1), number(11, track), bytes(23, name)]);
    let end = |track| message(11, [number(9, 2), number(11, track)]);
    let name = |text| message(12, [message(2, [number(1, 1), bytes(2, text)])]);
    let interned = message(11, [number(9, 3), number(10, 1)]);
    let level = |time, step| {
        packet(1, [number(8, time), message(11, [number(9, 4), number(11, 9), number(30, step)])])
    };
    let members = message(
        4,
        [
            bytes(10, "user"),
            message(11, [bytes(10, "age"), number(4, 7)]),
            message(
                11,
                [bytes(10, "tags"), message(12, [bytes(6, "a\"b")]), message(12, [number(7, 255)])],
            ),
        ],
    );
    let mut zlib = ZlibEncoder::new(Vec::new(), Compression::fast());
    zlib.write_all(
        &[packet(1, [number(8, 5000), begin(7, "zlib")]), packet(1, [number(8, 5001), end(7)])]
            .concat(),
    )
    .unwrap();
    let inner =
        [packet(1, [number(8, 6000), begin(7, "zstd")]), packet(1, [number(8, 6002), end(7)])]
            .concat();
    // A frame of one block that is stored as it is.
    let block = (inner.len() as u32) << 3 | 1;
    let zstd =
        [&b"\x28\xb5\x2f\xfd\x20"[..], &[inner.len() as u8], &block.to_le_bytes()[..3], &inner]
            .concat();
    [
        // An end before its begin, on another clock, and before its track and its clock are described.
        packet(1, [number(8, 400), number(58, 3), end(7)]),
        packet(
            1,
            [
                number(8, 1100),
                message(11, [number(9, 1), number(11, 7), bytes(23, "two clocks"), members]),
            ],
        ),
        packet(1, [message(6, [clock(6, 1000), clock(3, 0)])]),
        packet(1, [message(60, [number(1, 7), number(5, 8), bytes(2, "io")])]),
        packet(
            1,
            [message(
                60,
                [number(1, 8), number(5, 7), message(3, [number(1, 42), bytes(6, "odd")])],
            )],
        ),
        packet(
            1,
            [message(
                60,
                [
                    number(1, 9),
                    number(5, 8),
                    bytes(2, "kB"),
                    message(8, [number(4, 1000), number(5, 1)]),
                ],
            )],
        ),
        level(2000, 5),
        level(2001, -2_i64 as u64),
        // A clock that runs on in microseconds, and a name that is defined anew after a loss.
        packet(
            2,
            [
                number(13, 1),
                name("before"),
                message(59, [number(58, 64), message(11, [number(11, 7)])]),
            ],
        ),
        packet(
            2,
            [message(
                6,
                [
                    clock(3, 1000),
                    message(1, [number(1, 64), number(2, 50), number(3, 1), number(4, 1000)]),
                ],
            )],
        ),
        packet(2, [number(13, 2), number(8, 1), begin(7, "steps")]),
        packet(2, [number(13, 2), number(8, 0), interned.clone()]),
        packet(2, [number(13, 2), number(8, 1), end(7)]),
        packet(2, [number(13, 2), number(42, 1), number(8, 1), interned.clone()]),
        packet(2, [number(13, 3), name("after"), number(8, 4500), interned]),
        // A thread and an event from before there were tracks.
        packet(3, [message(44, [number(1, 42), number(2, 43), number(6, 7)])]),
        packet(
            3,
            [message(
                11,
                [
                    number(1, 1),
                    bytes(23, "legacy"),
                    message(6, [number(2, b'X'.into()), number(3, 9)]),
                ],
            )],
        ),
        message(1, [bytes(50, zlib.finish().unwrap())]),
        message(1, [bytes(133, zstd)]),
        packet(4, [bytes(1, "")]),
    ]
    .concat()
}

#[test]
fn clocks_losses_compression_and_old_forms_are_read() {
    let run = subject!(|| ()).run();
    // The fuzzer starts from the same bytes, but for what another zlib may change.
    let table = table_of(&run, odd_trace());
    let seed = fs::read(repository().join("tests/fuzz/seeds/odd.pftrace")).unwrap();
    assert_eq!(table_of(&run, seed).rows(), table.rows());
    assert_eq!(
        figures(&table),
        [
            "legacy scope 1 9000 9000",
            "steps scope 1 1000 1000",
            "two clocks scope 1 300 300",
            "zstd scope 1 2 2",
            "zlib scope 1 1 1",
            "after marker 1 0 0",
            "before marker 1 0 0"
        ]
    );
    assert_eq!(
        ["steps", "legacy"].map(|name| table.row(name).0["slowest"][0]["start_ns"].clone()),
        [1900, 6900]
    );
    let fields = &table.row("two clocks").0["slowest"][0]["fields"];
    assert_eq!(
        [&fields["user.age"], &fields["user.tags"]],
        [&json!(7), &json!(r#"["a\"b","0xff"]"#)]
    );
    assert_eq!(
        ["max", "last"].map(|key| table.counter("kB").0[key].as_f64().unwrap()),
        [5000.0, 3000.0]
    );
    assert_eq!(
        [&table.0["processes"][0]["program"], &table.0["processes"][0]["pid"]],
        [&json!("odd"), &json!(42)]
    );
    let skipped = "events that depend on packets that were lost (1), packets of kernel events (1), places where the \
                   tracer lost packets (1)";
    assert!(notes(&table).contains(skipped), "{table:?}");

    fs::write(run.path("kernel"), packet(4, [bytes(1, "")])).unwrap();
    fails(&run, &["table", "kernel"], "no track events, only packets of kernel events (1)");
}

#[test]
fn a_packet_that_unpacks_past_the_limit_is_counted() {
    // Each block repeats one byte 128 KiB times, and the last says that it is.
    let block = |is_last: bool| [2 | u8::from(is_last), 0, 0x10, 0];
    let frame =
        [&b"\x28\xb5\x2f\xfd\x00\x38"[..], &block(false).repeat(513), &block(true)].concat();
    let run = subject!(|| ()).run();
    let table = table_of(&run, [message(1, [bytes(133, frame)]), odd_trace()].concat());
    assert!(
        notes(&table).contains("over the limit of 64 MiB (1)") && table.rows().len() == 7,
        "{table:?}"
    );
}

#[test]
#[ignore = "needs Chromium and Perfetto's trace processor; see tests/tools/install"]
fn chromiums_trace_has_the_slices_that_perfetto_finds() {
    let run = subject!(|| ()).run();
    let (trace, tools) = (run.path("chromium.pftrace"), repository().join("tests/tools"));
    let output_of = |command: &mut Command| {
        let output = command.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        output.stdout
    };
    output_of(Command::new("node").arg(tools.join("trace-chromium.mjs")).arg(&trace));
    let query = "select category, name, count(*) as n, min(dur) as min, max(dur) as max from slice \
                 where dur > 0 and category is not null group by 1, 2";
    let theirs =
        output_of(Command::new("node").arg(tools.join("query-trace.mjs")).arg(&trace).arg(query));
    let theirs: Vec<Value> = serde_json::from_slice(&theirs).unwrap();
    run.cli(&["export", "chromium.pftrace", "-o", "table-json:table"]);
    let table = Table::parse(&run.read("table"));
    let mut compared = 0;
    for row in &theirs {
        let is_it = |own: &&Value| {
            (&own["domain"], &own["name"]) == (&row["category"], &row["name"])
                && own["kind"] != "marker"
        };
        let own = table.rows().iter().find(is_it).unwrap_or_else(|| panic!("no {row}"));
        // Perfetto drops the events of tracks that Chromium never described. We give them the pid 0.
        if own["by_process"].as_array().is_some_and(|all| all.iter().any(|it| it["pid"] == 0)) {
            continue;
        }
        compared += 1;
        assert_eq!(own["max_ns"], row["max"], "{row} {own}");
        // Perfetto cannot tell a slice that takes no time from an instant.
        assert!(
            own["min_ns"] == 0 || (&own["count"], &own["min_ns"]) == (&row["n"], &row["min"]),
            "{row} {own}"
        );
    }
    assert!(compared > 50 && 10 * compared > 9 * theirs.len(), "{compared} of {}", theirs.len());
}
