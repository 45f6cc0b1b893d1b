//! Perfetto's protobuf beside Chrome's JSON, and traces that are cut down.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};
use tickscope::{counter, marker, scope};
use tickscope_e2e::tools::perfetto;
use tickscope_e2e::{Trace, eventually, profiled, sleep_ms, subject};

use crate::chrome::trace_of;
use crate::cli::fails;

#[test]
#[ignore = "needs Perfetto's trace processor; see tests/tools/install"]
fn both_formats_give_the_same_slices_arguments_counters_and_flows() {
    let run = profiled!(|| {
        scope!(
            "fields",
            yes = true,
            big = u64::from(u32::MAX) * 9,
            low = -4,
            half = 0.5,
            text = "x".repeat(300)
        );
        counter!("ratio", 0.25);
        crate::perfetto::something_of_everything();
        crate::instruments::one_of_each();
    })
    .outputs("trace.json,trace.pftrace")
    .env("TICKSCOPE_PERIOD", "1ms")
    .run();
    // Each is ordered by every column, since two threads can read the same time.
    let queries = [
        // Perfetto spells out control characters in the names that JSON has.
        "select slice.name, category, ts, dur, depth, thread.name as thread, tid from slice \
         left join thread_track on thread_track.id = track_id left join thread using (utid) \
         where slice.name not like 'two%' and (tid is not null or depth = 0) order by 3, 1, 2, 4, 5, 6, 7",
        "select name, ts, substr(key, instr(key, '.') + 1) as key, coalesce(int_value, real_value, string_value) as value \
         from slice join args using (arg_set_id) where key like 'args.%' or key like 'debug.%' order by 2, 3, 1, 4",
        "select replace(name, ' value', '') as name, ts, value from counter join counter_track on counter_track.id = track_id order by 2, 1, 3",
        "select a.name as tail, a.ts as tail_ts, b.name as head, b.ts as head_ts from flow \
         join slice as a on a.id = slice_out join slice as b on b.id = slice_in order by 4, 1, 2, 3",
        "select name, pid from process where pid > 0",
    ];
    let [json, protobuf] =
        ["trace.json", "trace.pftrace"].map(|name| perfetto(&run.path(name), queries));
    for (json, protobuf) in json.iter().zip(&protobuf) {
        assert_eq!(json.iter().zip(protobuf).find(|(one, other)| one != other), None);
        assert_eq!(json.len(), protobuf.len());
    }
    assert!(
        json[0].len() > 80_000 && json[1].len() > 40 && json[2].len() > 12 && json[3].len() == 4
    );
}

#[test]
fn the_protobuf_is_at_most_a_third_of_the_json() {
    let run = profiled!(|| {
        scope!("outer");
        crate::leaves(100_000);
    })
    .outputs("trace.json,trace.pftrace")
    .run();
    let [json, protobuf] =
        ["trace.json", "trace.pftrace"].map(|name| run.path(name).metadata().unwrap().len());
    assert!(protobuf > 100_000 && 3 * protobuf <= json, "{protobuf} and {json}");
}

#[test]
#[ignore = "needs Perfetto's trace processor; see tests/tools/install"]
fn a_killed_programs_protobuf_holds_what_had_ended() {
    let mut run = profiled!(|| {
        crate::leaves(99);
        drop(tickscope::guard!("last"));
        sleep_ms(1_000_000);
    })
    .outputs("trace.pftrace")
    .env("TICKSCOPE_PERIOD", "10ms")
    .start();
    eventually("the trace", || {
        fs::read(run.path("trace.pftrace"))
            .ok()?
            .windows(4)
            .any(|bytes| bytes == b"last")
            .then_some(())
    });
    run.kill();
    assert_eq!(
        perfetto(&run.path("trace.pftrace"), ["select count(*) as n from slice"]),
        [[json!({"n": 100})]]
    );
}

