//! The GPU backend, with the real NVRTC and the driver's double.

use tickscope_e2e::{Table, Trace};
use tickscope_gpu_tests::Libraries::{self, Cupti, Driver, Stub, Toolkit};
use tickscope_gpu_tests::library_path;

use crate::{Desk, physics};

fn desk_with(libraries: &[Libraries]) -> Desk {
    Desk::new().env("LD_LIBRARY_PATH", library_path(libraries))
}

#[test]
#[ignore = "needs tests/gpu/install"]
fn a_block_has_room_for_the_kernels_registers() {
    for architecture in [75, 90] {
        let report = desk_with(&[Toolkit]).ok(&format!("kernels --architecture {architecture}"));
        let numbers_after = |words: &str| -> Vec<u32> {
            let number = |line: &str| line.split_once(words)?.1.split(' ').next()?.parse().ok();
            report.lines().filter_map(number).collect()
        };
        let (registers, threads) =
            (numbers_after("Used "), numbers_after("threads in a block: ")[0]);
        assert_eq!(report.matches(&format!("for 'sm_{architecture}'")).count(), 2);
        // Registers are handed out in eights.
        assert!(
            registers.len() == 2
                && registers.iter().all(|used| used.next_multiple_of(8) * threads <= 65_536)
        );
        assert_eq!(report.matches(" 0 bytes spill stores").count(), 2, "{report}");
    }
}

#[test]
#[ignore = "needs tests/gpu/install"]
fn the_kernels_match_the_reference_and_the_special_cases() {
    let desk = desk_with(&[Driver, Toolkit]).env("DOUBLE_COUNTS", "counts.txt");
    for check in [physics::check_reference, physics::check_gains] {
        check(&desk);
        assert!(desk.read("counts.txt").contains("cuLaunchKernel 2\n"));
    }
}

#[test]
#[ignore = "needs tests/gpu/install"]
fn the_kernels_agree_with_the_cpu_on_several_streams() {
    let desk = desk_with(&[Driver, Toolkit]);
    let report = desk.ok(
        "compare --device 1 --events 7 --channels 1500 --streams 3 --tolerance 1e-5 --plots plots",
    );
    assert!(report.contains("other: gpu, test double, not a GPU, 3 streams"), "{report}");
    let times = |module: &str, on: &str| {
        let mut lines = report.lines().map(|line| Vec::from_iter(line.split_whitespace()));
        lines
            .find(|cells| cells.starts_with(&[module, on]))
            .map(|cells| cells[3].parse::<f64>().unwrap())
    };
    // The double gives each kernel a millisecond.
    assert!(times("multifit", "cpu").is_some() && times("copy-out", "gpu").is_some(), "{report}");
    assert!(times("timing", "gpu").is_some_and(|least| (1.0..1.5).contains(&least)), "{report}");
    assert_eq!(std::fs::read_dir(desk.path("plots")).unwrap().count(), 14);
}

#[test]
#[ignore = "needs tests/gpu/install"]
fn a_benchmark_starts_with_every_gpu() {
    let report =
        desk_with(&[Driver]).ok("bench --backend cpu --events 1 --channels 10 --repeats 1");
    let gpus = Vec::from_iter(report.lines().skip(1).take(2));
    assert_eq!(gpus, ["GPU 0: test double, not a GPU", "GPU 1: test double, not a GPU"]);
}

#[test]
#[ignore = "needs tests/gpu/install"]
fn a_run_is_profiled_alike_with_and_without_cupti() {
    let compiler = desk_with(&[Toolkit]);
    compiler.ok("kernels -o kernels.ptx");
    for libraries in [&[Driver][..], &[Driver, Cupti]] {
        let desk = desk_with(libraries).env("TICKSCOPE", "trace.json,table-json:table.json");
        desk.write("kernels.ptx", compiler.read("kernels.ptx"));
        let report = desk.ok("run --events 6 --channels 200 --streams 2 --kernels kernels.ptx");
        assert!(report.starts_with("backend: gpu, "), "{report}");

        let table = Table::parse(&desk.read("table.json"));
        let names = [
            "event",
            "ecal_multifit",
            "ecal_timing",
            "[CUDA memcpy HtoD]",
            "[CUDA memcpy DtoH]",
            "[CUDA memset]",
        ];
        assert_eq!(table.assert_healthy().counts(names), [6, 6, 6, 8, 6, 6]);
        let memory = &table.0["counters"][0];
        assert!(
            memory["max"].as_u64().unwrap() / 2 / 75_848 == 72 + 112 && memory["last"] == 0,
            "{memory}"
        );
        let trace = Trace::open(&desk.path("trace.json"));
        let kernels = trace.events("X", "ecal_multifit");
        assert!(kernels.iter().all(|kernel| kernel["args"]["grid"] == "4x1x1"));
        assert_eq!(kernels.iter().filter(|kernel| kernel["tid"] == kernels[0]["tid"]).count(), 3);
    }
}

#[test]
#[ignore = "needs tests/gpu/install"]
fn each_thing_that_is_missing_is_named_and_the_cpu_takes_over() {
    let too_old = Desk::new();
    std::os::unix::fs::symlink(
        Toolkit.folder().join("libcudart.so.13"),
        too_old.path("libcuda.so"),
    )
    .unwrap();
    for (desk, cause) in [
        (desk_with(&[Driver]), "libnvrtc was not found"),
        (desk_with(&[Driver, Toolkit]).env("DOUBLE_DEVICES", "0"), "CUDA has no usable device 0"),
        (desk_with(&[Stub]), "CUDA_ERROR_STUB_LIBRARY"),
        (
            Desk::new().env("LD_LIBRARY_PATH", too_old.path("")),
            "the CUDA driver is too old: it lacks cuInit",
        ),
    ] {
        desk.assert_refuses("run --backend gpu", cause);
        let report = desk.ok("run --events 1 --channels 10");
        assert!(report.starts_with("backend: cpu") && report.contains(cause), "{report}");
        let refusal = desk.run("run --backend gpu").stderr;
        assert!(!(report + &refusal).contains("DriverError"), "{refusal}");
    }
    let refusal = desk_with(&[Driver]).run("kernels").stderr;
    assert!(refusal.contains("libnvrtc was not found") && !refusal.contains("--kernels"));
}
