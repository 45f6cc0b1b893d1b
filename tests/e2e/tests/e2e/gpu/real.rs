//! PyTorch's own traces. `tests/gpu/hta` compares more of their figures with HolisticTraceAnalysis.

use serde_json::Value;
use tickscope_e2e::subject;
use tickscope_e2e::tools::shared_data;

use super::{findings, list, micros, report};

fn trace(name: &str) -> String {
    shared_data(&format!("chrome/kineto_{name}.json.gz")).display().to_string()
}

/// Lines with equal times may come in either order.
fn sort_lists(value: &mut Value) {
    match value {
        Value::Array(items) => {
            items.iter_mut().for_each(sort_lists);
            items.sort_by_cached_key(Value::to_string);
        }
        Value::Object(members) => members.values_mut().for_each(sort_lists),
        _ => {}
    }
}

#[test]
#[ignore = "reads other projects' files"]
fn shared_data_traces_add_up_and_survive_an_export() {
    let run = subject!(|| ()).run();
    for name in ["alexnet", "multistream", "rocm", "ns", "diff_control", "diff_test"] {
        let mut whole = report(&run, &[&trace(name), "--what-if", "host=1"]);
        let table = run.table_of(&trace(name));
        let on_gpu =
            table.rows().iter().filter(|row| row["kind"] == "gpu").map(|row| &row["total_ns"]);
        let launched = list(&whole, "launchers").iter().map(|launcher| &launcher["gpu_ns"]);
        let [on_gpu, launched] = [Vec::from_iter(on_gpu), launched.collect()]
            .map(|times| times.iter().filter_map(|it| it.as_u64()).sum::<u64>());
        // A row's total counts once the time in which two of its kernels overlap.
        assert_eq!(launched - on_gpu, if name == "diff_test" { 4000 } else { 0 }, "{name}");
        let path = &whole["critical_path"];
        let on_path =
            list(path, "contributors").iter().filter_map(|it| it["on_critical_path_ns"].as_u64());
        assert!(
            path["critical_path_ns"] == on_path.sum::<u64>()
                && path["critical_path_ns"] == path["what_if"]["critical_path_ns"]
        );

        run.cli(&["export", &trace(name), "-o", "copy.json"]);
        let mut again = report(&run, &["copy.json", "--what-if", "host=1"]);
        for report in [&mut whole, &mut again] {
            report["notes"].take();
            sort_lists(report);
        }
        assert!(again == whole, "{name}");
    }
}

#[test]
#[ignore = "reads other projects' files"]
fn shared_data_traces_have_their_known_figures_and_findings() {
    let run = subject!(|| ()).run();
    let control = report(&run, &[&trace("diff_control")]);
    let figures = micros(
        &control["devices"][0],
        ["span", "idle", "compute", "communication", "memory", "overlap"],
    );
    assert_eq!(figures.map(|micros| (micros + 50) / 100), [4646, 760, 2813, 1635, 546, 756]);
    assert!(control["devices"][0]["device"] == 3 && control["devices"][0]["rank"] == 3);

    let test = report(&run, &[&trace("diff_test")]);
    let graphs = list(&test, "launchers").iter().filter(|it| it["launches"] != it["count"]);
    assert_eq!(
        graphs.fold([0; 2], |sum, it| [0, 1]
            .map(|at| sum[at] + it[["launches", "count"][at]].as_u64().unwrap())),
        [12, 5046]
    );

    assert_eq!(
        findings(&run, &[&trace("diff_control")]),
        ["communication ", "gpu_idle cpu_op/aten::mm"]
    );
    // Its host waits for a full queue, and its main thread for the backward pass. Neither is a hot function.
    assert_eq!(findings(&run, &[&trace("ns")]), ["gpu_bound cpu_op/aten::convolution_backward"]);
    assert!(
        findings(&run, &[&trace("rocm")])
            .contains(&"gpu_idle cuda_runtime/hipLaunchKernel".to_owned())
    );
}
