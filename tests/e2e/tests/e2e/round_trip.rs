//! Our own Chrome traces read back as their sources do, and show their health in Perfetto.

use std::fs;

use serde_json::{Value, json};
use tickscope::{carry, counter, marker, scope};
use tickscope_e2e::tools::{perfetto, repository, shared_data};
use tickscope_e2e::{Run, Table, Trace, eventually, profiled, sleep_ms, subject};
use tracing::Instrument;
use tracing_subscriber::prelude::*;

use crate::chrome::{figures, table_of, trace_of};
use crate::futures::{runtime, yield_once};

#[track_caller]
fn assert_same_lines(found: &str, expected: &str, what: &str) {
    let difference = found.lines().zip(expected.lines()).find(|(one, other)| one != other);
    assert_eq!(difference, None, "{what}");
    assert_eq!(found.len(), expected.len(), "{what}");
}

/// Checks that `trace` gives what `source` does, also when grouped by each of `fields`.
#[track_caller]
fn assert_same(run: &Run, source: &[&str], trace: &str, fields: &[&str]) {
    let usual = [&["--format", "json"][..], &["--slowest"], &["--tree"], &["--format", "nvprof"]];
    let grouped = fields.iter().map(|field| vec!["--format", "json", "--by", field]);
    for options in usual.map(<[_]>::to_vec).into_iter().chain(grouped) {
        let table = |input: &[&str]| run.cli(&[&["table"], input, &options].concat()).stdout();
        assert_same_lines(&table(&[trace]), &table(source), &format!("{source:?} {options:?}"));
    }
}

/// The same for a trace of `source`, a trace of that trace, and a capture of it.
#[track_caller]
fn assert_round_trip(run: &Run, source: &[&str], fields: &[&str]) {
    run.cli(&[&["export", "-o", "once.json"], source].concat());
    assert_same(run, source, "once.json", fields);
    run.cli(&["export", "once.json", "-o", "twice.json.gz,twice.ticks"]);
    assert_same(run, source, "twice.json.gz", &[]);
    assert_same(run, source, "twice.ticks", &[]);
}

#[test]
fn an_indented_trace_reads_back_the_same() {
    let run = profiled!(crate::perfetto::something_of_everything).outputs("run.ticks,t.json").run();
    let indented = run
        .read("t.json")
        .replace("{\"", "{\n  \"")
        .replace("\":", "\": ")
        .replace(",\"", ",\n  \"");
    fs::write(run.path("indented.json"), indented).unwrap();
    assert_same(&run, &["run.ticks"], "indented.json", &[]);
}

#[test]
fn the_trace_that_a_program_writes_is_as_good_as_its_capture() {
    let run = profiled!(|| {
        crate::perfetto::something_of_everything();
        crate::instruments::one_of_each();
        scope!("prove");
        std::thread::spawn(carry(|| crate::leaves(3))).join().unwrap();
    })
    .outputs("run.ticks,trace.json")
    .run();
    assert_same(&run, &["run.ticks"], "trace.json", &[]);
    assert_round_trip(&run, &["run.ticks"], &[]);
    assert_eq!(run.cli(&["table", "trace.json"]).stderr(), "");
    let [capture, trace] = ["run.ticks", "trace.json"]
        .map(|input| run.cli(&["export", input, "-o", "memory-csv:-"]).stdout());
    assert_eq!(trace, capture);
    let both = run.cli(&["table", "run.ticks", "trace.json", "--format", "json"]).stdout();
    assert_eq!(Table::parse(&both).health("repeated"), 1);
}

#[test]
fn a_scope_that_simply_nests_states_nothing() {
    let run = profiled!(|| {
        crate::layer::install();
        for _ in 0..1000 {
            scope!("outer");
            crate::leaves(3);
        }
        for _ in 0..1000 {
            tracing::info_span!("parent").in_scope(|| tracing::info_span!("child").in_scope(|| ()));
        }
    })
    .run();
    let trace = run.trace();
    let stating = |name| {
        trace.events("X", name).iter().filter(|event| event.get("tickscope").is_some()).count()
    };
    assert_eq!(["leaf", "outer", "child"].map(stating), [0; 3]);
}

