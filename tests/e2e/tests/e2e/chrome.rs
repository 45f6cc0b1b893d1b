//! Reading Chrome traces: small ones whose figures are worked out here, our own, and real ones.

use std::fs;
use std::io::Write;
use std::process::Command;

use flate2::write::GzEncoder;
use serde_json::{Value, json};
use tickscope_e2e::tools::perfetto;
use tickscope_e2e::{Run, Table, Trace, eventually, profiled, sleep_ms, subject};
use tracing_subscriber::prelude::*;

use crate::cli::fails;
use crate::trees::write_trace;

/// Out of order, at times that no double can hold. `late` outlasts `outer`, and `open` never ends.
const EVENTS: &str = r#"
{"ph":"E","pid":1,"tid":"main","ts":1712195495519689.101,"args":{"result":"ok","both":2}},
{"ph":"X","cat":"io","name":"inner","pid":1,"tid":"main","ts":1712195495519689.011,"dur":0.030,"args":{"list":[1,{"a":"]"}],"n":-3}},
{"ph":"B","cat":"io","name":"outer","pid":"1","tid":"main","ts":1712195495519689.001,"args":{"both":1}},
{"ph":"X","cat":"io","name":"late","pid":1,"tid":"main","ts":1712195495519689.091,"dur":2e-2},
{"ph":"B","name":"open","pid":1,"tid":"main","ts":1712195495519689.2},
{"ph":"E","pid":1,"tid":9,"ts":1712195495519689.3},
{"ph":"b","cat":"net","name":"fetch","id":"0x1","pid":1,"tid":9,"ts":1712195495519689.002},
{"ph":"b","cat":"net","name":"fetch","id":"0x2","pid":1,"tid":9,"ts":1712195495519689.012},
{"ph":"b","cat":"net","name":"dns","id":"0x1","pid":1,"tid":9,"ts":1712195495519689.022},
{"ph":"n","cat":"net","name":"retry","id":"0x1","pid":1,"tid":9,"ts":1712195495519689.025},
{"ph":"e","cat":"net","name":"dns","id":"0x1","pid":1,"tid":8,"ts":1712195495519689.032},
{"ph":"e","cat":"net","name":"fetch","id":"0x1","pid":1,"tid":8,"ts":1712195495519689.052},
{"ph":"e","cat":"net","name":"fetch","id":"0x2","pid":1,"tid":8,"ts":1712195495519689.082},
{"ph":"S","cat":"net","name":"old","id":1,"pid":1,"tid":9,"ts":1712195495519689.1},
{"ph":"F","cat":"net","name":"old","id":1,"pid":1,"tid":9,"ts":1712195495519689.107},
{"ph":"X","cat":"kernel","name":"k \"\u00e9\ud83d\ude00\"","pid":"GPU","tid":7,"ts":1712195495519689.05,"dur":0.4},
{"ph":"s","cat":"c","name":"launch","id":5,"pid":1,"tid":"main","ts":1712195495519689.020},
{"ph":"f","cat":"c","name":"launch","id":5,"pid":"GPU","tid":7,"ts":1712195495519689.045},
{"ph":"f","cat":"c","name":"launch","id":6,"bp":"e","pid":"GPU","tid":7,"ts":1712195495519689.06},
{"ph":"C","name":"heap","pid":1,"ts":1712195495519689.003,"args":{"used":5,"free":0.5}},
{"ph":"C","name":"heap","pid":1,"ts":1712195495519689.004,"args":{"used":-7,"free":NaN}},
{"ph":"i","name":"saved","s":"g","pid":1,"tid":9,"ts":1712195495519689.004},
{"ph":"O","name":"snapshot","pid":1,"ts":1712195495519689.004},
{"ph":"M","name":"process_name","pid":1,"args":{"name":"app"}}
"#;

pub(crate) fn table_of(run: &Run, content: impl AsRef<[u8]>) -> Table {
    fs::write(run.path("trace"), content).unwrap();
    run.table_of("trace")
}

