//! The report on GPUs, from our own recordings.

use std::fs::File;

use cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use serde_json::Value;
use tickscope::{frame, scope};
use tickscope_e2e::sleep_ms;
use tickscope_exporters::output::Format;
use tickscope_exporters::read::Input;
use tickscope_exporters::{Destination, Export, ExportOptions};

use crate::harness::{Gpu, MS, Timed, gpu_report, launchers};

fn nanos(value: &Value) -> u64 {
    value.as_u64().unwrap()
}

#[test]
#[ignore = "needs tests/gpu/install"]
fn either_way_of_timing_gives_launchers_idle_time_and_the_path_and_so_does_its_trace() {
    let subject = on_gpu!(|| {
        let gpu = Gpu::new(0);
        for _ in 0..3 {
            frame!("step");
            {
                scope!("load");
                sleep_ms(100);
            }
            {
                scope!("forward");
                gpu.spin(40 * MS);
                gpu.timed.scope("head", || gpu.spin(20 * MS));
            }
            scope!("fetch");
            gpu.wait();
        }
    });
    let outputs = "trace.json,gpu-json:gpu.json,why-json:why.json,folded:stacks.folded";
    let [events, cupti] = subject.outputs(outputs).env("TICKSCOPE_CAUSES", "off").both_ways();
    // By events, `head` is work of its own too.
    for (subject, direct) in [(events, 6), (cupti, 3)] {
        let run = subject.run();
        let report = gpu_report(&run);
        assert_eq!(launchers(&report), [("forward", direct), ("launch head", 3)]);
        let (device, path) = (&report["devices"][0], &report["critical_path"]);
        assert!(
            nanos(&device["compute_ns"]) > 179 * MS
                && nanos(&device["idle_causes"]["host_ns"]) > 199 * MS
        );
        // On a busy machine, a late wake-up may take most of a gap.
        let is_load = |it: &Value| it["host"] == "load" && (it["gaps"] == 1 || it["gaps"] == 2);
        assert!(device["host_late"].as_array().unwrap().iter().any(is_load), "{device}");
        assert_eq!(report["steps"].as_array().unwrap().len(), 3);
        assert!(
            nanos(&path["compute_ns"]) > 59 * MS && nanos(&path["host_ns"]) > 99 * MS,
            "{path}"
        );
        assert!(run.read("stacks.folded").contains("step;forward;launch head;spin "));
        assert!(run.read("why.json").contains(r#"{"kind":"gpu_idle","row":"cuda/load""#));

        let again = Destination::to_file(
            Format::named("gpu-json").unwrap(),
            File::create(run.path("gpu.json")).unwrap(),
        );
        let mut model = Export::start(vec![again], ExportOptions::default());
        Input::open(&run.path("trace.json")).unwrap().read(&mut model).unwrap();
        Export::finish(model);
        assert_eq!(gpu_report(&run), report);
    }
}

#[test]
#[ignore = "needs tests/gpu/install"]
fn the_nodes_of_a_graph_are_one_launch_and_a_pageable_copy_blocks() {
    let run = on_gpu!(|| {
        let gpu = Gpu::new(0);
        let numbers = gpu.stream.alloc_zeros::<u8>(5000).unwrap();
        gpu.stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL).unwrap();
        (0..5).for_each(|_| gpu.block(20 * MS));
        let graph = gpu.stream.end_capture(CUgraphInstantiate_flags(0)).unwrap().unwrap();
        {
            scope!("replay");
            graph.launch().unwrap();
        }
        scope!("fetch");
        gpu.stream.clone_dtoh(&numbers).unwrap();
    })
    .by_cupti()
    .run();
    let report = gpu_report(&run);
    let (replay, copy, wait) =
        (&report["launchers"][0], &report["pageable_copies"][0], &report["host_waits"][0]);
    assert!(
        replay["name"] == "replay" && replay["launches"] == 1 && replay["count"] == 5,
        "{replay}"
    );
    assert!(copy["launcher"] == "fetch" && copy["bytes"] == 5000, "{copy}");
    assert!(
        wait["name"] == "cuMemcpyDtoHAsync"
            && wait["cause"] == "blocking copy"
            && wait["inside"] == "fetch"
    );
}

#[test]
#[ignore = "needs tests/gpu/install"]
fn past_its_memory_the_report_says_what_it_leaves_out() {
    let subject = on_gpu!(|| {
        let gpu = Gpu::new(0);
        scope!("flood");
        (0..15_000).for_each(|_| gpu.block(0));
        tickscope::stats();
        for _ in 0..40_000 {
            scope!("tiny");
        }
        gpu.wait();
    })
    .by_cupti()
    .outputs("gpu-json:gpu.json")
    .env("DOUBLE_CUPTI_BUFFER", "1000");
    // The limit may fall after a launch, after its work, or after the arrow between them.
    for limit in 31_250..31_253 {
        let report =
            gpu_report(&subject.clone().env("TICKSCOPE_MEMORY", format!("{limit}KiB")).run());
        let notes = report["notes"].to_string();
        assert!(
            notes.contains(&format!("cover only the first {limit} "))
                && notes.contains("were left out to save memory"),
            "{notes}"
        );
        assert!(matches!(launchers(&report)[..], [("flood", _)]), "{limit}: {notes}");
    }
}
