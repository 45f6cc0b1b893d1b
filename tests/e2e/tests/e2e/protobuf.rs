//! Perfetto's protobuf beside Chrome's JSON, and traces that are cut down.

use std::fs;

use serde_json::json;
use tickscope::{counter, marker, scope};
use tickscope_e2e::tools::perfetto;
use tickscope_e2e::{Trace, eventually, profiled, sleep_ms, subject};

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
    let queries = [
        // Perfetto spells out control characters in the names that JSON has.
        "select slice.name, category, ts, dur, depth, thread.name as thread, tid from slice \
         left join thread_track on thread_track.id = track_id left join thread using (utid) \
         where slice.name not like 'two%' and (tid is not null or depth = 0) order by ts, 1",
        "select name, ts, substr(key, instr(key, '.') + 1) as key, coalesce(int_value, real_value, string_value) as value \
         from slice join args using (arg_set_id) where key like 'args.%' or key like 'debug.%' order by 2, 3",
        "select replace(name, ' value', '') as name, ts, value from counter join counter_track on counter_track.id = track_id order by ts",
        "select a.name as tail, a.ts as tail_ts, b.name as head, b.ts as head_ts from flow \
         join slice as a on a.id = slice_out join slice as b on b.id = slice_in order by 4",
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
                .contains("leaves out 1 events")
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