#[test]
fn names_and_fields_that_look_like_ours_stay_the_users() {
    let run = profiled!(|| {
        crate::layer::install();
        scope!("fields", unfinished = true, polls = 7, frame = 3, tickscope = "{}", half = 2.0);
        drop(tickscope::guard!("load (poll)"));
        drop(tickscope::guard!("same"));
        marker!("same");
        counter!("same", 1);
        tickscope::frame!("same");
        for id in 0..1010 {
            tracing::info_span!("system", name = id % 3, id)
                .in_scope(|| tracing::info!(id, "n{}", id % 2));
            tracing::info_span!("rpc", otel.name = "load", id)
                .in_scope(|| tracing::info!("always"));
        }
        let work = |turns| async move {
            for _ in 0..turns {
                yield_once().await;
            }
        };
        runtime().block_on(async {
            for turns in [1, 40] {
                let span = tracing::info_span!("load", polls = "mine", cancelled = true, turns);
                work(turns).instrument(span).await;
            }
        });
    })
    .env("TICKSCOPE_BY", "id")
    .run();
    assert_round_trip(&run, &["run.ticks"], &["turns", "polls,name"]);
    let table = run.table_of("once.json");
    assert_eq!(table.row("load").0["slowest"][0]["fields"]["polls"], "mine");
    assert!(table.row("load").get("polls") > 40 && table.health("ungrouped") > 0);
}

/// A trace keeps neither a firmware's load nor what interrupts took from its calls.
fn remove_net_figures(value: &mut Value) {
    const KEYS: [&str; 6] = ["load", "net", "self_split", "cpu_ns", "blocked_ns", "preempted_ns"];
    match value {
        Value::Object(members) => {
            members.retain(|key, _| !KEYS.contains(&key.as_str()));
            members.values_mut().for_each(remove_net_figures);
        }
        Value::Array(items) => {
            let is_on_load = |note: &str| note.contains("idle time") || note.contains("loads");
            items.retain(|item| !item.as_str().is_some_and(is_on_load));
            items.iter_mut().for_each(remove_net_figures);
        }
        _ => {}
    }
}

#[test]
fn every_stored_recording_comes_back() {
    let run = crate::profinfer::with_real_trace(subject!(|| ()).run());
    let stored = |name| repository().join("tests/data/format-1").join(name).display().to_string();
    assert_round_trip(&run, &crate::profinfer::REAL, &["name", "output"]);
    for name in ["timeline.ticks", "killed.ticks", "gpu.ticks"] {
        assert_round_trip(&run, &[&stored(name)], &["name"]);
    }
    let (stream, elf) = (stored("firmware.stream"), stored("firmware.elf"));
    for clock in [&[][..], &["--clock", "25MHz"]] {
        let source = [&[stream.as_str(), "--elf", &elf][..], clock].concat();
        run.cli(&[&["export", "-o", "firmware.json"][..], &source].concat());
        let [found, expected] = [&["firmware.json"][..], &source].map(|input| {
            let json = run.cli(&[&["table", "--format", "json"][..], input].concat()).stdout();
            let mut table: Value = serde_json::from_str(&json).unwrap();
            remove_net_figures(&mut table);
            table
        });
        assert_eq!(found, expected);
        assert_round_trip(&run, &["firmware.json"], &[]);
    }
    assert_round_trip(&run, &[&stored("timeline.ticks"), &stored("gpu.ticks")], &[]);
}

#[test]
fn operators_inside_others_of_their_type_keep_their_groups_totals() {
    fn nest(names: &[&str]) {
        let [name, rest @ ..] = names else { return };
        let output = crate::operators::id(100 + rest.len() as u64);
        tickscope::op!("branch", name = *name, output = &output, nest(rest));
    }
    let run = profiled!(|| nest(&["a", "b", "a", "c"])).run();
    assert_round_trip(&run, &["run.ticks"], &["name"]);
}

