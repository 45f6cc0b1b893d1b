//! What the Chrome traces of particular tools mean: their pids, their repeats, their steps and their ids.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use tickscope_e2e::tools::{repository, shared_data};
use tickscope_e2e::{Run, Table, Trace, subject};

use crate::chrome::figures;

/// A slice, with times in microseconds.
fn slice(pid: impl Into<Value>, category: &str, name: &str, start: u64, duration: u64) -> Value {
    json!({"ph": "X", "pid": pid.into(), "tid": 1, "cat": category, "name": name, "ts": start, "dur": duration})
}

/// Events of the two `phases`, with one id.
fn pair(
    phases: &str,
    pid: u32,
    id: &str,
    (category, name): (&str, &str),
    times: [u64; 2],
) -> [Value; 2] {
    [0, 1].map(|end| {
        json!({"ph": phases[end..=end], "pid": pid, "tid": 1, "id": id, "cat": category, "name": name, "ts": times[end]})
    })
}

fn named(pid: u32, name: &str) -> Value {
    json!({"ph": "M", "name": "process_name", "pid": pid, "args": {"name": name}})
}

fn write(run: &Run, file: &str, trace: Value) -> Table {
    fs::write(run.path(file), trace.to_string()).unwrap();
    run.table_of(file)
}

fn notes(table: &Table) -> String {
    table.0["health"]["notes"].to_string()
}

fn share(table: &Table, name: &str) -> f64 {
    table.row(name).0["share"].as_f64().unwrap()
}

/// A step of PyTorch, whose kernel on `device` takes `kernel` microseconds of its 1000.
fn training(host: u32, device: u32, kernel: u64) -> Vec<Value> {
    let flow = |phase, pid, time| json!({"ph": phase, "bp": "e", "id": host, "name": "ac2g", "pid": pid, "tid": 1, "ts": time});
    vec![
        slice(host, "user_annotation", "step", 0, 1000),
        slice(device, "kernel", "gemm", 100, kernel),
        flow("s", host, 50),
        flow("f", device, 100),
    ]
}

#[test]
fn devices_and_labels_are_no_ranks_and_shares_are_of_the_run() {
    let run = subject!(|| ()).run();
    let mut events = training(100, 0, 800);
    events.extend([
        slice(1, "kernel", "gemm", 100, 100),
        slice("Spans", "Trace", "PyTorch Profiler (0)", 0, 1000),
        json!({"ph": "i", "pid": "", "name": "Record Window End", "ts": 1000}),
    ]);
    let table = write(&run, "in.json", json!(events));
    assert_eq!(["step", "gemm"].map(|name| share(&table, name)), [1.0, 0.9]);
    assert!(table.row("gemm").0["by_process"].is_null());
    let text = run.cli(&["table", "in.json"]).stdout();
    assert!(text.contains("(pid 100)") && !text.contains("straggler"), "{text}");
    run.cli(&["export", "in.json", "-o", "run.ticks"]);
    assert_eq!(run.table(), table);
}

#[test]
fn real_ranks_stay_ranks_with_the_work_of_their_devices() {
    let run = subject!(|| ()).run();
    let kernels = [200, 200, 800];
    let ranks = [0, 1, 2].map(|rank| training(100 + rank, rank, kernels[rank as usize]));
    let totals = |table: &Table, key: &str| {
        let each = table.row("gemm").0["by_process"].as_array().unwrap().iter();
        Value::from_iter(each.map(|process| json!([process[key], process["total_ns"]])))
    };

    // The devices come after all the hosts, so that only the arrows tell whose they are.
    let mut merged = ranks.concat();
    merged.sort_by_key(|event| event["pid"].as_u64() < Some(100));
    merged.push(slice(100, "user_annotation", "save", 0, 500));
    let table = write(&run, "merged.json", json!(merged));
    assert_eq!(totals(&table, "pid"), json!([[100, 200_000], [101, 200_000], [102, 800_000]]));
    assert_eq!(["step", "gemm", "save"].map(|name| share(&table, name)), [1.0, 0.4, 0.5]);

    for (rank, events) in ranks.iter().enumerate() {
        let trace = json!({"traceEvents": events, "distributedInfo": {"rank": rank}});
        write(&run, &format!("{rank}.json"), trace);
    }
    let files = ["table", "0.json", "1.json", "2.json"];
    let table = Table::parse(&run.cli(&[&files[..], &["--format", "json"]].concat()).stdout());
    assert_eq!(totals(&table, "rank"), json!([[0, 200_000], [1, 200_000], [2, 800_000]]));
    assert_eq!(share(&table, "gemm"), 0.4);
    let text = run.cli(&files).stdout();
    let stragglers = Vec::from_iter(text.lines().filter(|line| line.contains("straggler")));
    assert!(matches!(stragglers[..], [line] if line.ends_with("rank 2")), "{text}");
    assert!(text.contains("3 processes"), "{text}");
}