/// Each row's name, kind, count, total and self time.
pub(crate) fn figures(table: &Table) -> Vec<String> {
    let line = |row: &Value| {
        ["name", "kind", "count", "total_ns", "self_ns"]
            .map(|key| row[key].as_str().map_or(row[key].to_string(), str::to_owned))
            .join(" ")
    };
    table.rows().iter().map(line).collect()
}

#[test]
fn every_phase_is_read_exactly_or_counted() {
    let run = subject!(|| ()).run();
    let table = table_of(&run, format!("[{EVENTS}]"));
    let expected = [
        "k \"é😀\" gpu 1 400 400",
        "fetch async 2 120 110",
        "outer scope 1 100 70",
        "inner scope 1 30 30",
        "late scope 1 20 20",
        "dns async 1 10 10",
        "old async 1 7 7",
        "open scope 0 0 0",
        "retry marker 1 0 0",
        "saved marker 1 0 0",
    ];
    assert_eq!(figures(&table), expected);
    assert_eq!(table.row("outer").0["domain"], "io");
    let counters = table.0["counters"]
        .as_array()
        .unwrap()
        .iter()
        .map(|counter| json!([counter["name"], counter["samples"], counter["last"]]));
    assert_eq!(Value::from_iter(counters), json!([["heap free", 1, 0.5], ["heap used", 2, -7]]));
    assert_eq!(
        ["unfinished", "misnested", "bad_samples", "skipped"].map(|key| table.health(key)),
        [1, 1, 1, 3]
    );
    assert!(
        table.0["health"]["notes"]
            .to_string()
            .contains("ends with no begin (1), flows with no start (1), object events (1)")
    );

    run.cli(&["export", "trace", "-o", "run.ticks"]);
    assert_eq!(run.table(), table);
    let trace = run.trace();
    assert_eq!(trace.only("X", "outer")["args"], json!({"result": "ok", "both": 2}));
    assert_eq!(trace.only("X", "inner")["args"], json!({"list": r#"[1,{"a":"]"}]"#, "n": -3}));
    assert_eq!(Trace::extent(trace.only("X", "inner")), (10, 40));
    assert_eq!(
        [trace.only("s", "flow"), trace.only("f", "flow")].map(|end| Trace::extent(end).0),
        [10, 49]
    );
    assert_eq!(trace.only("i", "saved")["s"], "g");
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packed = GzEncoder::new(Vec::new(), flate2::Compression::none());
    packed.write_all(bytes).unwrap();
    packed.finish().unwrap()
}

#[test]
fn the_form_and_the_encoding_change_nothing() {
    let run = subject!(|| ()).run();
    let (array, utf16) = (format!("[{EVENTS}]"), |text: &str, bytes: fn(u16) -> [u8; 2]| {
        text.encode_utf16().flat_map(bytes).collect::<Vec<_>>()
    });
    let expected = table_of(&run, &array);
    let object = format!(
        r#"{{"before": {{"traceEvents": "]}}\"{}"}}, "traceEvents": {array}, "after": 1}}"#,
        "x".repeat(600_000)
    );
    let reversed: Vec<_> =
        EVENTS.trim().lines().rev().map(|line| line.trim_end_matches(',')).collect();
    for (index, variant) in [
        gzip(object.as_bytes()),
        [gzip(&array.as_bytes()[..99]), gzip(&array.as_bytes()[99..]), vec![0; 40_000]].concat(),
        object.into_bytes(),
        format!("\u{feff} {}", array.replace('\n', "\r\n")).into_bytes(),
        utf16(&format!("\u{feff}{array}"), u16::to_le_bytes),
        utf16(&format!("\u{feff}{array}"), u16::to_be_bytes),
        format!("[{},]", reversed.join(",")).into_bytes(),
    ]
    .iter()
    .enumerate()
    {
        let found = table_of(&run, variant);
        assert_eq!(
            (figures(&found), &found.0["health"]),
            (figures(&expected), &expected.0["health"]),
            "variant {index}"
        );
    }
}

#[test]
fn a_file_that_is_cut_anywhere_keeps_its_whole_events() {
    let run = subject!(|| ()).run();
    let event = r#"{"ph":"X","name":"a \"}\\","ts":1,"dur":2,"args":{"b":[1]}},"#;
    let whole = format!(r#"{{"traceEvents":[{event}{event}"#);
    let packed = gzip(whole.as_bytes());
    let cuts =
        (whole.len() - event.len()..whole.len() - 1).step_by(3).map(|end| &whole.as_bytes()[..end]);
    for cut in cuts.chain([&packed[..packed.len() - 20]]) {
        let table = table_of(&run, cut);
        assert_eq!(table.counts(["a \"}\\"]), [1], "{}", String::from_utf8_lossy(cut));
        assert!(table.0["health"]["notes"][0].as_str().unwrap().contains("cut off"));
    }
}

#[test]
fn what_is_no_trace_or_past_a_limit_names_the_place_and_the_cause() {
    let run = subject!(|| ()).run();
    for (content, cause) in [
        (
            r#"{"name": "package"}"#.to_owned(),
            "line 1, column 20 (byte 19): the object ends with no traceEvents",
        ),
        ("[\n 1, 2]".to_owned(), "line 2, column 2 (byte 3): expected an event"),
        (r#"[{"a": 1}]"#.to_owned(), "none of its objects has a phase"),
        (
            format!("[{}{{\"ph\" \"X\"}}]", "{},\n".repeat(100_000)),
            "line 100001, column 7 (byte 400007): expected `:`",
        ),
        (
            format!("[{{\"args\":{}", "[".repeat(1_000_000)),
            "column 266 (byte 265): arrays and objects are nested past the limit of 256",
        ),
        (format!("{{\"other\":{}", "[".repeat(1_000_000)), "nested past the limit of 256"),
        (
            format!("[\n{{\"name\":\"{}", "x".repeat(17 << 20)),
            "line 2, column 1 (byte 2): an event, or a string in it, is longer than the limit of 16 MiB",
        ),
    ] {
        fs::write(run.path("bad.json"), content).unwrap();
        fails(&run, &["table", "bad.json"], cause);
    }
    assert_eq!(table_of(&run, "[]").names(), [""; 0]);
}

#[test]
fn mxnets_frames_are_frames_and_its_operators_count_once() {
    let run = subject!(|| ()).run();
    let event = |phase, category, name, time| {
        format!(
            r#"{{"ph":"{phase}","cat":"{category}","name":"{name}","ts":{time},"pid":3,"tid":140213,"id":9}},"#
        )
    };
    let events = [
        event("B", "operator", "dot", 10),
        event("E", "operator", "dot", 20),
        event("b", "operator", "dot", 10),
        event("e", "operator", "dot", 21),
        event("(", "train,frame", "batch", 5),
        event(")", "train,frame", "batch", 30),
        event("n", "train,instant_marker", "saved", 31),
    ];
    let table = table_of(&run, format!("{{\"traceEvents\":[{}]}}", events.concat()));
    assert_eq!(
        figures(&table),
        ["batch frame 1 25000 25000", "dot scope 1 10000 10000", "saved marker 1 0 0"]
    );
    assert_eq!(["batch", "saved"].map(|name| &table.row(name).0["domain"]), ["train"; 2]);
    run.cli(&["export", "trace", "-o", "again.json"]);
    assert_eq!(Trace::open(&run.path("again.json")).events("X", "dot").len(), 2);
}

#[test]
fn traces_with_dates_merge_by_them() {
    let run = subject!(|| ()).run();
    for (name, base, time) in
        [("late", 0u64, "1712195495000007"), ("early", 1_712_195_495_000_000_000, "2")]
    {
        let event = format!(r#"{{"ph":"X","name":"{name}","ts":{time},"dur":1,"pid":1,"tid":1}}"#);
        fs::write(
            run.path(name),
            format!(r#"{{"traceEvents":[{event}],"baseTimeNanoseconds":{base}}}"#),
        )
        .unwrap();
    }
    run.cli(&["export", "late", "early", "-o", "both.json"]);
    let trace = Trace::open(&run.path("both.json"));
    assert_eq!(["early", "late"].map(|name| Trace::extent(trace.only("X", name)).0), [0, 5000]);
}

#[test]
fn our_own_trace_that_was_cut_short_points_to_its_capture() {
    let program = profiled!(|| {
        crate::leaves(1000);
        if tickscope_e2e::case() == "killed" {
            sleep_ms(1_000_000);
        }
    })
    .outputs("out/trace.json");
    let mut killed = program.case("killed").env("TICKSCOPE_PERIOD", "10ms").start();
    eventually("the trace", || {
        Trace::try_open(&killed.path("out/trace.json")).filter(|trace| trace.0.len() > 1000)
    });
    killed.kill();
    for run in [killed, program.env("TICKSCOPE_MAX_JSON", "20kB").run()] {
        let capture = format!("out{}trace.json.{}.ticks", std::path::MAIN_SEPARATOR, run.pid());
        run.cli(&["table", "out/trace.json"]).said(&format!("`tickscope table {capture}`"));
        assert_eq!(run.table_of(&capture).counts(["leaf"]), [1000]);
    }
}

#[test]
fn both_styles_of_tracing_chrome_are_read() {
    let program = subject!(|| {
        let is_async = tickscope_e2e::case() == "async";
        let style = if is_async {
            tracing_chrome::TraceStyle::Async
        } else {
            tracing_chrome::TraceStyle::Threaded
        };
        let (layer, _guard) = tracing_chrome::ChromeLayerBuilder::new()
            .file("theirs.json")
            .trace_style(style)
            .build();
        tracing_subscriber::registry().with(layer).init();
        let _outer = tracing::info_span!(target: "app", "outer").entered();
        (0..50).for_each(|_| {
            tracing::info_span!(target: "app", "inner")
                .in_scope(|| tracing::info!(name: "note", ""))
        });
    });
    for case in ["threaded", "async"] {
        let table = program.case(case).run().table_of("theirs.json");
        assert_eq!(table.assert_healthy().counts(["outer", "inner", "note"]), [1, 50, 50]);
        let [outer, inner] = ["outer", "inner"].map(|name| table.row(name));
        assert_eq!(outer.get("self_ns"), outer.get("total_ns") - inner.get("total_ns"), "{case}");
    }
}

/// Events that are each a phase, a name, a thread, a time and any further members.
pub(crate) fn trace_of(events: &[(&str, &str, u32, u32, &str)]) -> String {
    let event = |(phase, name, thread, time, more): &(&str, &str, u32, u32, &str)| {
        format!(
            r#"{{"ph":"{phase}","name":"{name}","pid":1,"tid":{thread},"ts":{time}{}{more}}}"#,
            if more.is_empty() { "" } else { "," }
        )
    };
    format!("[{}]", events.iter().map(event).collect::<Vec<_>>().join(","))
}

#[test]
fn begins_and_ends_at_tied_times_pair_in_any_order() {
    let run = subject!(|| ()).run();
    let slices =
        [("outer", 0, 10), ("inner", 0, 5), ("empty", 10, 10), ("next", 10, 17), ("last", 17, 18)];
    let expected = |kind: &str, copies: u64| {
        [("outer", 10, 5), ("next", 7, 7), ("inner", 5, 5), ("last", 1, 1), ("empty", 0, 0)].map(
            |(name, total, own)| {
                format!("{name} {kind} {copies} {} {}", 1000 * total * copies, 1000 * own * copies)
            },
        )
    };
    for (phases, kind) in [(["B", "E"], "scope"), (["b", "e"], "async")] {
        // Each thread, or each id, has the same events in an order of its own.
        let (ids, mut events, mut state) =
            (Vec::from_iter((0..300).map(|id| format!(r#""id":{id}"#))), Vec::new(), 1u64);
        for (thread, id) in (0..).zip(&ids) {
            let first = events.len();
            for (name, start, end) in slices {
                events.extend([
                    (phases[0], name, thread, start, &**id),
                    (phases[1], name, thread, end, id),
                ]);
            }
            events[first..].sort_by_cached_key(|_| {
                state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
                state >> 40
            });
        }
        assert_eq!(
            figures(table_of(&run, trace_of(&events)).assert_healthy()),
            expected(kind, 300)
        );
    }
    // With no names to go by, pairs that were written together stay together.
    let pairs = slices
        .iter()
        .rev()
        .flat_map(|(name, start, end)| [("B", *name, 1, *start, ""), ("E", "", 1, *end, "")]);
    assert_eq!(figures(&table_of(&run, trace_of(&Vec::from_iter(pairs)))), expected("scope", 1));
}

#[test]
fn of_two_slices_with_one_extent_the_outer_stays_the_outer() {
    let run = subject!(|| ()).run();
    let mut slices =
        [("main", 0., 20.), ("outer", 1., 10.), ("middle", 1., 10.), ("inner", 1., 10.)];
    // As they start, and then as they end.
    for _ in 0..2 {
        write_trace(&run, "in.json", &slices);
        run.cli(&["export", "in.json", "-o", "out.json"]);
        for file in ["in.json", "out.json"] {
            let stacks = run.cli(&["export", file, "-o", "folded:-"]).stdout();
            assert_eq!(stacks, "main 10000\nmain;outer;middle;inner 10000\n", "{file}");
        }
        slices.reverse();
    }
}

#[test]
fn summaries_are_drawn_and_not_counted() {
    let run = subject!(|| ()).run();
    let content = trace_of(&[
        ("X", "Total cost", 1, 0, r#""dur":5"#),
        ("X", "Total Frontend", 2, 0, r#""dur":5,"args":{"count":1,"avg ms":0}"#),
        ("X", "PyTorch Profiler (0)", 3, 0, r#""dur":9,"cat":"Trace""#),
    ]);
    assert_eq!(table_of(&run, content).names(), ["Total cost"]);
    let stacks = run.cli(&["export", "trace", "-o", "out.json,folded:-"]).stdout();
    assert_eq!(
        (stacks.as_str(), run.table_of("out.json").names()),
        ("Total cost 5000\n", vec!["Total cost"])
    );
    let trace = Trace::open(&run.path("out.json"));
    assert_eq!(
        ["Total Frontend", "PyTorch Profiler (0)"]
            .map(|name| Trace::extent(trace.only("X", name)).1),
        [5000, 9000]
    );
}

#[test]
fn long_names_stay_apart_and_are_counted() {
    let run = subject!(|| ()).run();
    let names = ["1", "2"].map(|ending| "é".repeat(3000) + ending);
    write_trace(&run, "in.json", &[(&names[0], 0., 2.), (&names[1], 2., 1.), (&names[0], 3., 1.)]);
    let table = run.table_of("in.json");
    assert_eq!(Vec::from_iter(table.rows().iter().map(|row| &row["count"])), [2, 1]);
    assert_eq!(table.health("skipped"), 2);
}

#[test]
fn times_at_the_limits_are_kept_or_counted_and_ids_may_have_a_point() {
    let run = subject!(|| ()).run();
    write_trace(
        &run,
        "in.json",
        &[("first", -4.6e15, 1.), ("last", 4.6e15, 1.), ("past", 4.6e15, 4.6e15)],
    );
    run.cli(&["export", "in.json", "-o", "out.json,out.pftrace,out.html"]);
    let table = run.table_of("in.json");
    assert_eq!(
        (figures(&table), table.health("skipped")),
        (vec!["first scope 1 1000 1000".into(), "last scope 1 1000 1000".into()], 1)
    );

    let events = r#"[{"ph":"B","name":"a","pid":10,"tid":1.0,"ts":0},{"ph":"E","pid":10.00,"tid":1,"ts":2}]"#;
    assert_eq!(figures(&table_of(&run, events)), ["a scope 1 2000 2000"]);
}

/// How many slices and instants a trace has, and the summed duration of its `X` events.
fn slices_in(path: &std::path::Path) -> (usize, f64) {
    let script = "import gzip, json, sys
text = open(sys.argv[1], 'rb').read()
trace = json.loads(gzip.decompress(text) if text[0] == 0x1f else text)
events = trace['traceEvents'] if isinstance(trace, dict) else trace
print(sum(event['ph'] in 'XBbiIn' for event in events), sum(event['dur'] for event in events if event['ph'] == 'X'))";
    let printed = String::from_utf8(
        Command::new("python3").args(["-c", script]).arg(path).output().unwrap().stdout,
    )
    .unwrap();
    let (count, sum) = printed.trim().split_once(' ').unwrap();
    (count.parse().unwrap(), sum.parse().unwrap())
}

#[test]
#[ignore = "needs Perfetto, Node, Python, and the real traces in $SHARED_DATA/chrome"]
fn shared_data_no_slice_of_a_real_trace_is_lost_in_either_format() {
    let run = subject!(|| ()).run();
    let node = [
        "--trace-event-categories",
        "node,node.async_hooks,node.fs.sync,v8",
        "--trace-event-file-pattern",
        "node.json",
        "-e",
        "setTimeout(() => require('fs').statSync('.'), 1)",
    ];
    assert!(Command::new("node").args(node).current_dir(run.path("")).status().unwrap().success());
    let real = fs::read_dir(tickscope_e2e::tools::shared_data("chrome"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let paths: Vec<_> = real
        .filter(|path| path.to_string_lossy().contains(".json"))
        .chain([run.path("node.json")])
        .collect();
    assert_eq!(paths.len(), 10);
    for path in paths {
        let (name, (count, sum)) = (path.to_str().unwrap(), slices_in(&path));
        run.cli(&["export", name, "-o", "out.json,out.pftrace,table-json:table.json"]);
        let table = Table::parse(&run.read("table.json"));
        let counted = table
            .rows()
            .iter()
            .map(|row| row["count"].as_u64().unwrap() + row["unfinished"].as_u64().unwrap());
        let summaries =
            usize::from(name.contains("kineto")) + if name.contains("clang") { 148 } else { 0 };
        assert_eq!(counted.sum::<u64>() as usize + summaries, count, "{name}");
        let [json, protobuf] = ["out.json", "out.pftrace"].map(|name| {
            perfetto(
                &run.path(name),
                [
                    "select count(*) as n, sum(dur) as sum from slice where category is not 'tickscope.health'",
                    "select count(*) as n from flow",
                ],
            )
        });
        assert_eq!((&json[0][0]["n"], &json), (&json!(count), &protobuf), "{name}");
        if name.contains("kineto") {
            assert!(
                (json[0][0]["sum"].as_f64().unwrap() - 1000.0 * sum).abs() < 1.0
                    && json[1][0]["n"].as_u64() > Some(0),
                "{name}"
            );
        }
    }
}

#[test]
#[ignore = "needs the real traces in $SHARED_DATA/chrome"]
fn shared_data_nvprof_lists_the_kernels_and_calls_of_a_pytorch_trace() {
    let run = subject!(|| ()).run();
    let path = tickscope_e2e::tools::shared_data("chrome/kineto_alexnet.json.gz");
    let listing = run.cli(&["table", path.to_str().unwrap(), "--format", "nvprof"]).stdout();
    let (activities, calls) = listing.split_once("API calls").unwrap();
    assert!(
        activities.contains("GPU activities")
            && activities.contains("Memcpy HtoD")
            && activities.contains("sgemm"),
        "{listing}"
    );
    assert!(calls.contains("cudaLaunchKernel") && !listing.contains("aten::"), "{listing}");
}