#[test]
fn kernels_that_overlap_and_async_calls_keep_their_kinds() {
    let run = subject!(|| ()).run();
    let kernel = r#""cat":"kernel","dur":100"#;
    let content = trace_of(&[
        ("X", "k1", 7, 0, kernel),
        ("X", "k2", 7, 90, kernel),
        ("X", "k3", 7, 180, kernel),
        ("b", "load", 1, 0, r#""id":1"#),
        ("e", "load", 1, 50, r#""id":1"#),
    ]);
    fs::write(run.path("in.json"), content).unwrap();
    assert_round_trip(&run, &["in.json"], &[]);
    let kinds =
        run.table_of("once.json").rows().iter().map(|row| row["kind"].clone()).collect::<Value>();
    assert_eq!(kinds, json!(["gpu", "gpu", "gpu", "async"]));
}

#[test]
#[ignore = "needs the real traces in $SHARED_DATA/chrome"]
fn shared_data_every_real_trace_comes_back() {
    let run = subject!(|| ()).run();
    let paths = fs::read_dir(shared_data("chrome")).unwrap().map(|entry| entry.unwrap().path());
    let paths = Vec::from_iter(
        paths.map(|path| path.display().to_string()).filter(|path| path.contains(".json")),
    );
    assert_eq!(paths.len(), 9);
    for path in &paths {
        let field = if path.contains("clang") { "detail" } else { "stream" };
        assert_round_trip(
            &run,
            &[path],
            if path.contains("chrome_") { &[] } else { std::slice::from_ref(&field) },
        );
    }
}

#[test]
#[ignore = "needs the real traces in $SHARED_DATA/chrome"]
fn shared_data_diff_finds_the_same_in_our_traces_as_in_pytorchs() {
    let run = subject!(|| ()).run();
    let [before, after] = ["control", "test"].map(|side| {
        let path = shared_data(&format!("chrome/kineto_diff_{side}.json.gz")).display().to_string();
        run.cli(&["export", &path, "-o", &format!("{side}.json")]);
        path
    });
    let diff =
        |before, after| run.cli(&["diff", before, "--against", after, "--format", "json"]).stdout();
    assert_same_lines(&diff("control.json", "test.json"), &diff(&before, &after), "diff");
}

fn notes(table: &Table) -> String {
    table.0["health"]["notes"].to_string()
}

#[test]
fn a_partial_trace_gives_what_it_holds_and_says_so() {
    let program = profiled!(|| {
        scope!("outer");
        crate::leaves(1000);
        sleep_ms(if tickscope_e2e::case() == "killed" { 1_000_000 } else { 20 });
    })
    .outputs("run.ticks,trace.json");
    let mut killed = program.case("killed").env("TICKSCOPE_PERIOD", "10ms").start();
    eventually("the trace", || {
        Trace::try_open(&killed.path("trace.json"))
            .filter(|it| it.events("X", "leaf").len() == 1000)
    });
    killed.kill();
    let table = killed.table_of("trace.json");
    assert_eq!(table.row("leaf").get("total_ns"), killed.table().row("leaf").get("total_ns"));
    assert!(table.names() == ["leaf"] && notes(&table).contains("killed"), "{table:?}");

    let run = program.env("TICKSCOPE_MAX_JSON", "30kB").run();
    let (table, held) = (run.table_of("trace.json"), Trace::open(&run.path("trace.json")));
    assert_eq!(table.counts(["leaf"]), [held.events("X", "leaf").len() as u64]);
    assert!(notes(&table).contains("TICKSCOPE_MAX_JSON"), "{table:?}");

    run.cli(&["export", "run.ticks", "-o", "long.json", "--filter", "-*/leaf"]);
    let table = run.table_of("long.json");
    assert_eq!(
        table.rows(),
        &run.table().rows()[..1],
        "its self time still leaves out its children"
    );
    assert!(notes(&table).contains("cut from this trace (1000)"), "{table:?}");

    run.cli(&["export", "run.ticks", "-o", "part.json", "--from", "1ms", "--to", "11ms"]);
    assert_eq!(run.table_of("part.json").0["duration_ns"], 10_000_000);

    let flight = repository().join("tests/data/format-1/snapshot.ticks");
    run.cli(&["export", flight.to_str().unwrap(), "-o", "recent.json"]);
    assert!(notes(&run.table_of("recent.json")).contains("only statistics were kept"));
}

#[test]
fn a_trace_of_ours_that_is_cut_off_or_damaged_anywhere_loads_and_says_so() {
    let run = profiled!(crate::instruments::one_of_each).outputs("trace.json").run();
    let text = run.read("trace.json").into_bytes();
    let second_line = text.windows(3).position(|bytes| bytes == b"},\n").unwrap() + 3;
    for end in (second_line..text.len() - 3).step_by(text.len() / 40) {
        assert!(notes(&table_of(&run, &text[..end])).contains("cut off"), "{end}");
    }
    let foreign = br#"{"ph":"X","name":"added","pid":1,"tid":1,"ts":0,"dur":1},"#;
    let table = table_of(&run, [&text[..second_line], foreign, &text[second_line..]].concat());
    assert!(notes(&table).contains("not as tickscope writes them (1)"), "{table:?}");
}

#[test]
fn a_trace_of_the_first_release_still_loads() {
    let trace = r#"[
{"ph":"M","name":"process_name","pid":7,"args":{"name":"app"}},
{"ph":"M","name":"thread_name","pid":7,"tid":7,"args":{"name":"main"}},
{"ph":"X","name":"load (poll)","cat":"app","pid":7,"tid":7,"ts":1.000,"dur":1.000},
{"ph":"b","name":"load","cat":"app","pid":7,"tid":7,"ts":1.000,"id":1,"args":{"busy_ns":1000,"polls":1}},
{"ph":"e","name":"load","cat":"app","pid":7,"tid":7,"ts":4.000,"id":1},
{"ph":"M","name":"thread_name","pid":7,"tid":8388608,"args":{"name":"draw frames (main)"}},
{"ph":"X","name":"draw","cat":"app","pid":7,"tid":8388608,"ts":5.000,"dur":2.000,"args":{"frame":0}},
{"ph":"X","name":"main","cat":"app","pid":7,"tid":7,"ts":0.000,"dur":9.000,"args":{"unfinished":true}},
{"ph":"M","name":"process_labels","pid":7,"args":{"labels":"3 events were dropped","health":{"dropped":3}}}
]"#;
    let table = table_of(&subject!(|| ()).run(), trace);
    assert_eq!(
        figures(&table),
        [
            "load async 1 3000 3000",
            "draw frame 1 2000 2000",
            "load (poll) scope 1 1000 1000",
            "main scope 0 0 0"
        ]
    );
    assert_eq!(["dropped", "unfinished"].map(|key| table.health(key)), [3, 1]);
    assert!(notes(&table).contains("first release"));
}

#[test]
fn a_frame_mark_in_a_trace_of_tracing_chrome_ends_a_frame() {
    let run = subject!(|| {
        let builder = tracing_chrome::ChromeLayerBuilder::new();
        let (layer, _guard) = builder.file("theirs.json").include_args(true).build();
        tracing_subscriber::registry().with(layer).init();
        for _ in 0..6 {
            tracing::info!(tracy.frame_mark = true, "finished frame");
            sleep_ms(2);
        }
    })
    .run();
    let table = run.table_of("theirs.json");
    assert_eq!((table.names(), table.counts(["frame"])), (vec!["frame"], [5]));
    assert!(
        table.row("frame").0["kind"] == "frame" && table.row("frame").get("min_ns") >= 2_000_000
    );
}

#[test]
#[ignore = "needs Perfetto's trace processor; see tests/tools/install"]
fn each_note_on_health_is_a_slice_across_both_traces() {
    let run = profiled!(|| {
        std::mem::forget(tickscope::guard!("open"));
        counter!("bad", f64::NAN);
        sleep_ms(2);
    })
    .outputs("run.ticks,trace.json,trace.pftrace")
    .run();
    let table = run.table();
    let slice = |note: &Value| json!({"name": format!("⚠ {}", note.as_str().unwrap()), "dur": table.0["duration_ns"]});
    let mut expected =
        Vec::from_iter(table.0["health"]["notes"].as_array().unwrap().iter().map(slice));
    expected.sort_by_key(|slice| slice["name"].to_string());
    for name in ["trace.json", "trace.pftrace"] {
        let query = "select name, dur from slice where category = 'tickscope.health' order by 1";
        assert_eq!(perfetto(&run.path(name), [query])[0], expected, "{name}");
    }
    assert_eq!(run.table_of("trace.json").names(), ["open"]);
}