#[test]
fn a_device_is_aligned_with_its_process() {
    let run = subject!(|| ()).run();
    for (file, late) in [("a.json", 0), ("b.json", 300)] {
        let events = [
            slice(9, "c", "load", 0, 1),
            slice(9, "user_annotation", "ProfilerStep#5", 10 + late, 100),
            slice(0, "kernel", "gemm", 50 + late, 10),
        ];
        write(&run, file, json!(events));
    }
    let aligned =
        run.cli(&["export", "a.json", "b.json", "--align", "ProfilerStep#5", "-o", "out.json"]);
    assert!(!aligned.stderr().contains("never recorded"));
    let trace = Trace::open(&run.path("out.json"));
    let starts = trace.events("X", "gemm").into_iter().map(|kernel| Trace::extent(kernel).0);
    assert_eq!(Vec::from_iter(starts), [350_000; 2]);
}

#[test]
fn tensorflows_kernels_count_once_and_apart_from_their_launches() {
    let run = subject!(|| ()).run();
    let task = "/job:localhost/replica:0/task:0";
    let events = json!([
        named(1, &format!("{task}/device:GPU:0 Compute")),
        named(2, &format!("{task}/device:CPU:0 Compute")),
        named(3, "/device:GPU:0/stream:12 Compute"),
        named(4, "/device:GPU:0/stream:all Compute"),
        named(5, "/device:GPU:0/memcpy Compute"),
        named(6, "/host:CPU Compute"),
        slice(1, "Op", "MatMul", 0, 20),
        slice(2, "Op", "MatMul", 0, 7),
        slice(6, "Op", "unknown", 1, 18),
        slice(3, "Op", "MatMul", 15, 100),
        slice(4, "Op", "MatMul", 15, 100),
        slice(3, "Op", "MEMCPYDtoH", 120, 30),
        slice(5, "Op", "MEMCPYDtoH", 120, 30),
        slice(3, "Op", "only here", 160, 40),
    ]);
    let table = write(&run, "in.json", events);
    let expected = [
        "MatMul gpu 1 100000 100000",
        "only here gpu 1 40000 40000",
        "MEMCPYDtoH gpu 1 30000 30000",
        "MatMul api 1 20000 20000",
        "MatMul scope 1 7000 7000",
    ];
    assert_eq!(figures(&table), expected);
    assert_eq!(table.rows()[0]["share"], 0.5);
    assert!(notes(&table).contains("repeat on their streams (2)"), "{}", notes(&table));
    assert!(notes(&table).contains("repeats the operations (1)"), "{}", notes(&table));
    assert_eq!(run.cli(&["table", "in.json"]).stdout().matches("processes").count(), 0);
    run.cli(&["export", "in.json", "-o", "out.json,run.ticks"]);
    assert_eq!(Trace::open(&run.path("out.json")).events("X", "MatMul").len(), 4);
    assert_eq!(run.table(), table);
}

#[test]
fn tensorflows_tasks_are_processes() {
    let run = subject!(|| ()).run();
    let devices = ["task:0/device:CPU:0", "task:1/device:CPU:0", "task:0/device:CPU:1"];
    let events = (1..).zip(devices).flat_map(|(pid, device)| {
        [
            named(pid, &format!("/job:worker/replica:0/{device} Compute")),
            slice(pid, "Op", "Add", 0, 10),
        ]
    });
    let table = write(&run, "in.json", events.collect());
    let expected = json!([{"pid": 2, "total_ns": 10_000}, {"pid": 1, "total_ns": 20_000}]);
    assert_eq!(table.row("Add").0["by_process"], expected);
}