#[test]
fn each_option_cuts_the_trace_and_none_the_table() {
    let run = subject!(|| ()).run();
    let slice = |(domain, name, time, duration)| {
        format!(r#"{{"ph":"X","cat":"{domain}","name":"{name}","ts":{time},"dur":{duration}}},"#)
    };
    let slices = [
        ("app", "whole", 0, 100),
        ("io", "early", 1, 10),
        ("io", "short", 40, 1),
        ("app", "late", 80, 10),
    ]
    .map(slice);
    fs::write(run.path("in.json"), format!("[{}]", slices.concat())).unwrap();
    for (options, kept) in [
        ("--from 30us", "whole short late"),
        ("--from 5us --to 0.05ms", "whole early short"),
        ("--min-duration 10us", "whole early late"),
        ("--filter -io,io/sh*", "whole short late"),
    ] {
        run.cli(
            &[
                &["export", "in.json", "-o", "cut.json,cut.ticks"],
                &options.split(' ').collect::<Vec<_>>()[..],
            ]
            .concat(),
        );
        let trace = Trace::open(&run.path("cut.json"));
        let names = ["whole", "early", "short", "late"]
            .into_iter()
            .filter(|name| !trace.events("X", name).is_empty());
        assert_eq!(names.collect::<Vec<_>>().join(" "), kept);
        assert!(
            trace.only("M", "process_labels")["args"]["labels"]
                .as_str()
                .unwrap()
                .contains("leaves out 1 event")
        );
        assert_eq!(run.table_of("cut.ticks").rows().len(), 4);
    }
    run.cli(&["export", "in.json", "-o", "t.csv", "--to", "1s"]).said("cut only traces");
    fails(
        &run,
        &["export", "in.json", "-o", "x.json", "--from", "2s", "--to", "1s"],
        "--to is before --from",
    );
}

#[test]
fn markers_and_samples_are_cut_by_time_and_by_name() {
    let run = profiled!(|| {
        marker!("kept");
        marker!("filtered");
        sleep_ms(600);
        counter!("late", 1);
    })
    .run();
    run.cli(&["export", "run.ticks", "-o", "cut.json", "--to", "590ms", "--filter", "-*/filtered"]);
    let trace = Trace::open(&run.path("cut.json"));
    assert_eq!(
        [("i", "kept"), ("i", "filtered"), ("C", "late")]
            .map(|(phase, name)| trace.events(phase, name).len()),
        [1, 0, 0]
    );
}

#[test]
#[ignore = "needs the real traces in $SHARED_DATA/chrome"]
fn shared_data_a_trace_that_is_mostly_arguments_also_shrinks_to_a_third() {
    let run = subject!(|| ()).run();
    let path = tickscope_e2e::tools::shared_data("chrome/clang19_main.json");
    run.cli(&["export", path.to_str().unwrap(), "-o", "out.json,out.pftrace"]);
    let [json, protobuf] =
        ["out.json", "out.pftrace"].map(|name| run.path(name).metadata().unwrap().len());
    assert!(3 * protobuf <= json, "{protobuf} and {json}");
}

#[test]
#[ignore = "needs Perfetto's trace processor; see tests/tools/install"]
fn any_four_slices_keep_their_times_and_have_one_parent_in_both_formats() {
    let run = subject!(|| ()).run();
    let extents = [(0, 0), (0, 1), (0, 2), (0, 3), (1, 0), (1, 1), (1, 2), (1, 3), (2, 1), (2, 2)];
    let (mut events, mut expected) = (Vec::new(), Vec::new());
    for thread in 0..10_000 {
        let choices = [1, 10, 100, 1000].map(|unit| thread / unit % 10);
        for choice in choices.into_iter().filter(|_| choices.is_sorted()) {
            let (name, (start, duration)) = (format!("s{:05}", events.len()), extents[choice]);
            events.push(json!({"ph": "X", "name": name, "pid": 1, "tid": thread + 2, "ts": start, "dur": duration}));
            expected.push(json!({"ts": 1000 * start, "dur": 1000 * duration}));
        }
    }
    fs::write(run.path("in.json"), Value::from(events).to_string()).unwrap();
    run.cli(&["export", "in.json", "-o", "out.json,out.pftrace"]);
    let queries = [
        "select ts, dur from slice where name glob 's*' order by name",
        "select a.name, b.name as parent from slice as a join slice as b on b.id = a.parent_id where a.dur > 0",
    ];
    let [json, protobuf] =
        ["out.json", "out.pftrace"].map(|name| perfetto(&run.path(name), queries));
    assert!(json[0] == expected && protobuf[0] == expected);
    // Sorted here, because Perfetto leaves some rows of this join out of order.
    let [json, protobuf] = [json, protobuf]
        .map(|[_, pairs]| pairs.iter().map(Value::to_string).collect::<BTreeSet<_>>());
    assert!(json.len() > 1000 && json == protobuf);
}

/// The names at both ends of every arrow, which must be the same in both formats.
fn arrows(content: &str, options: &[&str], run: &tickscope_e2e::Run) -> String {
    fs::write(run.path("in.json"), content).unwrap();
    run.cli(&[&["export", "in.json", "-o", "out.json,out.pftrace"], options].concat());
    let query = "select a.name || '>' || b.name as arrow from flow \
                 join slice as a on a.id = slice_out join slice as b on b.id = slice_in order by 1";
    let [[json], [protobuf]] =
        ["out.json", "out.pftrace"].map(|name| perfetto(&run.path(name), [query]));
    assert_eq!(json, protobuf);
    Vec::from_iter(json.iter().map(|row| row["arrow"].as_str().unwrap())).join(" ")
}

#[test]
#[ignore = "needs Perfetto's trace processor; see tests/tools/install"]
fn arrows_survive_empty_slices_ties_reused_ids_and_cuts() {
    let run = subject!(|| ()).run();
    let [long, empty, one, two, three] =
        [r#""dur":10"#, r#""dur":0"#, r#""id":1,"bp":"e""#, r#""id":2,"bp":"e""#, r#""id":3"#];
    let content = trace_of(&[
        ("X", "a", 1, 0, long),
        ("X", "tied", 2, 0, long),
        ("X", "empty", 2, 20, empty),
        ("X", "next", 3, 30, empty),
        ("s", "f", 1, 0, one),
        ("f", "f", 2, 0, one),
        ("s", "f", 1, 5, two),
        ("f", "f", 2, 20, two),
        ("s", "f", 2, 20, three),
        ("f", "f", 3, 25, three),
    ]);
    assert_eq!(arrows(&content, &[], &run), "a>empty a>tied empty>next");
    assert_eq!(arrows(&content, &["--from", "8us"], &run), "a>empty a>tied empty>next");
    assert_eq!(arrows(&content, &["--from", "15us"], &run), "empty>next");

    // Two flows of one id overlap, and a third starts as the second ends.
    let mut events = Vec::new();
    for (phase, name, thread, time) in [
        ("s", "a", 1, 0),
        ("s", "b", 1, 20),
        ("f", "c", 2, 40),
        ("s", "e", 1, 60),
        ("f", "d", 2, 60),
        ("f", "f", 2, 80),
    ] {
        events.extend([("X", name, thread, time, long), (phase, "flow", thread, time, one)]);
    }
    assert_eq!(arrows(&trace_of(&events), &[], &run), "a>c b>d e>f");
}

#[test]
fn a_cut_starts_with_the_value_that_each_counter_has() {
    let run = subject!(|| ()).run();
    let content = trace_of(&[
        ("C", "depth", 1, 0, r#""args":{"value":4}"#),
        ("C", "depth", 1, 10, r#""args":{"value":5}"#),
        ("C", "depth", 1, 500, r#""args":{"value":6}"#),
    ]);
    fs::write(run.path("in.json"), content).unwrap();
    run.cli(&["export", "in.json", "-o", "cut.json", "--from", "90us", "--to", "200us"]);
    let trace = Trace::open(&run.path("cut.json"));
    let sample = trace.only("C", "depth");
    assert_eq!((Trace::extent(sample).0, &sample["args"]["value"]), (90_000, &json!(5)));
    assert!(run.read("cut.json").contains("leaves out 2 events"));
}