#[test]
fn mxnets_custom_operators_count_once_and_its_memory_is_memory() {
    let run = subject!(|| ()).run();
    let (inner, python) =
        (("Custom Operator", "Mine::exp"), ("Custom Operator", "Mine::pure_python"));
    let memory = |time, bytes| json!({"ph": "C", "pid": 5, "cat": "Device Storage", "name": "Memory: cpu/0", "ts": time, "args": {"Memory: cpu/0": bytes}});
    let events = [
        [named(0, "cpu/0"), named(9, "Custom Operator")],
        pair("BE", 0, "", inner, [50, 150]),
        pair("be", 9, "1", inner, [50, 149]),
        pair("be", 9, "2", python, [0, 250]),
        [memory(0, 160_000), memory(10, 480_000)],
    ];
    let table = write(&run, "in.json", json!(events.concat()));
    assert_eq!(
        figures(&table),
        ["Mine::pure_python async 1 250000 250000", "Mine::exp scope 1 100000 100000"]
    );
    assert_eq!(share(&table, "Mine::exp"), 0.4);
    assert_eq!(notes(&table), r#"["drawn but not counted: operators that repeat as tasks (1)"]"#);
    let theirs = Table::parse(&run.cli(&["table", "in.json", "--format", "mxnet-json"]).stdout()).0;
    let memory = &theirs["Memory"]["Device Storage"]["Memory: cpu/0"];
    assert_eq!(["Count", "Min", "Max"].map(|key| memory[key].as_f64().unwrap()), [2., 160., 480.]);
    assert!(theirs["Time"]["Device Storage"].is_null() && theirs["Health"].is_null(), "{theirs}");
}

#[test]
#[ignore = "needs MXNet; see tests/tools/install"]
fn real_mxnet_gives_the_figures_of_its_own_table() {
    let script = r#"
import mxnet as mx
from mxnet import profiler
class Exp(mx.operator.CustomOp):
    def forward(self, is_train, req, in_data, out_data, aux):
        self.assign(out_data[0], req[0], mx.nd.exp(in_data[0]))
@mx.operator.register("Mine")
class Mine(mx.operator.CustomOpProp):
    def create_operator(self, context, shapes, types):
        return Exp()
profiler.set_config(profile_all=True, aggregate_stats=True, continuous_dump=False, filename="in.json")
profiler.set_state("run")
train = profiler.Domain("train")
batch, load = profiler.Frame(train, "batch"), profiler.Task(train, "load")
multiply = profiler.Event("multiply")
for _ in range(20):
    batch.start()
    load.start()
    ones = mx.nd.ones((200, 200))
    load.stop()
    multiply.start()
    product = mx.nd.dot(ones, ones)
    multiply.stop()
    mx.nd.Custom(product, op_type="Mine").wait_to_read()
    batch.stop()
mx.nd.waitall()
profiler.set_state("stop")
print(profiler.dumps(format="json"))
"#;
    let run = subject!(|| ()).run();
    let python = Command::new("python3")
        .args(["-c", script])
        .env("PYTHONPATH", repository().join(".tools/mxnet"))
        .current_dir(run.path(""))
        .output()
        .unwrap();
    assert!(python.status.success(), "{}", String::from_utf8_lossy(&python.stderr));
    let theirs: Value = serde_json::from_slice(&python.stdout).unwrap();
    let ours = Table::parse(&run.cli(&["table", "in.json", "--format", "mxnet-json"]).stdout()).0;
    assert!(ours["Health"].is_null(), "{}", ours["Health"]);

    let entries = |table: &Value| {
        let mut entries = Vec::new();
        for section in ["Time", "Memory"] {
            for (category, names) in table[section].as_object().unwrap() {
                let names = names.as_object().unwrap().keys();
                entries.extend(names.map(|name| (section, category.clone(), name.clone())));
            }
        }
        entries.sort();
        entries
    };
    assert_eq!(entries(&ours), entries(&theirs));
    assert_eq!(theirs["Time"]["Custom Operator"]["Mine::exp"]["Count"], 20);
    for (section, category, name) in entries(&theirs) {
        let keys: &[_] = match section {
            // MXNet's average of a counter is the middle of its range, and it takes counts for microseconds.
            "Memory" => &["Count", "Min", "Max"],
            _ if name.starts_with("MXNet C API") => &["Count"],
            _ => &["Count", "Total", "Min", "Max", "Avg"],
        };
        for key in keys {
            let [ours, theirs] = [&ours, &theirs]
                .map(|table| table[section][&category][&name][key].as_f64().unwrap());
            // Both round to four digits, and our mean is in whole nanoseconds.
            let room = if *key == "Count" { 0.0 } else { theirs / 999.0 + 1e-6 };
            assert!((ours - theirs).abs() <= room, "{key} of {name}: {ours} against {theirs}");
        }
    }
}

#[test]
fn pytorchs_steps_are_frames_of_one_row_that_diff_matches() {
    let run = subject!(|| ()).run();
    let steps = |first: u64| {
        Value::from_iter((0..3).flat_map(|index| {
            let (name, start) = (format!("ProfilerStep#{}", first + index), 1000 * (first + index));
            [
                slice(9, "user_annotation", &name, start, 900 - 100 * (index % 2)),
                slice(9, "cpu_op", "aten::mm", start + 10, 500),
                slice(0, "gpu_user_annotation", &name, start + 20, 50),
            ]
        }))
    };
    write(&run, "early.json", steps(2));
    let table = write(&run, "late.json", steps(12));
    let expected = [
        "ProfilerStep frame 3 2600000 1100000",
        "aten::mm scope 3 1500000 1500000",
        "ProfilerStep scope 3 150000 150000",
    ];
    assert_eq!(figures(&table), expected);
    let slowest = table.rows()[0]["slowest_frames"].as_array().unwrap();
    assert_eq!(Vec::from_iter(slowest.iter().map(|frame| &frame["frame"])), [12, 14, 13]);

    let diff =
        run.cli(&["diff", "early.json", "--against", "late.json", "--format", "json"]).stdout();
    assert!(diff.contains("ProfilerStep"), "{diff}");
    assert!(!diff.contains("\"appeared\"") && !diff.contains("\"vanished\""), "{diff}");
    run.cli(&["export", "late.json", "-o", "out.json"]);
    let trace = Trace::open(&run.path("out.json"));
    let steps = trace.events("X", "ProfilerStep").into_iter().map(|step| &step["args"]["step"]);
    assert_eq!(Vec::from_iter(steps), [12, 12, 13, 13, 14, 14]);
}

#[test]
fn async_calls_whose_id_leaves_their_nesting_in_doubt_get_a_note() {
    let run = subject!(|| ()).run();
    let (nested, crossing, in_turn) =
        ([[0, 90], [10, 80]], [[0, 50], [10, 80]], [[0, 10], [10, 80]]);
    for (id, category, names, times, is_noted) in [
        ("1", "app", ["step", "step"], nested, true),
        ("1", "app", ["a", "b"], crossing, true),
        ("0x0", "app", ["a", "b"], nested, true),
        ("1", "app", ["a", "b"], nested, false),
        ("0x0", "app", ["step", "step"], in_turn, false),
        ("1", "app", ["step", "step"], [[0, 90], [0, 0]], false),
        ("0", "Source", ["Source", "Source"], nested, false),
    ] {
        let events = [0, 1].map(|call| pair("be", 1, id, (category, names[call]), times[call]));
        let notes = notes(&write(&run, "in.json", json!(events.concat())));
        let note = format!("ambiguous in the input: async calls of `{}` that overlap", names[1]);
        assert_eq!(
            (notes.contains(&note), notes == "[]"),
            (is_noted, !is_noted),
            "{names:?} {notes}"
        );
    }
}

#[test]
fn nodes_timers_are_not_inside_each_other() {
    let run = subject!(|| ()).run();
    let timers = [("time::a", [0, 1000]), ("time::b", [10, 990])];
    let events =
        timers.map(|(name, times)| pair("be", 1, "0x0", ("node,node.console", name), times));
    let table = write(&run, "in.json", json!(events.concat()));
    assert_eq!(
        figures(&table),
        ["time::a async 1 1000000 1000000", "time::b async 1 980000 980000"]
    );
    assert_eq!(notes(&table), "[]");
}

#[test]
#[ignore = "needs the real traces in $SHARED_DATA/chrome"]
fn shared_data_a_pytorch_trace_is_one_process_with_its_steps_as_frames() {
    let run = subject!(|| ()).run();
    for (name, steps) in
        [("alexnet", 0), ("multistream", 0), ("ns", 5), ("rocm", 2), ("diff_control", 6)]
    {
        let path = shared_data(&format!("chrome/kineto_{name}.json.gz"));
        let table = run.table_of(path.to_str().unwrap());
        let length = table.0["duration_ns"].as_f64().unwrap();
        for row in table.rows().iter().filter(|row| row["kind"] != "marker") {
            let [share, total] = ["share", "total_ns"].map(|key| row[key].as_f64().unwrap());
            assert!((share - total / length).abs() < 1e-6 && row["by_process"].is_null(), "{row}");
        }
        let frames = table.rows().iter().filter(|row| row["kind"] == "frame");
        let counts = Vec::from_iter(frames.map(|row| row["count"].as_u64().unwrap()));
        assert_eq!(counts, Vec::from_iter((steps > 0).then_some(steps)), "{name}");
    }
}
